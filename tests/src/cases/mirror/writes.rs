//! Writes to a side's buffer count with no call of the mirror's.

use crossrhi::{Access, Buffer, Dispatch, Memory, Mirror, MirrorDesc, Place, Route, copy, copy_via};

use super::{LEN, SIZE, labelled, on_host, reads, words};
use crate::cases::gate::{hold, submit};
use crate::check::{KIB, refused};
use crate::{Case, Target, TestKernel, Verdict, groups_for, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["mirror":
        device(a_kernels_write_counts_each_time_its_list_is_submitted),
        device(a_write_by_address_counts),
        device(every_kind_of_write_counts_and_no_read_does),
        device(changing_a_stale_side_is_a_conflict_that_loses_nothing),
        device(the_last_whole_overwrite_wins),
    ]
}

fn a_kernels_write_counts_each_time_its_list_is_submitted(target: &Target) -> Verdict {
    let (device, (mut x, _), mut y) = (target.open()?, on_host(0)?, labelled()?);
    let (add, mut list) = (target.kernel(&device, TestKernel::Add)?, device.command_list());
    let (input, output) = (x.read(&device)?, y.overwrite(&device)?);
    list.dispatch(&add, &[input.slice(..), output.slice(..)], &5u32.to_ne_bytes(), groups_for(LEN as u64))?;

    for step in 1..=3 {
        let elements = words(step, LEN);
        x.set_host(&elements)?;
        x.read(&device)?;
        device.stream()?.submit(&list)?;
        assert!(x.is_valid(Place::Host) && !y.is_valid(Place::Host));
        reads(&y, Place::Host, &Vec::from_iter(elements.iter().map(|x| x.wrapping_add(5))))?;
        assert_eq!((x.transfers(), y.transfers()), (1 + step, step));
    }
    Ok(())
}

fn a_write_by_address_counts(target: &Target) -> Verdict {
    let (device, (mirror, mut elements)) = (target.open()?, on_host(1)?);
    require(device.info().features.buffer_addresses, "buffers have no addresses")?;
    let (follow, side) = (target.kernel(&device, TestKernel::Follow)?, mirror.read(&device)?);
    let table = device.buffer_from(&[side.address()? + 8], Memory::Device)?;
    let (out, set) =
        (device.allocate(4, Memory::Device)?, device.new_buffer_set([(&side, Access::ReadWrite)])?);
    assert!(mirror.is_valid(Place::Host));

    let dispatch = Dispatch::new(&follow, [1; 3]).buffer(&table).buffer(&out).constants(&5u32).reaching(&set);
    submit(&device, |list| list.dispatch_with(&dispatch))?;
    elements[2] = elements[2].wrapping_add(5);
    reads(&mirror, Place::Host, &elements)
}

fn every_kind_of_write_counts_and_no_read_does(target: &Target) -> Verdict {
    // Past the size up to which uploads are gathered.
    const LARGE: usize = 20 * KIB as usize;
    let [device, other] = [target.open()?, target.open()?];
    let seven = [device.buffer_from(&[7u32], Memory::Device)?, other.buffer_from(&[7u32], Memory::Device)?];
    type Write<'a> = (&'a str, &'a dyn Fn(&Buffer) -> Verdict);
    let writes: [Write<'_>; 9] = [
        ("fill", &|side| submit(&device, |list| list.fill(side.slice(..4), 7u32)).map(drop)),
        ("copy in a list", &|side| submit(&device, |list| list.copy(&seven[0], side.slice(..4))).map(drop)),
        ("copy", &|side| Ok(copy(&seven[1], side.slice(..4)).map(drop)?)),
        ("bounce", &|side| Ok(copy_via(&seven[1], side.slice(..4), Route::HostBounce).map(drop)?)),
        ("small upload", &|side| Ok(side.upload(0, &[7u32])?)),
        ("large upload", &|side| Ok(side.upload(0, &[&[7], &vec![1u32; LARGE - 2][..]].concat())?)),
        ("upload behind a reader", &|side| {
            let (event, _) =
                hold(&device, |list| list.copy(side.slice(..4), &device.allocate(4, Memory::Device)?))?;
            side.upload(0, &[7u32])?;
            event.signal();
            Ok(())
        }),
        ("map_write", &|side| Ok(side.map_write()?.write(0, &[7u32])?)),
        ("map_mut", &|side| Ok(side.map_mut().map(|mut mapped| mapped[0] = 7u32)?)),
    ];

    for memory in [Memory::Device, Memory::Shared] {
        let mut mirror = Mirror::new_with(&MirrorDesc::new(LARGE).memory(memory))?;
        let mut expected = vec![1; LARGE];
        expected[0] = 7;
        for (name, write) in
            writes.iter().filter(|(name, _)| memory != Memory::Device || !name.starts_with("map"))
        {
            mirror.overwrite_host()?.fill(1);
            let side = mirror.read(&device)?;
            side.to_vec::<u32>()?;
            copy(side.slice(..4), &other.allocate(4, Memory::Device)?)?.wait()?;
            drop(side.map::<u32>());
            side.upload::<u32>(0, &[])?;
            device.command_list().zero(&side)?;
            assert!(mirror.is_valid(Place::Host), "nothing has written {memory:?} memory yet");

            write(&side)?;
            assert_eq!(mirror.valid_sides(), [(&device).into()], "after {name} on {memory:?} memory");
            reads(&mirror, Place::Host, &expected)?;
        }
    }
    Ok(())
}

fn changing_a_stale_side_is_a_conflict_that_loses_nothing(target: &Target) -> Verdict {
    let [a, b] = [target.open()?, target.open()?];
    for (index, kept) in [Place::Host, (&a).into(), (&b).into()].into_iter().enumerate() {
        let (mut mirror, mut elements) = on_host(1)?;
        let (on_a, on_b) = (mirror.read(&a)?, mirror.read(&b)?);
        on_a.upload(4, &[7u32])?;
        on_b.upload(8, &[7u32])?;
        assert!(mirror.valid_sides().is_empty());
        refused(mirror.read_host(), &["\"field\"", "changed while it was stale", b.selector()]);
        refused(mirror.read(&a), &["changed while it was stale"]);

        if let Place::Device(device) = &kept {
            elements[index] = 7;
            mirror.overwrite(device)?;
        } else {
            mirror.overwrite_host()?;
        }
        reads(&mirror, &a, &elements)?;
        reads(&mirror, &b, &elements)?;
        reads(&mirror, Place::Host, &elements)?;
    }
    Ok(())
}

fn the_last_whole_overwrite_wins(target: &Target) -> Verdict {
    let (devices, (mut mirror, _)) = ([target.open()?, target.open()?], on_host(1)?);
    let sides = [mirror.read(&devices[0])?, mirror.read(&devices[1])?];
    let fill = |side: usize, bytes: u64, value: u32| {
        submit(&devices[side], |list| list.fill(sides[side].slice(..bytes), value))
    };
    for (first, second) in [(0, 1), (1, 0)] {
        mirror.overwrite_host()?.fill(1);
        fill(first, SIZE, 2)?;
        fill(first, 4, 3)?;
        fill(second, SIZE, 4)?;
        reads(&mirror, Place::Host, &[4; LEN])?;

        fill(second, SIZE, 5)?;
        fill(first, SIZE - 4, 6)?;
        refused(mirror.read_host(), &["changed while it was stale"]);
    }
    Ok(())
}
