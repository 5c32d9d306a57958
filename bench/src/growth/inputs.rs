//! Work of any size. Each function sets its work up, measures it, and then checks the result.

use std::hint::black_box;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use anyhow::{Result, ensure};
use crossrhi::{
    Buffer, BufferSlice, CopyDesc, Device, DeviceDesc, ErrorKind, Event, Fence, Memory, Schedule, SubmitDesc,
    cpu,
};

use super::meter::{Cost, cost};
use crate::contenders::boxes::{Method, Ours, Plane};
use crate::race::Contender;

const MIB: u64 = 1 << 20;
const SPILL_LIMIT: u64 = 128 * MIB;

type Run = fn(selector: &str, count: usize) -> Result<Cost>;

pub(super) struct Input {
    pub(super) row: &'static str,
    /// What there are `count` of.
    what: &'static str,
    pub(super) selector: &'static str,
    /// The smaller of the two sizes.
    pub(super) count: usize,
    pub(super) run: Run,
    /// A limit for the larger size, where memory that grows in step with the work could still be far too much.
    pub(super) most_memory: Option<u64>,
}

const CHANNEL: &str = "rows of a byte in one strided copy";
const HOLES: &str = "buffers allocated among three times as many holes";

pub(super) const INPUTS: &[Input] = &[
    // The larger is one channel of a 4K image.
    input("growth-column", 829_440, CHANNEL, "cpu", channel).under(16 * MIB),
    input("growth-column", 100_000, CHANNEL, "vulkan+staged", channel),
    input("growth-glyphs", 2_000, "glyphs into an image in one batch", "cpu", |selector, count| {
        boxes(selector, &Plane::glyphs(count, 8192)?, Method::ImageUpload)
    }),
    input("growth-glyphs", 2_000, "glyphs into a buffer in one batch", "vulkan+staged", |selector, count| {
        boxes(selector, &Plane::glyphs(count, 8192)?, Method::Upload)
    }),
    input("growth-writes", 2_000, "small writes, each followed by a read of the whole buffer", "cpu", writes),
    input("growth-guards", 2_000, "live guards on one buffer", "cpu", guards),
    input(
        "growth-parked-copies",
        1_200,
        "parked copies, while another device cancels work",
        "cpu",
        parked_copies,
    ),
    input("growth-holes", 1_000, HOLES, "vulkan", holes),
    input("cuda-holes", 1_000, HOLES, "cuda:0", holes),
    input("hsa-holes", 1_000, HOLES, "hsa:0", holes),
    input("growth-updates", 50, "parked updates of 1 MiB, under a `spill_limit` of 128 MiB", "cpu", updates)
        .under(SPILL_LIMIT + 32 * MIB),
    input("growth-futures", 4_000, "dropped futures of one pending fence", "cpu", futures).under(8 * MIB),
    input("growth-cpu-buffers", 10_000, "live buffers of 16 B", "cpu", small_buffers).under(128 * MIB),
    input("growth-cpu-streams", 300, "streams, each dropped with a parked submission", "cpu", streams)
        .under(32 * MIB),
    input("growth-tickets", 3_000, "parked tickets", "cpu", tickets),
];

const fn input(
    row: &'static str,
    count: usize,
    what: &'static str,
    selector: &'static str,
    run: Run,
) -> Input {
    Input { row, what, selector, count, run, most_memory: None }
}

impl Input {
    const fn under(self, bytes: u64) -> Self {
        Self { most_memory: Some(bytes), ..self }
    }

    /// The names of the larger work and of the smaller.
    pub(super) fn titles(&self) -> (String, String) {
        (
            format!("{} {}, `{}`", with_commas(10 * self.count), self.what, self.selector),
            with_commas(self.count),
        )
    }
}

fn with_commas(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", with_commas(number / 1000), number % 1000)
    }
}

/// The numbers below `count`, in no order.
fn shuffled(count: usize) -> Vec<u32> {
    let mut numbers: Vec<u32> = (0..count as u32).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    numbers
}

fn word(buffer: &Buffer, index: u32) -> BufferSlice<'_> {
    buffer.slice(4 * u64::from(index)..).slice(..4)
}

/// Checks that every `step`th word counts up from 1.
fn counts_up(buffer: &Buffer, step: usize) -> Result<()> {
    let words = buffer.to_vec::<u32>()?;
    ensure!(words.iter().step_by(step).zip(1..).all(|(&a, b)| a == b), "the buffer has the wrong bytes");
    Ok(())
}

