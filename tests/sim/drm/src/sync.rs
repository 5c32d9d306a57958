//! Sync objects, which stand behind a driver's fences and semaphores.

use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use crate::buffers::{identity, new_file};
use crate::call::{Call, Result, array};
use crate::kernel::{CHANGED, Kernel};

const CREATE: u8 = 0xbf;
const DESTROY: u8 = 0xc0;
const EXPORT: u8 = 0xc1;
const IMPORT: u8 = 0xc2;
const WAIT: u8 = 0xc3;
const RESET: u8 = 0xc4;
const SIGNAL: u8 = 0xc5;
const TIMELINE_WAIT: u8 = 0xca;
const QUERY: u8 = 0xcb;
const TRANSFER: u8 = 0xcc;
const TIMELINE_SIGNAL: u8 = 0xcd;

const CREATE_SIGNALED: u32 = 1;
/// The descriptor is a sync file, which holds one fence, and not the object itself.
const AS_SYNC_FILE: u32 = 1;
const WAIT_ALL: u32 = 1;
/// The wait ends once the signal has been submitted.
const WAIT_AVAILABLE: u32 = 4;

/// The last points that have been submitted and reached. A binary object has only the point 0.
#[derive(Clone, Copy, Default)]
struct Points {
    submitted: Option<u64>,
    reached: Option<u64>,
}

type Object = Arc<Mutex<Points>>;

#[derive(Default)]
pub(crate) struct SyncObjects {
    handles: HashMap<u32, Object>,
    last_handle: u32,
    /// By the inode of the file that stands for each.
    exported: HashMap<u64, Object>,
    /// While work is held, the objects that its end will signal.
    held: Option<Vec<Object>>,
}

#[repr(C)]
struct Descriptor {
    handle: u32,
    flags: u32,
    file: c_int,
}

#[repr(C)]
struct Handles {
    handles: u64,
    count: u32,
}

#[repr(C)]
struct HandlesAndPoints {
    handles: u64,
    points: u64,
    count: u32,
}

#[repr(C)]
struct Transfer {
    src: u32,
    dst: u32,
    src_point: u64,
    dst_point: u64,
}

/// What follows the arrays in both kinds of wait.
#[repr(C)]
struct Wait {
    /// In nanoseconds of the monotonic clock.
    deadline: i64,
    count: u32,
    flags: u32,
    first_signaled: u32,
}

#[repr(C)]
struct WaitOn<const ARRAYS: usize>([u64; ARRAYS], Wait);

impl SyncObjects {
    pub(crate) fn live(&self) -> u64 {
        self.handles.len() as u64
    }

    pub(crate) fn hold(&mut self, is_held: bool) {
        for object in std::mem::replace(&mut self.held, is_held.then(Vec::new)).into_iter().flatten() {
            let mut points = object.lock();
            points.reached = points.submitted;
        }
    }

    pub(crate) fn signal_after_work(&mut self, handle: u32, point: u64) -> Result {
        let object = self.get(handle)?.clone();
        let Some(held) = &mut self.held else { return self.signal(handle, point) };
        let mut points = object.lock();
        points.submitted = points.submitted.max(Some(point));
        points.reached.take_if(|_| point == 0);
        held.push(object.clone());
        Ok(())
    }

    fn signal(&self, handle: u32, point: u64) -> Result {
        let mut points = self.get(handle)?.lock();
        (points.submitted, points.reached) =
            (points.submitted.max(Some(point)), points.reached.max(Some(point)));
        Ok(())
    }

    fn get(&self, handle: u32) -> Result<&Object> {
        self.handles.get(&handle).ok_or(libc::ENOENT)
    }

    fn add(&mut self, object: Object) -> u32 {
        self.last_handle += 1;
        self.handles.insert(self.last_handle, object);
        self.last_handle
    }

    fn export(&mut self, Descriptor { handle, flags, file }: &mut Descriptor) -> Result {
        let object = self.get(*handle)?.clone();
        *file = new_file(0)?;
        if *flags & AS_SYNC_FILE == 0 {
            self.exported.insert(identity(*file)?, object);
        }
        Ok(())
    }

    fn import(&mut self, Descriptor { handle, flags, file }: &mut Descriptor) -> Result {
        if *flags & AS_SYNC_FILE != 0 {
            return self.signal_after_work(*handle, 0);
        }
        *handle = self.add(self.exported.get(&identity(*file)?).ok_or(libc::EINVAL)?.clone());
        Ok(())
    }
}

