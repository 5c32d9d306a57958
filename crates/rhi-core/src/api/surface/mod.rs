//! Surfaces.
//!
//! A frame's image is new at each acquisition, whatever lies behind it, and presenting is its last use in the
//! order. The next frame is acquired only once the driver has that. So a backend has one image out at a time,
//! and never presents and acquires at once.

pub(super) mod desc;
pub(super) mod frame;
pub(super) mod window;

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use raw_window_handle::{HasDisplayHandle, HasWindowHandle};

use self::frame::Show;
use crate::api::{Device, Frame, Image, Stream, StreamDesc, SurfaceDesc};
use crate::base::{
    MAX_SLEEP, Name, QueuedDrop, Result, ensure_may_block, in_driver, is_forked, may_block, uninterrupted,
};
use crate::contract::{
    ColorSpace, Format, NativeSurface, PresentMode, SurfaceConfig, SurfaceSupport, SurfaceWindow,
};
use crate::engine::{Fence, State};

/// How long dropping a surface waits for a frame that will end by itself.
const GRACE: Duration = Duration::from_secs(2);

/// Where frames are shown: a window, or for a headless surface an image.
///
/// ```
/// # use crossrhi::SurfaceDesc;
/// # let device = crossrhi::open("cpu")?;
/// let mut surface = device.new_headless_surface(&SurfaceDesc::new([1, 1]))?;
/// if let Some(frame) = surface.acquire()? {
///     let mut list = device.command_list();
///     list.clear_image(frame.image(), [0.0, 0.0, 1.0, 1.0])?;
///     device.stream()?.submit(&list)?;
///     frame.present()?;
/// }
/// assert_eq!(surface.screen().unwrap().to_vec::<u8>()?, [0, 0, 255, 255]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
///
/// The window is let go when the surface has been dropped, and so have its frames' images, the lists that use
/// them and their work. Until then, it may take no other surface. Dropping the surface waits for that work,
/// unless it is behind an [`Event`](crate::Event).
pub struct Surface {
    output: Output,
    support: SurfaceSupport,
    config: SurfaceConfig,
    /// Those of the colour space in `config`.
    formats: Vec<Format>,
    frames_in_flight: usize,
    /// The last work of each frame that may be unfinished, oldest first.
    in_flight: VecDeque<Fence>,
    /// That of the newest frame, once it has been presented or dropped.
    newest: Option<Arc<OnceLock<Fence>>>,
    stream: Stream,
    name: Name,
}

enum Output {
    Window(QueuedDrop<Box<dyn NativeSurface>>),
    /// What was last presented. There is none while the surface has no area.
    Headless(Option<Image>),
}

impl Device {
    /// Makes a surface that owns `window`, which is usually an `Arc` of winit's. For one that cannot be given
    /// away, see [`BorrowedWindow`](crate::BorrowedWindow). On macOS and iOS, call this on the main thread.
    ///
    /// It is `Unsupported` unless the device has [`Features::presentation`](crate::Features) and can present to
    /// this window. Another adapter may then be able to.
    pub fn new_surface(
        &self,
        window: impl HasDisplayHandle + HasWindowHandle + Send + Sync + 'static,
        desc: &SurfaceDesc<'_>,
    ) -> Result<Surface> {
        Surface::new(self, desc, || {
            ensure!(
                self.info().features.presentation,
                Unsupported,
                "the device lacks the feature presentation"
            );
            // The handles may point into the owner, which must not move after giving them.
            let owner = Arc::new(window);
            let (display, window) = window::handles(&owner)?;
            let (window, graphics) = (SurfaceWindow { display, window, owner }, self.graphics()?);
            // SAFETY: raw-window-handle promises that the handles are valid while their owner lives.
            let (native, support) = in_driver(|| unsafe { graphics.create_surface(window) })?;
            Ok((Output::Window(self.scheduler().frees().wrap(native)), support))
        })
    }

    /// Makes a surface whose window is an [image](Surface::screen). Every device can.
    pub fn new_headless_surface(&self, desc: &SurfaceDesc<'_>) -> Result<Surface> {
        let is_plain = |format: &Format| !format.is_depth() && !format.is_compressed();
        let hdr = [
            (ColorSpace::ExtendedLinearSrgb, Format::Rgba16Float),
            (ColorSpace::Hdr10, Format::Rgb10a2Unorm),
        ];
        let plain = Format::ALL.iter().copied().filter(is_plain).map(|format| (ColorSpace::Srgb, format));
        let support = SurfaceSupport {
            formats: plain.chain(hdr).collect(),
            present_modes: vec![PresentMode::Latest, PresentMode::Immediate, PresentMode::AdaptiveVsync],
            storage: true,
            srgb_views: true,
            transparent: true,
        };
        Surface::new(self, desc, || Ok((Output::Headless(None), support)))
    }
}

