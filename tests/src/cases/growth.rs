//! Work of great size or number: it is tracked exactly, and what it holds is bounded. The benchmark has its times.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use crossrhi::{
    Buffer, BufferSlice, CommandList, CopyLayout, DeviceDesc, ErrorKind, Event, Fence, Memory, Schedule,
    SubmitDesc, UploadBatch,
};

use super::gate::{hold, poison, submit};
use crate::check::{MIB, Modelled, eventually, fails, holds, indices, noise, refused, same_bytes};
use crate::{Case, Target, Verdict, allocations, assert_computed_eq, cases, faulty, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["growth":
        device(the_host_uses_the_gaps_of_a_parked_column_of_65_rows),
        device(the_host_uses_the_gaps_of_a_parked_column_of_100_000_rows).only("cpu"),
        device(a_copy_of_a_million_rows_holds_no_memory_for_them).only("cpu").alone(),
        device(a_list_may_read_exactly_the_poisoned_boxes_that_it_overwrites),
        device(a_failed_copy_poisons_exactly_its_box),
        device(strided_overwrites_heal_exactly_their_boxes),
        device(thousands_of_live_guards_conflict_exactly).per_model(),
        device(parked_updates_are_refused_at_the_spill_limit).per_model(),
        device(a_list_that_is_parked_many_times_counts_once).per_model(),
        device(updates_behind_the_driver_wait_at_the_spill_limit).per_model(),
        device(a_dropped_future_drops_its_waker_and_no_other).per_model(),
        device(parked_tickets_are_refused_only_at_the_stated_limit),
    ]
}

const WIDTH: u64 = 4;
const PITCH: u64 = 16;

/// `rows` rows of [`WIDTH`] bytes, which start `x` bytes into rows of [`PITCH`].
#[derive(Clone, Copy)]
struct Column {
    x: u64,
    rows: u64,
}

impl Column {
    fn layout(self) -> CopyLayout {
        CopyLayout::plane(PITCH).at([self.x, 0, 0])
    }

    fn extent(self) -> [u64; 3] {
        [WIDTH, self.rows, 1]
    }

    fn bytes(self) -> u64 {
        WIDTH * self.rows
    }

    fn scatter(self, list: &mut CommandList, packed: &Buffer, table: &Buffer) -> crossrhi::Result<()> {
        list.copy_strided(packed, CopyLayout::PACKED, table, self.layout(), self.extent())
    }

    fn gather(self, list: &mut CommandList, table: &Buffer, packed: &Buffer) -> crossrhi::Result<()> {
        list.copy_strided(table, self.layout(), packed, CopyLayout::PACKED, self.extent())
    }

    fn expect(self, table: &mut Modelled, packed: &[u8]) {
        (0..)
            .zip(packed.chunks(WIDTH as usize))
            .for_each(|(row, bytes)| table.expect(row * PITCH + self.x, bytes));
    }

    fn contains(self, byte: u64) -> bool {
        byte / PITCH < self.rows && (self.x..self.x + WIDTH).contains(&(byte % PITCH))
    }
}

fn the_host_uses_the_gaps_of_a_parked_column_of_65_rows(target: &Target) -> Verdict {
    use_the_gaps(target, Column { x: 0, rows: 65 })
}

fn the_host_uses_the_gaps_of_a_parked_column_of_100_000_rows(target: &Target) -> Verdict {
    use_the_gaps(target, Column { x: 0, rows: 100_000 })
}

