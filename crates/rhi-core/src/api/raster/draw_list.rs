//! Draws that are recorded apart from a pass, and kept.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::api::{Buffer, Device, RenderPass, ResourceSet};
use crate::base::{Error, Name, Result};
use crate::contract::{Format, Pass, Step};

/// The formats and the samples of the targets that a [`DrawList`] draws to.
#[derive(Clone, Debug)]
#[must_use]
pub struct DrawListDesc<'a> {
    pub(super) label: Option<&'a str>,
    pub(super) colors: SmallVec<[Format; 8]>,
    pub(super) depth: Option<Format>,
    pub(super) samples: u32,
}

impl Default for DrawListDesc<'_> {
    fn default() -> Self {
        Self { label: None, colors: SmallVec::new(), depth: None, samples: 1 }
    }
}

impl<'a> DrawListDesc<'a> {
    /// No targets yet, with one sample.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the list in messages.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Adds the next colour target.
    pub fn color(mut self, format: Format) -> Self {
        self.colors.push(format);
        self
    }

    /// Sets the depth target.
    pub fn depth(mut self, format: Format) -> Self {
        self.depth = Some(format);
        self
    }

    /// Sets the samples that the targets have.
    pub fn samples(mut self, count: u32) -> Self {
        self.samples = count;
        self
    }

    pub(super) fn check_count(&self, device: &Device) -> Result<()> {
        let (count, max) = (self.colors.len(), device.info().limits.max_color_targets);
        ensure!(count > 0 || self.depth.is_some(), InvalidUsage, "it has no target");
        ensure!(
            count <= max as usize,
            InvalidUsage,
            "{count} colour targets exceed the limit max_color_targets ({max})"
        );
        Ok(())
    }

    /// Refuses the targets of a pipeline or a draw list, unless they are these, which are a pass's.
    pub(super) fn check_same(
        &self,
        mut colors: impl Iterator<Item = Format>,
        depth: Option<Format>,
        samples: u32,
    ) -> Result<()> {
        let differ = |target: fmt::Arguments<'_>, formats: [Option<Format>; 2]| {
            let [theirs, ours] =
                formats.map(|format| format.map_or("none".into(), |format| format!("{format:?}")));
            Err(error!(InvalidUsage, "its {target} is {theirs}, and that of the pass {ours}"))
        };
        for index in 0..=self.colors.len() {
            let formats = [colors.next(), self.colors.get(index).copied()];
            if formats[0] != formats[1] {
                return differ(format_args!("colour target {index}"), formats);
            }
        }
        if depth != self.depth {
            return differ(format_args!("depth target"), [depth, self.depth]);
        }
        ensure!(
            samples == self.samples,
            InvalidUsage,
            "it has {samples} samples, and the pass {}",
            self.samples
        );
        Ok(())
    }
}

/// Checked draws that any number of passes can [run](RenderPass::draw_list), in any frame. Clones are the same list.
///
/// Record one for what does not change from frame to frame, or one on each thread for parts of a large pass. It owns what
/// it uses. wgpu calls it a render bundle.
///
/// ```
/// # use crossrhi::{DrawListDesc, Format, ImageDesc, RenderPassDesc, RenderPipelineDesc};
/// # let Ok(device) = crossrhi::open("vulkan") else { return Ok(()) };
/// # const COVER: &str = "
/// #     @vertex fn place(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
/// #         return vec4(array(vec2f(-1), vec2f(3, -1), vec2f(-1, 3))[i], 0, 1);
/// #     }
/// #     @fragment fn paint() -> @location(0) vec4f { return vec4f(1); }";
/// # let (place, paint) = (crossrhi::compile_shader(&device, COVER, "place")?, crossrhi::compile_shader(&device, COVER, "paint")?);
/// # let pipeline = device.new_render_pipeline(&RenderPipelineDesc::new(&place).fragment(&paint).color(Format::R8Unorm))?;
/// let mut draws = device.record_draws(&DrawListDesc::new().color(Format::R8Unorm))?;
/// draws.set_pipeline(&pipeline)?;
/// draws.draw(0..3, 0..1)?;
/// let draws = draws.into_draw_list()?;
///
/// let picture = device.new_image(&ImageDesc::d2(Format::R8Unorm, [1, 1]).target())?;
/// let mut pass = device.render_pass(&RenderPassDesc::new().color(&picture))?;
/// pass.draw_list(&draws)?;
/// let mut list = device.command_list();
/// list.render(pass)?;
/// device.stream()?.submit(&list)?;
/// assert_eq!(picture.to_vec::<u8>()?, [255]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[derive(Clone)]
pub struct DrawList(Arc<Recorded>);

