//! What only the CPU backend has: closures as kernels, worker threads, and buffers that share pages.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use crossrhi::cpu::{self, Group};
use crossrhi::{BufferDesc, Device, ErrorKind, Event, HostBuffer, Kernel, Memory, SubmitDesc};
use parking_lot::Mutex;

use super::gate::submit;
use crate::census::{Census, thread_names};
use crate::check::{MEMORIES, MIB, Modelled, eventually, fails, holds, refused};
use crate::{Case, Target, Verdict, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    let cases = cases!["cpu":
        device(a_closure_gets_typed_views_and_constants),
        device(a_running_kernel_holds_only_its_own_work),
        device(a_stuck_device_does_not_delay_another),
        device(a_short_kernel_overtakes_long_ones_that_fill_every_core),
        device(a_kernel_that_changes_pool_runs_each_group_once),
        device(dropped_streams_with_parked_work_hold_no_threads).alone(),
        device(busy_streams_share_a_bounded_number_of_threads).alone(),
        device(groups_run_in_parallel),
        device(a_kernel_runs_on_as_many_threads_as_the_selector_asks_for),
        device(a_panic_fails_the_work_and_what_depends_on_it),
        device(blocking_inside_a_kernel_is_refused),
        device(a_slice_that_splits_an_element_is_refused),
        device(buffers_of_a_page_or_more_start_on_a_page),
        device(small_buffers_share_pages_and_no_bytes).alone(),
    ];
    cases.into_iter().map(|case| case.only("cpu")).collect()
}

fn a_kernel_runs_on_as_many_threads_as_the_selector_asks_for(target: &Target) -> Verdict {
    for threads in [1, 5] {
        let device = target.with_option(&format!("threads{threads}")).open()?;
        let seen = Arc::new(Mutex::new(std::collections::HashSet::new()));
        let all = seen.clone();
        // Each group stays until all threads have come, so none can take the others' share.
        let kernel = cpu::kernel(&device, "meet", (), move |_: Group, (), &()| {
            all.lock().insert(thread::current().id());
            eventually("every thread has a group", || all.lock().len() >= threads);
        })?;
        let mut list = device.command_list();
        list.dispatch(&kernel, &[], &[], [100_000, 1, 1])?;
        device.stream()?.submit(&list)?.wait()?;
        assert_eq!(seen.lock().len(), threads);
    }
    for options in ["threads0", "threads4097", "threads2+threads3", "threads99999999999999999999"] {
        refused(crossrhi::open(&format!("cpu+{options}")), &["one number from 1 to 4096"]);
    }
    refused(crossrhi::open("cpu+threads"), &["no option +threads", "threadsN"]);
    Ok(())
}

/// A kernel that counts its groups as they start, then stalls them until released.
struct Stall {
    kernel: Kernel,
    started: Arc<AtomicU32>,
    release: Event,
}

impl Stall {
    fn new(device: &Device) -> Verdict<Self> {
        let (started, release) = (Arc::new(AtomicU32::new(0)), Event::new());
        let (count, released) = (started.clone(), release.fence());
        let kernel = cpu::kernel(device, "stall", (cpu::chunks::<u8>(1),), move |_, (out,), _: &()| {
            count.fetch_add(1, Ordering::SeqCst);
            eventually("the kernel is released", || released.is_done());
            out.fill(1);
        })?;
        Ok(Self { kernel, started, release })
    }

    fn wait_for_groups(&self, count: u32) {
        eventually(format_args!("{count} groups run at once"), || {
            self.started.load(Ordering::SeqCst) >= count
        });
    }
}

