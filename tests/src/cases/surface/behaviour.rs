//! What holds for every surface, whatever it is seen on.

use std::thread;

use crossrhi::{CopyLayout, ErrorKind, Fence, Format, ImageDesc, Memory, PresentMode, Surface};
use sim_vulkan_control::Card;

use super::{SIZE, Screen, next, picture, present};
use crate::Verdict;
use crate::cases::gate::{hold, submit};
use crate::check::{eventually, fails, refused, same_bytes};

/// Makes a `Vec` of the cases here, whose names end in `$place`, on what `$open` gives for a target.
macro_rules! cases {
    ($place:literal, $open:path) => {
        super::behaviour::cases![$place, $open:
            frames_are_shown_in_order_after_work_from_any_stream_or_device,
            each_frame_starts_as_zeros,
            a_dropped_frame_is_not_shown,
            an_image_or_a_list_that_outlives_its_frame_is_refused,
            frames_follow_a_change_of_size_format_and_mode,
            there_is_no_frame_while_the_last_is_behind_an_event,
            a_frame_of_failed_work_fails_and_is_not_in_the_way,
            only_so_many_frames_are_in_flight,
            a_frame_outlives_its_surface_on_any_thread,
            memory_and_driver_objects_stay_flat,
        ]
    };
    ($place:literal, $open:path: $($body:ident,)+) => {
        vec![$(crate::Case::device("surface", concat!(stringify!($body), "_", $place), |target| {
            let (surface, screen) = $open(target)?;
            super::behaviour::$body(surface, &screen)
        })),+]
    };
}
pub(super) use cases;

const BLUE: [f32; 4] = [0.0, 0.0, 1.0, 1.0];

fn all_blue() -> Vec<u8> {
    [0xFF, 0, 0, 0xFF].repeat((SIZE[0] * SIZE[1]) as usize)
}

pub(super) fn frames_are_shown_in_order_after_work_from_any_stream_or_device(
    mut surface: Surface,
    screen: &dyn Screen,
) -> Verdict {
    let (device, host) = (surface.device().clone(), crossrhi::open("cpu+jitter")?);
    let (row, mut expected) = (SIZE[0] as usize * 4, Vec::new());
    for seed in 0..6 {
        let frame = next(&mut surface)?;
        let (image, band) = (frame.image(), |y| frame.image().region([0, y, 0], [SIZE[0], 1, 1]));
        assert_eq!((image.extent(), image.format()), ([SIZE[0], SIZE[1], 1], Format::Bgra8Unorm));
        let pixels = picture(image, seed);
        let near = device.buffer_from(&pixels[..row], Memory::Device)?;
        let far = host.new_image(&ImageDesc::d2(image.format(), [SIZE[0], 1]))?;
        far.upload(&pixels[row..2 * row])?;

        submit(&device, |list| list.clear_image(image, BLUE))?;
        submit(&device, |list| list.copy_to_image(&near, CopyLayout::PACKED, band(3)))?;
        crossrhi::copy_image(&far, band(4))?;
        band(5).upload(&pixels[2 * row..3 * row])?;
        frame.present()?;
        expected = all_blue();
        expected[3 * row..6 * row].copy_from_slice(&pixels[..3 * row]);
    }
    screen.shows(&surface, &expected, "the last frame")
}

pub(super) fn each_frame_starts_as_zeros(mut surface: Surface, _: &dyn Screen) -> Verdict {
    for round in 0..12 {
        let frame = next(&mut surface)?;
        let pixels = picture(frame.image(), round);
        same_bytes(&frame.image().to_vec()?, &vec![0; pixels.len()], format_args!("new frame {round}"));
        frame.image().upload(&pixels)?;
        same_bytes(&frame.image().to_vec()?, &pixels, format_args!("frame {round}"));
        if round % 3 != 0 {
            frame.present()?;
        }
    }
    Ok(())
}