fn use_the_gaps(target: &Target, column: Column) -> Verdict {
    let device = target.open()?;
    let src = Modelled::noise(&device, column.bytes(), Memory::Device, 1)?;
    let mut table = Modelled::noise(&device, column.rows * PITCH, Memory::Shared, 2)?;
    require(table.buffer.granularity() == 1, "the memory is ordered in units that are wider than a gap")?;
    let (gate, parked) = hold(&device, |list| column.scatter(list, &src.buffer, &table.buffer))?;
    for row in (0..column.rows).step_by(column.rows.div_ceil(100) as usize).chain([column.rows - 1]) {
        let range = row * PITCH + WIDTH..(row + 1) * PITCH;
        let (gap, expected) = (table.buffer.slice(range.clone()), &mut table.bytes[indices(range)]);
        // A ticket comes first, since a blocking read that waited for the column would hang.
        let ticket = gap.readback_async::<u8>()?;
        eventually(format_args!("the gap after row {row} is read"), || ticket.fence().is_done());
        same_bytes(&ticket.wait()?, expected, "a gap's ticket");
        holds(gap, expected, "a gap")?;
        same_bytes(&gap.map::<u8>()?, expected, "a mapped gap");
        gap.map_mut::<u8>()?.fill(row as u8);
        expected.fill(row as u8);
    }
    let last_row = table.buffer.slice((column.rows - 1) * PITCH..).slice(..WIDTH).readback_async::<u8>()?;
    assert!(!parked.is_done() && !last_row.fence().is_done());
    gate.signal();
    same_bytes(&last_row.wait()?, &src.bytes[(column.bytes() - WIDTH) as usize..], "the last row");
    column.expect(&mut table, &src.bytes);
    table.verify("the column and its gaps")
}

fn a_copy_of_a_million_rows_holds_no_memory_for_them(target: &Target) -> Verdict {
    let (device, column) = (target.open()?, Column { x: 5, rows: 1_000_000 });
    let src = Modelled::noise(&device, column.bytes(), Memory::Device, 1)?;
    let mut table = Modelled::noise(&device, column.rows * PITCH, Memory::Device, 2)?;
    device.wait_idle()?;
    let (before, calls) = (allocations::live_bytes(), allocations::total());
    require(before > 0, "the program's allocator does not count")?;
    let check = |when: &str| {
        let grown = allocations::live_bytes().saturating_sub(before);
        assert!(grown < MIB, "the heap has grown by {grown} bytes once the copy is {when}");
    };

    let (mut list, gate) = (device.command_list(), Event::new());
    column.scatter(&mut list, &src.buffer, &table.buffer)?;
    check("recorded");
    let fence = device.stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
    check("parked");
    gate.signal();
    check("released");
    fence.wait()?;
    check("done");
    let calls = allocations::total() - calls;
    assert!(calls < 1_000, "the copy has made {calls} allocations");
    column.expect(&mut table, &src.bytes);
    table.verify("the column and its gaps")
}

fn a_list_may_read_exactly_the_poisoned_boxes_that_it_overwrites(target: &Target) -> Verdict {
    const ROWS: u64 = 300;
    let device = target.open()?;
    let [left, right, apart] = [2, 2 + WIDTH, 11].map(|x| Column { x, rows: ROWS });
    let src = Modelled::noise(&device, left.bytes(), Memory::Device, 1)?;
    let (table, out) = (
        device.allocate((ROWS + 1) * PITCH, Memory::Device)?,
        device.allocate(ROWS * PITCH, Memory::Device)?,
    );
    let overwrite_and = |read: &dyn Fn(&mut CommandList) -> crossrhi::Result<()>| -> Verdict<_> {
        poison(table.slice(..))?;
        let fence = submit(&device, |list| {
            [left, apart, right].iter().try_for_each(|column| column.scatter(list, &src.buffer, &table))?;
            read(list)
        })?;
        Ok(fence.wait())
    };
    let both = |list: &mut CommandList, width: u64| {
        list.copy_strided(&table, left.layout(), &out, CopyLayout::PACKED, [width, ROWS, 1])
    };

    overwrite_and(&|list| apart.gather(list, &table, &out))??;
    holds(out.slice(..apart.bytes()), &src.bytes, "a box that the list has written")?;
    overwrite_and(&|list| both(list, 2 * WIDTH))??;
    let twice: Vec<u8> = src.bytes.chunks(WIDTH as usize).flat_map(|row| row.repeat(2)).collect();
    holds(out.slice(..2 * left.bytes()), &twice, "two boxes, read as one")?;
    let row = ROWS / 2 * PITCH + apart.x;
    let piece = |list: &mut CommandList, start: u64, len: u64| {
        list.copy(table.slice(start..start + len), out.slice(..len))
    };
    overwrite_and(&|list| piece(list, row, WIDTH))??;
    holds(out.slice(..WIDTH), &src.bytes[(ROWS / 2 * WIDTH) as usize..][..WIDTH as usize], "one row")?;

    for outcome in [
        overwrite_and(&|list| piece(list, row, WIDTH + 1))?,
        overwrite_and(&|list| piece(list, row - 1, WIDTH + 1))?,
        overwrite_and(&|list| both(list, 2 * WIDTH + 1))?,
        overwrite_and(&|list| Column { rows: ROWS + 1, ..apart }.gather(list, &table, &out))?,
        overwrite_and(&|list| apart.gather(list, &table, &out).and_then(|()| piece(list, ROWS * PITCH, 1)))?,
    ] {
        fails(outcome, ErrorKind::Cancelled, &[]);
    }
    Ok(())
}