fn a_closure_gets_typed_views_and_constants(target: &Target) -> Verdict {
    let device = target.open()?;
    let bindings = (cpu::read::<f32>(), cpu::read::<f32>(), cpu::chunks::<f64>(100));
    let kernel = cpu::kernel(&device, "mirror", bindings, |group: Group, (x, same, y), a: &f64| {
        assert_eq!((group.count, x.len()), ([12, 1, 1], 1001));
        for (index, y) in (group.index() * 100..).zip(y) {
            *y = a * f64::from(x[index]) + f64::from(same[1000 - index]);
        }
    })?;
    assert_eq!(kernel.label(), "mirror");
    let x = device.buffer_from(&(0..=1000u16).map(f32::from).collect::<Vec<_>>(), Memory::Device)?;
    let y = device.allocate(8 * 1002, Memory::Device)?;
    let slices = [x.slice(..), x.slice(..), y.slice(..8 * 1001)];
    submit(&device, |list| list.dispatch(&kernel, &slices, &2.5f64.to_ne_bytes(), [12, 1, 1]))?.wait()?;
    let expected: Vec<_> = (0..=1000).map(|n| 1000.0 + 1.5 * f64::from(n)).chain([0.0]).collect();
    assert_eq!(y.to_vec::<f64>()?, expected);
    Ok(())
}

fn a_running_kernel_holds_only_its_own_work(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stall, out, copy) =
        (Stall::new(&device)?, device.allocate(1, Memory::Device)?, device.allocate(1, Memory::Device)?);
    let running = submit(&device, |list| list.dispatch(&stall.kernel, &[out.slice(..)], &[], [1; 3]))?;
    let dependent = submit(&device, |list| list.copy(&out, &copy))?;
    stall.wait_for_groups(1);
    let mut next = Modelled::noise(&device, 16 * MIB, Memory::Device, 1)?;
    submit(&device, |list| list.copy(next.buffer.slice(..8 * MIB), next.buffer.slice(8 * MIB..)))?.wait()?;
    next.bytes.copy_within(..8 * MIB as usize, 8 * MIB as usize);
    next.verify("transfers beside a running kernel")?;
    assert!(!running.is_done() && !dependent.is_done());
    stall.release.signal();
    holds(&copy, &[1], "what waited for the kernel")
}

fn a_stuck_device_does_not_delay_another(target: &Target) -> Verdict {
    let (stuck, free) = (target.open()?, target.open()?);
    let (stall, other) = (Stall::new(&stuck)?, Stall::new(&free)?);
    let (held, out) = (stuck.allocate(1024, Memory::Device)?, free.allocate(1024, Memory::Device)?);
    let running = submit(&stuck, |list| list.dispatch(&stall.kernel, &[held.slice(..)], &[], [1024, 1, 1]))?;
    stall.wait_for_groups(1);
    other.release.signal();
    submit(&free, |list| list.dispatch(&other.kernel, &[out.slice(..)], &[], [1024, 1, 1]))?;
    holds(&out, &[1; 1024], "the free device")?;
    assert!(!running.is_done());
    stall.release.signal();
    holds(&held, &[1; 1024], "the stuck device")
}

fn a_short_kernel_overtakes_long_ones_that_fill_every_core(target: &Target) -> Verdict {
    let (device, mut long) = (target.open()?, Vec::new());
    let short = cpu::kernel(&device, "short", (cpu::chunks::<u8>(1),), |_, (out,), _: &()| out.fill(2))?;
    for _ in 0..5 {
        let (stall, held) = (Stall::new(&device)?, device.allocate(4096, Memory::Device)?);
        let fence =
            submit(&device, |list| list.dispatch(&stall.kernel, &[held.slice(..)], &[], [4096, 1, 1]))?;
        stall.wait_for_groups(1);
        long.push((stall, held, fence));

        let out = device.allocate(1000, Memory::Device)?;
        submit(&device, |list| list.dispatch(&short, &[out.slice(..)], &[], [1000, 1, 1]))?;
        holds(&out, &[2; 1000], format_args!("beside {} long kernels", long.len()))?;
        assert!(long.iter().all(|(.., fence)| !fence.is_done()));
    }
    long.into_iter().try_for_each(|(stall, held, _)| {
        stall.release.signal();
        holds(&held, &[1; 4096], "a long kernel")
    })
}

