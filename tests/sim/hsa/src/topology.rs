//! The machine that ROCr discovers: node 0 is the CPU, and the GPUs follow.

use std::{array, mem};

use crate::driver::DRIVER;
use crate::ledger::{Out, Result, Status, export, put};

/// The bytes of each node's memory.
pub(crate) const CAPACITY: usize = 4 << 30;
pub(crate) const COMPUTE_UNITS: u32 = 8;
pub(crate) const GROUP_MEMORY: u32 = 64 << 10;

/// The first version of the kernel's interface with event ages.
const KERNEL_VERSION: [u32; 2] = [1, 14];

pub(crate) fn node_of(gpu: usize) -> u32 {
    gpu as u32 + 1
}

/// `HsaNodeProperties`.
#[repr(C, packed(4))]
struct Node {
    cpu_cores: u32,
    simds: u32,
    memory_banks: u32,
    caches: u32,
    links: u32,
    first_ids: [u32; 2],
    capabilities: u32,
    waves_per_simd: u32,
    group_memory_kib: u32,
    gds_kib: u32,
    wave_size: u32,
    shader_engines: u32,
    arrays: u32,
    units_per_array: u32,
    simds_per_unit: u32,
    scratch_waves_per_unit: u32,
    engine: u32,
    vendor: u16,
    device: u16,
    location: u32,
    local_memory: u64,
    gpu_megahertz: u32,
    cpu_megahertz: u32,
    render_minor: i32,
    marketing_name: [u16; 64],
    name: [u8; 64],
    firmware: u32,
    debug: u64,
    hive: u64,
    copy_engines: u32,
    xgmi_copy_engines: u32,
    queues_per_copy_engine: u8,
    queues: u8,
    unused: [u8; 2],
    domain: u32,
    unique_id: u64,
    register_bytes: [u32; 2],
    dies: u32,
    kernel_ids: [u32; 2],
}

/// `HsaMemoryProperties`.
#[repr(C, packed(4))]
struct Bank {
    heap: u32,
    size: u64,
    flags: u32,
    width: u32,
    megahertz: u32,
    base: u64,
}

/// `HsaCacheProperties`.
#[repr(C)]
struct Cache {
    processor: u32,
    level: u32,
    size: u32,
    line: u32,
    unused: [u32; 3],
    kind: u32,
    siblings: [u32; 256],
}

/// `HsaIoLinkProperties`.
#[repr(C)]
struct Link {
    kind: u32,
    version: [u32; 2],
    from: u32,
    to: u32,
    weight: u32,
    nanoseconds: [u32; 2],
    megabytes_per_second: [u32; 2],
    transfer_size: u32,
    flags: u32,
}

fn banks(node: u32) -> Vec<Bank> {
    const SYSTEM: u32 = 0;
    const PRIVATE_FRAME_BUFFER: u32 = 2;
    const LDS: u32 = 4;
    const SCRATCH: u32 = 5;
    let memory =
        |heap, width, megahertz| Bank { heap, size: CAPACITY as u64, flags: 0, width, megahertz, base: 0 };
    let aperture = |heap, size, base| Bank { heap, size, flags: 0, width: 0, megahertz: 0, base };
    match node {
        0 => vec![memory(SYSTEM, 64, 3200)],
        _ => vec![
            memory(PRIVATE_FRAME_BUFFER, 4096, 1600),
            aperture(LDS, GROUP_MEMORY.into(), sim_gcn::SHARED_APERTURE),
            aperture(SCRATCH, 1 << 32, sim_gcn::PRIVATE_APERTURE),
        ],
    }
}

/// PCIe between the CPU and each GPU, and xGMI among the GPUs.
fn links(from: u32) -> Vec<Link> {
    const PCIE: u32 = 2;
    const XGMI: u32 = 11;
    // The first bit makes the others count.
    const NO_ATOMICS: u32 = 0b1101;
    let config = &DRIVER.lock().config;
    let link = |to: u32| {
        let host = from == 0 || to == 0;
        let (kind, weight, speed) = if host { (PCIE, 20, 32_000) } else { (XGMI, 15, 50_000) };
        (to != from && (host || config.peer)).then_some(Link {
            kind,
            version: [0; 2],
            from,
            to,
            weight,
            nanoseconds: [0; 2],
            megabytes_per_second: [speed; 2],
            transfer_size: 0,
            flags: if host && !config.pcie_atomics { NO_ATOMICS } else { 0 },
        })
    };
    (0..=config.gpus as u32).filter_map(link).collect()
}