/// Reads each byte that should be poisoned by itself, and each run of the others in one piece.
fn is_poisoned_exactly(table: &Modelled, poisoned: impl Fn(u64) -> bool) -> Verdict {
    let bytes: Vec<u64> = (0..table.buffer.size()).collect();
    for run in bytes.chunk_by(|&a, &b| !poisoned(a) && !poisoned(b)) {
        let range = run[0]..run[0] + run.len() as u64;
        let slice = table.buffer.slice(range.clone());
        if poisoned(range.start) {
            let outcome = slice.to_vec::<u8>().map_err(|error| error.kind());
            assert_eq!(outcome, Err(ErrorKind::Cancelled), "byte {}", range.start);
        } else {
            holds(slice, &table.bytes[indices(range.clone())], format_args!("bytes {range:?}"))?;
        }
    }
    Ok(())
}

fn a_failed_copy_poisons_exactly_its_box(target: &Target) -> Verdict {
    const SLICE: u64 = 50 * PITCH + 3;
    let device = target.open()?;
    let (src, table) =
        (device.allocate(MIB, Memory::Device)?, Modelled::noise(&device, 4 * SLICE, Memory::Shared, 1)?);
    poison(src.slice(7..8))?;
    let (layout, extent) = (CopyLayout::volume(PITCH, SLICE).at([5, 2, 1]), [WIDTH, 45, 2]);
    let fence =
        submit(&device, |list| list.copy_strided(&src, CopyLayout::PACKED, &table.buffer, layout, extent))?;
    fails(fence.wait(), ErrorKind::Cancelled, &[]);
    is_poisoned_exactly(&table, |byte| {
        let (z, y, x) = (byte / SLICE, byte % SLICE / PITCH, byte % SLICE % PITCH);
        (1..3).contains(&z) && (2..47).contains(&y) && (5..5 + WIDTH).contains(&x)
    })
}

fn strided_overwrites_heal_exactly_their_boxes(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut table = Modelled::noise(&device, 100 * PITCH, Memory::Shared, 1)?;
    let cancelled = [Column { x: 2, rows: 100 }, Column { x: 9, rows: 100 }];
    // Each covers a part of the rows of one poisoned box, and bytes beside it.
    let (copied, uploaded) = (Column { x: 4, rows: 90 }, Column { x: 8, rows: 70 });
    let (src, data) = (Modelled::noise(&device, 100 * WIDTH, Memory::Device, 2)?, noise(3, uploaded.bytes()));
    drop(hold(&device, |list| {
        cancelled.iter().try_for_each(|one| one.scatter(list, &src.buffer, &table.buffer))
    })?);

    submit(&device, |list| copied.scatter(list, &src.buffer, &table.buffer))?.wait()?;
    let upload = UploadBatch::new().write_strided(
        &data,
        CopyLayout::PACKED,
        &table.buffer,
        uploaded.layout(),
        uploaded.extent(),
    );
    device.upload_with(upload, &Schedule::new())?.wait()?;
    copied.expect(&mut table, &src.bytes[..copied.bytes() as usize]);
    uploaded.expect(&mut table, &data);
    is_poisoned_exactly(&table, |byte| {
        cancelled.iter().any(|one| one.contains(byte)) && !copied.contains(byte) && !uploaded.contains(byte)
    })
}

