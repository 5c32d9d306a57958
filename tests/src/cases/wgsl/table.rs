//! Kernels that apply a list of expressions to rows of operands. Each expression stands beside its reference.

use std::array;
use std::fmt::{Debug, Write};

use super::sample::{Sample, UNWRITTEN};
use super::scalar::{Scalar, Want};
use crate::assert_computed;

/// Bytes of each outcome: four of the widest scalar.
const CELL: usize = 32;
const GROUP: usize = 32;

/// How a reference sees an operand: `i128` for every integer type, and `f64` for every float type.
pub(super) trait Operand: Copy + Debug + 'static {
    fn bits(self, scalar: Scalar) -> u64;
}

impl Operand for i128 {
    fn bits(self, _: Scalar) -> u64 {
        self as u64
    }
}

impl Operand for f64 {
    fn bits(self, scalar: Scalar) -> u64 {
        scalar.float_bits(self)
    }
}

/// The vectors `a`, `b` and `c`.
type Row<V> = [[V; 4]; 3];

struct Column {
    expression: String,
    outcome: Scalar,
    /// One for each row.
    wants: Vec<[Want; 4]>,
}

#[must_use]
pub(super) struct Table<V> {
    operand: Scalar,
    outcome: Scalar,
    rows: Vec<Row<V>>,
    columns: Vec<Column>,
    statements: String,
}

/// Every pair of `values` as `a` and `b`, each with some `c`.
pub(super) fn pairs<V: Copy>(values: &[V]) -> Vec<[V; 3]> {
    let n = values.len();
    (0..n * n).map(|i| [values[i / n], values[i % n], values[(i / n + 2 * (i % n) + 1) % n]]).collect()
}

impl<V: Operand> Table<V> {
    /// Each of `triples` is the first lane of one row, and has its successors in the other lanes.
    pub(super) fn new(operand: Scalar, triples: &[[V; 3]]) -> Self {
        let row =
            |i: usize| array::from_fn(|k| array::from_fn(|lane| triples[(i + lane) % triples.len()][k]));
        let rows = (0..triples.len()).map(row).collect();
        Self { operand, outcome: operand, rows, columns: Vec::new(), statements: String::new() }
    }

    /// Sets the type that the next expressions are converted to, which at first is that of the operands.
    pub(super) fn giving(self, outcome: Scalar) -> Self {
        Self { outcome, ..self }
    }

    /// Adds an expression that works lane by lane. It is tried on scalars and on vectors, and a type in
    /// brackets has the shape of the operands. `T` is their scalar type.
    pub(super) fn each<W: Into<Want>>(mut self, expression: &str, reference: impl Fn(V, V, V) -> W) -> Self {
        let (cell, outcome) = (self.next_cell(), self.outcome);
        let scalar = expression.replace(['[', ']'], "");
        let vector = expression.replace('[', "vec3<").replace(']', ">");
        let _ = writeln!(
            self.statements,
            "    {{\n        var first: {outcome};\n        \
             {{ let a = a.x; let b = b.x; let c = c.x; first = {outcome}({scalar}); }}\n        \
             let a = a.yzw; let b = b.yzw; let c = c.yzw;\n        \
             {cell} = vec4(first, vec3<{outcome}>({vector}));\n    }}"
        );
        self.add(expression, |[a, b, c]| array::from_fn(|lane| reference(a[lane], b[lane], c[lane]).into()))
    }

    /// Adds an expression on whole vectors of four. A scalar result goes to every lane.
    pub(super) fn whole<W: Into<Want>>(
        mut self,
        expression: &str,
        reference: impl Fn([V; 4], [V; 4], [V; 4]) -> [W; 4],
    ) -> Self {
        let cell = self.next_cell();
        let _ = writeln!(self.statements, "    {cell} = vec4<{}>({expression});", self.outcome);
        self.add(expression, |[a, b, c]| reference(a, b, c).map(W::into))
    }

