//! The process's threads, descriptors and memory, as Linux counts them.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::{Stop, Verdict};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Census {
    pub(crate) threads: usize,
    pub(crate) descriptors: usize,
    pub(crate) resident: u64,
}

impl Census {
    pub(crate) fn take() -> Verdict<Self> {
        require_linux()?;
        let count = |folder| fs::read_dir(folder).map(Iterator::count).map_err(Stop::failed);
        let status = fs::read_to_string("/proc/self/status").map_err(Stop::failed)?;
        let kibibytes = status
            .split_once("VmRSS:")
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
        let resident = kibibytes.ok_or_else(|| Stop::failed(&status))? << 10;
        Ok(Self { threads: count("/proc/self/task")?, descriptors: count("/proc/self/fd")?, resident })
    }

    /// Waits for the counts to come back down. `slack` is for what the allocator and the driver keep.
    pub(crate) fn expect_return(&self, slack: u64) -> Verdict {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let now = Self::take()?;
            if now.threads <= self.threads
                && now.descriptors <= self.descriptors
                && now.resident <= self.resident + slack
            {
                return Ok(());
            }
            if Instant::now() > deadline {
                let open = fs::read_dir("/proc/self/fd").map_err(Stop::failed)?.flatten();
                let open: Vec<_> = open.filter_map(|entry| fs::read_link(entry.path()).ok()).collect();
                return Err(Stop::failed(format_args!("before: {self:?}, after: {now:?}, with {open:?}")));
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn require_linux() -> Verdict {
    if cfg!(target_os = "linux") {
        Ok(())
    } else {
        Err(Stop::not_run("only Linux's threads and memory are counted"))
    }
}

/// The names of the process's threads.
pub(crate) fn thread_names() -> Verdict<Vec<String>> {
    require_linux()?;
    let threads = fs::read_dir("/proc/self/task").map_err(Stop::failed)?.flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    Ok(names.map(|name| name.trim_end().to_owned()).collect())
}

/// Has glibc keep one heap for all threads, since it cannot trim the ends of further ones.
pub(crate) fn use_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the setting only bears on threads that have not allocated yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// Has glibc give its free pages back, and returns the bytes that it has lent to the program and its drivers.
pub(crate) fn trim_heap() -> Option<u64> {
    cfg_select! {
        // SAFETY: both take the allocator's own locks, and neither touches memory that is in use.
        all(target_os = "linux", target_env = "gnu") => unsafe {
            libc::malloc_trim(0);
            let heap = libc::mallinfo();
            Some(heap.uordblks.wrapping_add(heap.hblkhd).cast_unsigned().into())
        }
        _ => None,
    }
}
