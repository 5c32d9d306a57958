//! The cases. Each module but `counted` and `gate` lists its own in `cases()`.

mod address;
mod buffer;
mod copy;
mod counted;
mod cpu;
mod cuda;
mod discovery;
mod faults;
mod fence;
mod fill;
mod gate;
mod growth;
mod hints;
mod hsa;
mod image;
mod imports;
mod interop;
mod interrupt;
mod kernel;
mod lifetime;
mod mapping;
mod memory;
mod mirror;
mod misuse;
pub(crate) mod model;
mod order;
mod pinning;
mod poison;
mod raster;
mod registered;
mod resources;
mod scope;
mod sharing;
mod small_copies;
mod steady;
mod strided;
mod surface;
mod temporaries;
mod threads;
#[cfg(target_os = "linux")]
mod timelines;
mod transfer;
mod vulkan;
mod wgsl;

use crate::Case;

pub(crate) fn all() -> Vec<Case> {
    [
        discovery::cases(),
        buffer::cases(),
        mapping::cases(),
        copy::cases(),
        fill::cases(),
        strided::cases(),
        small_copies::cases(),
        transfer::cases(),
        memory::cases(),
        growth::cases(),
        temporaries::cases(),
        steady::cases(),
        pinning::cases(),
        registered::cases(),
        order::cases(),
        fence::cases(),
        threads::cases(),
        poison::cases(),
        kernel::cases(),
        address::cases(),
        scope::cases(),
        hints::cases(),
        cpu::cases(),
        cuda::cases(),
        hsa::cases(),
        vulkan::cases(),
        wgsl::cases(),
        resources::cases(),
        interop::cases(),
        interrupt::cases(),
        imports::cases(),
        image::cases(),
        raster::cases(),
        mirror::cases(),
        sharing::cases(),
        surface::cases(),
        model::cases(),
        #[cfg(target_os = "linux")]
        timelines::cases(),
        faults::cases(),
        lifetime::cases(),
        misuse::cases(),
    ]
    .concat()
}
