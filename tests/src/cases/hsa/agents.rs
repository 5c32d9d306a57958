//! Finding agents, and what they say about themselves.

use std::collections::BTreeMap;
use std::{env, fs, thread};

use crossrhi::hsa::{self, PoolKind, PoolOwner};
use crossrhi::{DeviceDesc, ErrorKind, Memory, StreamDesc};
use rhi_core::interop::profile;
use sim_hsa_control::Scope;

use super::emulator;
use crate::check::{MIB, Modelled, fails, refused};

use crate::{Case, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["hsa":
        device(an_agent_has_a_target_and_each_kind_of_pool),
        device(limits_and_costs_are_those_of_the_topology),
        device(heap_usage_follows_allocations),
        device(a_runtime_with_no_gpu_is_unavailable).environment(&[("SIM_HSA_DEVICES", "0")]).leaks(),
        device(a_runtime_that_does_not_start_is_unavailable).alone(),
        device(rocr_6_1_starts_without_moving_its_threads).alone(),
        device(the_runtime_and_its_queues_outlast_the_devices).alone(),
        device(another_backends_device_is_refused),
    ]
}

fn an_agent_has_a_target_and_each_kind_of_pool(target: &Target) -> Verdict {
    let agent = hsa::agent_info(&target.open()?)?;
    assert!(agent.targets[0].starts_with("gfx") && [32, 64].contains(&agent.wavefront_size), "{agent:?}");
    for wanted in [
        (PoolOwner::Own, PoolKind::Group),
        (PoolOwner::Host, PoolKind::Fine),
        (PoolOwner::Host, PoolKind::Kernarg),
    ] {
        assert!(agent.pools.iter().any(|pool| (pool.owner, pool.kind) == wanted), "{wanted:?}: {agent:?}");
    }
    assert!(
        agent.pools.iter().all(|pool| pool.bandwidth.is_none() == (pool.owner == PoolOwner::Own)),
        "{agent:?}"
    );
    Ok(())
}

fn limits_and_costs_are_those_of_the_topology(target: &Target) -> Verdict {
    let device = emulator().and_then(|_| target.open())?;
    let (agent, info, costs) = (hsa::agent_info(&device)?, device.info(), profile(&device).costs);
    assert!(
        agent.targets[0].starts_with("gfx90a:") && info.name == "Emulated gfx90a (gfx90a)",
        "{agent:?} {info:?}"
    );
    assert_eq!((agent.compute_units, info.pci_id), (8, Some([0x1002, 0x740f])));
    assert_eq!(info.pci_address, Some([0, 0x41 + super::gpu(target) as u32, 0, 0]));
    let limits = &info.limits;
    assert_eq!((limits.max_buffer_size, limits.max_workgroup_memory), (4 << 30, 64 << 10));
    assert_eq!((limits.max_workgroup_invocations, limits.max_groups), (1024, [u32::MAX / 1024; 3]));
    assert_eq!([costs.host_bandwidth, costs.peer_bandwidth, costs.local_bandwidth], [32e9, 50e9, 819.2e9]);
    let coarse = |owner| agent.pools.iter().find(|pool| (pool.owner, pool.kind) == (owner, PoolKind::Coarse));
    assert_eq!(
        [PoolOwner::Own, PoolOwner::Peer].map(|owner| coarse(owner).map(|pool| pool.bandwidth)),
        [Some(None), Some(Some(50e9))]
    );
    Ok(())
}

fn heap_usage_follows_allocations(target: &Target) -> Verdict {
    let device = emulator().and_then(|_| target.open())?;
    let before = device.adapter().heap_usage()?;
    let buffer = device.allocate(100 * MIB, Memory::Device)?;
    let during = device.adapter().heap_usage()?;
    assert!(
        during.used >= before.used + 100 * MIB && during.used + during.free == 4 << 30,
        "{before:?} {during:?}"
    );
    drop(buffer);
    device.trim();
    assert_eq!(device.adapter().heap_usage()?, before);
    Ok(())
}

