//! A command buffer and the other driver objects that one submission needs while it runs.

use std::sync::Arc;

use ash::vk;
use rhi_core::Result;
use rhi_core::backend::{Command, Edition, Program, Submission};

use super::Point;
use super::command_pool::CommandPool;
use super::descriptors::Descriptors;
use super::parameters::Parameters;
use super::timestamps::Timestamps;
use crate::encode::{Builtins, Scope, Scratch, encode, initialize};
use crate::error::Outcome;
use crate::graphics::Image;
use crate::queue::{Family, Queue};
use crate::raw::RawDevice;

/// A recording of this many or more is reset by the thread that sees its work end, and not by the next to submit.
const MIN_RESET_WEIGHT: usize = 256;
/// The fewest commands of a list whose command buffer is kept for replay. A shorter one is as quick to encode again.
const MIN_KEPT_COMMANDS: usize = 8;

/// A command buffer, with the pools and scratch space that are reused along with it.
pub(crate) struct Recording {
    pool: CommandPool,
    pub(crate) family: Family,
    pub(crate) descriptors: Descriptors,
    pub(crate) timestamps: Timestamps,
    pub(crate) parameters: Parameters,
    pub(crate) scratch: Scratch,
    /// Roughly how many commands and copy regions it holds.
    pub(crate) weight: usize,
    /// The most that it has held before. Its pools keep the memory for that.
    peak_weight: usize,
    /// That of its commands after their last barrier.
    pub(super) last_scope: Scope,
    /// The commands that give new images their layouts, before the others. It is made when it is first needed.
    prologue: Option<CommandPool>,
    /// The next submission has a prologue.
    has_prologue: bool,
    waits: Semaphores,
    signals: Semaphores,
    /// What the command buffer holds, if it can run again.
    replay_key: Option<ReplayKey>,
}

/// Identifies what a command buffer holds, so that it can be submitted again. An unchanged program keeps all of its
/// resources alive, so the handles in the commands stay valid.
pub(super) struct ReplayKey {
    edition: Edition,
    /// The earlier work that its first barrier waits for.
    earlier: Scope,
}

impl ReplayKey {
    /// `None` if the submission is not worth keeping, or cannot come again.
    pub(super) fn of(program: &Program, earlier: Scope) -> Option<Self> {
        let commands = program.commands();
        let is_long =
            commands.len() >= MIN_KEPT_COMMANDS || commands.iter().any(|it| matches!(it, Command::Render(_)));
        Some(Self { edition: is_long.then(|| program.edition())??, earlier })
    }
}

/// Semaphores and their values, in the columns that `vkQueueSubmit` takes. Only waits have stages.
#[derive(Default)]
struct Semaphores {
    semaphores: Vec<vk::Semaphore>,
    values: Vec<u64>,
    stages: Vec<vk::PipelineStageFlags>,
}

impl Semaphores {
    fn clear(&mut self) {
        self.semaphores.clear();
        self.values.clear();
        self.stages.clear();
    }

    /// A semaphore that is there already keeps the higher of its values.
    fn add(&mut self, (semaphore, value): Point, stage: vk::PipelineStageFlags) {
        if let Some(at) = self.semaphores.iter().position(|known| *known == semaphore) {
            self.values[at] = self.values[at].max(value);
            return;
        }
        self.semaphores.push(semaphore);
        self.values.push(value);
        self.stages.push(stage);
    }
}

impl Recording {
    pub(super) fn new(device: &Arc<RawDevice>, family: Family) -> Result<Self> {
        Ok(Self {
            pool: CommandPool::new(device, family.index)?,
            family,
            descriptors: Descriptors::default(),
            timestamps: Timestamps::new(family.timestamp_bits),
            parameters: Parameters::default(),
            scratch: Scratch::default(),
            weight: 0,
            peak_weight: 0,
            last_scope: Scope::default(),
            prologue: None,
            has_prologue: false,
            waits: Semaphores::default(),
            signals: Semaphores::default(),
            replay_key: None,
        })
    }

    pub(crate) fn device(&self) -> &Arc<RawDevice> {
        &self.pool.device
    }

    pub(crate) fn commands(&self) -> vk::CommandBuffer {
        self.pool.commands
    }

    /// The weight that its pools have memory for.
    pub(super) fn capacity(&self) -> usize {
        self.weight.max(self.peak_weight)
    }

    pub(super) fn holds(&self, wanted: &ReplayKey) -> bool {
        self.replay_key
            .as_ref()
            .is_some_and(|held| held.edition == wanted.edition && held.earlier.contains(wanted.earlier))
    }

