//! A gang's loads, stores and atomics.
//!
//! An idle lane's index may hold anything, so what has been proven of an index counts only while all lanes are active.
//! A whole vector is moved only where every lane's element is in range. Otherwise a function of the prelude has the
//! lanes take turns. A loop at each access would take the compiler far longer.

use super::gang::Gang;
use crate::c::printer::{Printer, line, list, stored_type};
use crate::ir::{Address, Index, Load, Op, Reg, Scalar, Stmt};

/// Lanes whose indices lie further apart than this are left to a gather.
const MAX_SPREAD: i64 = 1 << 16;
/// Elements that lie within this many vectors are moved as whole vectors, and shuffled.
const MAX_VECTORS: u64 = 4;

/// An access whose lanes lie at fixed distances from each other.
struct Pattern {
    /// That all of its lanes are in range.
    guard: Option<String>,
    /// The text of a pointer, and each lane's element after that.
    start: String,
    places: Vec<u64>,
}

impl Pattern {
    fn is_consecutive(&self) -> bool {
        self.places.iter().copied().eq(0..self.places.len() as u64)
    }

    fn span(&self) -> u64 {
        self.places.iter().max().map_or(0, |last| last + 1)
    }
}

/// An access as vectors of positions: each lane's element of `array` is `rows * stride + rest`.
struct Scattered {
    array: String,
    /// The index into a runtime array, whose product may not fit 32 bits.
    rows: String,
    stride: u32,
    rest: String,
    /// The mask of the active lanes whose indices are in range.
    inside: String,
}

/// A register's vector, from a vector as it lies in memory.
fn from_stored(ty: Scalar, value: &str) -> String {
    match ty {
        Scalar::Bool => format!("-__builtin_convertvector({value}, vu32)"),
        Scalar::F16 => format!("load_f16({value})"),
        Scalar::U8 | Scalar::U16 => format!("__builtin_convertvector({value}, vu32)"),
        _ => value.into(),
    }
}

fn to_stored(ty: Scalar, value: &str) -> String {
    match ty {
        Scalar::Bool => format!("__builtin_convertvector({value} & 1, vu8)"),
        Scalar::F16 => format!("store_f16({value})"),
        Scalar::U8 | Scalar::U16 => format!("__builtin_convertvector({value}, v{ty})"),
        _ => value.into(),
    }
}

impl Gang<'_, '_> {
    pub(super) fn access(&mut self, stmt: &Stmt) {
        let (program, address) = (self.p.program, stmt.address().expect("the statement is an access"));
        let is_uniform = address.indices.iter().all(|index| self.shapes.is_uniform(index.value));
        match *stmt {
            _ if self.shapes.width == 1 => self.p.stmt(stmt, None),
            Stmt::Let(reg, _) if !self.shapes.is_vector(reg) => self.in_turn("FIRST_ACTIVE_LANE", stmt),
            Stmt::Let(reg, Op::Load(..)) if program.is_private(address) && is_uniform => {
                let position = self.p.position(address, |index| self.p.clamped(address, index));
                let element = format!("{}[{position}]", self.p.array(address));
                line!(self.p, "r{reg} = {};", from_stored(address.ty, &element));
            }
            Stmt::Store(_, value) if program.is_private(address) && is_uniform => {
                self.store_private(address, value)
            }
            Stmt::Let(reg, Op::Load(_, how)) => {
                let set = |value: String| format!("r{reg} = {};", from_stored(address.ty, &value));
                let (ty, Scattered { array, rows, stride, rest, .. }) =
                    (stored_type(address.ty), self.scattered(address, false));
                let slow = set(format!("load_lanes_{ty}({array}, {rows}, {stride}, {rest})"));
                let (guard, value) = match self.pattern(address, false) {
                    Some(pattern) => (pattern.guard.clone(), load(&pattern, address.ty)),
                    // The processor's gather takes positions that fit an `i32`.
                    None => (
                        (stride > 0)
                            .then(|| format!("size{} / {} <= 0x7fffffff", address.memory, address.ty.size())),
                        format!("gather_{ty}({array}, {rows} * {stride} + {rest})"),
                    ),
                };
                self.either(guard, &[set(value)], &slow);
                if how == Load::Once {
                    line!(self.p, "READ_ONCE(r{reg});");
                }
            }
            Stmt::Store(..) if is_uniform => self.in_turn("FIRST_ACTIVE_LANE", stmt),
            Stmt::Store(_, value) => {
                let Scattered { array, rows, stride, rest, inside } = self.scattered(address, true);
                let (ty, vector) = (stored_type(address.ty), to_stored(address.ty, &self.vector(value)));
                let slow =
                    format!("store_lanes_{ty}({array}, {rows}, {stride}, {rest}, {vector}, {inside});");
                match self
                    .pattern(address, true)
                    .and_then(|it| Some((self.store(&it, address.ty, value)?, it)))
                {
                    Some((lines, pattern)) => self.either(pattern.guard, &lines, &slow),
                    None => self.p.line(&slow),
                }
            }
            _ => self.in_turn("EACH_ACTIVE_LANE", stmt),
        }
    }