fn channel(selector: &str, count: usize) -> Result<Cost> {
    boxes(selector, &Plane::column(count, 1, 4), Method::Copy)
}

fn boxes(selector: &str, plane: &Plane, method: Method) -> Result<Cost> {
    let (mut job, mut data) = (Ours::new(&crossrhi::open(selector)?, plane, method)?, vec![0; plane.bytes()]);
    fastrand::fill(&mut data);
    job.prepare(&data)?;
    let cost = cost(|| job.run(&data))?;
    ensure!(job.result()? == data, "the destination has the wrong bytes");
    Ok(cost)
}

/// In one list. Each read is a kernel that binds the whole table, and picks out the word just written.
fn writes(selector: &str, count: usize) -> Result<Cost> {
    let (device, order) = (crossrhi::open(selector)?, shuffled(count));
    let bindings = (cpu::read::<u32>(), cpu::chunks::<u32>(1));
    let pick =
        cpu::kernel(&device, "pick", bindings, |_, (table, out), &at: &u32| out.fill(table[at as usize]))?;
    let table = device.buffer_from(&vec![0u32; 2 * count], Memory::Device)?;
    let picked = device.buffer_from(&vec![0u32; count], Memory::Device)?;
    let cost = cost(|| {
        let mut list = device.command_list();
        for &index in &order {
            list.fill(word(&table, 2 * index), index + 1)?;
            list.dispatch(
                &pick,
                &[table.slice(..), word(&picked, index)],
                &(2 * index).to_ne_bytes(),
                [1; 3],
            )?;
        }
        Ok(device.stream()?.submit(&list)?.wait()?)
    })?;
    counts_up(&picked, 1).map(|()| cost)
}

fn guards(selector: &str, count: usize) -> Result<Cost> {
    let buffer = crossrhi::open(selector)?.buffer_from(&vec![0u32; 2 * count], Memory::Shared)?;
    let order = shuffled(count);
    let cost = cost(|| {
        let guards = order.iter().map(|&index| word(&buffer, 2 * index).map_mut::<u32>());
        let guards = guards.collect::<Result<Vec<_>, _>>()?;
        guards.into_iter().zip(&order).for_each(|(mut guard, index)| guard[0] = index + 1);
        Ok(())
    })?;
    counts_up(&buffer, 2).map(|()| cost)
}

/// Each copy hands a word on to the next, and only the first names the event.
fn parked_copies(selector: &str, count: usize) -> Result<Cost> {
    let (device, other) = (crossrhi::open(selector)?, crossrhi::open(selector)?);
    let (words, stream, empty) =
        (device.allocate(4 * (count as u64 + 1), Memory::Device)?, other.stream()?, other.command_list());
    words.upload(0, &[7u32])?;
    let cost = cost(|| {
        let gate = Event::new();
        let first = Schedule::new().after(&gate.fence());
        let mut last = crossrhi::copy_with(word(&words, 0), word(&words, 1), &CopyDesc::new(), &first)?;
        for index in 1..count as u32 {
            last = crossrhi::copy(word(&words, index), word(&words, index + 1))?;
            let never = Event::new();
            let unwanted = stream.submit_with(&empty, &SubmitDesc::new().after(&never.fence()))?;
            ensure!(unwanted.cancel(), "parked work was not cancelled");
        }
        gate.signal();
        Ok(last.wait()?)
    })?;
    ensure!(words.to_vec::<u32>()? == vec![7; count + 1], "the buffer has the wrong bytes");
    Ok(cost)
}

/// Makes buffers, and checks that each keeps a number of its own.
fn allocating(count: usize, mut make: impl FnMut(u32) -> Result<Buffer>) -> Result<Cost> {
    let mut buffers = Vec::with_capacity(count);
    let cost =
        cost(|| (0..count as u32).try_for_each(|index| make(index).map(|buffer| buffers.push(buffer))))?;
    buffers
        .iter()
        .zip(1u32..)
        .try_for_each(|(buffer, number)| buffer.upload(buffer.size() - 4, &[number]))?;
    for (buffer, number) in buffers.iter().zip(1u32..) {
        ensure!(buffer.slice(buffer.size() - 4..).to_vec::<u32>()? == [number], "two buffers share bytes");
    }
    Ok(cost)
}

/// The holes have many sizes, and all are too small for the new buffers.
fn holes(selector: &str, count: usize) -> Result<Cost> {
    let (device, mut random) = (crossrhi::open(selector)?, fastrand::Rng::with_seed(1));
    let crowd = (0..6 * count).map(|_| device.allocate(4 * random.u64(16..=256), Memory::Device));
    let _between: Vec<Buffer> = crowd.collect::<Result<Vec<_>, _>>()?.into_iter().step_by(2).collect();
    device.trim();
    allocating(count, |_| Ok(device.allocate(4 * random.u64(512..=1024), Memory::Device)?))
}

