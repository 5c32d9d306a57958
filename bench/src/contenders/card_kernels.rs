//! Saxpy and a tiled product of matrices, from WGSL and from CUDA C, launched the same way.
//!
//! Each byte of the data becomes one float. All sums are whole numbers below 2^24, so they are exact and can be undone.

use anyhow::{Result, ensure};
use crossrhi::Access::{Read, ReadWrite};
use crossrhi::cuda::{self, KernelDesc, Module};
use crossrhi::{Buffer, CommandList, Device, Dispatch, Kernel, Memory};

use crate::race::Contender;

const SAXPY_GROUP: u32 = 256;
const TILE: u32 = 16;

#[derive(Clone, Copy)]
pub enum Language {
    Wgsl,
    CudaC,
}

/// # Safety
/// `desc` fits its kernel in `card_kernels.cu`, whose dispatches must be given buffers of the sizes that they name.
unsafe fn compile(device: &Device, language: Language, wgsl: &str, desc: &KernelDesc<'_>) -> Result<Kernel> {
    Ok(match language {
        Language::Wgsl => crossrhi::compile(device, wgsl, "main")?,
        Language::CudaC => {
            let image = cuda::compile_c(device, include_str!("card_kernels.cu"), &[])?;
            // SAFETY: NVRTC made the image, and the caller vouches for the rest.
            unsafe { Module::load(device, &image)?.kernel(desc)? }
        }
    })
}

/// One dispatch, several times in one list, so that the time is the kernel's and not the launch's.
struct Repeated {
    list: CommandList,
    /// Takes the data.
    input: Buffer,
}

impl Repeated {
    fn new(dispatch: &Dispatch<'_>, launches: u32, input: &Buffer) -> Result<Self> {
        let mut list = input.device().command_list();
        (0..launches).try_for_each(|_| list.dispatch_with(dispatch))?;
        Ok(Self { list, input: input.clone() })
    }

    fn prepare(&self, data: &[u8]) -> Result<()> {
        self.input.upload(0, &data.iter().copied().map(f32::from).collect::<Vec<_>>())?;
        Ok(self.input.device().wait_idle()?)
    }

    fn run(&self) -> Result<()> {
        Ok(self.input.device().stream()?.submit(&self.list)?.wait()?)
    }
}

fn bytes(floats: impl Iterator<Item = f32>) -> Result<Vec<u8>> {
    let byte = |float: f32| {
        ensure!(f32::from(float as u8) == float, "{float} was no byte of the data");
        Ok(float as u8)
    };
    floats.map(byte).collect()
}

pub struct Saxpy {
    work: Repeated,
    launches: u32,
    launched: u32,
}

impl Saxpy {
    const A: f32 = 3.0;

    fn x(index: usize) -> f32 {
        (1 + index % 13) as f32
    }

    pub fn new(device: &Device, language: Language, count: u32, launches: u32) -> Result<Self> {
        let desc =
            KernelDesc::new("saxpy", [SAXPY_GROUP, 1, 1]).pointer(Read).slice(ReadWrite).value::<f32>();
        // SAFETY: those are its parameters, and `x` is as long as `y`.
        let kernel = unsafe {
            compile(device, language, include_str!("../../../tests/kernels/wgsl/saxpy.wgsl"), &desc)
        }?;
        let x = device.buffer_from(&(0..count as usize).map(Self::x).collect::<Vec<_>>(), Memory::Device)?;
        let y = device.allocate(x.size(), Memory::Device)?;
        let dispatch = Dispatch::new(&kernel, [count.div_ceil(SAXPY_GROUP), 1, 1])
            .buffer(&x)
            .buffer(&y)
            .constants(&Self::A);
        Ok(Self { work: Repeated::new(&dispatch, launches, &y)?, launches, launched: 0 })
    }
}

impl Contender for Saxpy {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.launched = 0;
        self.work.prepare(data)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        self.launched += self.launches;
        self.work.run()
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        let y = self.work.input.to_vec::<f32>()?.into_iter();
        bytes(y.enumerate().map(|(index, y)| y - self.launched as f32 * Self::A * Self::x(index)))
    }
}

/// Multiplies the data by a triangle of ones, which gives the running sums of its rows.
pub struct Matmul {
    work: Repeated,
    product: Buffer,
    side: usize,
}

impl Matmul {
    pub fn new(device: &Device, language: Language, side: u32, launches: u32) -> Result<Self> {
        let desc = KernelDesc::new("matmul", [TILE, TILE, 1]).pointer(Read).pointer(Read).pointer(ReadWrite);
        let desc = desc.value::<u32>().value::<u32>().value::<u32>();
        // SAFETY: those are its parameters, and each matrix has `side` rows and columns.
        let kernel = unsafe {
            compile(device, language, include_str!("../../../tests/kernels/wgsl/matmul.wgsl"), &desc)
        }?;
        let triangle: Vec<_> =
            (0..side * side).map(|index| f32::from(index / side <= index % side)).collect();
        let b = device.buffer_from(&triangle, Memory::Device)?;
        let (a, product) =
            (device.allocate(b.size(), Memory::Device)?, device.allocate(b.size(), Memory::Device)?);
        let (tiles, shape) = (side.div_ceil(TILE), [side; 3]);
        let dispatch = Dispatch::new(&kernel, [tiles, tiles, 1])
            .buffer(&a)
            .buffer(&b)
            .buffer(&product)
            .constants(&shape);
        Ok(Self {
            work: Repeated::new(&dispatch, launches, &a)?,
            product: product.clone(),
            side: side as usize,
        })
    }
}

impl Contender for Matmul {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.work.prepare(data)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        self.work.run()
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        let sums = self.product.to_vec::<f32>()?;
        bytes(
            (0..sums.len())
                .map(|index| sums[index] - if index % self.side == 0 { 0.0 } else { sums[index - 1] }),
        )
    }
}