impl Surface {
    fn new(
        device: &Device,
        desc: &SurfaceDesc<'_>,
        open: impl FnOnce() -> Result<(Output, SurfaceSupport)>,
    ) -> Result<Self> {
        let name = Name::new("surface", desc.label);
        let create = || {
            let (output, mut support) = open()?;
            let config = desc.config(device, &mut support)?;
            let mut stream = StreamDesc::new().label("present");
            stream.presents = matches!(output, Output::Window(_));
            let (stream, formats) = (device.new_stream_with(&stream)?, Vec::new());
            let (frames_in_flight, in_flight, name) =
                (desc.frames_in_flight as usize, VecDeque::new(), name.clone());
            let mut surface = Self {
                output,
                support,
                config,
                formats,
                frames_in_flight,
                in_flight,
                newest: None,
                stream,
                name,
            };
            surface.configure(config).map(|()| surface)
        };
        create().map_err(|error| error.context(format_args!("create {name} on {}", device.selector())))
    }

    /// The next frame, or `None` if there is none now: ask again at the next redraw. That is so while the window
    /// is minimised or the display takes no frames, and while the last frame is behind an [`Event`](crate::Event).
    ///
    /// `None` can come at once, so do not ask in a tight loop: a minimised window's next resize is the time to ask.
    ///
    /// It blocks until there is room [in flight](SurfaceDesc::frames_in_flight), and for the display. The last frame
    /// must have been presented or dropped.
    pub fn acquire(&mut self) -> Result<Option<Frame>> {
        self.next_frame().map_err(|error| error.context(format_args!("acquire a frame of {}", self.name)))
    }

    fn next_frame(&mut self) -> Result<Option<Frame>> {
        ensure_may_block("acquiring a frame")?;
        if !self.make_room()? || self.config.extent.contains(&0) {
            return Ok(None);
        }
        let (device, config, label) = (self.stream.device(), &self.config, self.name.label());
        let (image, show) = match &mut self.output {
            Output::Headless(None) => return Ok(None),
            Output::Headless(Some(screen)) => {
                let mut desc = config.image_desc(device, config.extent);
                desc.label = label;
                (device.new_image(&desc)?, Show::CopyTo(screen.clone()))
            }
            Output::Window(native) => {
                device.scheduler().status.observe(native.take_failure())?;
                let frame_info = |extent| config.image_desc(device, extent).check(device);
                // SAFETY: `configure` has checked the settings, and `make_room` has seen to the last frame.
                let acquired = device.with_room(|| unsafe { native.acquire(config, &frame_info) })?;
                let Some(acquired) = acquired else { return Ok(None) };
                // SAFETY: the backend vouches for the image, and its last frame has expired.
                let image = unsafe { Image::of_frame(device, acquired.image, acquired.info, label) };
                (image, Show::Command(acquired.present))
            }
        };
        let ending = self.newest.insert(Arc::default()).clone();
        Ok(Some(Frame { image, show, stream: self.stream.clone(), ending }))
    }

    /// Waits until the last frame is with the driver or over, and few enough are unfinished. Returns false if
    /// that needs the application's help.
    fn make_room(&mut self) -> Result<bool> {
        if let Some(newest) = &self.newest {
            ensure!(
                newest.get().is_some(),
                InvalidUsage,
                "the last frame has been neither presented nor dropped"
            );
            self.in_flight.extend(newest.get().cloned());
            self.newest = None;
        }
        while let Some(last) = self.in_flight.back().filter(|last| last.state() < State::Issued) {
            self.device().check_alive()?;
            if last.is_gated() {
                return Ok(false);
            }
            last.pause_unless(State::Placed, MAX_SLEEP, || self.device().check_alive().is_err());
        }
        let excess = (self.in_flight.len() + 1).saturating_sub(self.frames_in_flight);
        // A failure stays with its fence.
        uninterrupted(|| self.in_flight.drain(..excess).for_each(|frame| drop(frame.wait())));
        self.device().check_alive().map(|()| true)
    }