fn small_buffers(selector: &str, count: usize) -> Result<Cost> {
    let device = crossrhi::open(selector)?;
    allocating(count, |index| Ok(device.buffer_from(&[index; 4], Memory::Device)?))
}

/// A refusal at the limit is a right answer. The buffer must hold the last update that was accepted.
fn updates(selector: &str, count: usize) -> Result<Cost> {
    let device = crossrhi::open_with(selector, &DeviceDesc::new().spill_limit(SPILL_LIMIT))?;
    let (mut data, mut accepted) = (vec![u32::MAX; MIB as usize / 4], 0);
    let (buffer, stream) = (device.buffer_from(&data, Memory::Device)?, device.stream()?);
    let cost = cost(|| {
        let gate = Event::new();
        let gated = SubmitDesc::new().after(&gate.fence());
        for number in 1..=count as u32 {
            let mut list = device.command_list();
            data.fill(number);
            list.update(&data, &buffer)?;
            match stream.submit_with(&list, &gated) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && accepted > 0 => {}
                outcome => accepted = outcome.map(|_| number)?,
            }
        }
        gate.signal();
        Ok(stream.wait_idle()?)
    })?;
    ensure!(buffer.to_vec::<u32>()?.iter().all(|&word| word == accepted), "the buffer has the wrong bytes");
    Ok(cost)
}

/// As tasks do that time out: each polls the fence once, and is dropped.
fn futures(selector: &str, count: usize) -> Result<Cost> {
    struct Task {
        woken: AtomicBool,
        _state: [u8; 1024],
    }
    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            self.woken.store(true, Ordering::Release);
        }
    }
    let (device, gate) = (crossrhi::open(selector)?, Event::new());
    let fence =
        device.stream()?.submit_with(&device.command_list(), &SubmitDesc::new().after(&gate.fence()))?;
    let poll = || -> Result<(Fence, Arc<Task>)> {
        let task = black_box(Arc::new(Task { woken: AtomicBool::new(false), _state: [1; 1024] }));
        let (mut future, waker) = (fence.clone(), Waker::from(task.clone()));
        ensure!(
            Pin::new(&mut future).poll(&mut Context::from_waker(&waker)).is_pending(),
            "a fence is early"
        );
        Ok((future, task))
    };
    let (_future, task) = poll()?;
    let cost = cost(|| (0..count).try_for_each(|_| poll().map(drop)))?;
    gate.signal();
    // If the task that still waits is never woken, the run is stopped and reported.
    while !task.woken.load(Ordering::Acquire) {
        std::thread::yield_now();
    }
    Ok(fence.wait().map(|()| cost)?)
}

fn numbered_words(selector: &str, count: usize) -> Result<(Device, Buffer)> {
    let device = crossrhi::open(selector)?;
    let words = device.buffer_from(&Vec::from_iter(0..count as u32), Memory::Device)?;
    Ok((device, words))
}

fn streams(selector: &str, count: usize) -> Result<Cost> {
    let (device, words) = numbered_words(selector, count)?;
    let add_one =
        cpu::kernel(&device, "add one", (cpu::chunks::<u32>(1),), |_, (word,), _: &()| word[0] += 1)?;
    let cost = cost(|| {
        let gate = Event::new();
        let gated = SubmitDesc::new().after(&gate.fence());
        for index in 0..count as u32 {
            let mut list = device.command_list();
            list.dispatch(&add_one, &[word(&words, index)], &[], [1; 3])?;
            device.new_stream()?.submit_with(&list, &gated)?;
        }
        gate.signal();
        Ok(device.wait_idle()?)
    })?;
    counts_up(&words, 1).map(|()| cost)
}

fn tickets(selector: &str, count: usize) -> Result<Cost> {
    let (_device, words) = numbered_words(selector, count)?;
    cost(|| {
        let gate = Event::new();
        let gated = Schedule::new().after(&gate.fence());
        let tickets = (0..count as u32).map(|index| word(&words, index).readback_async_with::<u32>(&gated));
        let tickets = tickets.collect::<Result<Vec<_>, _>>()?;
        gate.signal();
        tickets.into_iter().zip(0..).try_for_each(|(ticket, index)| {
            ensure!(*ticket.wait()? == [index], "a ticket has the wrong bytes");
            Ok(())
        })
    })
}
