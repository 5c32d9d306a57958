//! Textures and samplers.

use rhi_core::{BindingLocation, Format, ViewKind};
use spirv::{Capability, Decoration, Dim, ImageFormat, ImageOperands, Op, Scope, StorageClass};

use super::Emitter;
use super::memory::{atomic_code, bind, has_barrier};
use super::writer::{Id, Writer};
use crate::ir::{Barrier, Handle, Program, Reg, Role, TextureAccess, TextureFunction};
use crate::types::{Scalar, Texture, TextureClass, Type};

/// Returns the variable of each handle, and the type of an element.
pub(super) fn declare(w: &mut Writer, program: &Program) -> Vec<[Id; 2]> {
    let is_coherent = has_barrier(program, Barrier::Texture);
    let declare = |Handle { location, ty, count, .. }: &Handle| {
        let element = if let Type::Texture(texture) = ty {
            image_type(w, texture)
        } else {
            w.declare(Op::TypeSampler, &[])
        };
        let (whole, is_table) = (
            count.map_or(element, |count| w.array(element, Some(count).filter(|&it| it > 0), None)),
            *count == Some(0),
        );
        if is_table {
            w.need(Capability::RuntimeDescriptorArray);
        }
        let id = w.variable(StorageClass::UniformConstant, whole, None);
        // A table's own binding holds its length.
        bind(
            w,
            id,
            BindingLocation { binding: location.binding.saturating_add(is_table.into()), ..*location },
        );
        if let Type::Texture(Texture { class: TextureClass::Storage { reads, writes, .. }, .. }) = *ty {
            match (reads, writes) {
                (false, _) => w.decorate(id, Decoration::NonReadable, &[]),
                (_, false) => w.decorate(id, Decoration::NonWritable, &[]),
                _ if is_coherent => w.decorate(id, Decoration::Coherent, &[]),
                _ => {}
            }
        }
        [id, element]
    };
    program.handles.iter().map(declare).collect()
}

fn image_type(w: &mut Writer, texture: &Texture) -> Id {
    let (dim, capability) = match texture.kind {
        ViewKind::D1 => {
            (Dim::Dim1D, if texture.is_storage() { Capability::Image1D } else { Capability::Sampled1D })
        }
        ViewKind::D3 => (Dim::Dim3D, Capability::Shader),
        ViewKind::Cube => (Dim::DimCube, Capability::Shader),
        ViewKind::CubeArray => (Dim::DimCube, Capability::SampledCubeArray),
        _ => (Dim::Dim2D, Capability::Shader),
    };
    w.need(capability);
    let mut format = ImageFormat::Unknown;
    if let TextureClass::Storage { format: texel, .. } = texture.class {
        w.need(Capability::StorageImageExtendedFormats);
        format = image_format(texel.format);
        if format == ImageFormat::Unknown {
            w.need(Capability::StorageImageWriteWithoutFormat);
        }
    }
    let flags =
        [texture.class == TextureClass::Depth, texture.has_layers(), texture.is_multisampled].map(u32::from);
    let (component, usage) = (w.signed(texture.scalar(), 1), 1 + u32::from(texture.is_storage()));
    w.declare(Op::TypeImage, &[&[component, dim as u32], &flags[..], &[usage, format as u32]].concat())
}

fn image_format(format: Format) -> ImageFormat {
    macro_rules! pairs {
        ($($ours:ident $theirs:ident),*) => {
            match format { $(Format::$ours => ImageFormat::$theirs,)* _ => unreachable!("WGSL has no such storage texture") }
        };
    }
    pairs! {
        R8Unorm R8, R8Snorm R8Snorm, R8Uint R8ui, R8Sint R8i, Rg8Unorm Rg8, Rg8Snorm Rg8Snorm, Rg8Uint Rg8ui, Rg8Sint Rg8i,
        Rgba8Unorm Rgba8, Rgba8Snorm Rgba8Snorm, Rgba8Uint Rgba8ui, Rgba8Sint Rgba8i,
        R16Unorm R16, R16Snorm R16Snorm, R16Uint R16ui, R16Sint R16i, R16Float R16f,
        Rg16Unorm Rg16, Rg16Snorm Rg16Snorm, Rg16Uint Rg16ui, Rg16Sint Rg16i, Rg16Float Rg16f,
        Rgba16Unorm Rgba16, Rgba16Snorm Rgba16Snorm, Rgba16Uint Rgba16ui, Rgba16Sint Rgba16i, Rgba16Float Rgba16f,
        R32Uint R32ui, R32Sint R32i, R32Float R32f, Rg32Uint Rg32ui, Rg32Sint Rg32i, Rg32Float Rg32f,
        Rgba32Uint Rgba32ui, Rgba32Sint Rgba32i, Rgba32Float Rgba32f, Rgb10a2Unorm Rgb10A2, Rg11b10Float R11fG11fB10f,
        Rgb10a2Uint Rgb10a2ui, Bgra8Unorm Unknown
    }
}

