//! Samplers.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::backend::NativeSampler;
use crate::name::Name;
use crate::{Device, Result, ensure};

/// How texels are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest one is taken.
    #[default]
    Nearest,
    /// The neighbours are weighed by their distance.
    Linear,
}

/// What a sampler gives outside the image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The texel at the edge.
    #[default]
    Clamp,
    /// The image again.
    Repeat,
    /// The image again, mirrored each time.
    Mirror,
    /// The sampler's [`BorderColor`].
    Border,
}

/// The colour around an image that gives floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BorderColor {
    /// All channels are 0.
    #[default]
    Transparent,
    /// Alpha is 1, and the rest 0.
    Black,
    /// All channels are 1.
    White,
}

/// A test of a new value against a stored one: `Less` passes where the new one is less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are the description")]
pub enum CompareOp {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

/// A sampler's settings, which are within the device's limits. [`SamplerDesc`] describes each.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are those of the builder")]
pub struct SamplerState {
    pub magnify: Filter,
    pub minify: Filter,
    pub mip_filter: Filter,
    pub address: [AddressMode; 3],
    pub border: BorderColor,
    pub lod: RangeInclusive<f32>,
    pub lod_bias: f32,
    pub anisotropy: u32,
    pub compare: Option<CompareOp>,
}

/// How to make a sampler.
#[derive(Clone, Debug)]
#[must_use]
pub struct SamplerDesc<'a> {
    state: SamplerState,
    label: Option<&'a str>,
}

impl<'a> SamplerDesc<'a> {
    /// Filters in this way within and between all mips, and clamps to the edge.
    pub fn new(filter: Filter) -> Self {
        let state = SamplerState {
            magnify: filter,
            minify: filter,
            mip_filter: filter,
            address: Default::default(),
            border: BorderColor::default(),
            lod: 0.0..=32.0,
            lod_bias: 0.0,
            anisotropy: 1,
            compare: None,
        };
        Self { state, label: None }
    }

    /// Names the sampler in messages and debuggers.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// The filter where a texel is larger than a pixel.
    pub fn magnify(mut self, filter: Filter) -> Self {
        self.state.magnify = filter;
        self
    }

    /// The filter where a texel is smaller than a pixel.
    pub fn minify(mut self, filter: Filter) -> Self {
        self.state.minify = filter;
        self
    }

    /// The filter between mips.
    pub fn mip_filter(mut self, filter: Filter) -> Self {
        self.state.mip_filter = filter;
        self
    }

    /// What lies outside the image, along each of its axes.
    pub fn address(mut self, modes: [AddressMode; 3]) -> Self {
        self.state.address = modes;
        self
    }

    /// The colour of [`AddressMode::Border`].
    pub fn border(mut self, border: BorderColor) -> Self {
        self.state.border = border;
        self
    }

    /// Keeps the level of detail, which counts mips, in this range.
    pub fn lod(mut self, range: RangeInclusive<f32>) -> Self {
        self.state.lod = range;
        self
    }

    /// Adds this to the level of detail, up to [`Limits::max_lod_bias`](crate::Limits) either way.
    pub fn lod_bias(mut self, bias: f32) -> Self {
        self.state.lod_bias = bias;
        self
    }

    /// Takes up to this many samples along a slant: 1 to [`Limits::max_anisotropy`](crate::Limits).
    pub fn anisotropy(mut self, samples: u32) -> Self {
        self.state.anisotropy = samples;
        self
    }

    /// Makes it a comparison sampler, which tests the shader's depth against each texel's.
    pub fn compare(mut self, test: CompareOp) -> Self {
        self.state.compare = Some(test);
        self
    }
}

/// How a shader reads an image. Clones are the same sampler.
#[derive(Clone)]
pub struct Sampler {
    pub(super) parts: Arc<Parts>,
    device: Device,
}

/// The part of a sampler that submitted work keeps alive.
pub(super) struct Parts {
    pub(super) name: Name,
    pub(super) native: Box<dyn NativeSampler>,
    pub(super) compares: bool,
    /// It can only read formats that can be filtered.
    pub(super) filters: bool,
}

impl Device {
    /// Makes a sampler. It needs [`Features::textures`](crate::Features).
    pub fn new_sampler(&self, desc: &SamplerDesc<'_>) -> Result<Sampler> {
        let (state, name) = (&desc.state, Name::new("sampler", desc.label));
        let create = || {
            let graphics = self.graphics()?;
            state.check(self)?;
            self.with_room(|| graphics.create_sampler(state, desc.label))
        };
        let native = create().map_err(|error| error.context(format_args!("create {name}")))?;
        let (compares, all) = (state.compare.is_some(), [state.magnify, state.minify, state.mip_filter]);
        let filters = !compares && (all.contains(&Filter::Linear) || state.anisotropy > 1);
        Ok(Sampler { parts: Arc::new(Parts { name, native, compares, filters }), device: self.clone() })
    }
}

impl SamplerState {
    fn check(&self, device: &Device) -> Result<()> {
        let (Self { lod, lod_bias, anisotropy, .. }, limits) = (self, &device.info().limits);
        let (max_bias, max) = (limits.max_lod_bias, limits.max_anisotropy);
        ensure!(
            0.0 <= *lod.start() && lod.start() <= lod.end() && lod.end().is_finite(),
            InvalidUsage,
            "the levels of detail {lod:?} are no finite range from 0 up"
        );
        ensure!(
            (0.0..=max_bias as f32).contains(&lod_bias.abs()),
            InvalidUsage,
            "the bias {lod_bias} exceeds the limit max_lod_bias ({max_bias})"
        );
        ensure!(
            (1..=max).contains(anisotropy),
            InvalidUsage,
            "the anisotropy {anisotropy} lies outside 1 to the limit max_anisotropy ({max})"
        );
        Ok(())
    }
}

impl Sampler {
    /// The sampler's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The sampler's label.
    pub fn label(&self) -> Option<&str> {
        self.parts.name.label()
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").field("name", &self.parts.name).field("device", &self.device).finish()
    }
}