pub(super) fn a_dropped_frame_is_not_shown(mut surface: Surface, screen: &dyn Screen) -> Verdict {
    let shown = present(&mut surface, 1)?;
    // More than any window has images.
    for _ in 0..20 {
        let frame = next(&mut surface)?;
        refused(surface.acquire(), &["view", "neither presented nor dropped"]);
        submit(surface.device(), |list| list.clear_image(frame.image(), BLUE))?;
    }
    surface.device().wait_idle()?;
    screen.shows(&surface, &shown, "the frame before")?;
    let shown = present(&mut surface, 2)?;
    screen.shows(&surface, &shown, "the frame after")
}

pub(super) fn an_image_or_a_list_that_outlives_its_frame_is_refused(
    mut surface: Surface,
    screen: &dyn Screen,
) -> Verdict {
    let (device, mut kept) = (surface.device().clone(), Vec::new());
    let elsewhere = crossrhi::open("cpu")?.new_image(&ImageDesc::d2(surface.format(), [1, 1]))?;
    for round in 0..8 {
        let (frame, mut list) = (next(&mut surface)?, device.command_list());
        list.clear_image(frame.image(), BLUE)?;
        device.stream()?.submit(&list)?;
        kept.push((frame.image().clone(), list));
        match round {
            2 => drop(frame),
            _ => drop(frame.present()?),
        }
        if round == 5 {
            screen.resize(&mut surface, [9, 50])?;
        }
        // With a frame out, which lies where an earlier one did.
        let _frame = next(&mut surface)?;
        for (image, list) in &kept {
            let (words, corner) = (["view", "presented or dropped"], image.region([0; 3], [1; 3]));
            refused(device.stream()?.submit(list), &words);
            refused(corner.upload(&[0u32]), &words);
            refused(corner.to_vec::<u32>(), &words);
            refused(crossrhi::copy_image(&elsewhere, corner), &words);
        }
    }
    let shown = present(&mut surface, 1)?;
    screen.shows(&surface, &shown, "a later frame")
}

pub(super) fn frames_follow_a_change_of_size_format_and_mode(
    mut surface: Surface,
    screen: &dyn Screen,
) -> Verdict {
    use PresentMode::{Immediate, Latest, Vsync};
    for (seed, (size, format, mode)) in (0..).zip([
        ([64, 48], Format::Bgra8Unorm, Vsync),
        ([1, 1], Format::Bgra8Unorm, Vsync),
        ([1, 1], Format::Bgra8Srgb, Vsync),
        ([1, 1], Format::Bgra8Srgb, Immediate),
        ([201, 3], Format::Bgra8Unorm, Latest),
    ]) {
        let earlier = next(&mut surface)?;
        screen.resize(&mut surface, size)?;
        surface.set_format(format)?;
        surface.set_present_mode(mode);
        earlier.present()?.wait()?;

        let frame = next(&mut surface)?;
        assert_eq!((frame.image().extent(), frame.image().format()), ([size[0], size[1], 1], format));
        drop(frame);
        let shown = present(&mut surface, seed)?;
        screen.shows(&surface, &shown, &format!("{size:?} of {format:?}, {mode:?}"))?;
    }
    refused(surface.resize([1, u32::MAX]), &["resize", "view", "max_image_extent_2d"]);
    fails(surface.set_format(Format::Depth32Float), ErrorKind::Unsupported, &["Depth32Float", "Bgra8Unorm"]);
    assert_eq!(next(&mut surface)?.image().extent(), [201, 3, 1]);

    for minimised in [[0, 0], [201, 0]] {
        surface.resize(minimised)?;
        assert!(surface.acquire()?.is_none());
    }
    surface.resize([201, 3])?;
    let shown = present(&mut surface, 9)?;
    screen.shows(&surface, &shown, "restored")
}

