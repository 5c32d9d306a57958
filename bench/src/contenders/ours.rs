//! CrossRHI, through its short forms.

use anyhow::{Result, ensure};
use crossrhi::{Buffer, CommandList, Device, Memory, Route, Stream};

use super::Scatter;
use crate::race::Contender;

pub(super) fn allocate(device: &Device, bytes: usize) -> Result<Buffer> {
    Ok(device.allocate(bytes as u64, Memory::Device)?)
}

pub fn store(data: &[u8], buffer: &Buffer) -> Result<()> {
    buffer.upload(0, data)?;
    Ok(buffer.device().wait_idle()?)
}

/// One call for each piece, then a wait until the device has them all.
pub struct Upload {
    dst: Buffer,
    scatter: Scatter,
}

impl Upload {
    pub fn new(selector: &str, piece: usize, count: usize) -> Result<Self> {
        let scatter = Scatter { piece, count };
        Ok(Self { dst: allocate(&crossrhi::open(selector)?, scatter.buffer_size())?, scatter })
    }
}

impl Contender for Upload {
    fn run(&mut self, data: &[u8]) -> Result<()> {
        for (offset, piece) in self.scatter.pieces(data) {
            self.dst.upload(offset, piece)?;
        }
        Ok(self.dst.device().wait_idle()?)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.scatter.gather(&self.dst.to_vec()?))
    }
}

pub struct Readback {
    src: Buffer,
    dst: Vec<u8>,
}

impl Readback {
    pub fn new(selector: &str, bytes: usize) -> Result<Self> {
        Ok(Self { src: allocate(&crossrhi::open(selector)?, bytes)?, dst: vec![0; bytes] })
    }
}

impl Contender for Readback {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        store(data, &self.src)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        Ok(self.src.readback(0, &mut self.dst)?)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.dst.clone())
    }
}

/// Records its copies anew, as the peers do, submits them and waits.
pub struct Submit {
    src: Buffer,
    dst: Buffer,
    scatter: Scatter,
    list: CommandList,
    stream: Stream,
}

impl Submit {
    pub fn new(device: &Device, from: Memory, to: Memory, bytes: usize) -> Result<Self> {
        Self::scattered(device, [from, to], Scatter { piece: bytes, count: 1 })
    }

    pub fn scattered(device: &Device, memories: [Memory; 2], scatter: Scatter) -> Result<Self> {
        let [src, dst] = memories.map(|memory| device.allocate(scatter.buffer_size() as u64, memory));
        Ok(Self { src: src?, dst: dst?, scatter, list: device.command_list(), stream: device.stream()? })
    }
}

impl Contender for Submit {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        store(&self.scatter.spread(data), &self.src)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        self.list.clear();
        for piece in self.scatter.offsets().map(|offset| offset..offset + self.scatter.piece as u64) {
            self.list.copy(self.src.slice(piece.clone()), self.dst.slice(piece))?;
        }
        Ok(self.stream.submit(&self.list)?.wait()?)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.scatter.gather(&self.dst.to_vec()?))
    }
}

/// The two submissions of a staged copy: one device's copy to host memory, then another's from host memory.
pub struct Legs([Submit; 2]);

impl Legs {
    pub fn new(src: &Device, dst: &Device, bytes: usize) -> Result<Self> {
        Ok(Self([
            Submit::new(src, Memory::Device, Memory::Readback, bytes)?,
            Submit::new(dst, Memory::Upload, Memory::Device, bytes)?,
        ]))
    }
}

impl Contender for Legs {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.0.iter_mut().try_for_each(|leg| leg.prepare(data))
    }

    fn run(&mut self, data: &[u8]) -> Result<()> {
        self.0.iter_mut().try_for_each(|leg| leg.run(data))
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        let (first, second) = (self.0[0].result()?, self.0[1].result()?);
        ensure!(first == second, "the two copies have moved different bytes");
        Ok(second)
    }
}

/// A copy between two devices, by a given route.
pub struct Transfer {
    src: Buffer,
    dst: Buffer,
    route: Route,
}

impl Transfer {
    pub fn new(src: &Device, dst: &Device, route: Route, bytes: usize) -> Result<Self> {
        Ok(Self { src: allocate(src, bytes)?, dst: allocate(dst, bytes)?, route })
    }

    /// From an exportable buffer, so that another device on the card can read it in place.
    pub fn shared(src: &Device, dst: &Device, bytes: usize) -> Result<Self> {
        let src = src.allocate_with(&crossrhi::BufferDesc::new(bytes as u64, Memory::Device).exportable())?;
        Ok(Self { src, dst: allocate(dst, bytes)?, route: Route::Direct })
    }
}

impl Contender for Transfer {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        store(data, &self.src)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        Ok(crossrhi::copy_via(&self.src, &self.dst, self.route)?.wait()?)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.dst.to_vec()?)
    }
}
