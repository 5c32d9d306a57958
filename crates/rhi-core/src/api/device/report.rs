//! What a device holds, and what it has done.

use std::fmt;
use std::sync::atomic::Ordering;

use crate::api::Device;
use crate::base::{Gauge, Result, check_process, is_forked};
use crate::engine::Group;

/// The bytes that a device holds right now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// In buffers, images and tickets, those that only submitted work keeps alive included.
    pub buffers: u64,
    /// Freed, and kept for new buffers.
    pub cached: u64,
    /// In staging memory, busy or not.
    pub staging: u64,
    /// In uploads that cannot start yet.
    pub spilled: u64,
}

/// What a device has done since it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Submissions to the driver, CrossRHI's own included.
    pub submissions: u64,
    /// Bytes that went through the device's staging memory.
    pub staged_bytes: u64,
    /// Times that the driver was asked to import memory.
    pub imports: u64,
}

/// Where a device's memory has gone, from [`Device::memory_report`]. It prints as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryReport {
    /// What the device holds now, its caches included.
    pub now: MemoryUsage,
    /// The most that each of those numbers has been since the device was opened.
    pub peak: MemoryUsage,
    /// The buffers and images that the device has allocated and the application still holds, most bytes first. A list,
    /// a set or a ticket holds its buffers too.
    pub live: Vec<MemoryGroup>,
    /// The rest of [`MemoryUsage::buffers`]: dropped buffers that work still uses, and the inline bytes of lists.
    pub held_by_work: u64,
    /// How many of the device's [contexts](crate::DeviceDesc::context_limit) have a thread.
    pub contexts: usize,
}

/// The live buffers, or the live images, that have one label.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryGroup {
    /// Their label, if they have one.
    pub label: Option<String>,
    /// Whether they are images.
    pub is_image: bool,
    /// How many there are.
    pub count: u64,
    /// Their bytes.
    pub bytes: u64,
}

impl Device {
    /// The bytes that this device holds. [`Adapter::heap_usage`](crate::Adapter::heap_usage) tells how
    /// full the hardware is.
    pub fn memory_usage(&self) -> MemoryUsage {
        self.read_gauges(Gauge::get)
    }

    /// The live buffers and images by label, the peaks, and what the caches hold.
    ///
    /// ```
    /// # use crossrhi::{BufferDesc, Memory};
    /// # let device = crossrhi::open("cpu")?;
    /// let weights = device.allocate_with(&BufferDesc::new(4096, Memory::Device).label("weights"))?;
    /// let report = device.memory_report()?;
    /// assert_eq!((report.live[0].label.as_deref(), report.live[0].bytes), (Some("weights"), 4096));
    /// println!("{report}");
    /// # Ok::<(), crossrhi::Error>(())
    /// ```
    pub fn memory_report(&self) -> Result<MemoryReport> {
        check_process()?;
        let group = |((is_image, label), [count, bytes]): (Group, [u64; 2])| MemoryGroup {
            label: label.as_deref().map(str::to_owned),
            is_image,
            count,
            bytes,
        };
        let mut live: Vec<_> = self.0.live.groups().into_iter().map(group).collect();
        live.sort_by(|a, b| (b.bytes, &a.label, a.is_image).cmp(&(a.bytes, &b.label, b.is_image)));
        let (now, peak) = (self.memory_usage(), self.read_gauges(Gauge::peak));
        let held_by_work = now.buffers.saturating_sub(live.iter().map(|group| group.bytes).sum());
        Ok(MemoryReport { now, peak, live, held_by_work, contexts: self.0.contexts.in_use() })
    }

    fn read_gauges(&self, read: fn(&Gauge) -> u64) -> MemoryUsage {
        let (heap, device) = (&self.scheduler().heap, &self.0);
        let [buffers, cached, staging, spilled] =
            [&heap.in_use, &heap.cached, &device.staging.total, &device.spilled].map(read);
        MemoryUsage { buffers, cached, staging, spilled }
    }

    /// What this device has done so far.
    pub fn counters(&self) -> Counters {
        Counters {
            submissions: if is_forked() { 0 } else { self.0.scheduler.status.submissions() },
            staged_bytes: self.scheduler().staged_bytes.load(Ordering::Relaxed),
            imports: self.0.importer.count(),
        }
    }
}

impl fmt::Display for MemoryReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { now, peak, live, held_by_work, .. } = self;
        write!(
            f,
            "{:>14} {:>14}\n{:>14} {:>14}  buffers and images",
            "bytes", "peak", now.buffers, peak.buffers
        )?;
        for MemoryGroup { label, is_image, count, bytes } in live {
            let noun =
                [["buffer", "buffers"], ["image", "images"]][usize::from(*is_image)][usize::from(*count > 1)];
            let label = label.as_ref().map_or("with no label".into(), |label| format!("{label:?}"));
            write!(f, "\n{bytes:>14} {:>14}    {count} {noun} {label}", "")?;
        }
        write!(f, "\n{held_by_work:>14} {:>14}    held by unfinished work and lists", "")?;
        let caches = [
            (now.cached, peak.cached, "freed, and kept for new buffers"),
            (now.staging, peak.staging, "staging"),
            (now.spilled, peak.spilled, "uploads that cannot start yet"),
        ];
        caches.iter().try_for_each(|(now, peak, what)| write!(f, "\n{now:>14} {peak:>14}  {what}"))
    }
}
