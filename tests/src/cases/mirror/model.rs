//! Seeded random use of a mirror, compared with a vector and a flag for each side.

use crossrhi::{Buffer, Device, Kernel, Loan, Mirror, Place, copy};
use fastrand::Rng;

use super::{bytes, words};
use crate::cases::gate::submit;
use crate::cases::model::{affine, seeded, seeds, with_steps};
use crate::check::{MEMORIES, holds, refused};
use crate::{Case, Pair, Verdict, assert_computed_eq, groups_for};

/// The host's index among the sides. The devices' come before it.
const HOST: usize = 2;
const STEPS: usize = 150;

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["mirror": pair(random_use_matches_the_model)]
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Read,
    Write,
    Overwrite,
    Set,
    Adopt,
    Lend,
    TakeBack,
    Release,
    /// These three write a side's buffer behind the mirror's back.
    FillPart,
    ReplaceAll,
    Dispatch,
    /// Comparing is a step of its own, so that several writes can come between two calls of the mirror.
    Ask,
}

#[derive(Default)]
struct Side {
    elements: Option<Vec<u32>>,
    valid: bool,
    lent: bool,
    /// The buffer, once the mirror has given it out.
    held: Option<Buffer>,
}

struct World<'a> {
    devices: &'a [(Device, Option<Kernel>); 2],
    mirror: Mirror<u32>,
    loan: Option<Loan<Vec<u32>>>,
    sides: [Side; 3],
    transfers: u64,
    rng: Rng,
}

fn random_use_matches_the_model(pair: &Pair) -> Verdict {
    use Step::*;
    let (a, b) = pair.open()?;
    let devices = [(a.clone(), affine(&pair.src, &a)?), (b.clone(), affine(&pair.dst, &b)?)];
    let mix = [
        Read, Read, Read, Read, Write, Overwrite, Set, Adopt, Lend, TakeBack, Release, FillPart, FillPart,
        ReplaceAll, Dispatch, Ask, Ask,
    ];
    for seed in seeds(3)? {
        let mut rng = Rng::with_seed(seed);
        let (mirror, mut log) = (Mirror::new(rng.usize(1..200))?, Vec::new());
        let mut world =
            World { devices: &devices, mirror, loan: None, sides: Default::default(), transfers: 0, rng };
        let verdict = seeded(seed, || {
            for _ in 0..STEPS {
                let (step, at) = (mix[world.rng.usize(..mix.len())], world.rng.usize(..=HOST));
                log.push(format!("{step:?} on side {at}"));
                world.step(step, at)?;
            }
            world.compare()
        });
        with_steps(verdict, &log)?;
    }
    Ok(())
}

