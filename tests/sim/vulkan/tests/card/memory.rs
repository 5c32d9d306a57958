//! Memory types, heaps and the host's cache.

use ash::vk;
use sim_vulkan_control::Heap;

use crate::rig::{CACHED, COHERENT, GENERAL, IMAGES, LOCAL, Rig, SIZE, WINDOW};

fn range(memory: vk::DeviceMemory, offset: u64, size: u64) -> [vk::MappedMemoryRange<'static>; 1] {
    [vk::MappedMemoryRange::default().memory(memory).offset(offset).size(size)]
}

#[test]
#[ignore = "needs the simulated card"]
fn local_memory_cannot_be_mapped_and_starts_as_poison() {
    let rig = Rig::new();
    let properties = unsafe { rig.instance.get_physical_device_properties(rig.physical) };
    assert_eq!(properties.device_type, vk::PhysicalDeviceType::DISCRETE_GPU);
    let (local, window) = (rig.buffer(LOCAL), rig.buffer(WINDOW));
    assert_eq!(rig.contents(local), [0xdb; SIZE as usize]);
    assert!(rig.map(local.memory).is_err() && rig.map(window.memory).is_ok());
    rig.reported(&["map"]);
    assert!(rig.map(window.memory).is_err());
    rig.reported(&["map"]);
}

#[test]
#[ignore = "needs the simulated card"]
fn the_device_sees_only_the_atoms_that_the_host_has_flushed() {
    let rig = Rig::new();
    let (cached, coherent) = (rig.buffer(CACHED), rig.buffer(COHERENT));
    for buffer in [cached, coherent] {
        rig.run(GENERAL, |commands| rig.fill(commands, buffer, 1));
        unsafe { rig.map(buffer.memory).unwrap().write([2; _]) };
    }
    assert_eq!((rig.contents(cached), rig.contents(coherent)), ([1; _], [2; _]));
    unsafe { rig.flush_mapped_memory_ranges(&range(cached.memory, 256, 256)) }.unwrap();
    assert_eq!(rig.contents(cached), [1, 2, 1, 1].map(|byte| [byte; 256]).as_flattened());
}

#[test]
#[ignore = "needs the simulated card"]
fn the_host_sees_only_the_atoms_that_it_has_invalidated() {
    let rig = Rig::new();
    let cached = rig.buffer(CACHED);
    let host = rig.map(cached.memory).unwrap();
    unsafe {
        host.write([2; _]);
        rig.flush_mapped_memory_ranges(&range(cached.memory, 0, vk::WHOLE_SIZE)).unwrap();
        rig.run(GENERAL, |commands| rig.fill(commands, cached, 3));
        assert_eq!(*host, [2; _]);
        rig.invalidate_mapped_memory_ranges(&range(cached.memory, 512, vk::WHOLE_SIZE)).unwrap();
        assert_eq!(*host, [2, 2, 3, 3].map(|byte| [byte; 256]).as_flattened());
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn a_flush_takes_whole_atoms_of_mapped_memory() {
    let rig = Rig::new();
    let memory = rig.allocate(CACHED, SIZE + 100).unwrap();
    let flush = |offset, size| unsafe { rig.flush_mapped_memory_ranges(&range(memory, offset, size)) };
    assert!(flush(0, 256).is_err());
    rig.map(memory).unwrap();
    assert!(flush(64, 192).is_err() && flush(0, 100).is_err() && flush(SIZE, 256).is_err());
    rig.reported(&["range"; 4]);
    flush(SIZE, 100).unwrap();
}

#[test]
#[ignore = "needs the simulated card"]
fn a_binding_must_meet_the_requirements() {
    let rig = Rig::new();
    let [for_images, for_buffers] =
        [IMAGES, LOCAL].map(|memory_type| rig.allocate(memory_type, 1 << 17).unwrap());
    let (buffer, image) = (rig.unbound(vk::SharingMode::EXCLUSIVE), rig.image());
    unsafe {
        for (memory, offset) in [(for_images, 0), (for_buffers, 64), (for_buffers, (1 << 17) - 256)] {
            assert!(rig.bind_buffer_memory(buffer, memory, offset).is_err());
        }
        assert!(rig.bind_image_memory(image, for_buffers, 0).is_err());
        assert!(rig.bind_image_memory(image, for_images, 4096).is_err());
        rig.reported(&["bind"; 5]);
        rig.bind_buffer_memory(buffer, for_buffers, 256).unwrap();
        rig.bind_image_memory(image, for_images, 1 << 16).unwrap();
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn heaps_and_allocations_run_out_and_come_back() {
    let (rig, full) = (Rig::new(), Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
    let all = rig.allocate(WINDOW, 256 << 20).unwrap();
    assert_eq!((rig.allocate(WINDOW, 1), rig.card.used(Heap::Window)), (full, 256 << 20));
    unsafe { rig.free_memory(all, None) };
    let crowd = rig.card.crowd(Heap::Window, SIZE);
    assert_eq!(rig.allocate(WINDOW, SIZE + 1), full);
    rig.allocate(WINDOW, SIZE).unwrap();
    drop(crowd);
    (1..4096).for_each(|_| _ = rig.allocate(WINDOW, 1).unwrap());
    assert_eq!(rig.allocate(LOCAL, 1), Err(vk::Result::ERROR_TOO_MANY_OBJECTS));
}
