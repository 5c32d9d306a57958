//! The thread that reads the rings and runs their work, in an order that a seed picks.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use sim_model::race::Touch;

use crate::cache::{Actor, Scope, Unit};
use crate::driver::{DRIVER, Driver};
use crate::job::{Entry, Exception, Job, Running, Stop, Work};
use crate::ledger::{LEDGER, Misuse, say, thread_id};
use crate::queue::{Queue, Role};
use crate::start::Next;
use crate::topology::node_of;
use crate::{doorbell, event};

/// The range of sleeps between looks at memory that the host may change without notice.
const POLL: [Duration; 2] = [Duration::from_micros(20), Duration::from_millis(2)];

/// Runs the GPUs until the driver is closed.
pub(crate) fn run() {
    // A panic here would leave every waiter hanging.
    if std::panic::catch_unwind(serve).is_err() {
        std::process::abort();
    }
}

fn serve() {
    let (mut driver, mut poll) = (DRIVER.lock(), POLL[0]);
    while driver.references > 0 {
        let news = doorbell::news();
        driver.listen();
        let next = driver.step();
        if next.progress {
            poll = POLL[0];
            MutexGuard::bump(&mut driver);
            continue;
        }
        let due = next.due.map(|due| due.saturating_duration_since(Instant::now()));
        let limit = due.into_iter().chain(next.poll.then_some(poll)).min();
        poll = POLL[1].min(poll * 2);
        MutexGuard::unlocked(&mut driver, || doorbell::sleep(news, limit));
    }
}

impl Driver {
    /// Reads what has been rung for. It must come before each announcement, since work that was submitted
    /// earlier cannot owe its order to that.
    pub(crate) fn listen(&mut self) {
        for index in 0..self.queues.len() {
            if let Some((rings, value)) = self.queues[index].doorbell.take() {
                self.count(index, "doorbells", rings);
                self.ring(index, value);
            }
            let mut due = None;
            while let Some(entry) = self.fetch(index) {
                let due = *due.get_or_insert_with(|| Instant::now() + self.delay());
                let queue = &mut self.queues[index];
                let position = queue.fetched;
                queue.fetched += entry.length;
                queue.pending.push_back(Job { entry, position, known: self.signals.announced.clone(), due });
            }
        }
    }

    /// Most work starts at once, so that a long chain of round trips stays quick.
    fn delay(&mut self) -> Duration {
        if self.rng.u8(..4) == 0 { self.config.delay.mul_f64(self.rng.f64()) } else { Duration::ZERO }
    }

    fn ring(&mut self, index: usize, value: u64) {
        let queue = &mut self.queues[index];
        if queue.stopped {
            return;
        }
        let descriptor = queue.descriptor();
        let (written, read) = (descriptor.write_index.load(SeqCst), descriptor.read_index.load(SeqCst));
        // An AQL queue is rung with its last packet, and a copy queue with the end of its commands.
        let end = value.saturating_add(u64::from(queue.role != Role::Copy));
        if end > written {
            Misuse::Doorbell
                .report(&format!("{} was rung for, but the write index is {written}", queue.describe(value)));
        } else if end > read + queue.size {
            let (what, size) = (queue.describe(value), queue.size);
            Misuse::Doorbell
                .report(&format!("{what} was rung for, but the read index is {read} and the size {size}"));
        }
        queue.rung = queue.rung.max(end.min(written));
    }

    fn fetch(&mut self, index: usize) -> Option<Entry> {
        let queue = &self.queues[index];
        if queue.stopped || queue.fetched >= queue.rung {
            return None;
        }
        if queue.role == Role::Copy { Some(self.fetch_commands(index)) } else { self.fetch_packet(index) }
    }

    fn is_active(&self, queue: &Queue) -> bool {
        let gpu = &self.gpus[queue.gpu];
        !queue.stopped && !gpu.faulted && gpu.holds == 0
    }

    /// Starts all that may start, and ends one job.
    fn step(&mut self) -> Next {
        let mut next = Next::default();
        for index in 0..self.queues.len() {
            if self.is_active(&self.queues[index])
                && let Err(stop) = self.start(index, &mut next)
            {
                self.stop(index, self.queues[index].started, stop);
            }
        }
        if let Some(index) = self.pick() {
            if LEDGER.lock().injector.intercept("job", thread_id()).is_some() {
                self.stop_program(self.queues[index].gpu);
                return Next { progress: true, ..next };
            }
            let running = &mut self.queues[index].running;
            let job = running.swap_remove(self.rng.usize(..running.len()));
            self.finish(index, &job);
            next.progress = true;
        }
        next
    }

