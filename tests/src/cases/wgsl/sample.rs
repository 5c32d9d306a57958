//! A kernel together with its inputs and what it must leave, as data that any runner can take.

use bytemuck::{Pod, bytes_of, cast_slice, pod_collect_to_vec};
use crossrhi::{CompileDesc, Device, Memory};

use super::scalar::Scalar;
use crate::check::{noise, same_bytes};
use crate::{Stop, Verdict, assert_computed, require};

/// Each byte of an output, before the kernel runs.
pub(super) const UNWRITTEN: u8 = 0xcd;
/// The same, as a word.
pub(super) const UNWRITTEN_WORD: u32 = u32::from_ne_bytes([UNWRITTEN; 4]);
/// Bytes on each side of a binding, which must not change. Every device can bind at this offset.
const MARGIN: usize = 256;

/// The source of a kernel in `tests/kernels/wgsl`, as a [`Sample`].
macro_rules! sample {
    ($name:literal) => {
        $crate::cases::wgsl::sample::Sample::new(include_str!(concat!(
            "../../../kernels/wgsl/",
            $name,
            ".wgsl"
        )))
    };
}
pub(super) use sample;

/// Panics unless these are the bytes that a binding should end with. It is told the binding's name.
type Check = Box<dyn Fn(&[u8], &str)>;

