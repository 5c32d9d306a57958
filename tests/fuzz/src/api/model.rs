//! What memory should hold. Each method panics on what the product should have refused.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::input::Pitches;

/// Clones are aliases. A byte that is not `known` may hold anything, as one that has been drawn to does.
#[derive(Clone)]
pub(super) struct Bytes(Rc<RefCell<Contents>>);

#[derive(Default)]
struct Contents {
    values: Vec<u8>,
    known: Vec<bool>,
}

/// Rows of some memory, in order.
#[derive(Clone)]
pub(super) struct Place {
    bytes: Bytes,
    rows: Vec<Range<usize>>,
}

pub(super) enum Effect {
    Copy(Place, Place),
    Blur(Place),
}

impl Bytes {
    pub(super) fn of(values: Vec<u8>) -> Self {
        Self(Rc::new(RefCell::new(Contents { known: vec![true; values.len()], values })))
    }

    pub(super) fn zeros(size: u64) -> Self {
        Self::of(vec![0; size as usize])
    }

    pub(super) fn whole(&self) -> Place {
        let size = self.0.borrow().values.len();
        self.at(0..size as u64)
    }

    pub(super) fn at(&self, range: Range<u64>) -> Place {
        self.rows([range])
    }

    pub(super) fn rows(&self, rows: impl IntoIterator<Item = Range<u64>>) -> Place {
        let size = self.0.borrow().values.len() as u64;
        let check = |row: Range<u64>| {
            assert!(row.start <= row.end && row.end <= size, "{row:?} of {size} bytes were accepted");
            row.start as usize..row.end as usize
        };
        Place { bytes: self.clone(), rows: rows.into_iter().map(check).collect() }
    }

    /// A box of `extent` in the bytes `within`.
    pub(super) fn boxed(&self, within: Range<u64>, pitches: Pitches, extent: [u64; 3]) -> Place {
        let inside =
            |row: &Range<u64>| assert!(row.end <= within.end, "a box that leaves {within:?} was accepted");
        self.rows(pitches.rows(within.start, extent).inspect(inside))
    }
}

impl Place {
    fn gather(&self) -> Contents {
        let (contents, mut gathered) = (self.bytes.0.borrow(), Contents::default());
        for row in &self.rows {
            gathered.values.extend_from_slice(&contents.values[row.clone()]);
            gathered.known.extend_from_slice(&contents.known[row.clone()]);
        }
        gathered
    }

    #[track_caller]
    pub(super) fn verify(&self, found: &[u8]) {
        let Contents { values, known } = self.gather();
        assert_eq!(found.len(), values.len());
        if found != values {
            let wrong = (0..found.len()).find(|&at| known[at] && found[at] != values[at]);
            assert_eq!(wrong.map(|at| (at, found[at], values[at])), None, "(byte, found, expected)");
        }
    }
}

impl Effect {
    pub(super) fn write(data: Vec<u8>, to: Place) -> Self {
        Self::Copy(Bytes::of(data).whole(), to)
    }

    pub(super) fn apply(&self) {
        match self {
            Self::Copy(from, to) => {
                let (source, mut at) = (from.gather(), 0);
                let mut contents = to.bytes.0.borrow_mut();
                for row in &to.rows {
                    contents.values[row.clone()].copy_from_slice(&source.values[at..][..row.len()]);
                    contents.known[row.clone()].copy_from_slice(&source.known[at..][..row.len()]);
                    at += row.len();
                }
                assert_eq!(at, source.values.len(), "a copy between unequal lengths was accepted");
            }
            Self::Blur(place) => {
                place.rows.iter().for_each(|row| place.bytes.0.borrow_mut().known[row.clone()].fill(false));
            }
        }
    }
}
