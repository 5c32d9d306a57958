//! Working inside an engine's device.

use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use ash::vk::{self, Handle};
use rhi_core::{Access, ErrorKind, Event, HandleKind, HandleKinds, Memory, Result, SubmitDesc};
use rhi_vulkan::{
    WrapDesc, acquire, adopt, buffer_handles, device_handles, record, record_fallible, release, requirements,
    with_queue, wrap,
};

use crate::engine::{Engine, OFFSET, SIZE};
use crate::{messages, open};

/// A release callback, and what hears of it.
pub(crate) fn callback() -> (impl FnOnce() + Send, Receiver<()>) {
    let (sender, receiver) = mpsc::channel();
    (move || sender.send(()).unwrap(), receiver)
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, released: &Receiver<()>, word: &str) {
    let error = outcome.unwrap_err();
    assert!(error.to_string().contains(word), "{error}");
    assert_eq!(released.try_recv(), Ok(()), "{error}");
}

pub(crate) fn an_adopted_device_uses_only_what_is_on_and_destroys_nothing() -> Result<()> {
    let (engine, (on_release, released)) = (Engine::new()?, callback());
    // SAFETY: the handles are the engine's.
    let wanted = unsafe { requirements(&engine.instance) }?;
    assert_eq!(wanted.required_features, ["timelineSemaphore"]);
    assert!(wanted.optional_features.iter().any(|name| name == "bufferDeviceAddress"));
    assert!(wanted.optional_extensions.contains(&ash::khr::external_memory_fd::NAME));

    let desc = engine.adoption(engine.family).features(wanted.required_features).on_release(on_release);
    // SAFETY: the description is true, and the engine outlives the release.
    let device = unsafe { adopt(desc) }?;
    let features = device.info().features.clone();
    assert!(!features.buffer_addresses && !features.pinning && !features.float64, "{features:?}");
    assert_eq!(
        (device.selector(), device_handles(&device)?.device),
        ("vulkan:adopted", engine.device.handle().as_raw())
    );
    let queue = engine.queue.lock().as_raw();
    assert_eq!(with_queue(&device.stream()?, |raw| (raw, engine.queue.is_locked()))?, (queue, true));

    let (x, y) = (device.buffer_from(&[3.0f32; 64], Memory::Device)?, device.allocate(256, Memory::Device)?);
    let (two, mut list) = (device.buffer_from(&[2.0f32], Memory::Device)?, device.command_list());
    let bindings = [x.slice(..), two.slice(..), y.slice(..)];
    list.dispatch(&crate::kernels::saxpy(&device)?, &bindings, &64u32.to_ne_bytes(), [1; 3])?;
    device.stream()?.submit(&list)?;
    assert_eq!(y.to_vec::<f32>()?, [6.0; 64]);
    drop((device, list, x, two));
    assert_eq!(released.try_recv(), Err(TryRecvError::Empty));
    drop(y);
    released.recv_timeout(Duration::from_secs(60)).unwrap();
    Ok(())
}

pub(crate) fn long_loops_on_a_bare_adopted_device_end_rightly_or_fail() -> Result<()> {
    let engine = Engine::new()?;
    let device = engine.adopt()?;
    // SAFETY: glslang compiled it, and it ends and stays inside its one word.
    let kernel = unsafe {
        rhi_vulkan::load_spirv(&device, include_bytes!("../kernels/count.1.0.spv"), "main", "count")
    }?;
    for turns in [1000, 70_000] {
        let (value, mut list) = (device.buffer_from(&[turns], Memory::Device)?, device.command_list());
        list.dispatch(&kernel, &[value.slice(..)], &[], [1; 3])?;
        device.stream()?.submit(&list)?;
        match value.to_vec::<i32>() {
            Ok(value) => assert_eq!(value, [(0..turns).fold(0, |sum: i32, turn| (3 * sum + turn) % 1009)]),
            Err(error) => {
                assert!(turns > 65_535 && error.to_string().contains("65,535"), "{error}");
                let logged = crate::messages::take();
                assert!(logged.iter().all(|message| message.contains("65,535")), "{logged:#?}");
            }
        }
    }
    device.wait_idle()
}

