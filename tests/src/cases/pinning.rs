//! The application's own memory, lent to one device.

use crossrhi::{Device, ErrorKind, HostBuffer, Memory, Pinned};

use super::gate::{hold, poison, submit};
use crate::check::{MIB, Modelled, fails, holds, noise, refused, same_bytes};
use crate::{Case, Target, Verdict, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["pinning":
        device(pinned_memory_moves_with_no_staging_and_comes_back),
        device(unpinning_waits_for_the_work),
        device(unpinning_is_refused_while_a_handle_lives),
        device(poisoned_memory_can_only_be_reclaimed),
        device(memory_that_starts_inside_a_page_is_handed_back),
        device(pinned_memory_can_be_the_source_of_an_upload),
        device(dropping_the_pin_leaves_held_work_its_memory),
    ]
}

fn open(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    require(device.info().features.pinning, "the device cannot pin host memory")?;
    Ok(device)
}

fn pin(device: &Device, bytes: &[u8]) -> Verdict<Pinned<HostBuffer>> {
    let mut host = HostBuffer::new(bytes.len() as u64)?;
    host.copy_from_slice(bytes);
    Ok(Pinned::new(host, &[device])?)
}

fn pinned_memory_moves_with_no_staging_and_comes_back(target: &Target) -> Verdict {
    let device = open(target)?;
    for size in [2, HostBuffer::page_size(), 3 * MIB + 6] {
        let (mut bytes, half) = (noise(1, size), size / 2);
        let (pinned, private) = (pin(&device, &bytes)?, device.allocate(half, Memory::Device)?);
        let (buffer, staged) = (pinned.buffer(&device)?, device.counters().staged_bytes);
        assert_eq!((buffer.size(), buffer.memory()), (size, Memory::Shared));
        let address = buffer.map::<u8>()?.as_ptr();
        crossrhi::copy(buffer.slice(..half), &private)?;
        crossrhi::copy(&private, buffer.slice(half..))?.wait()?;
        assert_eq!(device.counters().staged_bytes, staged);
        let host = pinned.unpin()?;
        assert_eq!(host.as_ptr(), address);
        bytes.copy_within(..half as usize, half as usize);
        same_bytes(&host, &bytes, "the owner");
        holds(Pinned::new(host, &[&device])?.buffer(&device)?, &bytes, "pinned again")?;
    }
    Ok(())
}

fn unpinning_waits_for_the_work(target: &Target) -> Verdict {
    let device = open(target)?;
    let pinned = pin(&device, &noise(1, 4 * MIB))?;
    let buffer = pinned.buffer(&device)?;
    let (gate, _) = hold(&device, |list| list.fill(buffer, 7u8))?;
    buffer.upload(0, &[8u8])?;
    let opener = std::thread::spawn(|| gate.signal());
    let host = pinned.unpin()?;
    same_bytes(&host, &[vec![8], vec![7; 4 * MIB as usize - 1]].concat(), "the owner");
    opener.join().unwrap();
    Ok(())
}

fn unpinning_is_refused_while_a_handle_lives(target: &Target) -> Verdict {
    let device = open(target)?;
    let mut pinned = pin(&device, &noise(1, 4096))?;
    refused(pinned.buffer(&target.open()?), &[]);
    for kind in ["buffer", "list", "guard"] {
        let (buffer, mut list) = (pinned.buffer(&device)?, device.command_list());
        let handle: Box<dyn Send> = match kind {
            "buffer" => Box::new(buffer.clone()),
            "list" => Box::new(list.zero(buffer).map(|()| list)?),
            _ => Box::new(buffer.map::<u8>()?),
        };
        let Err(refusal) = pinned.unpin() else { panic!("unpinned beside a {kind}") };
        assert_eq!(refusal.error().kind(), ErrorKind::InvalidUsage);
        let Err(refusal) = refusal.into_inner().reclaim() else { panic!("reclaimed beside a {kind}") };
        pinned = refusal.into_inner();
        drop(handle);
        holds(pinned.buffer(&device)?, &noise(1, 4096), "still pinned")?;
    }
    same_bytes(&pinned.unpin()?, &noise(1, 4096), "the owner");
    Ok(())
}

fn poisoned_memory_can_only_be_reclaimed(target: &Target) -> Verdict {
    let device = open(target)?;
    let pinned = pin(&device, &noise(1, 4096))?;
    let error = poison(pinned.buffer(&device)?.slice(..10))?;
    let Err(refusal) = pinned.unpin() else { panic!("the failure was lost") };
    fails(Err::<(), _>(refusal.error().clone()), error.kind(), &[&error.to_string()]);
    same_bytes(&refusal.into_inner().reclaim()?[10..], &noise(1, 4096)[10..], "beside the poison");
    Ok(())
}

fn memory_that_starts_inside_a_page_is_handed_back(target: &Target) -> Verdict {
    struct Skewed(HostBuffer);
    impl AsMut<[u8]> for Skewed {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0[1..]
        }
    }
    let mut host = HostBuffer::new(2 * HostBuffer::page_size())?;
    host.fill(7);
    let Err(refusal) = Pinned::new(Skewed(host), &[&open(target)?]) else { panic!("it was pinned") };
    refused(Err::<(), _>(refusal.error().clone()), &["page"]);
    assert!(refusal.into_inner().0.iter().all(|&byte| byte == 7));
    Ok(())
}

fn pinned_memory_can_be_the_source_of_an_upload(target: &Target) -> Verdict {
    let device = open(target)?;
    let (pinned, mut data) =
        (pin(&device, &noise(1, MIB))?, Modelled::noise(&device, MIB + 2, Memory::Device, 2)?);
    data.buffer.upload(1, &pinned.buffer(&device)?.map::<u8>()?)?;
    data.expect(1, &noise(1, MIB));
    data.verify("destination")
}

fn dropping_the_pin_leaves_held_work_its_memory(target: &Target) -> Verdict {
    let device = open(target)?;
    let (pinned, dst) = (pin(&device, &noise(1, 4 * MIB))?, device.allocate(4 * MIB, Memory::Device)?);
    let (gate, _) = hold(&device, |list| list.zero(&dst))?;
    submit(&device, |list| list.copy(pinned.buffer(&device)?, &dst))?;
    drop(pinned);
    gate.signal();
    holds(&dst, &noise(1, 4 * MIB), "from memory whose pin is gone")
}