fn a_kernel_that_changes_pool_runs_each_group_once(target: &Target) -> Verdict {
    let (device, mut stalled) = (target.open()?, Vec::new());
    for _ in 0..3 {
        let (stall, held) = (Stall::new(&device)?, device.allocate(1000, Memory::Device)?);
        let fence =
            submit(&device, |list| list.dispatch(&stall.kernel, &[held.slice(..)], &[], [10, 10, 10]))?;
        stall.wait_for_groups(1);
        stalled.push((stall, held, fence));
    }
    // The last has started on one thread, and goes on once the others have left their pools.
    for (stall, held, fence) in stalled {
        stall.release.signal();
        fence.wait()?;
        assert_eq!(stall.started.load(Ordering::SeqCst), 1000);
        holds(&held, &[1; 1000], "every group")?;
    }
    Ok(())
}

fn dropped_streams_with_parked_work_hold_no_threads(target: &Target) -> Verdict {
    let (device, gate) = (target.open()?, Event::new());
    let (buffer, before) = (device.allocate(3000, Memory::Device)?, Census::take()?.threads);
    for index in 0..3000 {
        let mut list = device.command_list();
        list.fill(buffer.slice(index..=index), 7u8)?;
        device.new_stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
    }
    let threads = Census::take()?.threads;
    assert!(threads <= before + 8, "{threads} threads, and {before} before");
    gate.signal();
    holds(&buffer, &[7; 3000], "every stream's fill")?;
    Census { threads: before + 8, ..Census::take()? }.expect_return(64 * MIB)
}

fn busy_streams_share_a_bounded_number_of_threads(target: &Target) -> Verdict {
    let device = target.open()?;
    let stall = Stall::new(&device)?;
    let buffers = (0..200).map(|_| device.allocate(1, Memory::Device)).collect::<Result<Vec<_>, _>>()?;
    for out in &buffers {
        submit(&device, |list| list.dispatch(&stall.kernel, &[out.slice(..)], &[], [1; 3]))?;
    }
    stall.wait_for_groups(64);
    let workers =
        || thread_names().map(|names| names.iter().filter(|name| *name == "rhi-cpu-stream").count());
    assert_eq!(workers()?, 64);
    stall.release.signal();
    buffers.iter().try_for_each(|out| holds(out, &[1], "a stream that waited its turn"))?;
    eventually("the idle workers exit", || workers().is_ok_and(|count| count == 1));
    Ok(())
}

fn groups_run_in_parallel(target: &Target) -> Verdict {
    require(thread::available_parallelism().is_ok_and(|cores| cores.get() > 1), "the host has one core")?;
    let device = target.open()?;
    let (stall, out) = (Stall::new(&device)?, device.allocate(64, Memory::Device)?);
    submit(&device, |list| list.dispatch(&stall.kernel, &[out.slice(..)], &[], [64, 1, 1]))?;
    stall.wait_for_groups(2);
    stall.release.signal();
    holds(&out, &[1; 64], "afterwards")
}

fn a_panic_fails_the_work_and_what_depends_on_it(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel =
        cpu::kernel(&device, "fragile", (cpu::chunks::<u32>(1),), |group: Group, (out,), &bad: &u32| {
            assert!(group.id[0] != bad, "group {bad} gives up");
            out.fill(1);
        })?;
    let [out, copy, apart] = [(); 3].map(|()| device.allocate(32, Memory::Device));
    let (out, copy, apart, stream) = (out?, copy?, apart?, device.stream()?);
    let [mut run, mut dependent, mut independent] = [(); 3].map(|()| device.command_list());
    run.dispatch(&kernel, &[out.slice(..)], &5u32.to_ne_bytes(), [8, 1, 1])?;
    dependent.copy(&out, &copy)?;
    independent.dispatch(&kernel, &[apart.slice(..)], &8u32.to_ne_bytes(), [8, 1, 1])?;

    let failed = stream.submit(&run)?;
    let same_stream = stream.submit(&dependent)?;
    let explicit =
        device.new_stream()?.submit_with(&device.command_list(), &SubmitDesc::new().after(&failed))?;
    let unrelated = stream.submit(&independent)?;
    let error = fails(failed.wait(), ErrorKind::Kernel, &["fragile", "group 5 gives up"]);
    assert_eq!(
        [same_stream.wait(), explicit.wait(), unrelated.wait()],
        [Err(error.clone()), Err(error.clone()), Ok(())]
    );
    assert_eq!(
        [out.to_vec::<u32>(), copy.to_vec(), apart.to_vec()],
        [Err(error.clone()), Err(error), Ok(vec![1; 8])]
    );

    out.upload(0, &[2u32; 8])?;
    stream.submit(&dependent)?.wait()?;
    assert_eq!(copy.to_vec::<u32>()?, [2; 8]);
    Ok(device.wait_idle()?)
}

