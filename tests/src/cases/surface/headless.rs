//! Surfaces with no window.

use crossrhi::raw_window_handle::{
    DisplayHandle, HandleError, HasDisplayHandle, HasWindowHandle, WindowHandle,
};
use crossrhi::{ColorSpace, ErrorKind, Format, PresentMode, Surface, SurfaceDesc};

use super::{SIZE, Screen, behaviour, desc, next};
use crate::cases::gate::hold;
use crate::check::{fails, refused, same_bytes};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    let own = cases!["surface":
        device(a_description_is_checked_and_has_defaults),
        device(the_screen_is_ordered_and_poisoned_as_any_image),
        device(a_window_without_handles_or_a_device_without_windows_is_refused),
    ];
    [behaviour::cases!["headless", open], own].concat()
}

struct Headless;

fn open(target: &Target) -> Verdict<(Surface, Headless)> {
    Ok((target.open()?.new_headless_surface(&desc())?, Headless))
}

impl Screen for Headless {
    fn resize(&self, surface: &mut Surface, size: [u32; 2]) -> Verdict {
        Ok(surface.resize(size)?)
    }

    fn shows(&self, surface: &Surface, pixels: &[u8], what: &str) -> Verdict {
        same_bytes(&surface.screen().expect("it has an area").to_vec()?, pixels, what);
        Ok(())
    }
}

fn a_description_is_checked_and_has_defaults(target: &Target) -> Verdict {
    let device = target.open()?;
    let create = |desc: SurfaceDesc<'_>| device.new_headless_surface(&desc);
    refused(create(desc().frames_in_flight(0)), &["view", "1 to 8", "not 0"]);
    refused(create(desc().frames_in_flight(9)), &["not 9"]);
    refused(create(SurfaceDesc::new([u32::MAX, 0])), &["4294967295", "max_image_extent_2d"]);
    fails(create(desc().format(Format::Bc1Unorm)), ErrorKind::Unsupported, &["Bc1Unorm"]);

    let mut surface = create(SurfaceDesc::new([0, 0]))?;
    assert_eq!((surface.format(), surface.present_mode()), (Format::Rgba8Srgb, PresentMode::Vsync));
    assert!(surface.acquire()?.is_none() && surface.screen().is_none());
    surface.resize(SIZE)?;
    let info = *next(&mut surface)?.image().info();
    assert_eq!((info.target, info.storage), (device.info().features.rendering, false));

    surface.set_color_space(ColorSpace::ExtendedLinearSrgb)?;
    assert_eq!(
        (next(&mut surface)?.image().format(), surface.formats()),
        (Format::Rgba16Float, &[Format::Rgba16Float][..])
    );
    fails(
        create(desc().color_space(ColorSpace::Hdr10)),
        ErrorKind::Unsupported,
        &["Bgra8Unorm", "Rgb10a2Unorm"],
    );

    if device.format_support(Format::Rgba8Unorm).storage {
        let mut surface = create(desc().format(Format::Rgba8Unorm).storage())?;
        assert!(next(&mut surface)?.image().info().storage);
        assert!(surface.formats().iter().all(|&format| device.format_support(format).storage));
    }
    Ok(())
}

fn the_screen_is_ordered_and_poisoned_as_any_image(target: &Target) -> Verdict {
    let mut surface = open(target)?.0;
    let (screen, frame) = (surface.screen().expect("it has an area").clone(), next(&mut surface)?);
    assert!(screen.to_vec::<u32>()?.iter().all(|&pixel| pixel == 0));
    let (event, cleared) = hold(surface.device(), |list| list.clear_image(frame.image(), [1.0; 4]))?;
    frame.present()?;
    drop(event);
    assert_eq!(screen.to_vec::<u8>(), Err(fails(cleared.wait(), ErrorKind::Cancelled, &[])));
    Ok(())
}

/// A window as it is while an Android application is suspended.
struct Suspended;

impl HasDisplayHandle for Suspended {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        Ok(DisplayHandle::android())
    }
}

impl HasWindowHandle for Suspended {
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        Err(HandleError::Unavailable)
    }
}

fn a_window_without_handles_or_a_device_without_windows_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kind, word) = match device.info().features.presentation {
        true => (ErrorKind::Unavailable, "no handle"),
        false => (ErrorKind::Unsupported, "presentation"),
    };
    fails(device.new_surface(Suspended, &desc()), kind, &["view", device.selector(), word]);
    Ok(())
}
