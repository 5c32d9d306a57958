//! Inputs and outputs, with Vulkan's conventions turned into WGSL's.

use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};

use super::Emitter;
use super::writer::{Id, Writer};
use crate::ir::{Func, Input, Port, Program, Reg};
use crate::tree::Stage;
use crate::types::{Builtin, Interpolation, Io, Sampling, Scalar};

pub(super) struct Interface {
    inputs: Vec<Id>,
    outputs: Vec<Id>,
    /// The variables for an invocation's place, its workgroup's, and the size of the grid, once they are needed.
    positions: [Option<Id>; 3],
}

fn builtin(port: &Port) -> Option<Builtin> {
    if let Io::Builtin { builtin, .. } = port.io { Some(builtin) } else { None }
}

fn declare_builtin(w: &mut Writer, class: StorageClass, ty: Id, builtin: BuiltIn) -> Id {
    let id = w.variable(class, ty, None);
    w.decorate(id, Decoration::BuiltIn, &[builtin as u32]);
    id
}

impl Interface {
    pub(super) fn declare(w: &mut Writer, program: &Program, stage: Stage) -> Self {
        let mut declare = |ports: &[Port], class: StorageClass| {
            ports.iter().map(|port| declare(w, port, class, stage)).collect()
        };
        let (inputs, outputs) =
            (declare(&program.inputs, StorageClass::Input), declare(&program.outputs, StorageClass::Output));
        // Vulkan leaves the size of a point undefined.
        if stage == Stage::Vertex {
            let ty = w.scalar(Scalar::F32);
            let operands =
                [declare_builtin(w, StorageClass::Output, ty, BuiltIn::PointSize), w.int(Scalar::F32, 1)];
            w.effect(Op::Store, &operands);
        }
        Self { inputs, outputs, positions: [None; 3] }
    }

    pub(super) fn position(&mut self, w: &mut Writer, input: Input) -> Id {
        let (slot, builtin, axis) = match input {
            Input::Local(axis) => (0, BuiltIn::LocalInvocationId, axis),
            Input::Group(axis) => (1, BuiltIn::WorkgroupId, axis),
            Input::Groups(axis) => (2, BuiltIn::NumWorkgroups, axis),
            Input::Length(_) => unreachable!("a length is no position"),
        };
        let ty = w.vector(Scalar::U32, 3);
        let variable =
            *self.positions[slot].get_or_insert_with(|| declare_builtin(w, StorageClass::Input, ty, builtin));
        let vector = w.value(Op::Load, ty, &[variable]);
        w.op(Op::CompositeExtract, Scalar::U32, &[vector, axis as u32])
    }
}

/// Whether SPIR-V has it as an array of scalars.
fn is_array(port: &Port) -> bool {
    matches!(builtin(port), Some(Builtin::SampleMask | Builtin::ClipDistances))
}

fn port_type(w: &mut Writer, port: &Port) -> Id {
    let ty = w.signed(port.scalar, if is_array(port) { 1 } else { port.width });
    if is_array(port) { w.array(ty, Some(port.width), None) } else { ty }
}

