//! Which drivers have which known faults. Each goes by its name in the table of workarounds in `docs/vulkan-drivers.md`.

use std::ffi::CStr;

use ash::vk::{self, DriverId};

/// The first release of Mesa whose lavapipe is known to lack the faults of 22.3.
const MENDED_LAVAPIPE: [u32; 2] = [26, 2];
/// The remedy for those faults.
pub(crate) const NEWER_LAVAPIPE: &str = "use Mesa 26.2 or later, or another adapter";
/// Intel's 101.2115, as its driver for Windows packs a version.
const MENDED_INTEL: u32 = 101 << 14 | 2115;

/// What identifies a driver.
#[derive(Clone, Copy)]
pub(crate) struct Driver<'a> {
    pub(crate) id: DriverId,
    pub(crate) vendor: u32,
    pub(crate) version: u32,
    /// Its `driverInfo`.
    pub(crate) info: &'a str,
}

/// The workarounds that one driver needs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Quirks {
    /// `faulty-timelines`: what goes wrong with timeline semaphores, and what the user can do.
    pub(crate) faulty_timelines: Option<&'static str>,
    /// `faulty-arm-compiler`: its compiler for Arm crashes on valid shaders of several kinds.
    pub(crate) faulty_arm_compiler: bool,
    /// `no-memory-budget`: `VK_EXT_memory_budget` is not used.
    pub(crate) no_memory_budget: bool,
    /// `no-robustness2`: `VK_EXT_robustness2` is not used.
    pub(crate) no_robustness2: bool,
    /// `small-buffers`: a buffer's size must fit a signed word.
    pub(crate) small_buffers: bool,
    /// `counted-groups`: so must the product of a grid's counts.
    pub(crate) counted_groups: bool,
    /// `single-aspect-copies`: a copy between images takes depth and stencil together.
    pub(crate) single_aspect_copies: bool,
    /// `limited-nesting`: a branch inside 80 others is always taken.
    pub(crate) limited_nesting: bool,
    /// `limited-loops`: all of an invocation's loops share 65,535 iterations.
    pub(crate) limited_loops: bool,
    /// `row-subgroups`: subgroups are numbered and counted along x only, and a partial one is not counted.
    pub(crate) row_subgroups: bool,
    /// `separate-resolves`: a pass resolves from and to layer 0, whichever layers its views have, or outside its area.
    pub(crate) separate_resolves: bool,
    /// `leaky-scissors`: with several samples, a scissor starts half a pixel early on both axes.
    pub(crate) leaky_scissors: bool,
    /// `bounded-vertices`: the size that a vertex buffer is bound with is ignored.
    pub(crate) bounded_vertices: bool,
    /// `mapped-sets`: each descriptor set takes one of the process's memory mappings, and the driver crashes when none is left.
    pub(crate) mapped_sets: bool,
    /// `slow-stores`: the copy kernel takes about twice as long for each element as on later releases.
    pub(crate) slow_stores: bool,
    /// `uniform-queries`: an image's size is that of the first invocation's image.
    pub(crate) uniform_queries: bool,
    /// `shifted-levels`: a fetch clamps its level to the view's mips, as the whole image numbers them.
    pub(crate) shifted_levels: bool,
    /// `unprepared-images`: only a draw decompresses an image, and fills the borders of a cube's faces.
    pub(crate) unprepared_images: bool,
    /// `kept-library`: the driver's library, which leaves a descriptor open each time that it is unloaded.
    pub(crate) leaks_when_unloaded: Option<&'static CStr>,
}

impl Quirks {
    pub(crate) fn of(driver: Driver<'_>) -> Self {
        let is_lavapipe = driver.id == DriverId::MESA_LLVMPIPE;
        let is_old_lavapipe = is_lavapipe && driver.mesa().is_none_or(|release| release < MENDED_LAVAPIPE);
        let is_swiftshader = driver.id == DriverId::GOOGLE_SWIFTSHADER;
        Self {
            faulty_timelines: driver.timeline_fault(),
            faulty_arm_compiler: cfg!(target_arch = "aarch64")
                && is_lavapipe
                && driver.mesa().is_some_and(|[major, _]| major <= 22),
            no_memory_budget: driver.id == DriverId::MESA_RADV,
            no_robustness2: driver.id == DriverId::INTEL_PROPRIETARY_WINDOWS && driver.version < MENDED_INTEL,
            // Lavapipe keeps its own limit of exactly 2 GiB, which works.
            small_buffers: !is_lavapipe && (driver.mesa().is_some() || cfg!(target_os = "android")),
            counted_groups: is_lavapipe,
            single_aspect_copies: is_lavapipe,
            limited_nesting: is_lavapipe,
            limited_loops: is_old_lavapipe,
            row_subgroups: is_old_lavapipe,
            separate_resolves: is_old_lavapipe || is_swiftshader,
            leaky_scissors: is_old_lavapipe,
            bounded_vertices: is_old_lavapipe,
            mapped_sets: is_lavapipe && driver.mesa().is_none_or(|[major, _]| major > 22),
            slow_stores: is_old_lavapipe,
            uniform_queries: is_swiftshader,
            shifted_levels: is_swiftshader,
            unprepared_images: is_swiftshader,
            leaks_when_unloaded: is_swiftshader.then_some(c"libvk_swiftshader.so"),
        }
    }
}

