//! One frame, from its acquisition until it is presented or dropped.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::api::{Image, Stream};
use crate::base::{Result, is_forked};
use crate::contract::NativeCommand;
use crate::engine::{Fence, Unavailable};

/// An image to fill and [present](Self::present). Dropping it shows nothing.
#[must_use = "nothing is shown until the frame is presented"]
pub struct Frame {
    pub(super) image: Image,
    pub(super) show: Show,
    pub(super) stream: Stream,
    /// Tells the surface of the frame's last work.
    pub(super) ending: Arc<OnceLock<Fence>>,
}

/// How a frame is shown.
pub(super) enum Show {
    Command(NativeCommand),
    CopyTo(Image),
}

impl Frame {
    /// The frame's image, which starts as all zeros. On a device that draws, it is a target.
    ///
    /// It expires with the frame. Work that was submitted by then runs, and any later use, through a clone or
    /// a list, is `InvalidUsage`.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// The width and height of the image. A window may dictate them.
    pub fn extent(&self) -> [u32; 2] {
        let [width, height, _] = self.image.extent();
        [width, height]
    }

    /// Shows the image, after all work on it that has been submitted, on any stream or device.
    ///
    /// The fence ends when the device has finished with the frame. If any of the image is poisoned, nothing is
    /// shown and the fence fails. The call may wait for the display, but not for an [`Event`](crate::Event).
    pub fn present(self) -> Result<Fence> {
        let (image, mut list) = (&self.image, self.stream.device().command_list());
        let recorded = match &self.show {
            Show::Command(command) => list.present(image, command.clone()),
            Show::CopyTo(screen) => list.copy_image(image, screen),
        };
        let fence = recorded.and_then(|()| self.stream.submit_last(&list, &[image], Unavailable::Expired));
        let fence = fence.map_err(|error| error.context(format_args!("present {}", image.name())))?;
        Ok(self.ending.get_or_init(|| fence).clone())
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        if is_forked() {
            return;
        }
        self.ending.get_or_init(|| {
            let resource = self.image.bytes().resource();
            resource.storage.availability.leave(Unavailable::Expired);
            // Work looks at the availability and notes itself under the tracker's lock, so none is missed.
            Fence::after_all(&resource.users())
        });
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame").field("image", &self.image).finish_non_exhaustive()
    }
}