    /// Sets the extent of later frames, in pixels. With a side of 0, there are none.
    ///
    /// Most window systems dictate the extent, and frames then follow the window unasked. Wayland does not, so pass
    /// on each extent that the window reports, and take the extent of a frame from its image.
    pub fn resize(&mut self, extent: [u32; 2]) -> Result<()> {
        self.change("resize", SurfaceConfig { extent, ..self.config })
    }

    /// Sets the format of later frames to one of the [`formats`](Self::formats).
    pub fn set_format(&mut self, format: Format) -> Result<()> {
        self.change("set the format of", SurfaceConfig { format, ..self.config })
    }

    /// Sets the colour space of later frames to one of the [`color_spaces`](Self::color_spaces). Their format stays if
    /// that space has it, and else becomes the space's first.
    pub fn set_color_space(&mut self, color_space: ColorSpace) -> Result<()> {
        let format = match self.support.formats.contains(&(color_space, self.config.format)) {
            true => Ok(self.config.format),
            false => self.support.default_format(color_space),
        };
        let format =
            format.map_err(|error| error.context(format_args!("set the colour space of {}", self.name)))?;
        self.change("set the colour space of", SurfaceConfig { color_space, format, ..self.config })
    }

    /// Sets when later frames reach the screen. [`present_mode`](Self::present_mode) tells what came of it.
    pub fn set_present_mode(&mut self, mode: PresentMode) {
        self.config.present_mode = self.support.nearest(mode);
    }

    fn change(&mut self, doing: &str, config: SurfaceConfig) -> Result<()> {
        if config == self.config {
            return Ok(());
        }
        self.configure(config).map_err(|error| error.context(format_args!("{doing} {}", self.name)))
    }

    fn configure(&mut self, config: SurfaceConfig) -> Result<()> {
        let (device, formats, format) =
            (self.stream.device(), self.support.formats_in(config.color_space), config.format);
        ensure!(formats.contains(&format), Unsupported, "it has no {format:?} (it has: {formats:?})");
        let desc = config.image_desc(device, config.extent.map(|side| side.max(1)));
        desc.check(device)?;
        if let Output::Headless(screen) = &mut self.output {
            *screen = (!config.extent.contains(&0)).then(|| device.new_image(&desc)).transpose()?;
        }
        (self.config, self.formats) = (config, formats);
        Ok(())
    }

    /// The format of the next frame.
    pub fn format(&self) -> Format {
        self.config.format
    }

    /// The formats that frames can have in the current colour space.
    pub fn formats(&self) -> &[Format] {
        &self.formats
    }

    /// The colour space of the next frame.
    pub fn color_space(&self) -> ColorSpace {
        self.config.color_space
    }

    /// The colour spaces that frames can have. Any but `Srgb` means that the display takes HDR.
    pub fn color_spaces(&self) -> Vec<ColorSpace> {
        self.support.color_spaces()
    }

    /// When the next frame will reach the screen.
    pub fn present_mode(&self) -> PresentMode {
        self.config.present_mode
    }

    /// What a headless surface shows: the image that presenting copies each frame to. A change of extent or format
    /// makes a new one. It is `None` for a window, and for a surface with no area.
    pub fn screen(&self) -> Option<&Image> {
        match &self.output {
            Output::Window(_) => None,
            Output::Headless(screen) => screen.as_ref(),
        }
    }

    /// The surface's label.
    pub fn label(&self) -> Option<&str> {
        self.name.label()
    }

    /// The surface's device.
    pub fn device(&self) -> &Device {
        self.stream.device()
    }
}

impl Drop for Surface {
    /// Waiting lets the window go on this thread, and before the next surface wants it.
    fn drop(&mut self) {
        if matches!(self.output, Output::Window(_)) && may_block() && !is_forked() {
            let frames = self.in_flight.iter().chain(self.newest.iter().filter_map(|newest| newest.get()));
            frames.filter(|frame| !frame.is_gated()).for_each(|frame| drop(frame.wait_timeout(GRACE)));
            self.device().scheduler().frees().flush_until(Instant::now() + GRACE);
        }
    }
}

impl fmt::Debug for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Surface").field("name", &self.name).field("config", &self.config))
            .field("device", self.device())
            .finish_non_exhaustive()
    }
}
