//! The state of 64 work-items that share a program counter.

use std::iter;

use crate::POISON;

pub(crate) const LANES: usize = 64;

// Special scalar registers, numbered as operands name them.
pub(crate) const VCC: usize = 106;
pub(crate) const M0: usize = 124;
pub(crate) const EXEC: usize = 126;
pub(crate) const SGPRS: usize = 128;

/// A value of up to 64 bits for each lane.
pub(crate) type Lanes = [u64; LANES];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Running,
    AtBarrier,
    Ended,
}

pub(crate) struct Wave {
    /// While a block runs, the address that follows it.
    pub(crate) pc: u64,
    pub(crate) state: State,
    pub(crate) scc: bool,
    pub(crate) sgprs: [u32; SGPRS],
    pub(crate) vgprs: Vec<[u32; LANES]>,
    /// A bit for each of three sources and the destination, if `M0` is added to its register's number.
    pub(crate) indexed: u32,
    /// Each lane's private memory, one after the other.
    pub(crate) private: Vec<u8>,
}

impl Wave {
    pub(crate) fn new(pc: u64, vgprs: usize, private_size: usize) -> Wave {
        let poison = u32::from_ne_bytes([POISON; 4]);
        Wave {
            pc,
            state: State::Running,
            scc: false,
            sgprs: [poison; SGPRS],
            vgprs: vec![[poison; LANES]; vgprs],
            indexed: 0,
            private: vec![POISON; private_size * LANES],
        }
    }

    pub(crate) fn pair(&self, sgpr: usize) -> u64 {
        u64::from(self.sgprs[sgpr]) | u64::from(self.sgprs[sgpr + 1]) << 32
    }

    pub(crate) fn set_pair(&mut self, sgpr: usize, value: u64) {
        self.sgprs[sgpr] = value as u32;
        self.sgprs[sgpr + 1] = (value >> 32) as u32;
    }

    pub(crate) fn exec(&self) -> u64 {
        self.pair(EXEC)
    }

    /// The lanes that `EXEC` enables, in ascending order.
    pub(crate) fn active(&self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.exec();
        iter::from_fn(move || {
            let lane = left.trailing_zeros() as usize;
            left &= left.checked_sub(1)?;
            Some(lane)
        })
    }

    /// Reads a register, or a pair if `wide`, in every lane.
    pub(crate) fn read(&self, vgpr: usize, wide: bool, into: &mut Lanes) {
        let low = &self.vgprs[vgpr];
        if wide {
            let high = &self.vgprs[vgpr + 1];
            for lane in 0..LANES {
                into[lane] = u64::from(low[lane]) | u64::from(high[lane]) << 32;
            }
        } else {
            for lane in 0..LANES {
                into[lane] = low[lane].into();
            }
        }
    }

    /// Sets a register in the active lanes, to what `value` makes of a lane's number and its old value.
    pub(crate) fn update(&mut self, vgpr: usize, value: impl Fn(usize, u32) -> u32) {
        let (all, active) = (self.exec() == u64::MAX, self.active());
        let register = &mut self.vgprs[vgpr];
        if all {
            register.iter_mut().enumerate().for_each(|(lane, old)| *old = value(lane, *old));
        } else {
            active.for_each(|lane| register[lane] = value(lane, register[lane]));
        }
    }

    /// Writes a register, or a pair if `wide`, in the active lanes.
    pub(crate) fn write(&mut self, vgpr: usize, wide: bool, values: &Lanes) {
        self.update(vgpr, |lane, _| values[lane] as u32);
        if wide {
            self.update(vgpr + 1, |lane, _| (values[lane] >> 32) as u32);
        }
    }
}
