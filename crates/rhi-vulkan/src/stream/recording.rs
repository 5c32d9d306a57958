//! A command buffer and the other driver objects that one submission needs while it runs.

use std::sync::Arc;

use ash::vk;
use rhi_core::Result;
use rhi_core::backend::{Command, Edition, Program, Submission};

use super::command_pool::CommandPool;
use super::descriptors::Descriptors;
use super::parameters::Parameters;
use super::timestamps::Timestamps;
use crate::encode::{Builtins, Scope, Scratch, encode};
use crate::error::Outcome;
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
    waits: Waits,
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

/// Other streams' timelines, in the columns that `vkQueueSubmit` takes.
#[derive(Default)]
struct Waits {
    semaphores: Vec<vk::Semaphore>,
    values: Vec<u64>,
    stages: Vec<vk::PipelineStageFlags>,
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
            waits: Waits::default(),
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

    /// Encodes `submission` after the `earlier` work, unless the command buffer holds its `replay_key` already, and clears the last use's waits.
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
        let Waits { semaphores, values, stages } = &mut self.waits;
        semaphores.clear();
        values.clear();
        stages.clear();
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

    /// Holds all of the work back until `timeline` reaches `value`.
    pub(super) fn wait_for(&mut self, (timeline, value): (vk::Semaphore, u64)) {
        self.waits.semaphores.push(timeline);
        self.waits.values.push(value);
        self.waits.stages.push(vk::PipelineStageFlags::ALL_COMMANDS);
    }

    /// Starts the command buffer. It `also` signals another semaphore, if one is given.
    ///
    /// # Safety
    /// The recording has been prepared, on `queue`'s family. `value` is above all that `timeline` has been given.
    pub(super) unsafe fn submit(
        &mut self,
        queue: &Queue,
        (timeline, value): (vk::Semaphore, u64),
        also: Option<(vk::Semaphore, u64)>,
    ) -> Result<()> {
        // The timeline is last, so that its signal says that the other has been given too.
        let (first, (other, other_value)) = (usize::from(also.is_none()), also.unwrap_or_default());
        let (commands, timeline, value) =
            ([self.commands()], &[other, timeline][first..], &[other_value, value][first..]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&self.waits.values)
            .signal_semaphore_values(value);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&self.waits.semaphores)
            .wait_dst_stage_mask(&self.waits.stages)
            .command_buffers(&commands)
            .signal_semaphores(timeline)
            .push_next(&mut values);
        // SAFETY: the caller vouches for the command buffer and the value, and the queue is locked.
        unsafe {
            queue
                .locked(|queue| self.device().queue_submit(queue, &[info], vk::Fence::null()))?
                .of("vkQueueSubmit")
        }
    }
}
