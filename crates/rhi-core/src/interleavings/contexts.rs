//! What threads share, and what they do not.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Card, both, check, filling};
use crate::base::sync::checked::written_by;
use crate::transfer::staging::StagingKind;
use crate::{Buffer, DeviceDesc, Event, Fence, Memory, Result, SubmitDesc};

#[test]
fn the_last_chunk_of_staging_passes_between_threads() {
    check(|card| {
        let device = card.open_with(&DeviceDesc::new().staging_limit(1 << 20))?;
        let lease = |_| device.0.lease(StagingKind::Upload, 1 << 17);
        let _seven_of_eight: Vec<_> = (0..7).map(lease).collect::<Result<_>>()?;
        let (a, b) = (device.allocate(1, Memory::Device)?, device.allocate(1, Memory::Device)?);
        both(|| a.upload(0, &[7u8]), || b.upload(0, &[8u8]))?;
        assert_eq!((a.to_vec::<u8>()?, b.to_vec::<u8>()?), (vec![7], vec![8]));
        assert!(device.memory_usage().staging <= 1 << 20);
        Ok(())
    });
}

#[test]
fn waiting_for_idle_covers_a_batch_that_another_thread_is_sending() {
    check(|card| {
        let device = card.open()?;
        let buffer = device.allocate(1, Memory::Device)?;
        buffer.upload(0, &[7u8])?;
        let (_, written) = both(|| buffer.upload(0, &[8u8]), || device.wait_idle().map(|()| card.written()))?;
        assert_eq!((written.first(), buffer.to_vec::<u8>()?), (Some(&7), vec![8]));
        Ok(())
    });
}

#[test]
fn threads_join_and_leave_a_shared_context_while_the_device_goes() {
    check(|card| {
        let device = card.open_with(&DeviceDesc::new().context_limit(1))?;
        let (a, b) = (device.allocate(1, Memory::Device)?, device.allocate(1, Memory::Device)?);
        drop(device);
        let work = |buffer: Buffer| {
            buffer.upload(0, &[7u8])?;
            buffer.device().stream()?.submit(&filling(&[&buffer], 8)?)
        };
        let fences = both(move || work(a), move || work(b))?;
        Fence::wait_all(&<[_; 2]>::from(fences))?;
        assert_eq!(card.written().len(), 4);
        Ok(())
    });
}

/// On real threads, one after the other. Nothing that the first has used is freed before the second has run.
#[test]
fn threads_on_their_own_streams_write_to_no_common_lock_or_count() -> Result<()> {
    fn frames(buffer: &Buffer, next: impl FnOnce() -> Result<HashSet<usize>>) -> Result<[HashSet<usize>; 2]> {
        let (device, mut kept) = (buffer.device(), Vec::new());
        let (stream, list) = (device.stream()?, filling(&[buffer], 7)?);
        let shares = || [Arc::strong_count(device.scheduler()), Arc::strong_count(&device.0)];
        let mut frame = || {
            let (gate, before) = (Event::new(), shares());
            kept.extend([gate.fence(), stream.try_submit(&list)?]);
            kept.push(stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence()).tag(1))?);
            assert_eq!(shares(), before, "parked work holds a count that all threads share");
            gate.signal();
            stream.wait_idle()?;
            assert_eq!(stream.drain(&mut Vec::new(), 1), 1);
            Result::<()>::Ok(())
        };
        // The first starts the queue's watcher, which goes on the device's list. So may a later one, on a
        // machine that stalls for a second, but not all of them.
        let written = (0..4).map(|_| written_by(|| frame().unwrap())).min_by_key(HashSet::len);
        Ok([written.unwrap_or_default(), next()?])
    }
    let (_, [a, b]) = Card::default().with_buffers()?;
    let second = || frames(&b, || Ok(HashSet::new())).map(|[written, _]| written);
    let [ours, theirs] = frames(&a, || std::thread::scope(|scope| scope.spawn(second).join().unwrap()))?;
    assert!(ours.len() > 5 && theirs.len() > 5 && ours.is_disjoint(&theirs), "{ours:x?}\n{theirs:x?}");
    Ok(())
}