    /// Makes the access as one invocation would, with all of its checks.
    fn in_turn(&mut self, lanes: &str, stmt: &Stmt) {
        let program = self.p.program;
        let (operands, result) = (program.reads(stmt).into_iter(), program.writes(stmt).pop());
        self.by_lane(lanes, operands, result, |gang| match stmt {
            Stmt::Let(reg, op) => gang.p.op(program.regs[*reg].ty, op),
            Stmt::Store(address, value) => gang.p.store(address, *value),
            _ => unreachable!("the statement is an access"),
        });
    }

    /// Writes `lines` for when the guard holds. Otherwise `slow` runs.
    fn either(&mut self, guard: Option<String>, lines: &[String], slow: &str) {
        self.p.line(&guard.as_ref().map_or("{".into(), |guard| format!("if (LIKELY({guard})) {{")));
        lines.iter().for_each(|line| self.p.line(line));
        if guard.is_some() {
            self.p.line("} else {");
            self.p.line(slow);
        }
        self.p.line("}");
    }

    fn store_private(&mut self, address: &Address, value: Reg) {
        let position = self.p.position(address, |index| format!("(u32){}", self.p.reg(index.value)));
        let (element, mut value) =
            (format!("{}[{position}]", self.p.array(address)), to_stored(address.ty, &self.vector(value)));
        if !self.is_full {
            value = format!("v_select_{}({element}, {value}, mask)", stored_type(address.ty));
        }
        let guard = self.p.guard(address).map_or(String::new(), |guard| format!("if ({guard}) "));
        line!(self.p, "{guard}{element} = {value};");
    }

    /// `None` unless each index is a scalar, and the memory is not private. One that all lanes share is clamped, unless the access `stores`.
    fn pattern(&self, address: &Address, stores: bool) -> Option<Pattern> {
        if self.p.program.is_private(address) {
            return None;
        }
        let (mut tests, mut places) = (Vec::new(), vec![0; self.shapes.width as usize]);
        let extremes = |index: &Index| {
            let offsets =
                self.shapes.offsets(index.value)?.iter().map(|offset| i64::from(offset.cast_signed()));
            Some((offsets.clone().min()?, offsets.max()?)).filter(|(low, high)| high - low <= MAX_SPREAD)
        };
        let lowest = |index: &Index| match extremes(index) {
            Some((0, 0)) if !stores => self.p.clamped(address, index),
            extremes => format!("((u32){} - {}u)", self.p.reg(index.value), -extremes.unwrap_or_default().0),
        };
        for index in &address.indices {
            let (low, high) = extremes(index)?;
            for (place, offset) in places.iter_mut().zip(self.shapes.offsets(index.value)?) {
                *place += (i64::from(offset.cast_signed()) - low) as u64
                    * u64::from(index.stride / address.ty.size());
            }
            let is_safe =
                if low == high { index.is_inside || !stores } else { index.is_inside && self.is_full };
            if !is_safe {
                tests.push(format!(
                    "(u64){} + {} <= {}",
                    lowest(index),
                    high - low,
                    Printer::last(address, index)
                ));
            }
        }
        let start = format!("(&{}[{}])", self.p.array(address), self.p.position(address, lowest));
        Some(Pattern { guard: (!tests.is_empty()).then(|| list(tests, " && ")), start, places })
    }

