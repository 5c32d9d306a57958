//! Adapters and selectors.

use crossrhi::{AdapterKind, DeviceDesc, ErrorKind, Memory, Registry};

use crate::check::{MIB, Modelled, fails, refused};
use crate::faulty::Disguised;
use crate::{Case, Target, Verdict, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["discovery":
        device(an_adapter_states_its_identity_and_limits),
        device(a_selector_takes_any_letter_case_and_opens_a_device_of_its_own),
        device(a_bad_selector_names_its_fault),
        device(staged_device_memory_is_out_of_the_hosts_reach),
        once(auto_prefers_the_cpu_to_a_software_driver),
        once(auto_takes_the_backend_on_the_best_hardware_that_builds_kernels),
        once(every_listed_adapter_opens),
        once(an_absent_backend_is_unavailable_with_its_reason),
    ]
}

fn an_adapter_states_its_identity_and_limits(target: &Target) -> Verdict {
    let device = target.open()?;
    let (info, heap) = (device.info(), device.adapter().heap_usage()?);
    assert_eq!((info.backend, info), (target.backend(), device.adapter().info()));
    assert!(!info.name.is_empty() && !info.driver.is_empty(), "{info:?}");
    assert!(heap.free > 0 && heap.used.checked_add(heap.free).is_some(), "{heap:?}");
    let limits = &info.limits;
    assert!(limits.binding_alignment.is_power_of_two() && limits.max_buffer_alignment.is_power_of_two());
    assert!(limits.binding_alignment <= crossrhi::Limits::PORTABLE_BINDING_ALIGNMENT);
    assert!(limits.max_inline_binding_size >= 64 << 10 && limits.max_constants_size >= 128, "{limits:?}");
    assert!(limits.max_busy_ranges > 2 && limits.max_bindings >= 4, "{limits:?}");
    Ok(())
}

fn a_selector_takes_any_letter_case_and_opens_a_device_of_its_own(target: &Target) -> Verdict {
    let device = target.open()?;
    let shouted = format!(" \t{}\n", target.selector().replace(":0", "").to_uppercase());
    for selector in [&shouted, device.selector()] {
        let again = target.registry().open(selector, &DeviceDesc::new())?;
        assert_eq!((again.selector(), again.info()), (device.selector(), device.info()));
        assert_ne!(again, device);
    }
    assert_eq!(device.clone(), device);
    Ok(())
}

fn a_bad_selector_names_its_fault(target: &Target) -> Verdict {
    let (backend, open) =
        (target.backend(), |selector: String| target.registry().open(&selector, &DeviceDesc::new()));
    refused(open(format!("{}+turbo", target.selector())), &["turbo"]);
    refused(open(format!("{backend}:first")), &["first"]);
    refused(open(format!("{backend}x")), &[&format!("{backend}x")]);
    fails(open(format!("{backend}:999")), ErrorKind::Unavailable, &["999"]);
    Ok(())
}

fn staged_device_memory_is_out_of_the_hosts_reach(target: &Target) -> Verdict {
    let device = target.open()?;
    Modelled::noise(&device, MIB, Memory::Shared, 1)?.verify("shared")?;
    assert_eq!(device.counters().staged_bytes, 0, "the host reaches idle shared memory on every device");
    Modelled::noise(&device, MIB, Memory::Device, 1)?.verify("private")?;
    let staged = device.counters().staged_bytes;
    // An APU's memory is written in place, and too slow to be read so.
    assert!(
        staged == 2 * MIB || (staged <= MIB && !target.has_option("staged")),
        "{staged} bytes were staged"
    );
    Ok(())
}

/// The backend that `auto` takes among adapters of a name, a kind and a card, with a compiler or with none.
fn auto_among(adapters: &[(&'static str, AdapterKind, Option<u8>, bool)]) -> Verdict<&'static str> {
    let registry = adapters.iter().try_fold(Registry::new(), |registry, &(name, kind, card, builds)| {
        let describe = |info: &mut crossrhi::AdapterInfo| {
            (info.backend, info.kind) = (name, kind);
            (info.uuid, info.pci_address) =
                (card.map(|card| [card; 16]), card.map(|card| [0, card.into(), 0, 0]));
        };
        Disguised::cpu(describe, builds).map(|backend| registry.with(backend))
    })?;
    Ok(registry.open("auto", &DeviceDesc::new())?.info().backend)
}

fn auto_prefers_the_cpu_to_a_software_driver(_: &Registry) -> Verdict {
    let software = ("software", AdapterKind::Software, None, true);
    let host = |builds| ("host", AdapterKind::Cpu, None, builds);
    assert_eq!(auto_among(&[software, host(true)])?, "host");
    assert_eq!(auto_among(&[software, host(false)])?, "software");
    assert_eq!(auto_among(&[host(false)])?, "host");
    Ok(())
}

fn auto_takes_the_backend_on_the_best_hardware_that_builds_kernels(_: &Registry) -> Verdict {
    let on = |name, card, builds| (name, AdapterKind::Discrete, Some(card), builds);
    let host = ("host", AdapterKind::Cpu, None, true);
    assert_eq!(auto_among(&[on("native", 1, true), on("portable", 1, true), host])?, "native");
    assert_eq!(
        auto_among(&[on("native", 1, false), on("other", 2, true), on("portable", 1, true), host])?,
        "portable"
    );
    assert_eq!(
        auto_among(&[on("native", 1, false), on("portable", 1, false), on("other", 2, true), host])?,
        "native"
    );
    Ok(())
}

fn every_listed_adapter_opens(registry: &Registry) -> Verdict {
    let adapters = registry.discover().adapters;
    assert!(!adapters.is_empty() && adapters.is_sorted_by_key(|adapter| adapter.info().kind));
    for adapter in adapters {
        let device = registry.open(adapter.selector(), &DeviceDesc::new())?;
        assert_eq!((device.selector(), device.info()), (adapter.selector(), adapter.info()));
    }
    Modelled::noise(&registry.open("auto", &DeviceDesc::new())?, 100, Memory::Device, 1)?.verify("auto")
}

fn an_absent_backend_is_unavailable_with_its_reason(registry: &Registry) -> Verdict {
    let found = registry.discover();
    let present = |backend| found.adapters.iter().any(|adapter| adapter.info().backend == backend);
    let absent: Vec<_> = found.missing.iter().filter(|missing| !present(missing.backend)).collect();
    require(!absent.is_empty(), "every backend is present")?;
    for missing in absent {
        fails(
            registry.open(missing.backend, &DeviceDesc::new()),
            ErrorKind::Unavailable,
            &[&missing.reason.to_string()],
        );
    }
    Ok(())
}