/// Of every four bytes, or units of memory that is not coherent, the first is mapped for writing, the second for reading, and the last two are free.
fn thousands_of_live_guards_conflict_exactly(target: &Target) -> Verdict {
    const CELLS: u64 = 2_000;
    let device = target.open()?;
    let unit = device.allocate(1, Memory::Shared)?.granularity();
    let mut data = Modelled::noise(&device, 4 * CELLS * unit, Memory::Shared, 1)?;
    let (buffer, at) = (data.buffer.clone(), |cell: u64, index: u64| (4 * cell + index) * unit);
    let byte = |cell: u64, index: u64| buffer.slice(at(cell, index)..).slice(..1);
    let mut cells: Vec<u64> = (0..CELLS).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut cells);
    let guard = |&cell: &u64| Ok((byte(cell, 0).map_mut::<u8>()?, byte(cell, 1).map::<u8>()?));
    let guards = cells.iter().map(guard).collect::<Verdict<Vec<_>>>()?;

    for &cell in &cells {
        refused(byte(cell, 0).map::<u8>(), &[]);
        refused(byte(cell, 1).upload(&[0u8]), &[]);
        assert_eq!(byte(cell, 1).map::<u8>()?[0], data.bytes[at(cell, 1) as usize]);
        data.upload(at(cell, 2), &[cell as u8; 2])?;
    }
    refused(buffer.slice(at(0, 2)..=at(1, 0)).map::<u8>(), &[]);
    for (&cell, (mut written, read)) in cells.iter().zip(guards) {
        written[0] = !cell as u8;
        data.expect(at(cell, 0), &written);
        refused(buffer.map::<u8>(), &[]);
        drop(written);
        drop(byte(cell, 0).map_mut::<u8>()?);
        refused(byte(cell, 1).map_mut::<u8>(), &[]);
        drop(read);
    }
    same_bytes(&buffer.map_mut::<u8>()?, &data.bytes, "once every guard is dropped");
    Ok(())
}

/// A list's own bytes count twice, so four lists of 1 MiB are within this limit, and the fifth crosses it.
const SPILL: DeviceDesc = DeviceDesc::new().spill_limit(9 * MIB);

fn updating(dst: BufferSlice<'_>, value: u8) -> Verdict<CommandList> {
    let mut list = dst.buffer().device().command_list();
    list.update(&vec![value; MIB as usize], dst)?;
    Ok(list)
}

fn parked_updates_are_refused_at_the_spill_limit(target: &Target) -> Verdict {
    let device = target.open_with(&SPILL)?;
    let (stream, buffer) = (device.stream()?, device.allocate(MIB, Memory::Device)?);
    // The second round shows that finished lists no longer count.
    for first in [10, 20] {
        let (gate, mut accepted) = (Event::new(), 0);
        let gated = SubmitDesc::new().after(&gate.fence());
        let refusal = loop {
            match stream.submit_with(&updating(buffer.slice(..), first + accepted)?, &gated) {
                Ok(_) => accepted += 1,
                refusal => break refusal,
            }
            assert!(accepted <= 5, "{accepted} lists of 1 MiB are parked");
        };
        fails(refusal, ErrorKind::OutOfMemory, &["spill_limit"]);
        assert!(accepted >= 4, "only {accepted} lists were accepted");
        gate.signal();
        stream.wait_idle()?;
        holds(&buffer, &vec![first + accepted - 1; MIB as usize], "the last update that was accepted")?;
    }
    Ok(())
}

fn a_list_that_is_parked_many_times_counts_once(target: &Target) -> Verdict {
    let device = target.open_with(&SPILL)?;
    let (stream, buffer, gate) = (device.stream()?, device.allocate(MIB, Memory::Device)?, Event::new());
    let (list, gated) = (updating(buffer.slice(..), 7)?, SubmitDesc::new().after(&gate.fence()));
    let fences = (0..20).map(|_| stream.submit_with(&list, &gated)).collect::<Result<Vec<_>, _>>()?;
    gate.signal();
    Fence::wait_all(&fences)?;
    holds(&buffer, &vec![7; MIB as usize], "the update")
}

