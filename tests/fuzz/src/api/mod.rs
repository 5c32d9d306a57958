//! Sequences of safe calls, with any arguments, on the CPU and on Vulkan where there is a driver.
//!
//! Nothing predicts which calls are refused. One that is accepted is made on a model too, which panics if it makes
//! no sense there, and every byte that can be read must be the model's.

mod buffers;
mod images;
mod input;
mod model;
mod passes;
#[path = "../../../src/run/validation.rs"]
mod validation;
mod work;

use std::env;
use std::sync::LazyLock;

use rhi_core::{
    Buffer, CommandList, Device, DeviceDesc, ErrorKind, Event, Fence, Image, Kernel, Registry, Result, Shader,
};

use self::input::Input;
use self::model::{Bytes, Effect};
use self::validation::Messages;
use crate::Target;

pub(crate) const TARGET: Target = Target { name: "api", run, seeds };

/// The most calls of one input.
const MAX_STEPS: usize = 64;

/// Makes some calls, and applies to the model those that are accepted. `None` if the world lacks what they need.
type Step = fn(&mut World, &mut Input<'_>) -> Option<()>;

/// Opening a device takes longer than most inputs do, and a used one has dirty memory to recycle.
struct Rig {
    device: Device,
    /// Copies words from its first buffer to its second.
    mover: Kernel,
    shaders: Vec<Shader>,
}

static MESSAGES: LazyLock<Messages> = LazyLock::new(|| Messages::install(|_| false).unwrap());

thread_local! {
    /// A static would leave the devices' threads running while the validation layer frees its state at exit.
    static RIGS: Vec<Rig> = open_rigs();
}

fn open_rigs() -> Vec<Rig> {
    LazyLock::force(&MESSAGES);
    let registry = Registry::new().with(rhi_cpu::Cpu).with(rhi_vulkan::Vulkan);
    let validate =
        if env::var_os("RHI_VALIDATE").is_some_and(|value| value == "1") { "+validate" } else { "" };
    let selectors =
        ["cpu", "cpu+staged", &format!("vulkan{validate}"), &format!("vulkan+staged+noncoherent{validate}")]
            .map(String::from);
    let rig = |selector: String| match registry.open(&selector, &DeviceDesc::new().staging_limit(1 << 20)) {
        Ok(device) => Some(Rig { mover: work::mover(&device), shaders: passes::shaders(&device), device }),
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            eprintln!("api: {selector} is not run: {error}");
            None
        }
        Err(error) => panic!("{error}"),
    };
    selectors.into_iter().filter_map(rig).collect()
}

/// For `validation`.
fn logging() -> bool {
    env::var_os("RHI_LOG").is_some()
}

/// What one input has made, on the one or two devices that it has chosen.
struct World<'r> {
    rigs: [&'r Rig; 2],
    buffers: Vec<(Buffer, Bytes)>,
    images: Vec<(Image, Bytes)>,
    guards: Vec<buffers::Guard>,
    /// One for each rig, with what its commands do.
    lists: [(CommandList, Vec<Effect>); 2],
    fences: Vec<Fence>,
    events: Vec<Event>,
    /// Some work has been made to fail, so bytes may be poisoned.
    has_failed: bool,
    refusals: usize,
}

impl<'r> World<'r> {
    fn device(&self, input: &mut Input<'_>) -> &'r Device {
        &self.rigs[input.below(2)].device
    }

    /// The list of `device`, or now and then the other one.
    fn list_of(&self, device: &Device, input: &mut Input<'_>) -> usize {
        usize::from((self.rigs[0].device != *device) != input.seldom())
    }

    /// The value of a call that was accepted.
    #[track_caller]
    fn accepted<T>(&mut self, result: Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::InvalidUsage | ErrorKind::Unsupported | ErrorKind::OutOfMemory => self.refusals += 1,
            ErrorKind::Cancelled if self.has_failed => {}
            _ => panic!("{error:?}"),
        }
        None
    }

    /// Notes what a command that was accepted will do.
    #[track_caller]
    fn record(
        &mut self,
        list: usize,
        result: Result<()>,
        effects: impl FnOnce() -> Vec<Effect>,
    ) -> Option<()> {
        self.accepted(result).map(|()| self.lists[list].1.extend(effects()))
    }

    /// Applies the effects of work that was accepted. Work that fails later leaves poison, which cannot be read.
    #[track_caller]
    fn start(&mut self, result: Result<Fence>, effects: impl FnOnce() -> Vec<Effect>) -> Option<()> {
        let fence = self.accepted(result)?;
        self.fences.push(fence);
        effects().iter().for_each(Effect::apply);
        Some(())
    }

    /// Comes before each call that blocks, which would otherwise wait for an event for ever.
    fn open_gates(&mut self) {
        self.events.drain(..).for_each(Event::signal);
    }

    fn finish(mut self) -> bool {
        self.open_gates();
        self.guards.clear();
        for (index, (list, effects)) in self.lists.iter().enumerate() {
            if let Ok(fence) = self.rigs[index].device.stream().unwrap().submit(list) {
                effects.iter().for_each(Effect::apply);
                self.fences.push(fence);
            }
        }
        let has_failed = self.has_failed;
        let settled = |result: Result<()>| assert!(result.is_ok() || has_failed, "{result:?}");
        settled(Fence::wait_all(&self.fences));
        for (buffer, bytes) in &self.buffers {
            settled(buffer.to_vec().map(|found| bytes.whole().verify(&found)));
        }
        for (image, bytes) in self.images.iter().filter(|(image, _)| image.info().samples == 1) {
            settled(image.to_vec().map(|found| images::Part::default().place(image, bytes).verify(&found)));
        }
        self.rigs.iter().for_each(|rig| rig.device.wait_idle().unwrap());
        self.refusals == 0
    }
}

/// Noise of many lengths, and zeros, which choose the plainest arguments.
fn seeds() -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    let noise = |len: usize| std::iter::repeat_with(|| random.u8(..)).take(16 * len).collect();
    (1..40).map(noise).chain([vec![0; 16]]).collect()
}

fn run(bytes: &[u8]) -> bool {
    RIGS.with(|rigs| run_on(rigs, bytes))
}

/// Says whether every call was accepted.
fn run_on(rigs: &[Rig], bytes: &[u8]) -> bool {
    let mut input = Input::new(bytes);
    let rigs = [(); 2].map(|()| &rigs[input.below(rigs.len())]);
    let (buffers, images, guards, fences, events) = Default::default();
    let lists = rigs.map(|rig| (rig.device.command_list(), Vec::new()));
    let mut world =
        World { rigs, buffers, images, guards, lists, fences, events, has_failed: false, refusals: 0 };
    let steps = [buffers::STEPS, work::STEPS, images::STEPS, passes::STEPS].concat();
    for _ in 0..MAX_STEPS {
        if !input.is_empty() {
            steps[input.below(steps.len())](&mut world, &mut input);
        }
    }
    let flawless = world.finish();
    assert_eq!(MESSAGES.take(), None);
    flawless
}
