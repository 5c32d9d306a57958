//! The entry point's inputs and outputs. An `f16` crosses between stages as an `f32`.

use super::Lowerer;
use super::memory::Value;
use crate::fault::{Result, Span};
use crate::ir::{Func, Input, Load, Native, Op, Port, Reg};
use crate::numeric::Arithmetic;
use crate::types::{Builtin, Io, Scalar, Type};

fn port(name: &str, ty: &Type, io: Io) -> Port {
    // Only the clip distances are an array.
    let (scalar, width) =
        ty.components().or(ty.count().map(|count| (Scalar::F32, count))).expect("it has been checked");
    Port { name: name.into(), io, scalar: if scalar == Scalar::F16 { Scalar::F32 } else { scalar }, width }
}

impl Lowerer<'_> {
    pub(super) fn input(&mut self, name: &str, ty: &Type, io: Option<Io>, span: Span) -> Result<Value> {
        self.support.check_type(ty, span)?;
        let io = match (ty, io) {
            (_, Some(io)) => io,
            (Type::Struct(structure), None) => {
                let members = structure
                    .members
                    .iter()
                    .map(|member| self.input(&member.name, &member.ty, member.io, span));
                return Ok(Value::Parts(members.collect::<Result<_>>()?));
            }
            _ => unreachable!("each input has been checked"),
        };
        let builtin = if let Io::Builtin { builtin, .. } = io { Some(builtin) } else { None };
        if let Some(regs) = builtin.and_then(|builtin| self.position(builtin)) {
            return Ok(Value::from_scalars(ty, regs));
        }
        match builtin {
            Some(Builtin::DrawIndex) => self.support.need("draw_index", span)?,
            Some(Builtin::PrimitiveIndex) => self.support.need("primitive_index", span)?,
            _ => {}
        }
        let is_shared = matches!(builtin, Some(Builtin::SubgroupSize | Builtin::NumSubgroups));
        if is_shared || matches!(builtin, Some(Builtin::SubgroupId | Builtin::SubgroupInvocationId)) {
            self.use_subgroups(span)?;
            if let Some(reg) = builtin.and_then(|builtin| self.subgroup_input(builtin)) {
                return Ok(Value::Scalar(reg));
            }
        }
        let (port, index) = (port(name, ty, io), self.b.program.inputs.len());
        let tuple = self.b.native(Scalar::Tuple, Native::Input(index), Vec::new(), !is_shared);
        let (regs, scalar) =
            (self.b.parts(tuple, port.scalar, 0..port.width), ty.scalar().unwrap_or(port.scalar));
        self.b.program.inputs.push(port);
        Ok(Value::from_scalars(ty, regs.into_iter().map(|reg| self.b.convert(scalar, reg))))
    }

    pub(super) fn output(&mut self, name: &str, ty: &Type, io: Option<Io>, value: &Value) -> Result<()> {
        let parts = |this: &mut Self| match value {
            Value::Stored(place) => Vec::from_iter(
                (0..ty.parts().count() as u32).map(|at| this.read(&place.part(at), Load::Plain)),
            ),
            Value::Parts(parts) => parts.to_vec(),
            _ => vec![value.clone()],
        };
        if let Type::Struct(structure) = ty {
            for (member, part) in structure.members.iter().zip(parts(self)) {
                self.output(&member.name, &member.ty, member.io, &part)?;
            }
        } else if let Some(io) = io {
            match io {
                Io::Builtin { builtin: Builtin::ClipDistances, .. } => {
                    self.support.need("clip_distances", self.span)?
                }
                Io::Location { blend_source: Some(_), .. } => {
                    self.support.need("dual_source_blending", self.span)?
                }
                _ => {}
            }
            let (port, index) = (port(name, ty, io), self.b.program.outputs.len());
            let regs = parts(self)
                .iter()
                .flat_map(Value::scalars)
                .map(|reg| self.b.convert(port.scalar, reg))
                .collect();
            self.b.native(Scalar::Tuple, Native::Output(index), regs, false);
            self.b.program.outputs.push(port);
        }
        Ok(())
    }

    /// The built-in values that follow from an invocation's place in the grid.
    fn position(&mut self, builtin: Builtin) -> Option<Vec<Reg>> {
        Some(match builtin {
            Builtin::LocalInvocationId => self.axes(Input::Local),
            Builtin::WorkgroupId => self.axes(Input::Group),
            Builtin::NumWorkgroups => self.axes(Input::Groups),
            Builtin::GlobalInvocationId => self.global_id(),
            Builtin::LocalInvocationIndex => vec![self.local_index()],
            Builtin::WorkgroupIndex => {
                let (id, extent) = (self.axes(Input::Group), self.axes(Input::Groups));
                vec![self.linear(&id, &extent)]
            }
            Builtin::GlobalInvocationIndex => {
                let (id, groups, size) = (self.global_id(), self.axes(Input::Groups), self.size());
                let extent = self.b.each(Func::Mul, &[&groups, &size]);
                vec![self.linear(&id, &extent)]
            }
            _ => return None,
        })
    }

    fn axes(&mut self, input: fn(usize) -> Input) -> Vec<Reg> {
        (0..3).map(|axis| self.b.define(Scalar::U32, Op::Input(input(axis)))).collect()
    }

    fn size(&mut self) -> [Reg; 3] {
        self.b.program.workgroup_size.map(|size| self.b.number(Scalar::U32, size))
    }

    pub(super) fn global_id(&mut self) -> Vec<Reg> {
        let (local, group, size) = (self.axes(Input::Local), self.axes(Input::Group), self.size());
        let start = self.b.each(Func::Mul, &[&group, &size]);
        self.b.each(Func::Add, &[&start, &local])
    }

    pub(super) fn local_index(&mut self) -> Reg {
        let (id, size) = (self.axes(Input::Local), self.size());
        self.linear(&id, &size)
    }

    /// The number of a place in a box, counted along x first.
    pub(super) fn linear(&mut self, id: &[Reg], extent: &[Reg]) -> Reg {
        (0..id.len() - 1).rfold(id[id.len() - 1], |outer, axis| {
            let start = self.b.call(Func::Mul, &[outer, extent[axis]]);
            self.b.call(Func::Add, &[start, id[axis]])
        })
    }
}