impl World<'_> {
    fn place(&self, at: usize) -> Place {
        self.devices.get(at).map_or(Place::Host, |(device, _)| device.into())
    }

    fn only(&mut self, at: usize, elements: Vec<u32>) {
        self.sides.iter_mut().enumerate().for_each(|(index, side)| side.valid = index == at);
        self.sides[at].elements = Some(elements);
    }

    /// Brings a side of the model up to date, and returns its elements, if any side is valid.
    fn sync(&mut self, at: usize) -> Option<Vec<u32>> {
        let elements = self.sides.iter().find(|side| side.valid)?.elements.clone();
        self.transfers += u64::from(!self.sides[at].valid);
        (self.sides[at].elements, self.sides[at].valid) = (elements.clone(), true);
        elements
    }

    /// Makes an access or takes memory back, and returns the elements that it finds.
    fn access(&mut self, step: Step, at: usize) -> crossrhi::Result<Vec<u32>> {
        let Some((device, _)) = self.devices.get(at) else {
            return Ok(match step {
                Step::Read => self.mirror.read_host()?.to_vec(),
                Step::Write => self.mirror.write_host()?.to_vec(),
                Step::Overwrite => self.mirror.overwrite_host()?.to_vec(),
                _ => {
                    let loan = self.loan.take().expect("the side is lent");
                    return self.mirror.take_back_host(loan).map_err(|refusal| {
                        let error = refusal.error().clone();
                        self.loan = Some(refusal.into_inner());
                        error
                    });
                }
            });
        };
        let buffer = match step {
            Step::Read => self.mirror.read(device)?,
            Step::Write => self.mirror.write(device)?,
            Step::Overwrite => self.mirror.overwrite(device)?,
            _ => self.mirror.take_back(device)?,
        };
        self.sides[at].held.insert(buffer).to_vec()
    }

    fn step(&mut self, step: Step, at: usize) -> Verdict {
        let len = self.mirror.len();
        let (fresh, lent) = (words(self.rng.u64(..), len), self.sides[at].lent);
        match step {
            Step::TakeBack if !lent => {}
            Step::Read | Step::Write | Step::TakeBack => {
                let found = self.access(step, at);
                let Some(expected) = self.sync(at) else {
                    refused(found, &["no side is valid"]);
                    return Ok(());
                };
                assert_computed_eq!(found?, expected);
                match step {
                    Step::Write => self.only(at, expected),
                    Step::TakeBack => self.sides[at] = Side::default(),
                    _ => {}
                }
            }
            Step::Overwrite => {
                let kept = self.sides[at].elements.clone().unwrap_or_else(|| vec![0; len]);
                assert_computed_eq!(self.access(step, at)?, kept);
                self.only(at, kept);
            }
            Step::Adopt | Step::Lend if lent => drop(refused(self.give(step, at, &fresh), &["lent"])),
            Step::Set | Step::Adopt | Step::Lend => {
                self.give(step, at, &fresh)?;
                self.sides[at].lent |= matches!(step, Step::Lend);
                self.only(at, fresh);
            }
            Step::Release => {
                let last = (0..=HOST).all(|index| self.sides[index].valid == (index == at));
                assert_eq!(self.mirror.free(self.place(at)).is_err(), lent || last);
                if !(lent || last) {
                    self.sides[at] = Side::default();
                }
            }
            Step::FillPart | Step::ReplaceAll | Step::Dispatch => self.write_unannounced(step, at, fresh)?,
            Step::Ask => self.compare()?,
        }
        Ok(())
    }

    fn give(&mut self, step: Step, at: usize, elements: &[u32]) -> crossrhi::Result<()> {
        let Some((device, _)) = self.devices.get(at) else {
            match step {
                Step::Set => self.mirror.set_host(elements)?,
                Step::Adopt => self.mirror.adopt_host(elements.to_vec())?,
                _ => self.loan = Some(self.mirror.lend_host(elements.to_vec())?),
            }
            return Ok(());
        };
        let buffer = device.buffer_from(elements, MEMORIES[self.rng.usize(..MEMORIES.len())])?;
        match step {
            Step::Set => return self.mirror.set(&buffer),
            Step::Adopt => self.mirror.adopt(buffer.clone())?,
            _ => self.mirror.lend(&buffer)?,
        }
        self.sides[at].held = Some(buffer);
        Ok(())
    }

    fn write_unannounced(&mut self, step: Step, at: usize, fresh: Vec<u32>) -> Verdict {
        let Side { held: Some(buffer), elements: Some(elements), valid, .. } = &mut self.sides[at] else {
            return Ok(());
        };
        let ((device, affine), len, mut whole) = (&self.devices[at], elements.len(), true);
        match (step, affine) {
            (Step::ReplaceAll, _) => {
                copy(&self.devices[1 - at].0.buffer_from(&fresh, MEMORIES[0])?, &*buffer)?;
                *elements = fresh;
            }
            (Step::Dispatch, Some(affine)) => {
                let (constants, groups) = (bytes(&[3, 1]), groups_for(len as u64));
                submit(device, |list| list.dispatch(affine, &[buffer.slice(..)], constants, groups))?;
                elements.iter_mut().for_each(|x| *x = x.wrapping_mul(3).wrapping_add(1));
                whole = false;
            }
            _ => {
                let first = self.rng.usize(..len);
                submit(device, |list| list.fill(buffer.slice(4 * first as u64..), fresh[0]))?;
                elements[first..].fill(fresh[0]);
                whole = first == 0;
            }
        }
        let counts = *valid || whole;
        self.sides.iter_mut().enumerate().for_each(|(index, side)| side.valid = counts && index == at);
        Ok(())
    }

    fn compare(&self) -> Verdict {
        let any = self.sides.iter().any(|side| side.valid);
        for (at, side) in self.sides.iter().enumerate() {
            let (mirror, place) = (&self.mirror, || self.place(at));
            let answers = (mirror.is_valid(place()), mirror.needs_sync(place()), mirror.is_lent(place()));
            assert_eq!(answers, (side.valid, any && !side.valid, side.lent), "side {at}");
            if let (Some(buffer), Some(elements)) = (&side.held, &side.elements) {
                holds(buffer, bytes(elements), format_args!("side {at}, valid or not"))?;
            }
        }
        assert_eq!(self.mirror.transfers(), self.transfers);
        Ok(())
    }
}
