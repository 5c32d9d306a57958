//! Standing in for lavapipe's functions, and reading their arguments.

use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;

use ash::vk;

/// A function of ours, and where it keeps lavapipe's function of the same name.
pub(crate) struct Hook {
    pub(crate) name: &'static str,
    pub(crate) ours: *const c_void,
    pub(crate) next: &'static AtomicPtr<c_void>,
}

/// Defines `$table`, a function that lists these hooks. In a body, the first parameter is lavapipe's function.
///
/// A hook that starts with `#[of(DEVICE)]` is counted, and can be made to fail or to lose that device.
/// A body is an unsafe context, for following the program's pointers and passing them on.
macro_rules! hooks {
    ($table:ident: $(
        $(#[of($device:expr)])?
        fn $name:ident($next:pat $(, $parameter:ident: $type:ty)* $(,)?) $(-> $result:ty)? $body:block
    )+) => {
        pub(crate) fn $table() -> Vec<$crate::hook::Hook> {
            use std::sync::atomic::{AtomicPtr, Ordering};
            vec![$({
                static NEXT: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
                #[allow(unused_unsafe, clippy::too_many_arguments)]
                unsafe extern "system" fn ours($($parameter: $type),*) $(-> $result)? {
                    type Next = unsafe extern "system" fn($($type),*) $(-> $result)?;
                    $(if let Err(code) = $crate::ledger::enter(stringify!($name), $device) {
                        return code;
                    })?
                    // SAFETY: `NEXT` was set before this hook was handed out, and the program keeps
                    // Vulkan's contract for its pointers.
                    unsafe {
                        let $next = std::mem::transmute::<*mut std::ffi::c_void, Next>(NEXT.load(Ordering::Relaxed));
                        $body
                    }
                }
                $crate::hook::Hook { name: stringify!($name), ours: ours as *const _, next: &NEXT }
            }),+]
        }
    };
}
pub(crate) use hooks;

pub(crate) type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

/// The device of a call that has none.
pub(crate) const NO_DEVICE: vk::Device = vk::Device::null();

/// The structure `T` in a chain.
///
/// # Safety
/// `chain` is a valid `pNext` chain.
pub(crate) unsafe fn chained<T: vk::TaggedStructure>(chain: *const c_void) -> Option<*mut T> {
    let mut link = chain.cast::<vk::BaseOutStructure<'_>>().cast_mut();
    // SAFETY: each link starts with its type and the next link.
    unsafe {
        while !link.is_null() && (*link).s_type != T::STRUCTURE_TYPE {
            link = (*link).p_next;
        }
    }
    (!link.is_null()).then_some(link.cast())
}

/// # Safety
/// Unless `count` is 0, that many elements are at `start`.
pub(crate) unsafe fn array<'a, T>(start: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
}

/// The code that a function returns for `outcome`.
pub(crate) fn code(outcome: Result<(), vk::Result>) -> vk::Result {
    outcome.err().unwrap_or(vk::Result::SUCCESS)
}