pub(crate) fn answer(kernel: &mut MutexGuard<'_, Kernel>, call: Call) -> Result {
    let sync = &mut kernel.sync;
    // SAFETY: each argument has the type that the kernel's header gives its request, and points to what it says.
    unsafe {
        match call.number() {
            CREATE => {
                let [handle, flags] = call.argument::<[u32; 2]>();
                let point = (*flags & CREATE_SIGNALED != 0).then_some(0);
                *handle = sync.add(Arc::new(Mutex::new(Points { submitted: point, reached: point })));
                Ok(())
            }
            DESTROY => sync.handles.remove(call.argument::<u32>()).map(drop).ok_or(libc::EINVAL),
            EXPORT => sync.export(call.argument()),
            IMPORT => sync.import(call.argument()),
            number @ (RESET | SIGNAL) => {
                let &mut Handles { handles, count } = call.argument();
                array::<u32>(handles, count).iter().try_for_each(|&handle| match number {
                    RESET => sync.get(handle).map(|object| *object.lock() = Points::default()),
                    _ => sync.signal(handle, 0),
                })
            }
            number @ (QUERY | TIMELINE_SIGNAL) => {
                let &mut HandlesAndPoints { handles, points, count } = call.argument();
                let mut pairs = array::<u32>(handles, count).iter().zip(array::<u64>(points, count));
                pairs.try_for_each(|(&handle, point)| match number {
                    QUERY => sync.get(handle).map(|object| *point = object.lock().reached.unwrap_or(0)),
                    _ => sync.signal(handle, *point),
                })
            }
            TRANSFER => {
                let &mut Transfer { src, dst, src_point, dst_point } = call.argument();
                let has_ended = sync.get(src)?.lock().reached >= Some(src_point);
                if has_ended { sync.signal(dst, dst_point) } else { sync.signal_after_work(dst, dst_point) }
            }
            WAIT => {
                let WaitOn([handles], request) = call.argument::<WaitOn<1>>();
                wait(kernel, array(*handles, request.count), &[], request)
            }
            TIMELINE_WAIT => {
                let WaitOn([handles, points], request) = call.argument::<WaitOn<2>>();
                wait(kernel, array(*handles, request.count), array(*points, request.count), request)
            }
            _ => call.pass_on(),
        }
    }
}

fn wait(kernel: &mut MutexGuard<'_, Kernel>, handles: &[u32], points: &[u64], request: &mut Wait) -> Result {
    let objects: Vec<Object> =
        handles.iter().map(|&it| kernel.sync.get(it).cloned()).collect::<Result<_>>()?;
    let flags = request.flags;
    let is_met = |&index: &usize| {
        let Points { submitted, reached } = *objects[index].lock();
        (if flags & WAIT_AVAILABLE != 0 { submitted } else { reached })
            >= Some(*points.get(index).unwrap_or(&0))
    };
    let deadline = Instant::now() + time_until(request.deadline);
    loop {
        let met: Vec<usize> = (0..objects.len()).filter(is_met).collect();
        if met.len() == objects.len() || (flags & WAIT_ALL == 0 && !met.is_empty()) {
            request.first_signaled = met.first().map_or(0, |&index| index as u32);
            return Ok(());
        }
        if Instant::now() >= deadline {
            return Err(libc::ETIME);
        }
        CHANGED.wait_until(kernel, deadline);
    }
}

fn time_until(deadline: i64) -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    Duration::from_nanos(deadline.max(0).cast_unsigned())
        .saturating_sub(Duration::new(now.tv_sec.cast_unsigned(), now.tv_nsec as u32))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::KERNEL;

    fn request<T>(number: u8, mut argument: T) -> Result<T> {
        let call = Call { file: -1, request: number.into(), argument: (&raw mut argument).cast() };
        answer(&mut KERNEL.lock(), call).map(|()| argument)
    }

    fn poll(handle: u32, point: u64, flags: u32) -> Result {
        let arrays = [(&raw const handle).expose_provenance(), (&raw const point).expose_provenance()];
        let wait = Wait { deadline: 0, count: 1, flags, first_signaled: 0 };
        request(TIMELINE_WAIT, WaitOn(arrays.map(|address| address as u64), wait)).map(drop)
    }

    #[test]
    fn held_work_is_submitted_and_has_not_ended_through_any_handle() {
        let [handle, _] = request(CREATE, [0u32; 2]).unwrap();
        let exported = request(EXPORT, Descriptor { handle, flags: 0, file: -1 }).unwrap();
        let twin = request(IMPORT, exported).unwrap().handle;
        KERNEL.lock().sync.hold(true);
        assert_eq!(poll(twin, 3, WAIT_AVAILABLE), Err(libc::ETIME));
        KERNEL.lock().submit([(handle, 3)]).unwrap();
        assert_eq!([poll(twin, 3, WAIT_AVAILABLE), poll(twin, 3, 0)], [Ok(()), Err(libc::ETIME)]);
        KERNEL.lock().sync.hold(false);
        assert_eq!([poll(twin, 3, 0), poll(twin, 4, 0)], [Ok(()), Err(libc::ETIME)]);
        request(DESTROY, handle).unwrap();
        assert_eq!(
            [request(DESTROY, handle).map(drop), poll(handle, 0, 0)],
            [Err(libc::EINVAL), Err(libc::ENOENT)]
        );
    }
}
