//! The variables outside functions.

use rhi_core::BindingLocation;
use rhi_core::backend::Language;

use super::Lowerer;
use super::memory::{Owner, Place, Root, Value};
use crate::fault::{Result, Span, require};
use crate::ir::{Barrier, Func, Handle, Memory, Reg, Space, Stmt};
use crate::numeric::Arithmetic;
use crate::tree::{Global, Stage};
use crate::types::{AddressSpace, Count, Scalar, Type};

/// No access is faster for more, whatever `@align` says.
const MAX_ALIGNMENT: u32 = 16;

impl Lowerer<'_> {
    /// The buffers that core adds come after the module's own.
    pub(super) fn declare_globals(&mut self) -> Result<()> {
        let (entry, is_bound) =
            (self.entry, |index: &usize| self.entry.module.globals[*index].location.is_some());
        let (bound, others) = entry.globals.split_at(entry.globals.partition_point(is_bound));
        bound.iter().try_for_each(|&index| self.declare_global(index))?;
        self.place_table();
        if entry.is_checked {
            self.declare_report(match bound.last().and_then(|&last| entry.module.globals[last].location) {
                Some(last) if !entry.is_flat => {
                    BindingLocation { set: last.set.saturating_add(1), binding: 0 }
                }
                _ => BindingLocation { set: 0, binding: bound.len() as u32 },
            });
        }
        others.iter().try_for_each(|&index| self.declare_global(index))?;
        for &index in
            others.iter().filter(|&&index| entry.module.globals[index].space == AddressSpace::Workgroup)
        {
            self.watch(self.globals[&index].place().memory(), &entry.module.globals[index].name);
        }
        Ok(())
    }

    fn declare_global(&mut self, index: usize) -> Result<()> {
        let global = &self.entry.module.globals[index];
        self.span = global.span;
        let value = match global.space {
            AddressSpace::Handle => self.declare_handle(global)?,
            AddressSpace::Private => {
                let first = match &global.first {
                    Some(first) => {
                        self.entry.evaluate(first).and_then(|value| self.constant(&value, &global.ty))?
                    }
                    None => self.checked_zero(&global.ty)?,
                };
                let is_written = self.entry.written.contains(&index);
                Value::Pointer(self.declare(&global.ty, first, is_written, Owner::of(global))?)
            }
            _ => Value::Pointer(self.declare_memory(global)?),
        };
        self.globals.insert(index, value);
        self.check_budget()
    }

    fn length(&self, count: Count) -> Result<Option<u32>> {
        Ok(match count {
            Count::Fixed(count) => Some(count),
            Count::Runtime => None,
            Count::Override(index) => Some(self.entry.length(index, self.span)?),
        })
    }

    fn declare_handle(&mut self, Global { name, span, ty, location, .. }: &Global) -> Result<Value> {
        self.support.check_handle(ty, *span)?;
        let (ty, count) = match ty {
            Type::BindingArray(element, count) => {
                (Type::clone(element), Some(self.length(*count)?.unwrap_or(0)))
            }
            _ => (ty.clone(), None),
        };
        if self.support.language != Language::Spirv {
            self.place_handle(&ty, count.unwrap_or(1))?;
        }
        let location = location.expect("a handle is bound");
        if count == Some(0) {
            let space =
                Space::Buffer { location, is_uniform: true, writable: false, alignment: 4, runtime: None };
            let (memory, word) = (self.b.program.memories.len(), Type::Scalar(Scalar::U32));
            self.b.program.memories.push(Memory { space, size: 4, ty: word.clone() });
            self.table_lengths
                .insert(self.b.program.handles.len(), Place::new(Root::Memory(memory, None), word));
        }
        let handles = &mut self.b.program.handles;
        handles.push(Handle { name: name.clone(), location, ty, count });
        Ok(Value::Handle(handles.len() - 1, None))
    }

    fn declare_memory(&mut self, global: &Global) -> Result<Place> {
        let ty = match &global.ty {
            Type::Array(array) if let Some(count) = self.length(array.count)? => {
                Type::array(array.element.clone(), Count::Fixed(count))
            }
            other => other.clone(),
        };
        let (memory, runtime) = (self.b.program.memories.len(), ty.runtime_array());
        let space = match global.location {
            Some(location) => Space::Buffer {
                location: if self.entry.is_flat {
                    BindingLocation { set: 0, binding: memory as u32 }
                } else {
                    location
                },
                is_uniform: global.space == AddressSpace::Uniform,
                writable: global.is_writable,
                alignment: ty.traits().alignment.min(MAX_ALIGNMENT),
                runtime,
            },
            None if global.space == AddressSpace::Immediate => Space::Constants,
            None => {
                self.require_stage(Stage::Compute, "workgroup memory", global.span)?;
                self.support.check_type(&ty, global.span)?;
                self.check_workgroup_memory(&ty)?;
                Space::Workgroup
            }
        };
        let size = runtime.map_or(ty.size() as u32, |(offset, stride)| offset + stride);
        self.b.program.memories.push(Memory { space, size, ty: ty.clone() });
        Ok(Place::new(Root::Memory(memory, None), ty))
    }

    fn shared_memories(&self) -> impl Iterator<Item = (usize, &Memory)> {
        self.b.program.memories.iter().enumerate().filter(|(_, memory)| memory.space == Space::Workgroup)
    }

    /// Whether there is room for one more variable.
    fn check_workgroup_memory(&self, ty: &Type) -> Result<()> {
        let sizes = self.shared_memories().map(|(_, memory)| memory.size.into()).chain([ty.size()]);
        let bytes: u64 = sizes.map(|size| size.next_multiple_of(16)).sum();
        let limit = self.support.info.limits.max_workgroup_memory;
        require!(
            bytes <= limit.into(),
            InvalidUsage,
            self.span,
            "{bytes} bytes of workgroup memory exceed the limit max_workgroup_memory ({limit})"
        );
        Ok(())
    }

    /// Has all invocations store the zeros together.
    pub(super) fn clear_workgroup_memory(&mut self) -> Result<()> {
        let places =
            self.shared_memories().map(|(index, it)| Place::new(Root::Memory(index, None), it.ty.clone()));
        let places = Vec::from_iter(places);
        if !places.is_empty() {
            let invocation = self.local_index();
            places.iter().try_for_each(|place| self.clear(place, &place.ty, &mut Vec::new(), invocation))?;
            self.b.push(Stmt::Barrier(Barrier::Workgroup, Span::UNDEFINED, Vec::new()));
        }
        Ok(())
    }

    /// Clears all the parts of `variable` that `path` leads to, which have the type `ty`.
    fn clear(&mut self, variable: &Place, ty: &Type, path: &mut Vec<Step>, invocation: Reg) -> Result<()> {
        self.check_budget()?;
        let steps = match ty {
            Type::Array(array) => vec![(Step::Each(ty.count().unwrap_or(1)), array.element.clone())],
            _ if ty.has_array() => (0..).map(Step::Member).zip(ty.parts().map(|(part, _)| part)).collect(),
            _ => {
                let mut parts: u32 =
                    path.iter().map(|step| if let Step::Each(count) = step { *count } else { 1 }).product();
                let (invocations, end) = (self.b.program.invocations(), self.b.number(Scalar::U32, parts));
                self.count(0..0, invocation, end, invocations, |this, part| {
                    let place = path.iter().fold(variable.clone(), |place, &step| match step {
                        Step::Member(index) => place.part(index),
                        Step::Each(count) => {
                            parts /= count;
                            let whole = this.b.call_with(Func::Div, part, parts);
                            let index = this.b.call_with(Func::Rem, whole, count);
                            this.element(&place, index)
                        }
                    });
                    let zero = this.zero(ty);
                    this.store(&place, &zero);
                });
                return Ok(());
            }
        };
        for (step, part) in steps {
            path.push(step);
            self.clear(variable, &part, path, invocation)?;
            path.pop();
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Each of this many elements.
    Each(u32),
}