fn declare(w: &mut Writer, port: &Port, class: StorageClass, stage: Stage) -> Id {
    let (ty, is_fragment_input) =
        (port_type(w, port), (stage, class) == (Stage::Fragment, StorageClass::Input));
    let (builtin, is_invariant) = match port.io {
        Io::Builtin { builtin, is_invariant } => (builtin, is_invariant),
        Io::Location { location, interpolation, sampling, blend_source } => {
            let id = w.variable(class, ty, None);
            w.decorate(id, Decoration::Location, &[location]);
            blend_source.into_iter().for_each(|source| w.decorate(id, Decoration::Index, &[source]));
            if is_fragment_input {
                interpolate(w, id, interpolation, sampling);
            }
            return id;
        }
    };
    let (name, capability) = match builtin {
        Builtin::VertexIndex => (BuiltIn::VertexIndex, Capability::Shader),
        Builtin::InstanceIndex => (BuiltIn::InstanceIndex, Capability::Shader),
        Builtin::DrawIndex => (BuiltIn::DrawIndex, Capability::DrawParameters),
        Builtin::ClipDistances => (BuiltIn::ClipDistance, Capability::ClipDistance),
        Builtin::PrimitiveIndex => (BuiltIn::PrimitiveId, Capability::Geometry),
        Builtin::Position if is_fragment_input => (BuiltIn::FragCoord, Capability::Shader),
        Builtin::Position => (BuiltIn::Position, Capability::Shader),
        Builtin::FrontFacing => (BuiltIn::FrontFacing, Capability::Shader),
        Builtin::FragDepth => (BuiltIn::FragDepth, Capability::Shader),
        Builtin::SampleIndex => (BuiltIn::SampleId, Capability::SampleRateShading),
        Builtin::SampleMask => (BuiltIn::SampleMask, Capability::Shader),
        Builtin::SubgroupInvocationId => (BuiltIn::SubgroupLocalInvocationId, Capability::GroupNonUniform),
        Builtin::SubgroupSize => (BuiltIn::SubgroupSize, Capability::GroupNonUniform),
        Builtin::SubgroupId => (BuiltIn::SubgroupId, Capability::GroupNonUniform),
        Builtin::NumSubgroups => (BuiltIn::NumSubgroups, Capability::GroupNonUniform),
        _ => unreachable!("the others follow from the invocation's position"),
    };
    w.need(capability);
    if builtin == Builtin::FragDepth {
        w.mode(ExecutionMode::DepthReplacing, &[]);
    }
    let id = declare_builtin(w, class, ty, name);
    if is_fragment_input && port.scalar.is_integer() {
        w.decorate(id, Decoration::Flat, &[]);
    }
    if is_invariant && !is_fragment_input {
        w.decorate(id, Decoration::Invariant, &[]);
    }
    id
}

/// Only the fragment shader's decorations count.
fn interpolate(w: &mut Writer, id: Id, interpolation: Interpolation, sampling: Sampling) {
    match interpolation {
        Interpolation::Perspective => {}
        Interpolation::Linear => w.decorate(id, Decoration::NoPerspective, &[]),
        Interpolation::Flat => w.decorate(id, Decoration::Flat, &[]),
    }
    match sampling {
        Sampling::Center => {}
        Sampling::Centroid => w.decorate(id, Decoration::Centroid, &[]),
        Sampling::Sample => {
            w.need(Capability::SampleRateShading);
            w.decorate(id, Decoration::Sample, &[]);
        }
    }
}

impl Emitter<'_> {
    /// A sample mask is an array, of which the first word is used.
    fn port_pointer(&mut self, port: &Port, class: StorageClass, variable: Id) -> Id {
        let first = (builtin(port) == Some(Builtin::SampleMask)).then(|| self.w.word(0));
        let ty = self.w.signed(port.scalar, port.width);
        self.w.chain(class, ty, variable, first.as_slice())
    }

    pub(super) fn input(&mut self, reg: Reg, index: usize) {
        let port = &self.program.inputs[index];
        let (pointer, ty) = (
            self.port_pointer(port, StorageClass::Input, self.interface.inputs[index]),
            self.w.signed(port.scalar, port.width),
        );
        let value = self.w.value(Op::Load, ty, &[pointer]);
        self.set_tuple(reg, value, port.scalar, port.width);
    }

    pub(super) fn output(&mut self, index: usize, components: &[Reg]) {
        let (port, mut components) = (&self.program.outputs[index], self.get_all(components));
        match builtin(port) {
            // Vulkan's y points down.
            Some(Builtin::Position) => components[1] = self.w.op(Op::FNegate, Scalar::F32, &[components[1]]),
            // It leaves open what a depth outside this range does.
            Some(Builtin::FragDepth) => {
                let operands = [components[0], self.w.int(Scalar::F32, 0), self.w.int(Scalar::F32, 1)];
                components[0] = self.w.call(Func::Clamp, Scalar::F32, Scalar::F32, &operands);
            }
            _ => {}
        }
        if builtin(port) == Some(Builtin::ClipDistances) {
            let ty = port_type(&mut self.w, port);
            let distances = self.w.value(Op::CompositeConstruct, ty, &components);
            return self.w.effect(Op::Store, &[self.interface.outputs[index], distances]);
        }
        let pointer = self.port_pointer(port, StorageClass::Output, self.interface.outputs[index]);
        let value = self.join_signed(port.scalar, &components);
        self.w.effect(Op::Store, &[pointer, value]);
    }
}