fn updates_behind_the_driver_wait_at_the_spill_limit(target: &Target) -> Verdict {
    let (device, faults) = faulty::open_with(target, &SPILL)?;
    let (stream, buffer) = (device.new_stream()?, device.allocate(MIB, Memory::Device)?);
    let (stall, accepted) = (faults.stall(), AtomicUsize::new(0));
    let while_stalled = thread::scope(|scope| {
        let submitter = scope.spawn(|| {
            (1..=12).try_for_each(|value| {
                stream.submit(&updating(buffer.slice(..), value)?)?;
                accepted.fetch_add(1, Ordering::SeqCst);
                Verdict::Ok(())
            })
        });
        let stall = stall;
        eventually("the stream fills", || accepted.load(Ordering::SeqCst) >= 4 || submitter.is_finished());
        // A loop that nothing holds back gets far in this time. One that is held back passes however long it is.
        thread::sleep(Duration::from_millis(200));
        let while_stalled = accepted.load(Ordering::SeqCst);
        drop(stall);
        submitter.join().expect("the thread panicked").map(|()| while_stalled)
    })?;
    assert!(while_stalled <= 5, "{while_stalled} lists of 1 MiB were unfinished");
    holds(&buffer, &vec![12; MIB as usize], "the last update")
}

/// Counts how often it is woken.
#[derive(Default)]
struct Task(AtomicUsize);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

fn polled<F: Future + Unpin>(mut future: F, task: &Arc<Task>) -> F {
    let waker = Waker::from(task.clone());
    assert!(Pin::new(&mut future).poll(&mut Context::from_waker(&waker)).is_pending());
    future
}

fn a_dropped_future_drops_its_waker_and_no_other(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(4, Memory::Device)?;
    let (gate, fence) = hold(&device, |list| list.fill(&buffer, 1u8))?;
    let [waiting, shared, gone] = [(); 3].map(|()| Arc::<Task>::default());
    let _futures = [polled(fence.clone(), &waiting), polled(fence.clone(), &shared)];

    drop(polled(fence.clone(), &gone));
    assert_eq!(Arc::strong_count(&gone), 1, "a dropped fence has left its waker");
    drop(polled(buffer.readback_async::<u8>()?, &gone));
    assert_eq!(Arc::strong_count(&gone), 1, "a dropped ticket has left its waker");
    drop(polled(polled(fence.clone(), &gone), &shared));
    assert_eq!(Arc::strong_count(&gone), 1, "a fence that moved to another task has left its first waker");

    gate.signal();
    for task in [waiting, shared] {
        eventually("a task that still waits is woken", || task.0.load(Ordering::SeqCst) > 0);
    }
    assert_eq!(gone.0.load(Ordering::SeqCst), 0);
    Ok(fence.wait()?)
}

/// There are more tickets than a buffer has busy ranges, so whatever merges those must not count as a transfer.
fn parked_tickets_are_refused_only_at_the_stated_limit(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().in_flight_limit(100).backlog_limit(300))?;
    let (src, gate) = (Modelled::noise(&device, 401, Memory::Device, 1)?, Event::new());
    device.wait_idle()?;
    let gated = Schedule::new().after(&gate.fence());
    let ticket = |index: u64| src.buffer.slice(index..=index).readback_async_with::<u8>(&gated);
    let tickets: Vec<_> = (0..400).map_while(|index| ticket(index).ok()).collect();
    assert_eq!(tickets.len(), 400, "tickets that were accepted");
    fails(ticket(400), ErrorKind::OutOfMemory, &["400 ", "in_flight_limit (100)", "backlog_limit (300)"]);
    gate.signal();
    for (ticket, byte) in tickets.into_iter().zip(src.bytes) {
        assert_computed_eq!(*ticket.wait()?, [byte]);
    }
    Ok(())
}