    /// Each index is clamped, unless the access `stores`.
    fn scattered(&self, address: &Address, stores: bool) -> Scattered {
        let (size, ty) = (address.ty.size(), stored_type(address.ty));
        let (array, rest) =
            (format!("({ty} *){}", self.p.array(address)), format!("splat_u32({})", address.offset / size));
        let mut all =
            Scattered { array, rows: "splat_u32(0)".into(), stride: 0, rest, inside: "mask".into() };
        for index in &address.indices {
            let mut value = format!("(vu32){}", self.vector(index.value));
            let last = format!("splat_u32({})", Printer::last(address, index));
            match (stores, index.is_inside) {
                (true, false) => all.inside += &format!(" & v_le_u32({value}, {last})"),
                (false, is_inside) if !(is_inside && self.is_full) => {
                    value = format!("v_min_u32({value}, {last})")
                }
                _ => {}
            }
            match index.count {
                None => (all.rows, all.stride) = (value, index.stride / size),
                Some(_) => all.rest += &format!(" + {value} * {}", index.stride / size),
            }
        }
        if self.p.program.is_private(address) {
            all.rest = format!("({}) * LANES + LANE_NUMBERS", all.rest);
        }
        all
    }

    /// The lines that store a register, if that can be done with whole vectors.
    fn store(&self, pattern: &Pattern, of: Scalar, value: Reg) -> Option<Vec<String>> {
        let Pattern { start, places, .. } = pattern;
        let (ty, value, width) = (stored_type(of), to_stored(of, &self.vector(value)), places.len() as u64);
        if pattern.is_consecutive() {
            return Some(vec![match self.is_full {
                true => format!("store_{ty}({start}, {value});"),
                false => format!("store_some_{ty}({start}, {value}, mask);"),
            }]);
        }
        let is_distinct = (1..places.len()).all(|lane| !places[..lane].contains(&places[lane]));
        let part = |first: u64| {
            // A place that is no lane's takes its mask from a vector of zeros.
            let lane = |place: u64| places.iter().position(|&it| it == place).unwrap_or(places.len());
            let lanes = list((first..first + width).map(lane), ", ");
            format!(
                "store_some_{ty}({start} + {first}, SHUFFLE(vu32, value, value, {lanes}), SHUFFLE(vu32, mask, splat_u32(0), {lanes}));"
            )
        };
        let parts = (0..pattern.span()).step_by(places.len()).map(part);
        (is_distinct && of.size() == 4 && pattern.span() <= MAX_VECTORS * width)
            .then(|| [format!("const v{ty} value = {value};")].into_iter().chain(parts).collect())
    }
}

/// The vector that a pattern reads, as it lies in memory. Nothing past its last element is read.
fn load(pattern: &Pattern, of: Scalar) -> String {
    let (Pattern { start, places, .. }, ty) = (pattern, stored_type(of));
    let (width, span) = (places.len() as u64, pattern.span());
    if !(width..=MAX_VECTORS * width).contains(&span) {
        return format!("(v{ty}){{{}}}", list(places.iter().map(|place| format!("{start}[{place}]")), ", "));
    }
    let mut value = format!("load_{ty}({start})");
    if pattern.is_consecutive() {
        return value;
    }
    let mut sources = Vec::from_iter(places.iter().map(|place| place % width));
    for first in (1..span.div_ceil(width).max(2)).map(|number| (number * width).min(span - width)) {
        for (source, place) in
            sources.iter_mut().zip(places).filter(|(_, place)| (first..first + width).contains(place))
        {
            *source = width + place - first;
        }
        value = format!(
            "SHUFFLE(vu{}, {value}, load_{ty}({start} + {first}), {})",
            8 * of.size(),
            list(&sources, ", ")
        );
        sources = (0..width).collect();
    }
    value
}
