//! Recording through the shared library, beside the same calls in Rust. They are the cheapest calls that check arguments.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::time::Duration;

use anyhow::{Result, ensure};
use crossrhi::Memory;
use libloading::Library;

use super::INCREMENT;
use crate::race::{medians, timed};
use crate::rows::Context;
use crate::table::{self, Figure, Line, Target};

const CALLS: u32 = 1000;

type Handle = *mut c_void;

#[repr(C)]
#[derive(Clone, Copy)]
struct Slice(Handle, u64, u64);

/// `RhiDispatchDesc`.
#[repr(C)]
struct Dispatch {
    struct_size: usize,
    kernel: Handle,
    buffers: *const Slice,
    buffer_count: usize,
    sets: [usize; 2],
    constants: *const u32,
    constants_size: u32,
    groups: [u32; 3],
    indirect: Slice,
}

/// Looks a function up, and makes a closure that calls it and checks its status.
macro_rules! function {
    ($library:ident, $name:literal, $($argument:ident: $type:ty),*) => {{
        // SAFETY: the header gives the function this type.
        let function = *unsafe { $library.get::<unsafe extern "C" fn($($type),*) -> u32>($name) }?;
        move |$($argument: $type),*| -> Result<()> {
            // SAFETY: each caller below passes what the header asks for.
            ensure!(unsafe { function($($argument),*) } == 0, "{} failed", $name);
            Ok(())
        }
    }};
}

pub fn calls(context: &Context) -> Result<Vec<Line>> {
    let Some(path) = &context.c_library else {
        return Ok(vec![table::not_run("Calls from C", "it needs `--c-library`")]);
    };
    // SAFETY: it is CrossRHI's C library, which is never unloaded. Its handles below are left to the end of the process.
    let library = unsafe { Library::new(path) }?;
    let open = function!(library, "rhi_device_open", selector: *const c_char, desc: Handle, out: *mut Handle);
    let allocate =
        function!(library, "rhi_buffer_create", device: Handle, desc: *const [usize; 2], out: *mut Handle);
    let compile =
        function!(library, "rhi_kernel_compile", device: Handle, desc: *const [usize; 2], out: *mut Handle);
    let new_list =
        function!(library, "rhi_list_create", device: Handle, label: *const c_char, out: *mut Handle);
    let clear = function!(library, "rhi_list_clear", list: Handle);
    let copy = function!(library, "rhi_list_copy", list: Handle, src: Slice, dst: Slice);
    let dispatch = function!(library, "rhi_list_dispatch", list: Handle, desc: *const Dispatch);

    let [mut device, mut buffer, mut kernel, mut list] = [null_mut(); 4];
    let source = CString::new(INCREMENT)?;
    open(c"vulkan".as_ptr(), null_mut(), &mut device)?;
    // These descriptors end after their first field.
    allocate(device, &[16, 512], &mut buffer)?;
    compile(device, &[16, source.as_ptr().expose_provenance()], &mut kernel)?;
    new_list(device, null(), &mut list)?;
    let (low, high) = (Slice(buffer, 0, 256), Slice(buffer, 256, 256));
    let run = Dispatch {
        struct_size: size_of::<Dispatch>(),
        kernel,
        buffers: &low,
        buffer_count: 1,
        sets: [0; 2],
        constants: &1,
        constants_size: 4,
        groups: [1; 3],
        indirect: Slice(null_mut(), 0, 0),
    };
    let from_c = |call: &dyn Fn() -> Result<()>| {
        clear(list).and_then(|()| timed(|| (0..CALLS).try_for_each(|_| call())))
    };

    let device = crossrhi::open("vulkan")?;
    let (buffer, kernel) =
        (device.allocate(512, Memory::Device)?, crossrhi::compile(&device, INCREMENT, "main")?);
    let (mut copies, mut dispatches) = (device.command_list(), device.command_list());
    let [c_copy, c_dispatch, rust_copy, rust_dispatch] = medians(
        201,
        [
            &mut || from_c(&|| copy(list, low, high)),
            &mut || from_c(&|| dispatch(list, &run)),
            &mut || {
                copies.clear();
                timed(|| {
                    Ok((0..CALLS).try_for_each(|_| copies.copy(buffer.slice(..256), buffer.slice(256..)))?)
                })
            },
            &mut || {
                dispatches.clear();
                let step = 1u32.to_ne_bytes();
                timed(|| {
                    Ok((0..CALLS).try_for_each(|_| {
                        dispatches.dispatch(&kernel, &[buffer.slice(..256)], &step, [1; 3])
                    })?)
                })
            },
        ],
    )?;
    let line = |work: &str, c: Duration, rust: Duration| {
        Figure::time(work, c / CALLS).beside("Rust", rust / CALLS, Target::Within(Duration::from_nanos(20)))
    };
    Ok(vec![
        line("Record a copy from C", c_copy, rust_copy),
        line("Record a dispatch from C", c_dispatch, rust_dispatch),
    ])
}
