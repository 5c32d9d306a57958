//! The kernel descriptor, and the registers that it asks a wave to start with.

use crate::decode::{bit, bits};
use crate::fault::Result;
use crate::wave::{EXEC, LANES, Wave};
use crate::{Dispatch, Fault, FaultKind, Memory};

/// The bit in a buffer resource's last word that gives each lane memory of its own.
pub(crate) const ADD_LANE_ID: u32 = 1 << 23;

pub(crate) struct Descriptor {
    pub(crate) entry: u64,
    pub(crate) group_segment_size: u32,
    pub(crate) private_segment_size: u32,
    /// Ordinary and accumulation registers together.
    pub(crate) vgprs: usize,
    /// Where the accumulation registers start among them.
    pub(crate) first_agpr: usize,
    /// Whether floats round to nearest and keep their denormals.
    pub(crate) ieee_floats: bool,
    rsrc2: u32,
    properties: u32,
}

impl Descriptor {
    /// ROCr's own kernels have the older `amd_kernel_code_t`, with the same fields in the same places.
    pub(crate) fn fetch(address: u64, memory: &mut dyn Memory) -> Result<Descriptor> {
        let refuse = |message| Err(Fault::new(FaultKind::Dispatch, message));
        if !address.is_multiple_of(64) {
            return refuse("the kernel descriptor is not aligned to 64 bytes");
        }
        let mut words = [[0; 4]; 16];
        let fetched = memory.fetch(address, words.as_flattened_mut());
        fetched.map_err(|reason| Fault::memory(address, false, &reason))?;
        let [group, private, _, _, entry_low, entry_high, .., rsrc3, rsrc1, rsrc2, properties, _] =
            words.map(u32::from_le_bytes);
        let entry = address.wrapping_add(u64::from(entry_high) << 32 | u64::from(entry_low));
        if entry == address || !entry.is_multiple_of(256) {
            return refuse("this is no kernel descriptor: it points to no code aligned to 256 bytes");
        }
        if bit(properties, 10) {
            return refuse("the kernel is for waves of 32, which gfx90a lacks");
        }
        if bits(properties, 16, 7) != 0 {
            return refuse("the kernel preloads its arguments, which the interpreter does not know");
        }
        Ok(Descriptor {
            entry,
            group_segment_size: group,
            private_segment_size: private,
            vgprs: (bits(rsrc1, 0, 6) as usize + 1) * 8,
            first_agpr: (bits(rsrc3, 0, 6) as usize + 1) * 4,
            ieee_floats: bits(rsrc1, 12, 8) == 0xf0,
            rsrc2,
            properties,
        })
    }

    /// The waves of workgroup `id`, which has `size` work-items along each axis.
    pub(crate) fn waves(&self, dispatch: &Dispatch, id: [u32; 3], size: [u32; 3]) -> Vec<Wave> {
        let items = size.iter().product::<u32>() as usize;
        let count = items.div_ceil(LANES);
        let id_mask = (1 << (10 * (bits(self.rsrc2, 11, 2).min(2) + 1))) - 1;
        let start = |index: usize| {
            let mut wave = Wave::new(self.entry, self.vgprs, dispatch.private_segment_size as usize);
            self.set_user_sgprs(&mut wave, dispatch);

            let info = u32::from(index == 0) << 31 | count as u32;
            // The last is the wave's offset in scratch memory. Here, each wave has a block of its own.
            let system = [(7, id[0]), (8, id[1]), (9, id[2]), (10, info), (0, 0)];
            let enabled = system.into_iter().filter(|&(flag, _)| bit(self.rsrc2, flag));
            for (sgpr, (_, value)) in wave.sgprs[bits(self.rsrc2, 1, 5) as usize..].iter_mut().zip(enabled) {
                *sgpr = value;
            }

            let live = (items - index * LANES).min(LANES);
            wave.set_pair(EXEC, u64::MAX >> (LANES - live));
            for (lane, item) in wave.vgprs[0][..live].iter_mut().zip((index * LANES) as u32..) {
                let (x, row) = (item % size[0], item / size[0]);
                *lane = (x | (row % size[1]) << 10 | (row / size[1]) << 20) & id_mask;
            }
            wave
        };
        (0..count).map(start).collect()
    }

    fn set_user_sgprs(&self, wave: &mut Wave, dispatch: &Dispatch) {
        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        let values: [&[u32]; 7] = [
            &[0, 0, u32::MAX, ADD_LANE_ID],
            &pair(dispatch.packet),
            &pair(dispatch.queue),
            &pair(dispatch.kernarg),
            &pair(dispatch.id),
            // The base of flat scratch.
            &[0, 0],
            &[dispatch.private_segment_size],
        ];
        let enabled = (0..).zip(values).filter(|&(flag, _)| bit(self.properties, flag));
        for (sgpr, value) in wave.sgprs.iter_mut().zip(enabled.flat_map(|(_, words)| words)) {
            *sgpr = *value;
        }
    }
}
