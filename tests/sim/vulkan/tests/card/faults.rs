//! Failure and loss on demand, and the count of objects.

use ash::vk;
use sim_model::inject::LOSE;
use sim_vulkan_control::{DEVICE_LOST, NO_MEMORY, Scope};

use crate::rig::{COHERENT, GENERAL, LOCAL, Rig, SIZE};

#[test]
#[ignore = "needs the simulated card"]
fn the_chosen_call_fails_and_makes_nothing() {
    let rig = Rig::new();
    let (calls, live) = (rig.card.calls(Scope::Thread), rig.card.live());
    rig.card.fail(Scope::Process, Some("vkAllocateMemory"), 2, NO_MEMORY);
    let outcomes = [(); 3].map(|()| (rig.image(), rig.allocate(LOCAL, SIZE).err()).1);
    assert_eq!(outcomes, [None, Some(vk::Result::ERROR_OUT_OF_HOST_MEMORY), None]);
    let (calls, live) = (rig.card.calls(Scope::Thread).since(&calls), rig.card.live().since(&live));
    assert_eq!(Vec::from_iter(calls.iter()), [("vkAllocateMemory", 3), ("vkCreateImage", 3)]);
    assert_eq!(Vec::from_iter(live.iter()), [("VkDeviceMemory", 2), ("VkImage", 3)]);
}

#[test]
#[ignore = "needs the simulated card"]
fn an_object_is_destroyed_once() {
    let rig = Rig::new();
    let (image, _kept) = (rig.image(), rig.timeline());
    for kinds in [&[][..], &["handle"]] {
        unsafe { rig.destroy_image(image, None) };
        rig.reported(kinds);
        assert_eq!(rig.card.live().get("VkImage"), 0);
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn a_lost_device_never_runs_its_pending_work() {
    let lost = vk::Result::ERROR_DEVICE_LOST;
    for (code, wait) in [(DEVICE_LOST, Err(lost)), (LOSE, Ok(()))] {
        let rig = Rig::new();
        let (buffer, gate) = (rig.buffer(COHERENT), (rig.timeline(), 1));
        rig.run(GENERAL, |commands| rig.fill(commands, buffer, 1));
        let commands = rig.record(GENERAL, |commands| rig.fill(commands, buffer, 2)).1;
        let done = rig.submit(GENERAL, commands, &[gate]).unwrap();
        rig.card.fail(Scope::Process, None, 1, code);
        rig.signal(gate).unwrap();
        assert_eq!(rig.wait(done, u64::MAX), wait);
        assert_eq!(unsafe { rig.get_semaphore_counter_value(done.0) }, Err(lost));
        assert_eq!(rig.submit(GENERAL, commands, &[]), Err(lost));
        assert_eq!(unsafe { *rig.map(buffer.memory).unwrap() }, [1; _]);
    }
}