pub(crate) fn bad_adoptions_and_wrappings_are_refused_and_released() -> Result<()> {
    let engine = Engine::new()?;
    for (desc, word) in [
        (engine.adoption(engine.family), "timelineSemaphore"),
        (engine.adoption(99).features(["timelineSemaphore"]), "family 99"),
        (rhi_vulkan::AdoptDesc::new(engine.instance, 0, 1, 0, |_| {}), "VkDevice is null"),
    ] {
        let (on_release, released) = callback();
        // SAFETY: what is not true is checked.
        assert_refused(unsafe { adopt(desc.on_release(on_release)) }, &released, word);
    }
    let (device, buffer, memory) = (engine.adopt()?, engine.buffer.as_raw(), engine.memory.as_raw());
    let kinds = |kind| HandleKinds::NONE.with(kind);
    for (desc, word) in [
        (WrapDesc::new(0, SIZE, !0), "null"),
        (WrapDesc::new(buffer, SIZE, 3), "STORAGE_BUFFER"),
        (WrapDesc::new(buffer, 1 << 20, !0), "1048576"),
        (WrapDesc::new(buffer, 0, 0x23), "no bytes"),
        (
            WrapDesc::new(buffer, SIZE, 0x23).exports(kinds(HandleKind::OpaqueFd)),
            "unless its memory is given",
        ),
        (engine.wrapping().memory(memory, OFFSET, OFFSET + SIZE - 1, 0), "outside the allocation"),
        (engine.wrapping().memory(memory, 8, 1 << 20, 0), "no multiple of 16"),
        (engine.wrapping().dedicated(), "starts at 0"),
        (engine.wrapping().exports(kinds(HandleKind::DmaBuf)), "dma-buf"),
    ] {
        let (on_release, released) = callback();
        // SAFETY: what is not true is checked.
        assert_refused(unsafe { wrap(&device, desc.on_release(on_release)) }, &released, word);
    }
    Ok(())
}

pub(crate) fn a_wrapped_buffer_goes_to_another_device_and_back_with_no_wait() -> Result<()> {
    let (engine, other, (on_release, released)) = (Engine::new()?, open("+staged")?, callback());
    let (device, exports) = (engine.adopt()?, HandleKinds::NONE.with(HandleKind::OpaqueFd));
    // SAFETY: the description is true, and the engine's uses go through `acquire` and `release`.
    let wrapped = unsafe { wrap(&device, engine.wrapping().exports(exports).on_release(on_release)) }?;
    let (alias, stream) = (wrapped.share(&other)?, device.stream()?);
    let result = device.allocate(SIZE, Memory::Readback)?;
    let into = vk::Buffer::from_raw(buffer_handles(&result)?.buffer);
    assert_eq!(buffer_handles(&wrapped)?.offset, OFFSET);

    // SAFETY: the buffer is the engine's, and has these usages.
    engine.submit(engine.point(1), 2, |device, commands| unsafe {
        device.cmd_fill_buffer(commands, engine.buffer, 0, SIZE, 0x0101_0101)
    });
    // SAFETY: the signal has been submitted.
    let acquired = unsafe { acquire(&stream, &[&wrapped], engine.point(2)) }?;
    let mut list = other.command_list();
    list.fill(alias.slice(1000..), 2u8)?;
    other.stream()?.submit(&list)?;
    let given = release(&stream, &[&wrapped, &result])?;
    assert!(
        !acquired.is_done()
            && !given.fence().is_done()
            && engine.value_of(*given.signal()) < given.signal().value
    );

    engine.signal(1);
    given.submitted().wait()?;
    let all = [vk::BufferCopy::default().size(SIZE)];
    // SAFETY: both buffers have been released to the engine.
    engine.submit(*given.signal(), 3, |device, commands| unsafe {
        device.cmd_copy_buffer(commands, engine.buffer, into, &all)
    });
    // SAFETY: the signal has been submitted.
    unsafe { acquire(&stream, &[&wrapped, &result], engine.point(3)) }?;
    assert_eq!(result.to_vec::<u8>()?, [vec![1; 1000], vec![2; 24]].concat());
    assert_eq!(wrapped.address().unwrap_err().kind(), ErrorKind::Unsupported);

    drop((wrapped, alias));
    assert_eq!(released.try_recv(), Err(TryRecvError::Empty), "the list still holds the alias");
    drop(list);
    released.recv_timeout(Duration::from_secs(60)).unwrap();
    messages::excuse_a_stalled_layer();
    Ok(())
}

