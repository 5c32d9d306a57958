//! The transfer kernels, which do in one launch what would take the driver many calls.

use std::iter;
use std::sync::Arc;

use rhi_core::Result;
use rhi_core::backend::{Arena, CopyTable, Piece, Signature, TransferKernel, TransferLaunch};

use crate::context::Context;
use crate::kernel::{CudaKernel, Launch};
use crate::memory::{Block, Kind};
use crate::module::RawModule;

/// The option that leaves all copies and fills to the driver's own calls.
pub(crate) const DMA: &str = "dma";

/// Core's `kernels.c`, which `cargo xtask kernels` compiles. The driver finishes it for the card.
const PTX: &[u8] = include_bytes!("transfer.ptx");
const TABLE_BLOCK: u64 = 1 << 20;

pub(crate) struct TransferKernels {
    /// By their numbers.
    kernels: Vec<CudaKernel>,
    /// Pinned memory for tables. A wait gives it back and must not block, so empty blocks stay until they are trimmed.
    tables: Arc<Arena<Block>>,
    context: Arc<Context>,
}

impl TransferKernels {
    /// `None` if the driver refuses them, as it does where its PTX compiler is off or missing. This is done when a
    /// device opens, since loading a module may wait for the whole card.
    pub(crate) fn load(context: &Arc<Context>) -> Option<Arc<Self>> {
        let load = || {
            // SAFETY: the image is PTX.
            let module = unsafe { RawModule::new(context, PTX) }?;
            let kernel = |kernel: &TransferKernel| Ok(module.kernel(Signature::of(&kernel.desc()))?.1);
            TransferKernel::ALL.iter().map(kernel).collect::<Result<_>>()
        };
        let kernels = load().inspect_err(|error| tracing::debug!("no transfer kernels: {error}")).ok()?;
        Some(Arc::new(Self { kernels, tables: Arena::new(TABLE_BLOCK, u64::MAX), context: context.clone() }))
    }

    pub(crate) fn launch(&self, launch: &TransferLaunch) -> Result<Launch> {
        self.kernels[launch.kernel as usize].launch(&launch.dispatch, iter::empty(), &launch.constants)
    }

    /// The launch that makes the copies in `table`, and the memory that it reads that from.
    pub(crate) fn scatter(&self, table: CopyTable<'_>) -> Result<(Launch, Piece<Block>)> {
        let (bytes, kind) = (table.bytes(), Kind::Pinned { write_combined: true });
        let piece =
            self.tables.take_bytes(bytes.len() as u64, 8, |size| Block::new(&self.context, kind, size))?;
        // SAFETY: the piece has room for the table, and nothing else uses it.
        unsafe { piece.block().write(piece.offset(), bytes) };
        Ok((self.launch(&table.launch(piece.block().address + piece.offset()))?, piece))
    }

    pub(crate) fn trim(&self) {
        self.tables.trim();
    }
}
