//! Samplers.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::api::Device;
use crate::base::{Name, Result};
use crate::contract::pitched::PitchedSampler;
use crate::contract::{AddressMode, BorderColor, CompareOp, Filter, SamplerCode, SamplerState};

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
    pub(crate) parts: Arc<SamplerCode>,
    device: Device,
}

impl Device {
    pub(crate) fn check_textures(&self) -> Result<()> {
        ensure!(self.info().features.textures, Unsupported, "{} lacks the feature textures", self.selector());
        self.check_alive()
    }

    /// Makes a sampler. It needs [`Features::textures`](crate::Features).
    pub fn new_sampler(&self, desc: &SamplerDesc<'_>) -> Result<Sampler> {
        let (state, name) = (&desc.state, Name::new("sampler", desc.label));
        let create = || {
            self.check_textures().and_then(|()| state.check(self))?;
            match self.native().graphics() {
                Some(graphics) => self.with_room(|| graphics.create_sampler(state, desc.label)),
                None => Ok(Box::new(PitchedSampler::new(state)) as _),
            }
        };
        let native = create().map_err(|error| error.context(format_args!("create {name}")))?;
        let (compares, all) = (state.compare.is_some(), [state.magnify, state.minify, state.mip_filter]);
        let filters = !compares && (all.contains(&Filter::Linear) || state.anisotropy > 1);
        Ok(Sampler { parts: Arc::new(SamplerCode { name, native, compares, filters }), device: self.clone() })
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
