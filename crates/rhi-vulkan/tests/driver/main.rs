//! Tests of what only this backend has, on the first Vulkan adapter and under the validation layer.
//! What all backends share is in the conformance suite.

mod absence;
mod commands;
mod embedding;
mod engine;
mod images;
mod kernels;
mod memory;
mod messages;
mod steady;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use rhi_core::{Device, DeviceDesc, ErrorKind, Registry, Result};

macro_rules! named {
    ($($test:path,)*) => { [$((stringify!($test), $test as fn() -> Result<()>),)*] };
}

fn registry() -> Registry {
    Registry::new().with(rhi_vulkan::Vulkan)
}

fn open(options: &str) -> Result<Device> {
    registry().open(&format!("vulkan+validate{options}"), &DeviceDesc::new())
}

fn main() -> ExitCode {
    if let Some(code) = absence::run_as_child() {
        return code;
    }
    messages::install();
    let absent = open("").err().filter(|error| error.kind() == ErrorKind::Unavailable);
    if let Some(reason) = &absent {
        eprintln!("the tests that need a driver are skipped: {reason}");
    }
    let with_driver = named![
        absence::a_missing_layer_is_unavailable_with_a_remedy,
        commands::fills_change_their_bytes_and_no_others,
        commands::scattered_copies_survive_being_merged,
        commands::streams_wait_for_each_other_and_can_be_dropped_meanwhile,
        commands::short_lived_streams_can_follow_each_other,
        commands::each_submission_keeps_its_own_timestamps,
        commands::a_list_that_runs_again_does_what_it_says_now,
        embedding::an_adopted_device_uses_only_what_is_on_and_destroys_nothing,
        embedding::long_loops_on_a_bare_adopted_device_end_rightly_or_fail,
        embedding::bad_adoptions_and_wrappings_are_refused_and_released,
        embedding::a_wrapped_buffer_goes_to_another_device_and_back_with_no_wait,
        embedding::a_release_that_fails_still_signals_in_its_turn,
        embedding::native_commands_take_their_place_in_a_list,
        images::a_wrapped_image_changes_hands_in_the_engines_layouts,
        images::a_poisoned_image_is_released_in_its_layout_and_a_wrong_layout_is_refused,
        images::native_commands_find_a_shared_image_in_their_layout,
        images::an_adopted_device_presents_only_with_the_extensions,
        kernels::bindings_and_constants_change_between_dispatches,
        kernels::an_empty_binding_never_reaches_the_driver,
        kernels::a_capability_that_is_off_is_refused,
        kernels::a_saved_cache_loads_and_a_damaged_one_is_ignored,
        kernels::the_layer_reports_a_planted_hazard,
        memory::every_alignment_holds_for_the_host_and_the_device,
        memory::neighbours_in_noncoherent_memory_keep_their_bytes,
        memory::buffers_that_fill_holes_are_aligned_and_share_no_bytes,
        memory::heap_usage_sees_an_allocation,
        memory::imported_memory_is_written_in_place,
        steady::a_warm_stream_allocates_nothing_for_a_longer_list,
    ];
    let always = named![absence::a_missing_driver_is_unavailable_with_a_remedy,];

    let trial = |(name, test): (&str, fn() -> Result<()>)| {
        Trial::test(name, move || {
            messages::take();
            test()?;
            match messages::take() {
                seen if seen.is_empty() => Ok(()),
                seen => Err(seen.join("\n").into()),
            }
        })
    };
    let with_driver = with_driver.map(|test| trial(test).with_ignored_flag(absent.is_some()));
    // One at a time, so that each message belongs to the test that is running.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, always.map(trial).into_iter().chain(with_driver).collect()).exit_code()
}
