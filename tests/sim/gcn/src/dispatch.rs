//! One run of a kernel over a grid.

use std::array;

use fastrand::Rng;

use crate::decode::Code;
use crate::descriptor::Descriptor;
use crate::fault::Result;
use crate::memory::Spaces;
use crate::{Fault, FaultKind, Memory, POISON, workgroup};

const MAX_WORKGROUP: u64 = 1024;
const MAX_GROUP_SEGMENT: u32 = 64 << 10;
const MAX_PRIVATE_SEGMENT: u32 = 128 << 10;
const DEFAULT_STEP_LIMIT: u64 = 1 << 25;
/// Workgroups are shuffled in batches of this many, so that a huge grid needs no huge list.
const BATCH: usize = 4096;

/// What an AQL dispatch packet asks for. Addresses are the GPU's.
#[derive(Clone, Debug, Default)]
pub struct Dispatch {
    /// The address of the kernel descriptor: the packet's `kernel_object`.
    pub descriptor: u64,
    /// The address of the packet, from which a kernel may read its sizes.
    pub packet: u64,
    /// The address of the queue's `amd_queue_t`.
    pub queue: u64,
    /// The packet's index in its queue.
    pub id: u64,
    /// The address of the kernel's arguments.
    pub kernarg: u64,
    /// Work-items along x, y and z. The last workgroup along an axis may be partial.
    pub grid: [u32; 3],
    /// Work-items of a workgroup along x, y and z.
    pub workgroup: [u16; 3],
    /// Bytes of group memory for each workgroup, static and dynamic together.
    pub group_segment_size: u32,
    /// Bytes of private memory for each work-item.
    pub private_segment_size: u32,
    /// Picks the order of workgroups and waves.
    pub seed: u64,
    /// The most instructions that the waves of one workgroup may run. `None` is 2^25, a few seconds.
    pub step_limit: Option<u64>,
}

impl Dispatch {
    /// Runs the whole grid on the calling thread. The same dispatch and memory give the same result.
    ///
    /// # Errors
    ///
    /// The first [`Fault`] of any wave, or one of [`FaultKind::Dispatch`] before any starts.
    pub fn run(&self, memory: &mut dyn Memory) -> Result<(), Fault> {
        let descriptor = Descriptor::fetch(self.descriptor, memory)
            .and_then(|descriptor| self.check(&descriptor).map(|()| descriptor))
            .map_err(|fault| Fault { pc: self.descriptor, ..fault })?;
        let mut code = Code::new(&descriptor);
        let mut spaces = Spaces { global: memory, group: vec![0; self.group_segment_size as usize] };
        let mut rng = Rng::with_seed(self.seed);
        let limit = self.step_limit.unwrap_or(DEFAULT_STEP_LIMIT);

        let full = self.workgroup.map(u32::from);
        let [nx, ny, nz] = array::from_fn(|axis| self.grid[axis].div_ceil(full[axis]));
        let mut ids = (0..nz).flat_map(|z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])));
        loop {
            let mut batch: Vec<_> = ids.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                return Ok(());
            }
            rng.shuffle(&mut batch);
            for id in batch {
                let size = array::from_fn(|axis| (self.grid[axis] - id[axis] * full[axis]).min(full[axis]));
                spaces.group.fill(POISON);
                workgroup::run(descriptor.waves(self, id, size), &mut code, &mut spaces, &mut rng, limit)
                    .map_err(|fault| Fault { workgroup: id, ..fault })?;
            }
        }
    }

    fn check(&self, kernel: &Descriptor) -> Result<()> {
        let refuse = |message| Err(Fault::new(FaultKind::Dispatch, message));
        if self.grid.contains(&0) {
            return refuse(format!("the grid {:?} is empty", self.grid));
        }
        if !(1..=MAX_WORKGROUP).contains(&self.workgroup.map(u64::from).iter().product()) {
            let size = self.workgroup;
            return refuse(format!("the workgroup {size:?} must have 1 to {MAX_WORKGROUP} work-items"));
        }
        for (name, size, least, most) in [
            ("group", self.group_segment_size, kernel.group_segment_size, MAX_GROUP_SEGMENT),
            ("private", self.private_segment_size, kernel.private_segment_size, MAX_PRIVATE_SEGMENT),
        ] {
            if !(least..=most).contains(&size) {
                return refuse(format!(
                    "the {name} segment has {size} bytes; the kernel needs {least}, and the limit is {most}"
                ));
            }
        }
        Ok(())
    }
}