pub(crate) fn a_release_that_fails_still_signals_in_its_turn() -> Result<()> {
    let engine = Engine::new()?;
    let device = engine.adopt()?;
    let (stream, event, mut list) = (device.stream()?, Event::new(), device.command_list());
    let (doomed, sound) = (device.allocate(100, Memory::Shared)?, device.allocate(100, Memory::Device)?);
    let guard = doomed.map::<u8>()?;
    assert_eq!(release(&stream, &[&doomed]).unwrap_err().kind(), ErrorKind::InvalidUsage);
    drop(guard);
    list.zero(&doomed)?;
    device.new_stream()?.submit_with(&list, &SubmitDesc::new().after(&event.fence()))?;

    let (first, second) = (release(&stream, &[&doomed])?, release(&stream, &[&sound])?);
    assert!(!first.submitted().is_done() && !second.submitted().is_done());
    assert_eq!([engine.value_of(*first.signal()) + 1, second.signal().value - 1], [first.signal().value; 2]);
    drop(event);
    assert_eq!(first.fence().wait().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(engine.value_of(*first.signal()) >= first.signal().value);
    second.fence().wait()?;
    assert_eq!(engine.value_of(*second.signal()), second.signal().value);

    // SAFETY: the value has been reached.
    unsafe { acquire(&stream, &[&doomed], engine.point(0)) }?;
    assert_eq!(doomed.to_vec::<u8>()?.len(), 100, "what the engine hands back is not poisoned");
    messages::excuse_failed_work();
    Ok(())
}

pub(crate) fn native_commands_take_their_place_in_a_list() -> Result<()> {
    let engine = Engine::new()?;
    let device = engine.adopt()?;
    let [a, b, c] = [(); 3].map(|()| device.allocate(64, Memory::Device).unwrap());
    let [from, to] = [&a, &b].map(|buffer| vk::Buffer::from_raw(buffer_handles(buffer).unwrap().buffer));
    let (raw, mut list) = (engine.device.clone(), device.command_list());
    let copy = move |commands: u64| {
        let half = [vk::BufferCopy::default().size(32)];
        // SAFETY: the command buffer is open, and the uses are declared.
        unsafe { raw.cmd_copy_buffer(vk::CommandBuffer::from_raw(commands), from, to, &half) };
    };
    list.fill(&a, 7u8)?;
    // SAFETY: the closures keep to their uses.
    unsafe {
        let outside = record(&mut list, &[(a.slice(..65), Access::Read)], |_| unreachable!());
        assert_eq!(outside.unwrap_err().kind(), ErrorKind::InvalidUsage);
        record(&mut list, &[(a.slice(..32), Access::Read), (b.slice(..32), Access::ReadWrite)], copy)?;
    }
    list.copy(&b, &c)?;
    for _ in 0..2 {
        device.new_stream()?.submit(&list)?;
    }
    assert_eq!(c.to_vec::<u8>()?, [[7; 32], [0; 32]].concat());

    list.clear();
    // SAFETY: it records nothing.
    unsafe {
        record(&mut list, &[(b.slice(..), Access::ReadWrite)], |_| {
            std::panic::resume_unwind(Box::new("planted"))
        })
    }?;
    let error = device.stream()?.submit(&list)?.wait().unwrap_err();
    assert!(error.to_string().contains("planted"), "{error}");
    assert_eq!((b.to_vec::<u8>(), a.to_vec::<u8>()), (Err(error), Ok(vec![7; 64])));

    list.clear();
    // SAFETY: as above.
    unsafe { record_fallible(&mut list, &[(a.slice(..), Access::Read)], |_| Err("no pipeline")) }?;
    let error = device.stream()?.submit(&list)?.wait().unwrap_err();
    assert!(error.kind() == ErrorKind::Driver && error.to_string().contains("no pipeline"), "{error}");
    messages::excuse_failed_work();
    Ok(())
}