fn a_runtime_with_no_gpu_is_unavailable(target: &Target) -> Verdict {
    let opened = emulator().map(|_| target.registry().open(target.selector(), &DeviceDesc::new()))?;
    fails(opened, ErrorKind::Unavailable, &["no GPU", "ROCR_VISIBLE_DEVICES"]);
    Ok(())
}

fn a_runtime_that_does_not_start_is_unavailable(target: &Target) -> Verdict {
    emulator()?.fail(Scope::Process, Some("hsaKmtOpenKFD"), 1, 20);
    fails(
        target.registry().open(target.selector(), &DeviceDesc::new()),
        ErrorKind::Unavailable,
        &["/dev/kfd"],
    );
    Modelled::noise(&target.open()?, 100, Memory::Device, 1)?.verify("once the runtime starts")
}

/// ROCr 6.1.0 sets a thread's affinity after starting it, and frees memory twice if it has ended by then.
fn rocr_6_1_starts_without_moving_its_threads(target: &Target) -> Verdict {
    const SWITCH: &str = "HSA_OVERRIDE_CPU_AFFINITY_DEBUG";
    let threads = || -> BTreeMap<_, _> {
        let cores = |task: fs::DirEntry| {
            let status = fs::read_to_string(task.path().join("status")).ok()?;
            Some((
                task.file_name(),
                status.lines().find(|line| line.starts_with("Cpus_allowed:"))?.to_owned(),
            ))
        };
        fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(cores).collect()
    };
    require(env::var_os(SWITCH).is_none(), "the environment has made the choice")?;
    require(thread::available_parallelism().is_ok_and(|cores| cores.get() > 1), "there is only one core")?;
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros are an empty set, and the call is given its size.
    unsafe {
        let mut one = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&one), &one), 0);
    }
    let (before, device) = (threads(), target.open()?);
    require(device.info().driver.ends_with("AMD extensions 1.4"), "this is not ROCr 6.1")?;
    let mut started: Vec<_> = threads().into_iter().filter(|(id, _)| !before.contains_key(id)).collect();
    started.dedup_by(|next, first| next.1 == first.1);
    let ours = fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    assert!(matches!(&started[..], [(_, cores)] if ours.lines().any(|line| line == cores)), "{started:?}");
    assert_eq!(env::var_os(SWITCH), None, "the environment is as it was");
    Ok(())
}

fn the_runtime_and_its_queues_outlast_the_devices(target: &Target) -> Verdict {
    let emulator = emulator()?;
    let use_a_queue = || -> Verdict {
        let device = target.open()?;
        let mut list = device.command_list();
        list.begin_scope("needs a packet");
        list.end_scope()?;
        Ok(device.new_stream()?.submit(&list)?.wait()?)
    };
    use_a_queue()?;
    let counts = || ["runtime references", "queues"].map(|kind| emulator.live().get(kind));
    let first = counts();
    assert!(first.iter().all(|&count| count > 0), "{:?}", emulator.live());
    use_a_queue()?;
    assert_eq!(counts(), first);
    Ok(())
}

fn another_backends_device_is_refused(target: &Target) -> Verdict {
    let cpu = target.registry().open("cpu", &DeviceDesc::new())?;
    refused(hsa::agent_info(&cpu), &["another backend"]);
    refused(hsa::device_handles(&cpu), &["another backend"]);
    refused(hsa::masked_stream(&cpu, &StreamDesc::new(), [0, 1]), &["another backend"]);
    refused(hsa::stream_handle(&cpu.stream()?), &["another backend"]);
    refused(hsa::release(&cpu.stream()?, &[]), &["another backend"]);
    // SAFETY: each call is refused.
    unsafe {
        refused(hsa::Module::load(&cpu, super::NATIVE[1]), &["another backend"]);
        refused(hsa::wrap(&cpu, hsa::WrapDesc::new(4096, 16)), &["another backend"]);
        refused(hsa::acquire(&cpu.stream()?, &[], 4096), &["another backend"]);
        refused(hsa::record(&mut cpu.command_list(), &[], |_| {}), &["another backend"]);
    }
    Ok(())
}
