//! Queue families, order and lifetimes.

use ash::vk::{self, PipelineStageFlags as Stage};

use crate::rig::{COHERENT, GENERAL, IMAGES, LOCAL, Rig, TRANSFER};

#[test]
#[ignore = "needs the simulated card"]
fn the_transfer_family_only_transfers() {
    let rig = Rig::new();
    let (buffer, image, layout) = (rig.buffer(LOCAL), rig.image(), vk::ImageLayout::GENERAL);
    unsafe { rig.bind_image_memory(image, rig.allocate(IMAGES, 1 << 16).unwrap(), 0) }.unwrap();
    let color = vk::ImageAspectFlags::COLOR;
    let whole = vk::ImageSubresourceRange::default().aspect_mask(color).level_count(1).layer_count(1);
    let layers = vk::ImageSubresourceLayers::default().aspect_mask(color).layer_count(1);
    let extent = vk::Extent3D { width: 16, height: 16, depth: 1 };
    let odd = vk::BufferImageCopy::default().buffer_offset(1).image_subresource(layers).image_extent(extent);
    for (family, kinds) in [(GENERAL, &[][..]), (TRANSFER, &["queue"; 4])] {
        rig.record(family, |commands| unsafe {
            rig.fill(commands, buffer, 1);
            rig.cmd_copy_buffer_to_image(commands, buffer.raw, image, layout, &[odd.buffer_offset(4)]);
            rig.reported(&[]);
            rig.cmd_copy_buffer_to_image(commands, buffer.raw, image, layout, &[odd]);
            rig.cmd_clear_color_image(commands, image, layout, &Default::default(), &[whole]);
            rig.cmd_dispatch(commands, 1, 1, 1);
            rig.cmd_pipeline_barrier(
                commands,
                Stage::COMPUTE_SHADER,
                Stage::TRANSFER,
                Default::default(),
                &[],
                &[],
                &[],
            );
        });
        rig.reported(kinds);
    }
    assert!(rig.submit(TRANSFER, rig.record(GENERAL, drop).1, &[]).is_err());
    rig.reported(&["queue"]);
}

#[test]
#[ignore = "needs the simulated card"]
fn an_exclusive_buffer_must_be_handed_over() {
    let rig = Rig::new();
    let (buffer, other) = (rig.shared_buffer(LOCAL, vk::SharingMode::EXCLUSIVE), rig.buffer(LOCAL));
    let barrier = vk::BufferMemoryBarrier::default().buffer(buffer.raw).size(vk::WHOLE_SIZE);
    let barrier = [barrier.src_queue_family_index(TRANSFER).dst_queue_family_index(GENERAL)];
    for (handed_over, kinds) in [(false, &["ownership"][..]), (true, &[])] {
        let hand_over = |commands| unsafe {
            let barriers = &barrier[..handed_over.into()];
            rig.cmd_pipeline_barrier(
                commands,
                Stage::TRANSFER,
                Stage::TRANSFER,
                Default::default(),
                &[],
                barriers,
                &[],
            );
        };
        rig.run(TRANSFER, |commands| {
            rig.fill(commands, buffer, 1);
            hand_over(commands);
        });
        rig.run(GENERAL, |commands| {
            hand_over(commands);
            rig.copy(commands, buffer, other);
        });
        rig.reported(kinds);
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn newer_work_overtakes_unless_a_semaphore_holds_it_back() {
    let rig = Rig::new();
    for (ordered, last) in [(false, 1), (true, 2)] {
        let (buffer, gate) = (rig.buffer(COHERENT), (rig.timeline(), 1));
        let fill = |family, byte, after| {
            rig.submit(family, rig.record(family, |commands| rig.fill(commands, buffer, byte)).1, &[after])
                .unwrap()
        };
        let first = fill(GENERAL, 1, gate);
        let second = fill(TRANSFER, 2, if ordered { first } else { gate });
        assert_eq!(rig.wait(second, 1_000_000), Err(vk::Result::TIMEOUT));
        rig.signal(gate).unwrap();
        unsafe { rig.device_wait_idle() }.unwrap();
        assert_eq!(rig.contents(buffer), [last; _]);
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn a_fence_and_a_binary_semaphore_follow_their_work() {
    let rig = Rig::new();
    let (buffer, gate) = (rig.buffer(COHERENT), (rig.timeline(), 1));
    rig.submit(GENERAL, rig.record(GENERAL, |commands| rig.fill(commands, buffer, 1)).1, &[gate]).unwrap();
    unsafe {
        let fence = rig.create_fence(&Default::default(), None).unwrap();
        let binary = [rig.create_semaphore(&Default::default(), None).unwrap()];
        let signal = vk::SubmitInfo::default().signal_semaphores(&binary);
        rig.queue_submit(rig.get_device_queue(GENERAL, 0), &[signal], vk::Fence::null()).unwrap();
        let wait = vk::SubmitInfo::default().wait_semaphores(&binary).wait_dst_stage_mask(&[Stage::TRANSFER]);
        rig.queue_submit(rig.get_device_queue(GENERAL, 1), &[wait], fence).unwrap();
        assert_eq!(rig.wait_for_fences(&[fence], true, 1_000_000), Err(vk::Result::TIMEOUT));
        assert_eq!(rig.get_fence_status(fence), Ok(false));
        rig.signal(gate).unwrap();
        rig.wait_for_fences(&[fence], true, u64::MAX).unwrap();
        assert_eq!(*rig.map(buffer.memory).unwrap(), [1; _]);
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn what_pending_work_needs_must_stay() {
    for taken in 0..4 {
        let rig = Rig::new();
        let (buffer, gate) = (rig.buffer(LOCAL), (rig.timeline(), 1));
        let (pool, commands) = rig.record(GENERAL, |commands| rig.fill(commands, buffer, 1));
        rig.submit(GENERAL, commands, &[gate]).unwrap();
        match taken {
            0 => unsafe { rig.destroy_buffer(buffer.raw, None) },
            1 => unsafe { rig.destroy_semaphore(gate.0, None) },
            2 => unsafe { rig.destroy_command_pool(pool, None) },
            _ => unsafe { rig.reset_command_pool(pool, Default::default()) }.unwrap(),
        }
        rig.reported(&["in-use"]);
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn a_timeline_only_rises() {
    let rig = Rig::new();
    let timeline = rig.timeline();
    rig.signal((timeline, 5)).unwrap();
    assert!(rig.signal((timeline, 5)).is_err());
    rig.reported(&["timeline"]);
}
