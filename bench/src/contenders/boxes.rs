//! Packed bytes on their way into boxes of a plane: a column of a table, or the glyphs of an atlas.

use std::hint::black_box;
use std::ops::Range;

use anyhow::{Result, ensure};
use crossrhi::{Buffer, CopyLayout, Device, Format, Image, ImageDesc, Schedule, UploadBatch};

use super::ours::{allocate, store};
use crate::race::Contender;

#[derive(Clone, Copy)]
struct Rectangle {
    origin: [usize; 2],
    extent: [usize; 2],
}

/// Rows of bytes, and disjoint boxes in them.
pub struct Plane {
    pitch: usize,
    height: usize,
    boxes: Vec<Rectangle>,
}

impl Plane {
    pub fn column(rows: usize, width: usize, pitch: usize) -> Self {
        Self {
            pitch,
            height: rows,
            boxes: vec![Rectangle { origin: [pitch - width, 0], extent: [width, rows] }],
        }
    }

    /// Glyphs with sides of 8 to 48, a byte apart on shelves 4,096 wide. They arrive in no order.
    pub fn glyphs(count: usize, height: usize) -> Result<Self> {
        const PITCH: usize = 4096;
        const SIDE: usize = 48;
        let (mut random, mut next, mut boxes) = (fastrand::Rng::with_seed(3), [0, 0], Vec::new());
        for _ in 0..count {
            let extent = [random.usize(8..=SIDE), random.usize(8..=SIDE)];
            if next[0] + extent[0] > PITCH {
                next = [0, next[1] + SIDE + 1];
            }
            boxes.push(Rectangle { origin: next, extent });
            next[0] += extent[0] + 1;
        }
        ensure!(next[1] + SIDE <= height, "{count} glyphs do not fit in {height} rows");
        random.shuffle(&mut boxes);
        Ok(Self { pitch: PITCH, height, boxes })
    }

    /// The bytes in all the boxes.
    pub fn bytes(&self) -> usize {
        self.boxes.iter().map(|one| one.extent[0] * one.extent[1]).sum()
    }

    fn size(&self) -> usize {
        self.pitch * self.height
    }

    /// Each box, with its range of the packed bytes.
    fn packed(&self) -> impl Iterator<Item = (Rectangle, Range<usize>)> {
        self.boxes.iter().scan(0, |end, &one| {
            let start = *end;
            *end += one.extent[0] * one.extent[1];
            Some((one, start..*end))
        })
    }

    fn rows(&self, one: Rectangle) -> impl Iterator<Item = Range<usize>> {
        let Rectangle { origin: [x, y], extent: [width, height] } = one;
        (y..y + height).map(move |row| row * self.pitch + x).map(move |start| start..start + width)
    }

    fn layout(
        &self,
        Rectangle { origin: [x, y], extent: [width, height] }: Rectangle,
    ) -> (CopyLayout, [u64; 3]) {
        (CopyLayout::plane(self.pitch as u64).at([x as u64, y as u64, 0]), [width as u64, height as u64, 1])
    }

    /// The boxes' bytes, packed. All others must be zeros.
    fn gather(&self, mut plane: Vec<u8>) -> Result<Vec<u8>> {
        let mut packed = Vec::with_capacity(self.bytes());
        for row in self.boxes.iter().flat_map(|&one| self.rows(one)) {
            packed.extend_from_slice(&plane[row.clone()]);
            plane[row].fill(0);
        }
        ensure!(plane.iter().fold(0, |any, byte| any | byte) == 0, "bytes outside the boxes have changed");
        Ok(packed)
    }
}

/// A plain loop that copies row after row in ordinary memory.
pub struct HostLoop<'a> {
    plane: &'a Plane,
    dst: Vec<u8>,
}

impl<'a> HostLoop<'a> {
    pub fn new(plane: &'a Plane) -> Self {
        Self { plane, dst: vec![0; plane.size()] }
    }
}

impl Contender for HostLoop<'_> {
    fn run(&mut self, data: &[u8]) -> Result<()> {
        let dst = black_box(&mut self.dst);
        for (one, packed) in self.plane.packed() {
            let rows = self.plane.rows(one).zip(data[packed].chunks(one.extent[0]));
            rows.for_each(|(row, bytes)| dst[row].copy_from_slice(bytes));
        }
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        self.plane.gather(self.dst.clone())
    }
}

#[derive(Clone, Copy)]
pub enum Method {
    /// One batch of strided uploads into a buffer.
    Upload,
    /// One batch of uploads into regions of an image.
    ImageUpload,
    /// One list of strided copies from a packed buffer.
    Copy,
}

enum Ends {
    Upload(Buffer),
    ImageUpload(Image),
    Copy { src: Buffer, dst: Buffer },
}

/// CrossRHI, from the first box's description until the device has them all.
pub struct Ours<'a> {
    plane: &'a Plane,
    device: Device,
    ends: Ends,
}

impl<'a> Ours<'a> {
    /// The destination has been written once, so that a run touches no new page of it.
    pub fn new(device: &Device, plane: &'a Plane, method: Method) -> Result<Self> {
        let zeros = vec![0u8; plane.size()];
        let buffer = || allocate(device, zeros.len()).and_then(|dst| store(&zeros, &dst).map(|()| dst));
        let ends = match method {
            Method::Upload => Ends::Upload(buffer()?),
            Method::Copy => Ends::Copy { src: allocate(device, plane.bytes())?, dst: buffer()? },
            Method::ImageUpload => {
                let extent = [plane.pitch as u32, plane.height as u32];
                let image = device.new_image(&ImageDesc::d2(Format::R8Unorm, extent))?;
                image.upload(&zeros)?;
                Ends::ImageUpload(image)
            }
        };
        device.wait_idle()?;
        Ok(Self { plane, device: device.clone(), ends })
    }
}

impl Contender for Ours<'_> {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        if let Ends::Copy { src, .. } = &self.ends { store(data, src) } else { Ok(()) }
    }

    fn run(&mut self, data: &[u8]) -> Result<()> {
        let batch = match &self.ends {
            Ends::Upload(dst) => self.plane.packed().fold(UploadBatch::new(), |batch, (one, packed)| {
                let (layout, extent) = self.plane.layout(one);
                batch.write_strided(&data[packed], CopyLayout::PACKED, dst, layout, extent)
            }),
            Ends::ImageUpload(dst) => self.plane.packed().fold(UploadBatch::new(), |batch, (one, packed)| {
                let Rectangle { origin: [x, y], extent: [width, height] } = one;
                let region = dst.region([x as u32, y as u32, 0], [width as u32, height as u32, 1]);
                batch.write_image(&data[packed], region)
            }),
            Ends::Copy { src, dst } => {
                let mut list = self.device.command_list();
                for (one, packed) in self.plane.packed() {
                    let (layout, extent) = self.plane.layout(one);
                    let src = src.slice(packed.start as u64..packed.end as u64);
                    list.copy_strided(src, CopyLayout::PACKED, dst, layout, extent)?;
                }
                return Ok(self.device.stream()?.submit(&list)?.wait()?);
            }
        };
        Ok(self.device.upload_with(batch, &Schedule::new())?.wait()?)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        self.plane.gather(match &self.ends {
            Ends::Upload(dst) | Ends::Copy { dst, .. } => dst.to_vec()?,
            Ends::ImageUpload(dst) => dst.to_vec()?,
        })
    }
}