#[must_use]
pub(super) struct Sample {
    pub(super) source: String,
    overrides: Vec<(&'static str, f64)>,
    scalars: Vec<Scalar>,
    has_subgroups: bool,
    /// What each binding starts with.
    pub(super) bindings: Vec<Vec<u8>>,
    checks: Vec<Check>,
    /// The grid and the constants of each dispatch.
    pub(super) dispatches: Vec<([u32; 3], Vec<u8>)>,
}

impl Sample {
    pub(super) fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            overrides: Vec::new(),
            scalars: Vec::new(),
            has_subgroups: false,
            bindings: Vec::new(),
            checks: Vec::new(),
            dispatches: Vec::new(),
        }
    }

    /// Excuses the devices that lack one of `scalars`.
    pub(super) fn using(mut self, scalars: impl IntoIterator<Item = Scalar>) -> Self {
        self.scalars.extend(scalars);
        self
    }

    /// Excuses the devices that have no subgroups.
    pub(super) fn using_subgroups(self) -> Self {
        Self { has_subgroups: true, ..self }
    }

    /// Changes the source's `alias T = i32`.
    pub(super) fn of_type(self, scalar: Scalar) -> Self {
        assert!(self.source.contains("alias T = i32;"), "the kernel has no type to change");
        let source = self.source.replace("alias T = i32;", &format!("alias T = {scalar};"));
        Self { source, ..self }.using([scalar])
    }

    pub(super) fn overriding(mut self, name: &'static str, value: impl Into<f64>) -> Self {
        self.overrides.push((name, value.into()));
        self
    }

    /// Adds a binding that stays as it is.
    pub(super) fn reads<T: Pod>(self, data: &[T]) -> Self {
        self.changes(data, data)
    }

    /// Adds a binding that starts as [`UNWRITTEN`].
    pub(super) fn writes<T: Pod>(self, after: &[T]) -> Self {
        self.changes(&vec![UNWRITTEN; size_of_val(after)], cast_slice(after))
    }

    pub(super) fn changes<T: Pod>(self, before: &[T], after: &[T]) -> Self {
        let after = cast_slice(after).to_vec();
        self.bind(before, Box::new(move |got, name| same_bytes(got, &after, name)))
    }

    /// Adds a binding of `f32`, each of which ends within `error` of its exact value.
    pub(super) fn approximates(self, exact: Vec<f64>, error: f64) -> Self {
        self.leaves(&vec![f32::NAN; exact.len()], move |got| {
            for (index, (&got, exact)) in got.iter().zip(&exact).enumerate() {
                assert_computed!(
                    (f64::from(got) - exact).abs() <= error,
                    "element {index} is {got}, not {exact} ± {error}"
                );
            }
        })
    }

    /// Adds a binding that has more than one right end. `check` panics on a wrong one.
    pub(super) fn leaves<T: Pod>(self, before: &[T], check: impl Fn(&[T]) + 'static) -> Self {
        self.bind(before, Box::new(move |got, _| check(&pod_collect_to_vec(got))))
    }

    fn bind<T: Pod>(mut self, before: &[T], check: Check) -> Self {
        self.bindings.push(cast_slice(before).to_vec());
        self.checks.push(check);
        self
    }

    pub(super) fn dispatch(self, groups: usize) -> Self {
        self.dispatch_with([groups as u32, 1, 1], ())
    }

    pub(super) fn dispatch_with(mut self, groups: [u32; 3], constants: impl Pod) -> Self {
        self.dispatches.push((groups, bytes_of(&constants).to_vec()));
        self
    }

    pub(super) fn desc(&self) -> CompileDesc<'_> {
        let desc = CompileDesc::new(&self.source);
        self.overrides.iter().fold(desc, |desc, &(name, value)| desc.override_value(name, value))
    }

    /// Panics unless the bindings have ended as they should.
    pub(super) fn verify(&self, ends: &[Vec<u8>]) {
        assert_eq!(ends.len(), self.checks.len());
        for (index, (end, check)) in ends.iter().zip(&self.checks).enumerate() {
            check(end, &format!("binding {index}"));
        }
    }

    /// What the bindings hold after the dispatches. Panics if a byte beside one has changed.
    pub(super) fn run(&self, device: &Device) -> Verdict<Vec<Vec<u8>>> {
        let features = &device.info().features;
        require(!self.has_subgroups || features.subgroups, "the device has no subgroups")?;
        for scalar in &self.scalars {
            require(scalar.is_among(features), format_args!("the device has no {scalar}"))?;
            let wide_atomics = scalar.size() == 8 && self.source.contains("atomic<T>");
            require(!wide_atomics || features.int64_atomics, "the device has no 64-bit atomics")?;
        }
        let kernel = match super::try_compile(device, &self.desc())? {
            Err(error) if error.to_string().contains("gives a wrong subgroup_id") => {
                return Err(Stop::unsupported(error));
            }
            compiled => compiled?,
        };
        let margin = noise(1, MARGIN as u64);
        let framed =
            |bytes: &Vec<u8>| device.buffer_from(&[&margin[..], bytes, &margin].concat(), Memory::Device);
        let buffers = self.bindings.iter().map(framed).collect::<Result<Vec<_>, _>>()?;
        let slices: Vec<_> =
            buffers.iter().map(|buffer| buffer.slice(MARGIN as u64..buffer.size() - MARGIN as u64)).collect();
        let mut list = device.command_list();
        for (groups, constants) in &self.dispatches {
            list.dispatch(&kernel, &slices, constants, *groups)?;
        }
        device.stream()?.submit(&list)?.wait()?;

        let end = |(index, buffer): (usize, &crossrhi::Buffer)| {
            let bytes = buffer.to_vec::<u8>()?;
            let (before, rest) = bytes.split_at(MARGIN);
            let (bound, after) = rest.split_at(rest.len() - MARGIN);
            same_bytes(before, &margin, format_args!("before binding {index}"));
            same_bytes(after, &margin, format_args!("after binding {index}"));
            Ok(bound.to_vec())
        };
        buffers.iter().enumerate().map(end).collect()
    }
}

/// `count` words that depend only on `seed`.
pub(super) fn words(seed: u64, count: usize) -> Vec<u32> {
    pod_collect_to_vec(&noise(seed, 4 * count as u64))
}

/// Whole numbers from `-bound` to `bound`.
pub(super) fn integers(seed: u64, count: usize, bound: u32) -> Vec<i32> {
    words(seed, count).into_iter().map(|word| (word % (2 * bound + 1)) as i32 - bound as i32).collect()
}

/// Quarters from -4 to 4. Short sums of their products are exact, however a device orders or fuses them.
pub(super) fn quarters(seed: u64, count: usize) -> Vec<f32> {
    integers(seed, count, 16).into_iter().map(|n| n as f32 / 4.0).collect()
}
