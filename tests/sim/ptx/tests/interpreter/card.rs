//! Global memory in which nothing but the allocations can be touched, and ways to launch on it.

use std::sync::Arc;

use bytemuck::Pod;
use sim_ptx::{Fault, Kernel, Launch, Memory, Module};

/// Allocation `i` starts at `(i + 1) << 32`.
#[derive(Default)]
pub(crate) struct Card {
    allocations: Vec<Vec<u8>>,
    pub(crate) seed: u64,
    pub(crate) dynamic_shared: usize,
}

impl Card {
    pub(crate) fn allocate<T: Pod>(&mut self, values: &[T]) -> u64 {
        self.allocations.push(bytemuck::cast_slice(values).to_vec());
        (self.allocations.len() as u64) << 32
    }

    pub(crate) fn contents<T: Pod>(&self, address: u64) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.allocations[(address >> 32) as usize - 1])
    }

    /// Each parameter takes as many `words` as it has started groups of eight bytes.
    pub(crate) fn launch(
        &mut self,
        kernel: &Kernel,
        grid: [u32; 3],
        block: [u32; 3],
        words: &[u64],
    ) -> Result<(), Fault> {
        let (mut params, mut rest) = (Vec::new(), bytemuck::cast_slice(words));
        for param in kernel.params() {
            params.resize(param.offset, 0);
            params.extend_from_slice(&rest[..param.size]);
            rest = &rest[param.size.next_multiple_of(8)..];
        }
        assert!(rest.is_empty(), "too many arguments for {kernel:?}");
        kernel
            .run(
                &Launch {
                    grid,
                    block,
                    dynamic_shared: self.dynamic_shared,
                    params: &params,
                    seed: self.seed,
                },
                self,
            )
            .map(drop)
    }

    fn bytes(&mut self, address: u64, len: usize) -> Result<&mut [u8], Fault> {
        let allocation = self.allocations.get_mut(((address >> 32) as usize).wrapping_sub(1));
        let start = address as u32 as usize;
        allocation.and_then(|bytes| bytes.get_mut(start..start + len)).ok_or(Fault::IllegalAddress(address))
    }
}

impl Memory for Card {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.bytes(address, bytes.len()).map(|own| bytes.copy_from_slice(own))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.bytes(address, bytes.len()).map(|own| own.copy_from_slice(bytes))
    }
}

pub(crate) fn along_x(count: u32) -> [u32; 3] {
    [count, 1, 1]
}

pub(crate) fn random_words(count: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| rng.u32(..)).collect()
}

pub(crate) fn read_file(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../kernels/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub(crate) fn compiled(file: &str, entry: &str) -> Arc<Kernel> {
    let ptx = String::from_utf8(read_file(&format!("{file}.ptx"))).unwrap();
    Module::parse(&ptx).unwrap().kernel(entry).unwrap()
}

/// A module whose kernel `k` has `body` from line 3 on, and its one parameter in `%out`.
pub(crate) fn wrapped(body: &str) -> String {
    format!(
        ".version 8.0 .target sm_75 .address_size 64 .global .u32 counter; .visible .entry k(.param .u64 out) {{\n\
         .reg .pred %p<4>; .reg .b32 %r<8>; .reg .b64 %d<4>, %out; ld.param.u64 %out, [out];\n{body}\n}}"
    )
}

/// Runs one block of `body`, with `%out` pointing at a zeroed word for each thread.
pub(crate) fn run_body(body: &str, threads: u32) -> Result<Vec<u64>, Fault> {
    let kernel = Module::parse(&wrapped(body)).unwrap().kernel("k").unwrap();
    let mut card = Card::default();
    let out = card.allocate(&vec![0_u64; threads as usize]);
    card.launch(&kernel, along_x(1), along_x(threads), &[out]).map(|()| card.contents(out))
}