struct Recorded {
    pass: Arc<Pass>,
    formats: DrawListDesc<'static>,
    /// The top left and the bottom right of all of its scissors, if it has any.
    scissors: Option<[[u32; 2]; 2]>,
    /// The application's handles for what it uses.
    _held: (Vec<Buffer>, Vec<ResourceSet>),
    name: Name,
    device: Device,
}

impl Device {
    /// Starts a pass that has formats in place of targets, and ends with [`RenderPass::into_draw_list`].
    pub fn record_draws(&self, desc: &DrawListDesc<'_>) -> Result<RenderPass> {
        let name = Name::new("draw list", desc.label);
        let checked = self.check_renders().and_then(|()| desc.check_count(self));
        checked.map_err(|error| error.context(format_args!("begin {name}")))?;
        let pass = Pass { extent: [self.info().limits.max_target_extent; 2], ..Pass::default() };
        let formats = DrawListDesc {
            label: None,
            colors: desc.colors.clone(),
            depth: desc.depth,
            samples: desc.samples,
        };
        Ok(RenderPass::new(self, name, pass, formats, Vec::new()))
    }
}

impl RenderPass {
    /// Ends a pass from [`Device::record_draws`].
    pub fn into_draw_list(mut self) -> Result<DrawList> {
        let mut finish = || {
            ensure!(!self.has_targets(), InvalidUsage, "it has targets; start it with record_draws");
            ensure!(
                self.pass.scopes.is_empty(),
                InvalidUsage,
                "it has scopes; put them around it, in the pass"
            );
            self.pass.finish()
        };
        finish().map_err(|error| error.context(format_args!("finish {}", self.name)))?;
        let Self { pass, formats, buffers, sets, name, device, .. } = self;
        let corners = pass.steps().iter().filter_map(|step| match *step {
            Step::Scissor([x, y, width, height]) => Some([[x, y], [x + width, y + height]]),
            _ => None,
        });
        let scissors = corners
            .reduce(|[a, b], [c, d]| [[a[0].min(c[0]), a[1].min(c[1])], [b[0].max(d[0]), b[1].max(d[1])]]);
        Ok(DrawList(Arc::new(Recorded {
            pass: Arc::new(pass),
            formats,
            scissors,
            _held: (buffers, sets),
            name,
            device,
        })))
    }

    /// Makes the draws of `list`, whose formats and samples are those of the targets.
    ///
    /// The list starts with no pipeline, sets, constants or buffers, and the pass has none afterwards. The two share the
    /// rest of what is set, such as the viewport.
    pub fn draw_list(&mut self, list: &DrawList) -> Result<()> {
        let Recorded { pass, formats, scissors, name, device, .. } = &*list.0;
        let check = || {
            ensure!(self.has_targets(), InvalidUsage, "a draw list cannot hold another");
            self.device.check_owns(device)?;
            self.formats.check_same(formats.colors.iter().copied(), formats.depth, formats.samples)?;
            scissors.map_or(Ok(()), |[start, end]| {
                self.check_scissor(start, [end[0] - start[0], end[1] - start[1]])
            })
        };
        check().map_err(|error: Error| self.blame(format_args!("run {name}"), error))?;
        self.pass.note_draw_list(pass);
        let step = Step::DrawList(self.pass.draw_lists.len());
        self.pass.lists.steps.push(step);
        self.pass.draw_lists.push(pass.clone());
        self.draw_lists.push(list.clone());
        self.bindings = Default::default();
        Ok(())
    }
}

impl DrawList {
    /// The list's device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The list's label.
    pub fn label(&self) -> Option<&str> {
        self.0.name.label()
    }
}

impl fmt::Debug for DrawList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DrawList")
            .field("name", &self.0.name)
            .field("steps", &self.0.pass.steps().len())
            .finish()
    }
}