    /// Picks a queue with running work. Among one GPU's AQL queues, a higher priority always wins.
    fn pick(&mut self) -> Option<usize> {
        let busy = || {
            self.queues
                .iter()
                .enumerate()
                .filter(|(_, queue)| !queue.running.is_empty() && self.is_active(queue))
        };
        let outranks =
            |a: &Queue, b: &Queue| a.gpu == b.gpu && a.role != Role::Copy && a.priority > b.priority;
        let first: Vec<usize> = busy()
            .filter(|(_, queue)| queue.role == Role::Copy || !busy().any(|(_, other)| outranks(other, queue)))
            .map(|(index, _)| index)
            .collect();
        self.rng.choice(first)
    }

    /// Gives a job its effects. It is no longer among its queue's running jobs.
    pub(crate) fn finish(&mut self, index: usize, job: &Running) {
        self.queues[index].ended.join(&job.ended());
        let outcome = match &job.work {
            Work::Packet(packet) => self.run_packet(index, job, packet),
            Work::Commands(commands) => self.run_commands(index, job, commands),
            Work::Invalid(stop) => Err(stop.clone()),
        };
        if let Err(stop) = outcome {
            self.stop(index, job.position, stop);
        }
    }

    fn stop(&mut self, index: usize, position: u64, stop: Stop) {
        let queue = &self.queues[index];
        let what = queue.describe(position);
        match stop {
            Stop::Fault { address, why } => {
                Misuse::Access.report(&format!("{what}: {why}"));
                let gpu = queue.gpu;
                self.fault(gpu, address);
            }
            Stop::Exception { code, misuse, why } => {
                let message = format!("{what}: {why}");
                misuse.map_or_else(|| say(&message), |kind| kind.report(&message));
                self.raise(index, code);
            }
        }
    }

    /// Stops a queue. The packet that would have released its writes never runs, which is no mistake of the program's.
    fn raise(&mut self, index: usize, code: Exception) {
        self.caches.release(Unit::of(&self.queues[index]), Scope::System, &mut self.memory);
        self.queues[index].raise(code);
    }

    /// Stops each of the program's queues on a GPU, and returns whether there was one.
    pub(crate) fn stop_program(&mut self, gpu: usize) -> bool {
        let is_running = |queue: &Queue| queue.gpu == gpu && queue.role == Role::Program && !queue.stopped;
        let running = Vec::from_iter((0..self.queues.len()).filter(|&index| is_running(&self.queues[index])));
        running.iter().for_each(|&index| self.raise(index, Exception::IllegalInstruction));
        !running.is_empty()
    }

    /// Stops a GPU, as the kernel's driver evicts the queues of a process that has faulted.
    pub(crate) fn fault(&mut self, gpu: usize, address: u64) {
        self.gpus[gpu].faulted = true;
        event::raise_fault(node_of(gpu), address);
    }

    /// Enters what a job has touched into the memory's history, and reports its first race or missing fence.
    pub(crate) fn record(&mut self, index: usize, job: &Running, by: Actor, touches: &[Touch]) {
        let (mut race, mut fence) = (None, None);
        for touch in touches {
            let bytes = self.memory.backing(touch.allocation).history.record(touch, job.stamp, &job.after);
            race = race.or(bytes.map(|bytes| (touch, bytes)));
            fence = fence.or_else(|| self.caches.missing(by, touch, &self.memory));
        }
        let what = || self.queues[index].describe(job.position);
        if let Some((touch, bytes)) = race {
            let verb = if touch.write { "writes" } else { "reads" };
            let bytes = self.memory.describe(touch.allocation, &bytes);
            Misuse::Race.report(&format!("{} {verb} {bytes}, in no order with another use of them", what()));
        } else if let Some(lack) = fence {
            Misuse::Fence.report(&format!("{} {lack}", what()));
        }
        for touch in touches.iter().filter(|touch| touch.write) {
            self.caches.wrote(by, touch, &mut self.memory);
        }
    }
}
