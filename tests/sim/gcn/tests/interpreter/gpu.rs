//! Just enough of a GPU and its runtime: memory with gaps between allocations, and a loader.

use std::collections::BTreeMap;
use std::{array, fs};

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSegment, ObjectSymbol};
use sim_gcn::{Atomic, Dispatch, Fault, Memory};

pub(crate) struct Gpu {
    allocations: BTreeMap<u64, Vec<u8>>,
    symbols: BTreeMap<String, u64>,
}

impl Gpu {
    /// Loads `tests/kernels/NAME.hsaco`, which must need no relocation.
    pub(crate) fn with(name: &str) -> Gpu {
        let bytes = fs::read(format!("{}/../../kernels/{name}.hsaco", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let file: ElfFile64<'_> = ElfFile64::parse(&bytes[..]).unwrap();
        let mut image = Vec::new();
        for segment in file.segments() {
            image.resize(segment.address() as usize, 0);
            image.extend(segment.data().unwrap());
            image.resize((segment.address() + segment.size()) as usize, 0);
        }
        let mut gpu = Gpu { allocations: BTreeMap::new(), symbols: BTreeMap::new() };
        let base = gpu.allocate(&image);
        for symbol in file.dynamic_symbols() {
            gpu.symbols.insert(symbol.name().unwrap().into(), base + symbol.address());
        }
        gpu
    }

    pub(crate) fn symbol(&self, name: &str) -> u64 {
        self.symbols[name]
    }

    /// Each allocation straddles a multiple of 4 GiB, so that addresses must carry.
    pub(crate) fn allocate<T: Pod>(&mut self, values: &[T]) -> u64 {
        let address = ((self.allocations.len() as u64 + 0x101) << 32) - 256;
        self.allocations.insert(address, cast_slice(values).to_vec());
        address
    }

    pub(crate) fn contents<T: Pod>(&self, address: u64) -> Vec<T> {
        pod_collect_to_vec(&self.allocations[&address])
    }

    pub(crate) fn word(&mut self, address: u64) -> u32 {
        bytemuck::pod_read_unaligned(self.bytes(address, 4).unwrap())
    }

    /// A dispatch with the segments that the kernel declares. Hidden arguments are those of version 5.
    pub(crate) fn dispatch<T: Pod>(
        &mut self,
        kernel: &str,
        grid: [u32; 3],
        workgroup: [u16; 3],
        arguments: &[T],
    ) -> Dispatch {
        let descriptor = self.symbol(&format!("{kernel}.kd"));
        let counts: [u32; 3] = array::from_fn(|axis| grid[axis] / u32::from(workgroup[axis].max(1)));
        let rests: [u16; 3] = array::from_fn(|axis| (grid[axis] % u32::from(workgroup[axis].max(1))) as u16);
        let mut kernarg = cast_slice::<T, u8>(arguments).to_vec();
        kernarg.resize(kernarg.len().next_multiple_of(8), 0);
        kernarg.extend([cast_slice(&counts), cast_slice(&workgroup), cast_slice(&rests), &[0; 232]].concat());
        Dispatch {
            descriptor,
            packet: self.allocate(
                &[&[0; 4], cast_slice(&workgroup), &[0_u8; 2], cast_slice(&grid), &[0; 40]].concat(),
            ),
            kernarg: self.allocate(&kernarg),
            grid,
            workgroup,
            group_segment_size: self.word(descriptor),
            private_segment_size: self.word(descriptor + 4),
            ..Dispatch::default()
        }
    }

    /// Runs a grid along x.
    pub(crate) fn run(
        &mut self,
        kernel: &str,
        items: u32,
        workgroup: u16,
        arguments: &[u64],
    ) -> Result<(), Fault> {
        self.dispatch(kernel, [items, 1, 1], [workgroup, 1, 1], arguments).run(self)
    }

    fn bytes(&mut self, address: u64, len: usize) -> Result<&mut [u8], String> {
        let below = self.allocations.range_mut(..=address).next_back();
        let found =
            below.and_then(|(start, bytes)| bytes.get_mut((address - start) as usize..)?.get_mut(..len));
        found.ok_or_else(|| "nothing is mapped there".into())
    }
}

impl Memory for Gpu {
    fn fetch(&mut self, address: u64, into: &mut [u8]) -> Result<(), String> {
        self.read(address, into)
    }

    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), String> {
        self.bytes(address, into.len()).map(|bytes| into.copy_from_slice(bytes))
    }

    fn write(&mut self, address: u64, from: &[u8]) -> Result<(), String> {
        self.bytes(address, from.len()).map(|bytes| bytes.copy_from_slice(from))
    }

    fn atomic(
        &mut self,
        address: u64,
        bytes: usize,
        _: Atomic,
        update: &dyn Fn(u64) -> u64,
    ) -> Result<u64, String> {
        let mut old = [0; 8];
        self.read(address, &mut old[..bytes])?;
        let old = u64::from_le_bytes(old);
        self.write(address, &update(old).to_le_bytes()[..bytes]).map(|()| old)
    }
}

pub(crate) fn random<T: Pod>(count: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); count];
    fastrand::Rng::with_seed(count as u64).fill(bytemuck::cast_slice_mut(&mut values));
    values
}

/// Two arguments of 32 bits.
pub(crate) fn both(first: u32, second: u32) -> u64 {
    u64::from(second) << 32 | u64::from(first)
}
