//! Reads a constant array through a variable, where an index chooses at run time. naga would copy all of it at each use.

use std::collections::HashMap;

use naga::{AddressSpace, Expression, GlobalVariable, MemoryDecorations, Module, TypeInner};

use crate::rewrite::{edit_functions, rewrite};

pub(super) fn give_variables(module: &mut Module) {
    let mut variables = HashMap::new();
    edit_functions(module, |module, function| {
        rewrite(function, |arena, expression, _, span| {
            let Expression::Access { base, index } = *expression else { return None };
            let Expression::Constant(handle) = arena[base] else { return None };
            let naga::Constant { ty, init, .. } = module.constants[handle];
            let TypeInner::Array { .. } = module.types[ty].inner else { return None };
            let variable = *variables.entry(handle).or_insert_with(|| {
                let (space, memory_decorations) = (AddressSpace::Private, MemoryDecorations::empty());
                let table = GlobalVariable {
                    name: None,
                    space,
                    binding: None,
                    ty,
                    init: Some(init),
                    memory_decorations,
                };
                module.global_variables.append(table, span)
            });
            let base = arena.append(Expression::GlobalVariable(variable), span);
            let pointer = arena.append(Expression::Access { base, index }, span);
            Some(arena.append(Expression::Load { pointer }, span))
        });
    });
}