    /// Whether it holds a list that may be submitted again.
    pub(super) fn is_replayable(&self) -> bool {
        self.replay_key.as_ref().is_some_and(|held| held.edition.is_current())
    }

    /// Whether it will not be replayed, and is so large that resetting it would delay the next submission.
    pub(super) fn is_worth_resetting(&self) -> bool {
        self.weight >= MIN_RESET_WEIGHT && !self.is_replayable()
    }

    /// # Safety
    /// The work of the last use has ended.
    pub(super) unsafe fn reset(&mut self) -> Result<()> {
        (self.peak_weight, self.weight, self.replay_key) = (self.capacity(), 0, None);
        self.parameters.reset();
        // SAFETY: nothing runs from the pools, and `&mut self` keeps other threads away from them.
        unsafe {
            self.pool.reset()?;
            self.descriptors.reset()
        }
    }

    /// Encodes `submission` after the `earlier` work, unless the command buffer holds its `replay_key` already, and clears the last use's semaphores.
    ///
    /// # Safety
    /// The work of the last use has ended. The submission is core's, for this device and family.
    pub(super) unsafe fn prepare(
        &mut self,
        replay_key: Option<ReplayKey>,
        builtins: &Builtins,
        submission: &Submission<'_>,
        earlier: Scope,
    ) -> Result<()> {
        self.waits.clear();
        self.signals.clear();
        self.has_prologue = false;
        if replay_key.as_ref().is_some_and(|wanted| self.holds(wanted)) {
            // SAFETY: the last use has ended.
            return unsafe { self.parameters.write() };
        }
        // SAFETY: the caller vouches for the last use and the submission, and `&mut self` keeps other threads away.
        unsafe {
            self.reset()?;
            self.pool.begin(replay_key.is_none())?;
            self.timestamps.reset(
                &self.pool.device,
                self.pool.commands,
                2 * submission.program.scope_count(),
            )?;
            self.last_scope = encode(self, builtins, submission, earlier)?;
            self.pool.end()?;
            self.parameters.write()?;
        }
        self.replay_key = replay_key;
        Ok(())
    }

    /// Has the next submission first give `images` their layouts, if there are any.
    ///
    /// # Safety
    /// The recording has been prepared, for the main queue. No work has used the images, or will before this does.
    pub(super) unsafe fn initialize<'a>(&mut self, images: impl Iterator<Item = &'a Image>) -> Result<()> {
        let images: Vec<_> = images.collect();
        if images.is_empty() {
            return Ok(());
        }
        let prologue = match &mut self.prologue {
            Some(prologue) => prologue,
            none => none.insert(CommandPool::new(&self.pool.device, self.family.index)?),
        };
        // SAFETY: the last use has ended, and the caller vouches for the images.
        unsafe {
            prologue.reset().and_then(|()| prologue.begin(true))?;
            initialize(&prologue.device, prologue.commands, self.family, &images);
            prologue.end()?;
        }
        self.has_prologue = true;
        Ok(())
    }

    /// Holds all of the work back until `point` has been reached.
    pub(super) fn wait_for(&mut self, point: Point) {
        self.waits.add(point, vk::PipelineStageFlags::ALL_COMMANDS);
    }

    pub(super) fn signal(&mut self, point: Point) {
        self.signals.add(point, vk::PipelineStageFlags::empty());
    }

    /// Has the work on a window's frame wait for one binary semaphore, and signal another.
    pub(super) fn follow_frame(&mut self, [awaited, signalled]: [vk::Semaphore; 2]) {
        self.waits.add((awaited, 0), Scope::FRAME_STAGE);
        self.signal((signalled, 0));
    }

    /// Starts the commands, which reach `end` when they have ended.
    ///
    /// # Safety
    /// The recording has been prepared, on `queue`'s family. `end` is above all that its timeline has been given.
    pub(super) unsafe fn submit(&mut self, queue: &Queue, end: Point) -> Result<()> {
        // The timeline is last, so that its signal says that the others have been given too.
        self.signal(end);
        let commands =
            [self.prologue.as_ref().map(|pool| pool.commands).unwrap_or_default(), self.commands()];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&self.waits.values)
            .signal_semaphore_values(&self.signals.values);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&self.waits.semaphores)
            .wait_dst_stage_mask(&self.waits.stages)
            .command_buffers(&commands[usize::from(!self.has_prologue)..])
            .signal_semaphores(&self.signals.semaphores)
            .push_next(&mut values);
        // SAFETY: the caller vouches for the command buffer and the value, and the queue is locked.
        unsafe {
            queue
                .locked(|queue| self.device().queue_submit(queue, &[info], vk::Fence::null()))?
                .of("vkQueueSubmit")
        }
    }
}