fn describe(node: u32) -> Result<Node> {
    const DIRECT_DOORBELLS: u32 = 2 << 12;
    const SVM: u32 = 1 << 27;
    const GFX90A: u32 = 9 << 10 | 10 << 24;
    let name = if node == 0 { "Emulated host" } else { "Emulated gfx90a" };
    let any = Node {
        memory_banks: banks(node).len() as u32,
        caches: 1,
        links: links(node).len() as u32,
        marketing_name: array::from_fn(|index| name.as_bytes().get(index).map_or(0, |&byte| byte.into())),
        // SAFETY: all fields are integers.
        ..unsafe { mem::zeroed() }
    };
    let config = &DRIVER.lock().config;
    match node as usize {
        0 => Ok(Node { cpu_cores: 2, cpu_megahertz: 3000, ..any }),
        number if number > config.gpus => Err(Status::InvalidNode),
        _ => Ok(Node {
            simds: 4 * COMPUTE_UNITS,
            capabilities: DIRECT_DOORBELLS | if config.svm { SVM } else { 0 },
            waves_per_simd: 8,
            group_memory_kib: GROUP_MEMORY >> 10,
            wave_size: 64,
            shader_engines: 1,
            arrays: 1,
            units_per_array: COMPUTE_UNITS,
            simds_per_unit: 4,
            scratch_waves_per_unit: 32,
            engine: GFX90A,
            vendor: 0x1002,
            device: 0x740f,
            location: (0x40 + node) << 8,
            local_memory: CAPACITY as u64,
            gpu_megahertz: 1700,
            hive: config.peer.into(),
            copy_engines: 2,
            xgmi_copy_engines: config.peer.into(),
            queues_per_copy_engine: 8,
            queues: config.queues as u8,
            unique_id: 0x5e1f_0000_0000_0000 + u64::from(node),
            register_bytes: [512 << 10, 16 << 10],
            dies: 1,
            ..any
        }),
    }
}

/// Writes up to `room` items. `out` must have that room.
unsafe fn put_all<T>(out: *mut T, room: u32, items: Vec<T>) -> Result {
    for (index, item) in items.into_iter().take(room as usize).enumerate() {
        // SAFETY: the caller's promise.
        unsafe { out.add(index).write(item) };
    }
    Ok(())
}

export! {
    fn hsaKmtGetVersion(out: Out<[u32; 2]>) {
        put(out, KERNEL_VERSION)
    }

    fn hsaKmtAcquireSystemProperties(out: Out<[u32; 4]>) {
        put(out, [DRIVER.lock().config.gpus as u32 + 1, 0, 0, 0])
    }

    fn hsaKmtGetNodeProperties(node: u32, out: Out<Node>) {
        put(out, describe(node)?)
    }

    fn hsaKmtGetNodeMemoryProperties(node: u32, room: u32, out: *mut Bank) {
        // SAFETY: ROCr passes an array and its length.
        unsafe { put_all(out, room, banks(node)) }
    }

    fn hsaKmtGetNodeIoLinkProperties(node: u32, room: u32, out: *mut Link) {
        // SAFETY: ROCr passes an array and its length.
        unsafe { put_all(out, room, links(node)) }
    }

    fn hsaKmtGetNodeCacheProperties(node: u32, processor: u32, room: u32, out: *mut Cache) {
        const CPU_DATA: u32 = 0b0101;
        const GPU_DATA: u32 = 0b1001;
        let kind = if node == 0 { CPU_DATA } else { GPU_DATA };
        let cache = Cache { processor, level: 1, size: 16, line: 64, unused: [0; 3], kind, siblings: [0; 256] };
        // SAFETY: ROCr passes an array and its length.
        unsafe { put_all(out, room, vec![cache]) }
    }
}