impl Driver<'_> {
    /// The major and minor release, if this is one of Mesa's drivers.
    fn mesa(&self) -> Option<[u32; 2]> {
        let mut numbers = self.info.split_once("Mesa ")?.1.split('.').map(leading_number);
        Some([numbers.next()??, numbers.next()??])
    }

    fn timeline_fault(&self) -> Option<&'static str> {
        // Arm numbers its releases with an `r`, and those that Rockchip ships have a `g`.
        let is_mended_mali = || {
            let release = |prefix| self.info.strip_prefix(prefix).and_then(leading_number);
            release("v1.r") >= Some(46) || release("v1.g") >= Some(24)
        };
        match self.id {
            // This one gives RADV's ID.
            _ if self.vendor == vk::VendorId::VSI.as_raw() as u32 => {
                Some("crashes when work uses a timeline semaphore; use another adapter, such as cpu")
            }
            DriverId::IMAGINATION_PROPRIETARY => Some(
                "ends a wait for a timeline semaphore before its counter has the value; use Mesa's driver for PowerVR",
            ),
            DriverId::ARM_PROPRIETARY if !is_mended_mali() => Some(
                "leaks memory at each signal of a timeline semaphore; update it to r46 or later (Rockchip's g24)",
            ),
            _ => None,
        }
    }
}

/// Keeps a library that has been loaded until the process ends.
#[cfg(target_os = "linux")]
pub(crate) fn keep_loaded(library: &CStr) {
    // SAFETY: the name is a C string, and with `RTLD_NOLOAD` no initialiser runs.
    unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
}

/// Lavapipe's compiled shaders look `sinf` and its like up among the process's global symbols, and crash if they are not there.
/// That is so in a program that does not link to these libraries, and has opened ours with `dlopen`.
#[cfg(target_os = "linux")]
pub(crate) fn publish_math_libraries() {
    for library in [c"libm.so.6", c"libgcc_s.so.1"] {
        // SAFETY: as in `keep_loaded`.
        unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL) };
    }
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quirks(id: DriverId, version: u32, info: &str) -> Quirks {
        Quirks::of(Driver { id, vendor: 0, version, info })
    }

    #[test]
    fn a_fault_is_assumed_until_the_release_that_is_known_to_lack_it() {
        for (info, is_old) in [
            ("Mesa 22.3.6 (LLVM 15.0.6)", true),
            ("Mesa 26.1.9", true),
            ("Mesa 26.2.0-devel (git-1a2b)", false),
            ("Mesa 26.10.1", false),
            ("Mesa 27.0.0", false),
            ("", true),
        ] {
            assert_eq!(quirks(DriverId::MESA_LLVMPIPE, 1, info).limited_loops, is_old, "{info}");
        }
        for (info, leaks) in [
            ("v1.r45p0-01", true),
            ("v1.r46p0-01", false),
            ("v1.g18p0", true),
            ("v1.g24p0", false),
            ("", true),
        ] {
            assert_eq!(
                quirks(DriverId::ARM_PROPRIETARY, 1, info).faulty_timelines.is_some(),
                leaks,
                "{info}"
            );
        }
        for (version, is_old) in
            [(100 << 14 | 9999, true), (101 << 14 | 2114, true), (101 << 14 | 2115, false)]
        {
            assert_eq!(quirks(DriverId::INTEL_PROPRIETARY_WINDOWS, version, "").no_robustness2, is_old);
        }
        assert_eq!(quirks(DriverId::NVIDIA_PROPRIETARY, 1, "580.95"), Quirks::default());
    }
}