/// The operands of one access.
#[derive(Clone, Copy)]
struct Operands<'a>(&'a [Role], &'a [Reg]);

impl Operands<'_> {
    fn of(self, roles: &[Role]) -> Vec<Reg> {
        self.0.iter().zip(self.1).filter(|(role, _)| roles.contains(role)).map(|(_, &reg)| reg).collect()
    }
}

impl Emitter<'_> {
    pub(super) fn texture(&mut self, reg: Reg, access: &TextureAccess, operands: &[Reg]) {
        let Type::Texture(texture) = self.program.handles[access.texture].ty else {
            unreachable!("it has been checked")
        };
        let operands = Operands(&access.roles, operands);
        let is_loaded = !matches!(access.function, TextureFunction::Atomic(_));
        let (mut image, mut differs) = self.handle(access.texture, &operands.of(&[Role::Texture]), is_loaded);
        if let Some(sampler) = access.sampler {
            let (sampler, sampler_differs) = self.handle(sampler, &operands.of(&[Role::Sampler]), true);
            let ty = self.w.declare(Op::TypeSampledImage, &[self.handles[access.texture][1]]);
            (image, differs) =
                (self.w.value(Op::SampledImage, ty, &[image, sampler]), differs || sampler_differs);
            if differs {
                self.w.decorate(image, Decoration::NonUniform, &[]);
            }
        }
        let mut all = vec![image];
        all.extend(self.operand(operands, &[Role::Coordinate, Role::Layer]));
        all.extend(self.operand(operands, &[Role::Reference, Role::Component]));

        let (has, size) = (
            |role: Role| access.roles.contains(&role),
            texture.dimensions() + u32::from(texture.has_layers()),
        );
        let (compares, texel) = (has(Role::Reference), texture.scalar());
        let (op, scalar, width) = match access.function {
            TextureFunction::Size if texture.has_levels() => {
                all.push(self.w.word(0));
                (Op::ImageQuerySizeLod, Scalar::U32, size)
            }
            TextureFunction::Size => (Op::ImageQuerySize, Scalar::U32, size),
            TextureFunction::Levels => (Op::ImageQueryLevels, Scalar::U32, 1),
            TextureFunction::Samples => (Op::ImageQuerySamples, Scalar::U32, 1),
            TextureFunction::Load => {
                (if texture.is_storage() { Op::ImageRead } else { Op::ImageFetch }, texel, 4)
            }
            TextureFunction::Store => {
                let value = self.get_all(&operands.of(&[Role::Value]));
                all.push(self.join_signed(texel, &value));
                let is_live = self.may_write();
                return self.only_if(is_live, |this| this.w.effect(Op::ImageWrite, &all));
            }
            TextureFunction::Atomic(atomic) => {
                let (value, ty) = (self.get_all(&operands.of(&[Role::Value])), self.w.signed(texel, 1));
                let (value, zero) = (self.join_signed(texel, &value), self.w.word(0));
                let (pointer, scope) = (
                    self.w.declare(Op::TypePointer, &[StorageClass::Image as u32, ty]),
                    self.w.word(Scope::Device as u32),
                );
                let is_live = self.may_write();
                return self.only_if(is_live, |this| {
                    let texel_pointer = this.w.value(Op::ImageTexelPointer, pointer, &[image, all[1], zero]);
                    if differs {
                        this.w.decorate(texel_pointer, Decoration::NonUniform, &[]);
                    }
                    this.w.value(atomic_code(atomic, texel), ty, &[texel_pointer, scope, zero, value]);
                });
            }
            TextureFunction::Sample => match (compares, access.function.takes_derivative(&access.roles)) {
                (false, true) => (Op::ImageSampleImplicitLod, texel, 4),
                (false, false) => (Op::ImageSampleExplicitLod, texel, 4),
                (true, true) => (Op::ImageSampleDrefImplicitLod, texel, 1),
                (true, false) => (Op::ImageSampleDrefExplicitLod, texel, 1),
            },
            TextureFunction::Gather => {
                all.extend((!compares && !has(Role::Component)).then(|| self.w.word(0)));
                // Without this, a device's limits allow a gather no offset.
                if has(Role::Offset) {
                    self.w.need(Capability::ImageGatherExtended);
                }
                (if compares { Op::ImageDrefGather } else { Op::ImageGather }, texel, 4)
            }
        };
        if !has(Role::Coordinate) {
            self.w.need(Capability::ImageQuery);
        }
        all.extend(self.optional_operands(operands));
        let ty = self.w.signed(scalar, width);
        let value = self.w.value(op, ty, &all);
        self.set_tuple(reg, value, scalar, width);
    }

    /// A texture or a sampler, or a pointer to it unless it `is_loaded`. With it comes whether it may differ between invocations.
    fn handle(&mut self, handle: usize, index: &[Reg], is_loaded: bool) -> (Id, bool) {
        use Capability as C;
        let ([variable, ty], indices) = (self.handles[handle], self.get_all(index));
        let pointer = self.w.chain(StorageClass::UniformConstant, ty, variable, &indices);
        let value = if is_loaded { self.w.value(Op::Load, ty, &[pointer]) } else { pointer };
        let Some(&index) = index.iter().find(|&&index| self.program.regs[index].constant.is_none()) else {
            return (value, false);
        };
        let [dynamic, divergent] = match self.program.handles[handle].ty {
            Type::Texture(texture) if texture.is_storage() => {
                [C::StorageImageArrayDynamicIndexing, C::StorageImageArrayNonUniformIndexing]
            }
            _ => [C::SampledImageArrayDynamicIndexing, C::SampledImageArrayNonUniformIndexing],
        };
        self.w.need(dynamic);
        let differs = self.uniformity.varies[index];
        if differs {
            [divergent, C::ShaderNonUniform].into_iter().for_each(|capability| self.w.need(capability));
            [pointer, value]
                .into_iter()
                .take(1 + usize::from(is_loaded))
                .for_each(|id| self.w.decorate(id, Decoration::NonUniform, &[]));
        }
        (value, differs)
    }

    /// The operands with these roles as one scalar or vector, if there are any.
    fn operand(&mut self, operands: Operands<'_>, roles: &[Role]) -> Option<Id> {
        let regs = operands.of(roles);
        let (scalar, components) = (self.ty(*regs.first()?), self.get_all(&regs));
        if roles != [Role::Offset] {
            return Some(self.w.join(scalar, &components));
        }
        let ([component, vector], regs) =
            ([1, regs.len() as u32].map(|width| self.w.signed(scalar, width)), regs.iter());
        let bits = regs.filter_map(|&reg| self.program.regs[reg].constant);
        let components =
            Vec::from_iter(bits.map(|bits| self.w.known(Op::Constant, component, &[bits as u32])));
        Some(self.w.known(Op::ConstantComposite, vector, &components))
    }

    /// The mask of those that there are, and then their values. It is empty if there are none.
    fn optional_operands(&mut self, operands: Operands<'_>) -> Vec<u32> {
        let mut words = vec![0];
        for (role, bit) in [
            (Role::Bias, ImageOperands::BIAS),
            (Role::Level, ImageOperands::LOD),
            (Role::GradientX, ImageOperands::GRAD),
            (Role::GradientY, ImageOperands::GRAD),
            (Role::Offset, ImageOperands::CONST_OFFSET),
            (Role::Sample, ImageOperands::SAMPLE),
        ] {
            if let Some(value) = self.operand(operands, &[role]) {
                words[0] |= bit.bits();
                words.push(value);
            }
        }
        if words.len() > 1 { words } else { Vec::new() }
    }
}
