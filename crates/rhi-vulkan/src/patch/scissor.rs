//! A scissor test in the fragment shader (workaround `leaky-scissors`).
//!
//! With several samples, older lavapipe also draws half of the samples of the pixels to the left of a scissor and
//! above it. In GLSL, with `body` for the old entry point:
//!
//! ```glsl
//! readonly buffer Parameter { uint left; uint top; };
//!
//! void main() {
//!     if (uint(gl_FragCoord.x) < left || uint(gl_FragCoord.y) < top) { demote; }
//!     body();
//! }
//! ```

use rhi_core::BindingLocation;
use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use super::Source;
use super::rewrite::{Rewrite, string};

/// The module with the test in it. The scissor's origin is bound at `location`. Unless the device `demotes`, the test
/// discards.
pub(super) fn test(source: &Source, location: BindingLocation, demotes: bool) -> Vec<u32> {
    let mut w = Rewrite::new(source, location, false);
    if demotes {
        w.capabilities.write(Op::Capability, &[Capability::DemoteToHelperInvocation as u32]);
        w.capabilities.write(Op::Extension, &string("SPV_EXT_demote_to_helper_invocation"));
    }
    let float = w.ty(Op::TypeFloat, &[32]);
    let vector = w.ty(Op::TypeVector, &[float, 4]);
    let (built_in, interface) = ([Decoration::BuiltIn as u32, BuiltIn::FragCoord as u32], w.interface());
    let is_place =
        |operands: &[u32]| operands.get(1..) == Some(&built_in) && interface.contains(&operands[0]);
    let place = w.find(Op::Decorate, is_place).map(|operands| operands[0]).unwrap_or_else(|| {
        let place = w.variable(StorageClass::Input, vector);
        w.decorations.write(Op::Decorate, &[place, built_in[0], built_in[1]]);
        w.inputs.push(place);
        place
    });
    let main = w.function(|w, _| {
        let place = w.value(Op::Load, vector, &[place]);
        let is_before = [0, 1].map(|axis| {
            let at = w.value(Op::CompositeExtract, float, &[place, axis]);
            let (pixel, origin) = (w.value(Op::ConvertFToU, w.uint, &[at]), w.load(axis));
            w.is_less(pixel, origin)
        });
        let is_outside = w.value(Op::LogicalOr, w.boolean, &is_before);
        match demotes {
            true => w.branch(is_outside, |w| w.code.write(Op::DemoteToHelperInvocation, &[])),
            false => w.selection(is_outside, |w, _| w.code.write(Op::Kill, &[])),
        }
        w.call_body();
    });
    w.finish(main, |_, _| true)
}