pub(super) fn there_is_no_frame_while_the_last_is_behind_an_event(
    mut surface: Surface,
    screen: &dyn Screen,
) -> Verdict {
    for is_presented in [false, true] {
        let (shown, frame) = (present(&mut surface, 1)?, next(&mut surface)?);
        screen.shows(&surface, &shown, "the frame before")?;
        let (event, cleared) = hold(surface.device(), |list| list.clear_image(frame.image(), BLUE))?;
        let presented = is_presented.then_some(frame).map(|frame| frame.present()).transpose()?;
        assert!(surface.acquire()?.is_none() && !presented.iter().any(Fence::is_done));

        event.signal();
        drop(next(&mut surface)?);
        cleared.wait()?;
        presented.iter().try_for_each(Fence::wait)?;
        screen.shows(&surface, &if is_presented { all_blue() } else { shown }, "after the event")?;
    }
    Ok(())
}

pub(super) fn a_frame_of_failed_work_fails_and_is_not_in_the_way(
    mut surface: Surface,
    screen: &dyn Screen,
) -> Verdict {
    for _ in 0..10 {
        let frame = next(&mut surface)?;
        let (event, cleared) = hold(surface.device(), |list| list.clear_image(frame.image(), BLUE))?;
        let presented = frame.present()?;
        drop(event);
        assert_eq!(presented.wait(), Err(fails(cleared.wait(), ErrorKind::Cancelled, &[])));
    }
    let shown = present(&mut surface, 1)?;
    screen.shows(&surface, &shown, "the next frame")
}

pub(super) fn only_so_many_frames_are_in_flight(mut surface: Surface, _: &dyn Screen) -> Verdict {
    let (device, mut fences) = (surface.device().clone(), Vec::<Fence>::new());
    let ballast = device.allocate(4 << 20, Memory::Device)?;
    for round in 0..12 {
        let (frame, mut list) = (next(&mut surface)?, device.command_list());
        assert!(fences.iter().rev().skip(1).all(Fence::is_done), "frame {round} is a third in flight");
        list.fill(&ballast, 1u8)?;
        list.clear_image(frame.image(), BLUE)?;
        device.stream()?.submit(&list)?;
        fences.push(frame.present()?);
    }
    Ok(Fence::wait_all(&fences)?)
}

pub(super) fn a_frame_outlives_its_surface_on_any_thread(mut surface: Surface, _: &dyn Screen) -> Verdict {
    present(&mut surface, 1)?;
    let (device, frame) = (surface.device().clone(), next(&mut surface)?);
    let (event, _) = hold(&device, |list| list.clear_image(frame.image(), BLUE))?;
    let ticket = frame.image().readback_async_with::<u8>(&Default::default())?;
    let presented = thread::spawn(|| {
        drop(surface);
        frame.present()
    });
    let presented = presented.join().expect("the thread panicked")?;
    drop(device);
    event.signal();
    presented.wait()?;
    same_bytes(&ticket.wait()?, &all_blue(), "the frame");
    Ok(())
}

pub(super) fn memory_and_driver_objects_stay_flat(mut surface: Surface, screen: &dyn Screen) -> Verdict {
    let device = surface.device().clone();
    let mut run = |frames: u32| -> Verdict {
        for round in 0..frames {
            if round % 10 == 0 {
                screen.resize(&mut surface, [SIZE[0] + round % 20, SIZE[1]])?;
            }
            let (frame, mut list) = (next(&mut surface)?, device.command_list());
            list.clear_image(frame.image(), BLUE)?;
            device.stream()?.submit(&list)?;
            if round % 7 != 3 {
                frame.present()?;
            }
            // So that the number of recordings in use does not depend on timing.
            device.wait_idle()?;
        }
        Ok(())
    };
    let census = || {
        let usage = device.memory_usage();
        (usage.buffers + usage.staging, Card::find().map(|card| card.live()).unwrap_or_default())
    };
    run(20)?;
    let (bytes, objects) = census();
    run(100)?;
    // A stream may have made one more command pool, with its buffer, where two submissions overlapped.
    let slack = |kind: &str| if kind.starts_with("VkCommand") { 4 } else { 0 };
    eventually(format_args!("no more than {bytes} bytes and {objects:?} are in use"), || {
        let now = census();
        now.0 <= bytes && now.1.since(&objects).iter().all(|(kind, more)| more <= slack(kind))
    });
    Ok(())
}