    /// Adds what `more` adds, if `condition` holds.
    pub(super) fn when(self, condition: bool, more: impl FnOnce(Self) -> Self) -> Self {
        if condition { more(self) } else { self }
    }

    fn next_cell(&self) -> String {
        format!("out[id.x].c{}", self.columns.len())
    }

    fn add(mut self, expression: &str, reference: impl Fn(Row<V>) -> [Want; 4]) -> Self {
        let wants: Vec<_> = self.rows.iter().copied().map(reference).collect();
        let binding = wants.iter().filter(|want| want[0].allows(self.outcome, 0).is_some()).count();
        assert!(binding >= 3, "`{expression}` may give anything on nearly all rows");
        self.columns.push(Column { expression: expression.into(), outcome: self.outcome, wants });
        self
    }

    fn scalars(&self) -> Vec<Scalar> {
        self.columns.iter().map(|column| column.outcome).chain([self.operand]).collect()
    }

    fn source(&self) -> String {
        let used = Scalar::ALL.into_iter().filter(|scalar| self.scalars().contains(scalar));
        let enables: String = used.map(Scalar::directive).collect();
        let member =
            |(k, column): (usize, &Column)| format!("    @size({CELL}) c{k}: vec4<{}>,\n", column.outcome);
        let members: String = self.columns.iter().enumerate().map(member).collect();
        let Self { operand, statements, .. } = self;
        format!(
            "{enables}alias T = {operand};
struct Outcomes {{\n{members}}}
@group(0) @binding(0) var<storage> rows: array<array<vec4<T>, 3>>;
@group(0) @binding(1) var<storage, read_write> out: array<Outcomes>;

@compute @workgroup_size({GROUP})
fn main(@builtin(global_invocation_id) id: vec3u) {{
    if id.x >= arrayLength(&rows) {{ return; }}
    let a = rows[id.x][0]; let b = rows[id.x][1]; let c = rows[id.x][2];
{statements}}}\n"
        )
    }

    pub(super) fn sample(self) -> Sample {
        let (operand, rows) = (self.operand, self.rows.len());
        let bytes = |value: &V| value.bits(operand).to_le_bytes().into_iter().take(operand.size());
        let operands: Vec<u8> = self.rows.as_flattened().as_flattened().iter().flat_map(bytes).collect();
        Sample::new(self.source())
            .using(self.scalars())
            .reads(&operands)
            .leaves(&vec![UNWRITTEN; rows * self.columns.len() * CELL], move |out| self.check(out))
            .dispatch(rows.div_ceil(GROUP))
    }

    /// Panics with the first wrong outcome of each expression that has one.
    fn check(&self, out: &[u8]) {
        let mut faults = Vec::new();
        for (k, Column { expression, outcome, wants }) in self.columns.iter().enumerate() {
            let bits = |row: usize, lane: usize| {
                let bytes =
                    &out[(row * self.columns.len() + k) * CELL + lane * outcome.size()..][..outcome.size()];
                bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
            };
            let places = (0..wants.len()).flat_map(|row| (0..4).map(move |lane| (row, lane)));
            let mut wrong = places
                .filter(|&(row, lane)| wants[row][lane].allows(*outcome, bits(row, lane)) == Some(false));
            let Some((row, lane)) = wrong.next() else { continue };
            let got = match bits(row, lane) {
                bits if outcome.is_float() => format!("{:?}", outcome.float_from(bits)),
                bits => outcome.wrap(bits.into()).to_string(),
            };
            faults.push(format!(
                "`{expression}` as {outcome} is {got} in lane {lane}, not {:?}, where that lane of a, b, c is {:?}; \
                 {} more are wrong",
                wants[row][lane],
                self.rows[row].map(|vector| vector[lane]),
                wrong.count()
            ));
        }
        assert_computed!(faults.is_empty(), "on {}:\n{}", self.operand, faults.join("\n"));
    }
}
