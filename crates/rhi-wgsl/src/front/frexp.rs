//! Makes the exponent of `frexp` an `i32` for every float. naga gives it the float's width, which Vulkan refuses.

use naga::compact::{KeepUnused, compact};
use naga::{Module, PredeclaredType, Scalar, Span, Type, TypeInner};

pub(super) fn narrow_exponents(module: &mut Module) {
    let mut changed = false;
    for (result, old) in module.special_types.predeclared_types.clone() {
        let PredeclaredType::FrexpResult { size, scalar: Scalar::F16 | Scalar::F64 } = result else {
            continue;
        };
        let Type { name, inner } = module.types[old].clone();
        let TypeInner::Struct { mut members, .. } = inner.clone() else { continue };
        let exponent = size
            .map_or(TypeInner::Scalar(Scalar::I32), |size| TypeInner::Vector { size, scalar: Scalar::I32 });
        members[1].ty = module.types.insert(Type { name: None, inner: exponent }, Span::UNDEFINED);
        // Room for the largest, a `vec4<f64>`.
        members[1].offset = 32;
        let new = module
            .types
            .insert(Type { name, inner: TypeInner::Struct { members, span: 64 } }, Span::UNDEFINED);
        module.special_types.predeclared_types.insert(result, new);

        let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
        for function in module.functions.iter_mut().map(|(_, function)| function).chain(entries) {
            function
                .local_variables
                .iter_mut()
                .filter(|(_, local)| local.ty == old)
                .for_each(|(_, local)| local.ty = new);
        }
        // With no name and no user, it is compacted away, and its exponent's type with it.
        module.types.replace(old, Type { name: None, inner });
        changed = true;
    }
    if changed {
        compact(module, KeepUnused::Yes);
    }
}
