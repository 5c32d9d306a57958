//! The steps that the model test draws from.

use crossrhi::{
    CopyDesc, CopyLayout, ErrorKind, Event, Fence, Memory, ReadbackBatch, Route, Schedule, Stream,
    SubmitDesc, UploadBatch,
};

use super::shadow::Effect;
use super::world::{Gate, Slot, World, expect};
use crate::Verdict;
use crate::check::fails;

const KEPT_LISTS: usize = 4;

/// What a piece of work is told to wait for.
pub(super) struct Order {
    stream: Option<Stream>,
    after: Vec<Fence>,
    /// All of `after` will succeed.
    allowed: bool,
    /// The gate that is among them.
    gate: Option<usize>,
}

impl Order {
    pub(super) fn schedule(&self) -> Schedule {
        let schedule = Schedule::new().after_all(&self.after);
        match &self.stream {
            Some(stream) => schedule.on(stream),
            None => schedule,
        }
    }
}

impl World<'_> {
    pub(super) fn step(&mut self) -> Verdict {
        let owner = self.rng.usize(..self.members.len());
        match self.rng.u8(..112) {
            0..22 => self.submit_new(owner)?,
            22..27 => self.submit_again()?,
            27..47 => self.copy()?,
            47..57 => self.upload()?,
            57..64 => self.upload_batch(owner)?,
            64..71 => self.take_ticket()?,
            71..75 => self.read_back()?,
            75..77 => self.read_back_strided()?,
            77..82 => self.map()?,
            82..86 => self.submit_new(owner).and_then(|()| self.submit(0))?,
            86..90 => self.resolve_a_gate(),
            90..94 => self.replace_buffer()?,
            94..96 => self.streams[2 * owner] = self.members[owner].device.new_stream()?,
            96 => self.members[owner].device.trim(),
            97 => self.members[owner].device.flush()?,
            98 => self.forget_one(),
            99 => self.check_promises()?,
            100..104 => self.upload_to_image(owner)?,
            104..108 => self.copy_between_images(owner)?,
            108..111 => self.read_back_image(),
            _ => self.replace_image()?,
        }
        Ok(())
    }

    pub(super) fn order(&mut self, owner: usize) -> Verdict<Order> {
        let stream = match self.rng.usize(..5) {
            choice @ 0..2 => Some(self.streams[2 * owner + choice].clone()),
            2 => Some(self.members[owner].device.stream()?),
            _ => None,
        };
        if self.rng.u8(..6) == 0 {
            self.gates.push(Gate { event: Event::new(), opens: self.rng.u8(..4) > 0, named_by: Vec::new() });
        }
        let gate = self.rng.choice(0..self.gates.len()).filter(|_| self.rng.bool());
        let gated = gate.map(|gate| (self.gates[gate].event.fence(), self.gates[gate].opens));
        let earlier = self.rng.choice(&self.promises).map(|(fence, succeeds, _)| (fence.clone(), *succeeds));
        let named = [gated, earlier.filter(|_| self.rng.u8(..6) == 0)];
        let (after, fates): (Vec<_>, Vec<_>) = named.into_iter().flatten().unzip();
        Ok(Order { stream, after, allowed: !fates.contains(&false), gate })
    }

    fn note_gate(&mut self, order: &Order, fence: &Fence) {
        if let Some(gate) = order.gate {
            self.gates[gate].named_by.push(fence.clone());
        }
    }

    pub(super) fn promise(
        &mut self,
        fence: Fence,
        effects: &[Effect],
        order: &Order,
        what: impl std::fmt::Display,
    ) {
        let succeeds = self.shadow.apply(effects, order.allowed);
        self.note_gate(order, &fence);
        self.promises.push((fence, succeeds, self.log.len()));
        let (stream, named) = (order.stream.is_some(), order.after.len());
        self.note(format_args!("{what} (stream: {stream}, fences: {named}, succeeds: {succeeds})"));
    }

    fn submit_new(&mut self, owner: usize) -> Verdict {
        let recorded = self.record(owner)?;
        self.lists.insert(0, recorded);
        self.lists.truncate(KEPT_LISTS);
        self.submit(0)
    }

    fn submit_again(&mut self) -> Verdict {
        self.rng.choice(0..self.lists.len()).map_or(Ok(()), |index| self.submit(index))
    }

    fn submit(&mut self, index: usize) -> Verdict {
        let (owner, effects) = (self.lists[index].owner, self.lists[index].effects.clone());
        let mut order = self.order(owner)?;
        let stream = order.stream.get_or_insert_with(|| self.streams[2 * owner].clone()).clone();
        let tag = Some(self.log.len() as u64).filter(|_| self.rng.bool());
        let desc = tag.into_iter().fold(SubmitDesc::new().after_all(&order.after), SubmitDesc::tag);
        let list = &self.lists[index].list;
        let first = if self.rng.bool() { desc.clone().nonblocking() } else { desc.clone() };
        let fence = match stream.submit_with(list, &first) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => stream.submit_with(list, &desc),
            submitted => submitted,
        }?;
        self.promise(fence, &effects, &order, format_args!("submit list {index}"));
        self.tags.extend(tag.zip(self.promises.last()).map(|(tag, promise)| (stream, tag, promise.1)));
        Ok(())
    }

    fn copy(&mut self) -> Verdict {
        let (src, dst) = self.two_places(None);
        let side = if self.rng.bool() { &src } else { &dst };
        let (order, route) = (self.order(self.slots[side.slot].owner)?, self.rng.usize(..=Route::ALL.len()));
        let (from, to, route) = (self.slice(&src), self.slice(&dst), Route::ALL.get(route).copied());
        let desc = route.map_or(CopyDesc::new(), |route| CopyDesc::new().route(route));
        let plan = crossrhi::plan(from, to)?;
        let closed = plan.candidates().iter().any(|one| Some(one.route) == route && one.estimate.is_none());
        let copied = crossrhi::copy_with(from, to, &desc, &order.schedule());
        let what = format!("copy {src:?} to {dst:?} via {route:?}");
        if closed {
            self.note(format_args!("{what}, which is closed"));
            fails(copied, ErrorKind::Unsupported, &[]);
        } else {
            self.promise(copied?, &[Effect::Copy(src, dst)], &order, what);
        }
        Ok(())
    }

    fn upload(&mut self) -> Verdict {
        let place = self.place(None);
        let data = self.data(place.len());
        self.note(format_args!("upload to {place:?}"));
        let slice = self.slice(&place);
        slice.buffer().upload(slice.range()?.start, &data)?;
        self.shadow.apply(&[Effect::Write(data, place)], true);
        Ok(())
    }

    /// A plain write, one by a closure and a strided one, as far as they do not overlap.
    fn upload_batch(&mut self, owner: usize) -> Verdict {
        let (order, (plain, filled), extent) =
            (self.order(owner)?, self.two_places(Some(owner)), self.extent());
        let apart = |whole| !plain.overlaps(whole) && !filled.overlaps(whole);
        let strided = self.strided(Some(owner), extent);
        let strided = strided.as_ref().filter(|strided| apart(&strided.whole));
        let [first, second, third] =
            [plain.len(), filled.len(), extent.iter().product()].map(|len| self.data(len));

        let fill = |at: u64, part: &mut [u8]| part.copy_from_slice(&second[at as usize..][..part.len()]);
        let mut upload =
            UploadBatch::new().write(&first, self.slice(&plain)).write_with(self.slice(&filled), fill);
        let mut effects =
            vec![Effect::Write(first.clone(), plain.clone()), Effect::Write(second.clone(), filled.clone())];
        if let Some(strided) = strided {
            upload = upload.write_strided(
                &third,
                CopyLayout::PACKED,
                self.slice(&strided.whole),
                strided.layout,
                extent,
            );
            let rows = third.chunks(extent[0] as usize).zip(&strided.rows);
            effects.extend(rows.map(|(bytes, row)| Effect::Write(bytes.to_vec(), row.clone())));
        }
        let fence = self.members[owner].device.upload_with(upload, &order.schedule())?;
        let strided = strided.map(|strided| &strided.whole);
        self.promise(
            fence,
            &effects,
            &order,
            format_args!("upload to {plain:?}, {filled:?} and {strided:?}"),
        );
        Ok(())
    }

    fn take_ticket(&mut self) -> Verdict {
        let place = self.place(None);
        let order = self.order(self.slots[place.slot].owner)?;
        let ticket = self.slice(&place).readback_async_with::<u8>(&order.schedule())?;
        self.note_gate(&order, ticket.fence());
        self.tickets.push((ticket, self.shadow.read(&place).filter(|_| order.allowed), self.log.len()));
        self.note(format_args!("take a ticket for {place:?} after {} fences", order.after.len()));
        Ok(())
    }

    fn read_back(&mut self) -> Verdict {
        self.resolve_gates();
        let place = self.place(None);
        self.note(format_args!("read back {place:?}"));
        expect(self.slice(&place).to_vec::<u8>(), self.shadow.read(&place), "the readback");
        Ok(())
    }

    fn read_back_strided(&mut self) -> Verdict {
        let extent = self.extent();
        let Some(strided) = self.strided(None, extent) else { return Ok(()) };
        self.resolve_gates();
        self.note(format_args!("read back {extent:?} from {:?}", strided.whole));
        let (src, mut found) =
            (self.slice(&strided.whole), vec![0u8; extent.iter().product::<u64>() as usize]);
        let readback =
            ReadbackBatch::new().read_strided(src, strided.layout, &mut found, CopyLayout::PACKED, extent);
        let outcome = src.buffer().device().readback_with(readback, &Schedule::new());
        let rows: Option<Vec<_>> = strided.rows.iter().map(|row| self.shadow.read(row)).collect();
        expect(outcome.map(|()| found), rows.map(|rows| rows.concat()), "the readback");
        Ok(())
    }

    /// Maps a range, and writes part of it.
    fn map(&mut self) -> Verdict {
        let place = self.place(None);
        let memory = self.slots[place.slot].buffer.memory();
        if memory == Memory::Device {
            return Ok(());
        }
        self.resolve_gates();
        let len = self.length(place.len());
        let (part, data) = (self.somewhere_in(&place, len), self.data(len));
        self.note(format_args!("map {place:?}, and write {:?}", part.range));
        let (slice, at) = (self.slice(&place), (part.range.start - place.range.start) as usize);
        let before = self.shadow.read(&place);
        if memory == Memory::Upload {
            let written = slice.map_write::<u8>().and_then(|mut guard| guard.write(at, &data));
            expect(written.map(|()| []), before.as_ref().map(|_| Vec::new()), "the mapping");
        } else {
            expect(slice.map::<u8>().map(|guard| guard.to_vec()), before.clone(), "the mapping");
            if before.is_some() {
                slice.map_mut::<u8>()?[at..][..data.len()].copy_from_slice(&data);
            }
        }
        if before.is_some() {
            self.shadow.apply(&[Effect::Write(data, part)], true);
        }
        Ok(())
    }

    /// Drops a buffer, whatever still uses it, for a new or a resized one.
    fn replace_buffer(&mut self) -> Verdict {
        let old = self.any_slot(None);
        let (owner, was) = (self.slots[old.slot].owner, self.slots[old.slot].buffer.clone());
        if old.len() < was.size() {
            return Ok(());
        }
        self.note(format_args!("replace {old:?}"));
        let (buffer, kept) = if self.rng.bool() {
            (self.allocate(owner)?, 0)
        } else {
            let size = self.size();
            self.note(format_args!("resize to {size} bytes"));
            (was.resized(size)?, size.min(old.len()))
        };
        let intact = self.shadow.read(&old.part(0, kept));
        self.shadow.0[old.slot] = vec![Some(0); buffer.size() as usize];
        self.shadow
            .apply(&[Effect::Write(intact.clone().unwrap_or_default(), old.part(0, kept))], intact.is_some());
        self.slots[old.slot] = Slot { owner, window: 0..buffer.size(), buffer };
        self.forget_lists_that_use(old.slot);
        Ok(())
    }

    /// Work goes on, though nobody holds its fence or its ticket.
    fn forget_one(&mut self) {
        self.promises.pop();
        self.tickets.pop();
    }
}