fn blocking_inside_a_kernel_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (out, never, results) =
        (device.allocate(1, Memory::Shared)?, Event::new(), Arc::new(Mutex::new(Vec::new())));
    let (buffer, fence, stream, log) = (out.clone(), never.fence(), device.stream()?, results.clone());
    let kernel = cpu::kernel(&device, "impatient", (cpu::chunks::<u8>(1),), move |_, (out,), _: &()| {
        let device = buffer.device();
        log.lock().extend([
            fence.wait(),
            crossrhi::Fence::wait_any(std::slice::from_ref(&fence)).map(drop),
            buffer.to_vec::<u8>().map(drop),
            buffer.map::<u8>().map(drop),
            stream.submit(&device.command_list()).and_then(|fence| fence.wait()),
            stream.wait_idle(),
            device.wait_idle(),
        ]);
        out.fill(1);
    })?;
    let mut list = device.command_list();
    list.dispatch(&kernel, &[out.slice(..)], &[], [1; 3])?;
    device.stream()?.submit(&list)?.wait()?;
    let kinds: Vec<_> = results.lock().drain(..).map(|result| result.map_err(|error| error.kind())).collect();
    assert_eq!(kinds, [Err(ErrorKind::InvalidUsage); 7]);
    holds(&out, &[1], "afterwards")
}

fn a_slice_that_splits_an_element_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = cpu::kernel(&device, "wide", (cpu::chunks::<u64>(1),), |_, (out,), _: &()| out.fill(1))?;
    let (buffer, mut list) = (device.allocate(64, Memory::Device)?, device.command_list());
    refused(list.dispatch(&kernel, &[buffer.slice(..12)], &[], [1; 3]), &["wide", "12", "8"]);
    refused(list.dispatch(&kernel, &[buffer.slice(4..12)], &[], [1; 3]), &["wide", "alignment"]);
    Ok(())
}

fn buffers_of_a_page_or_more_start_on_a_page(target: &Target) -> Verdict {
    let (device, page) = (target.open()?, HostBuffer::page_size());
    for memory in MEMORIES {
        for size in [page, 3 * page + 1, 5 * MIB] {
            assert_eq!(device.allocate(size, memory)?.address()? % page, 0, "{size} bytes of {memory:?}");
        }
    }
    Ok(())
}

fn small_buffers_share_pages_and_no_bytes(target: &Target) -> Verdict {
    const COUNT: u32 = 100_000;
    let (device, page, before) = (target.open()?, HostBuffer::page_size(), Census::take()?.resident);
    let make = |index| device.buffer_from(&[index; 4], Memory::Shared);
    let mut buffers = (0..COUNT).map(make).collect::<Result<Vec<_>, _>>()?;
    let taken = Census::take()?.resident.saturating_sub(before);
    assert!(taken < 32 * MIB + 1536 * u64::from(COUNT), "{} MiB", taken / MIB);

    // New buffers read as zeros, and the neighbours of dropped ones keep their bytes.
    buffers = buffers.into_iter().step_by(2).collect();
    for buffer in (0..COUNT / 2).map(|_| device.allocate(16, Memory::Shared)).collect::<Vec<_>>() {
        holds(&buffer?, &[0; 16], "a new buffer")?;
    }
    for (index, buffer) in (0u32..).step_by(2).zip(&buffers) {
        assert_eq!(buffer.to_vec::<u32>()?, [index; 4]);
    }
    let apart = device.allocate_with(&BufferDesc::new(16, Memory::Shared).alignment(page))?;
    assert_eq!(rhi_core::interop::host_view(&apart).and_then(|view| view.ordinary_bytes), Some(page));
    Ok(())
}
