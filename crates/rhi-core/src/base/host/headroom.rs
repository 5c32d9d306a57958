//! Keeping the last of a limited address space for the heap.
//!
//! Rust aborts when a small allocation fails. Under `ulimit -v`, buffers that took every last page would leave none
//! for reporting that error, or for freeing them again.

use memmap2::MmapMut;

use crate::base::Result;

/// Enough for the heap to grow, and for a few threads' stacks.
const HEADROOM: usize = 16 << 20;

/// Passes on what has just been allocated, unless that has left the process too little address space.
pub(crate) fn keep_headroom<T>(allocated: T) -> Result<T> {
    ensure!(
        !is_limited() || MmapMut::map_anon(HEADROOM).is_ok(),
        OutOfMemory,
        "less than {HEADROOM} bytes would be left under the process's limit on memory (ulimit -v or -d)"
    );
    Ok(allocated)
}

fn is_limited() -> bool {
    cfg_select! {
        all(unix, not(miri)) => [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: the pointer is to a local.
            let status = unsafe { libc::getrlimit(resource, &mut limit) };
            status == 0 && limit.rlim_cur != libc::RLIM_INFINITY
        }),
        _ => false,
    }
}
