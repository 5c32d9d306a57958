//! The copy engines: they read and run SDMA commands.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use crate::driver::Driver;
use crate::job::{Entry, Exception, Running, Stop, Work};
use crate::ledger::Misuse;
use crate::transfer::{Fill, Side, Transfer};
use crate::{event, time};

// Operations.
const NOP: u32 = 0;
const COPY: u32 = 1;
const FENCE: u32 = 5;
const TRAP: u32 = 6;
const POLL: u32 = 8;
const ATOMIC: u32 = 10;
const FILL: u32 = 11;
const TIMESTAMP: u32 = 13;

/// `HSA_MAX_DEP_SIGNALS`. From 6.4 on, ROCr puts a copy's signals into an array of this size, with no check.
const MAX_DEPENDENCIES: usize = 5;

pub(crate) enum Command {
    Nothing,
    /// Waits until a 32-bit word is 0.
    Poll {
        address: u64,
    },
    Linear(Transfer),
    Rect(Transfer),
    Fill(Fill),
    Timestamp {
        address: u64,
    },
    Add {
        address: u64,
        amount: i64,
    },
    Fence {
        address: u64,
        value: u32,
    },
    Trap {
        event: u32,
    },
}

/// Reads the command at the start of `words`, and returns how many it takes up.
fn decode(words: &[AtomicU32]) -> Result<(Command, usize), Stop> {
    let word = |index: usize| words.get(index).map_or(0, |word| word.load(SeqCst));
    let bits = |index: usize, first: u32, count: u32| (word(index) >> first & ((1 << count) - 1)) as usize;
    let wide = |index: usize| u64::from(word(index)) | u64::from(word(index + 1)) << 32;
    let header = word(0);
    let (command, length) = match (header & 0xff, header >> 8 & 0xff) {
        (NOP, 0) => (Command::Nothing, 1 + bits(0, 16, 14)),
        (COPY, 0) => (Command::Linear(Transfer::linear(wide(3), wide(5), bits(1, 0, 30) + 1)), 7),
        (COPY, 4) if header >> 29 <= 4 => {
            let element = 1 << (header >> 29);
            let side = |first: usize| {
                let (pitch, slice) =
                    ((bits(first + 3, 13, 19) + 1) * element, (bits(first + 4, 0, 28) + 1) * element);
                let offset = bits(first + 2, 0, 14) * element
                    + bits(first + 2, 16, 14) * pitch
                    + bits(first + 3, 0, 11) * slice;
                Side { address: wide(first).wrapping_add(offset as u64), pitch, slice }
            };
            let extent = [(bits(11, 0, 14) + 1) * element, bits(11, 16, 14) + 1, bits(12, 0, 11) + 1];
            (Command::Rect(Transfer { source: side(1), target: side(6), extent }), 13)
        }
        (FILL, 0) if header >> 30 == 2 => {
            (Command::Fill(Fill { address: wide(1), value: word(3), words: bits(4, 2, 20) + 1 }), 5)
        }
        (FENCE, 0) => (Command::Fence { address: wide(1), value: word(3) }, 4),
        (TRAP, 0) => (Command::Trap { event: bits(1, 0, 28) as u32 }, 2),
        // A poll of a register flushes the path from the host.
        (POLL, 0) if header >> 31 == 0 => (Command::Nothing, 6),
        (POLL, 0) if bits(0, 28, 3) == 3 && (word(3), word(4)) == (0, !0) => {
            (Command::Poll { address: wide(1) }, 6)
        }
        (ATOMIC, 0) if header >> 25 == 47 => (Command::Add { address: wide(1), amount: wide(3) as i64 }, 8),
        (TIMESTAMP, 2) if wide(1).is_multiple_of(32) => (Command::Timestamp { address: wide(1) }, 3),
        _ => {
            return Err(Exception::Format
                .because(format!("the command {header:#010x} is unknown, or has fields that are")));
        }
    };
    if length > words.len() {
        return Err(Exception::Format
            .because(format!("the command {header:#010x} is cut off after {} words", words.len())));
    }
    Ok((command, length))
}

impl Driver {
    /// Reads one copy: its polls, its work, and the commands that announce its end.
    pub(crate) fn fetch_commands(&mut self, index: usize) -> Entry {
        let queue = &self.queues[index];
        let rest = queue.rung - queue.fetched;
        self.gather(index).unwrap_or_else(|stop| Entry::new(Work::Invalid(stop), rest))
    }

    fn gather(&mut self, index: usize) -> Result<Entry, Stop> {
        let (mut commands, mut dependencies, mut length) = (Vec::new(), Vec::new(), 0);
        let mut announcing = false;
        while let queue = &self.queues[index]
            && let position = queue.fetched + length
            && position < queue.rung
        {
            let words = queue.words(position);
            let (command, taken) = decode(&words[..words.len().min((queue.rung - position) as usize / 4)])?;
            let announces =
                matches!(command, Command::Add { .. } | Command::Fence { .. } | Command::Trap { .. });
            let late_poll = matches!(command, Command::Poll { .. }) && !commands.is_empty();
            if late_poll || (announcing && !announces) {
                break;
            }
            announcing = announces;
            length += 4 * taken as u64;
            match command {
                Command::Nothing => continue,
                // ROCr polls both halves of a signal's value, and the low one last.
                Command::Poll { address } => {
                    if address.is_multiple_of(8) {
                        dependencies.push(self.signals.dependency(queue.gpu, address, &mut self.memory)?);
                    }
                    continue;
                }
                Command::Linear(_) => self.count(index, "linear copies", 1),
                Command::Rect(_) => self.count(index, "rect copies", 1),
                Command::Fill(_) => self.count(index, "fills", 1),
                _ => {}
            }
            commands.push(command);
        }
        if dependencies.len() > MAX_DEPENDENCIES {
            let (queue, count) = (&self.queues[index], dependencies.len());
            let what = queue.describe(queue.fetched);
            Misuse::Dependencies.report(&format!(
                "{what} waits for {count} signals, and ROCr 6.4 has room for {MAX_DEPENDENCIES}"
            ));
        }
        Ok(Entry { dependencies, ..Entry::new(Work::Commands(commands), length) })
    }

    pub(crate) fn run_commands(
        &mut self,
        index: usize,
        job: &Running,
        commands: &[Command],
    ) -> Result<(), Stop> {
        let gpu = self.queues[index].gpu;
        self.queues[index].release_slots();
        for command in commands {
            match *command {
                Command::Nothing | Command::Poll { .. } => {}
                Command::Linear(ref transfer) | Command::Rect(ref transfer) => {
                    self.transfer(index, job, transfer)?
                }
                Command::Fill(ref fill) => self.fill(index, job, fill)?,
                Command::Timestamp { address } => {
                    self.memory.shared::<AtomicI64>(gpu, address)?.store(time::ticks() as i64, SeqCst)
                }
                Command::Add { address, amount } => {
                    self.listen();
                    self.signals.add(gpu, address, amount, &job.ended(), &mut self.memory)?;
                }
                Command::Fence { address, value } => {
                    self.listen();
                    self.signals.announce(&job.ended());
                    self.memory.shared::<AtomicU32>(gpu, address)?.store(value, SeqCst);
                }
                Command::Trap { event } => event::raise(event),
            }
        }
        Ok(())
    }
}
