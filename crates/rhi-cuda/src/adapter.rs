//! Finding the cards, and asking what they can do.

use std::ffi::{CStr, c_int};
use std::sync::{Arc, Weak};

use rhi_core::backend::{Backend, Compiler, NativeAdapter, NativeDevice, Options};
use rhi_core::{AdapterInfo, AdapterKind, HeapUsage, Result, ensure};

use crate::compiler::WARP_SIZE;
use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{CUdevice, CUdevice_attribute as Attribute, CUuuid, Driver, call, dotted};
use crate::external::DESCRIPTORS;
use crate::kernel::{MAX_BINDINGS, MAX_CONSTANTS};
use crate::transfer::DMA;

/// `CU_COMPUTEMODE_PROHIBITED`.
const PROHIBITED: u32 = 2;

/// The backend called `cuda`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cuda;

impl Backend for Cuda {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        let (driver, version) = Driver::get()?;
        let devices = all_cards(driver)?;
        let adapter = |&device: &CUdevice| -> Result<Arc<dyn NativeAdapter>> {
            let card = Card::query(driver, version, device, &devices)
                .map_err(|error| error.context(format_args!("card {device}")))?;
            Ok(Arc::new(CudaAdapter { card: Arc::new(card), adopted: Weak::new() }))
        };
        Ok(devices.iter().map(adapter).collect())
    }

    fn compiler(&self, target: &str) -> Option<Result<Arc<dyn Compiler>>> {
        crate::compiler::named(target)
    }

    fn usual_targets(&self) -> Vec<String> {
        vec!["ptx".into()]
    }
}

pub(crate) fn all_cards(driver: &Driver) -> Result<Vec<CUdevice>> {
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(driver, cuDeviceGetCount(&mut count))? };
    let handle = |ordinal: c_int| {
        let mut device = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(driver, cuDeviceGet(&mut device, ordinal)) }.map(|()| device)
    };
    (0..count).map(handle).collect()
}

/// What is known of a card without a context.
pub(crate) struct Card {
    pub(crate) driver: &'static Driver,
    pub(crate) driver_version: c_int,
    pub(crate) device: CUdevice,
    pub(crate) info: AdapterInfo,
    /// As in `sm_90`.
    pub(crate) architecture: u32,
    pub(crate) multiprocessors: u32,
    pub(crate) max_pitch: u64,
    /// Of one block, static and dynamic together, for a kernel that opts in.
    pub(crate) max_workgroup_memory: u32,
    /// The cards whose memory this one can be given access to.
    pub(crate) peers: Vec<CUdevice>,
    pub(crate) imports_semaphores: bool,
    pub(crate) registers_read_only: bool,
}

impl Card {
    pub(crate) fn query(
        driver: &'static Driver,
        driver_version: c_int,
        device: CUdevice,
        all: &[CUdevice],
    ) -> Result<Self> {
        let get = |attribute: Attribute| {
            let mut value = 0;
            // SAFETY: the pointer is to a local.
            unsafe { call!(driver, cuDeviceGetAttribute(&mut value, attribute, device)) }
                .map(|()| value.cast_unsigned())
        };
        let has = |attribute: Attribute| get(attribute).map(|value| value != 0);
        let (mut name, mut uuid, mut memory) = ([0u8; 256], CUuuid { bytes: [0; 16] }, 0);
        // SAFETY: the pointers are to locals, and the name is given one byte less than it has.
        unsafe {
            call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(driver, cuDeviceGetUuid_v2(&mut uuid, device))?;
            call!(driver, cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let usable = has(Attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)?
            && has(Attribute::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)?;
        ensure!(usable, Unavailable, "{name} shares no address space with the host");
        let mode = get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)?;
        ensure!(
            mode != PROHIBITED,
            Unavailable,
            "{name} is in the compute mode Prohibited; see nvidia-smi --compute-mode"
        );

        let mut info = AdapterInfo::default();
        (info.backend, info.name, info.uuid) = (Cuda.name(), name, Some(bytemuck::cast(uuid.bytes)));
        info.options = vec![DMA];
        info.offer_pitched_textures();
        info.driver = format!("CUDA {}", dotted(driver_version));
        info.kind = if has(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? {
            AdapterKind::Integrated
        } else {
            AdapterKind::Discrete
        };
        // The driver tells no function number, and a GPU is its device's first.
        info.pci_address = Some([
            get(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            0,
        ]);

        let features = &mut info.features;
        (features.timestamps, features.buffer_addresses) = (true, true);
        (features.float16, features.float64, features.int64, features.int64_atomics) =
            (true, true, true, true);
        // Before Volta, threads can only meet at one and the same instruction.
        features.subgroups = get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? >= 7;
        (features.float32_atomics, features.indirect_dispatch) = (true, true);
        features.pinning = has(Attribute::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)?;
        features.transfer_queue = has(Attribute::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)?;
        features.priorities = has(Attribute::CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED)?;
        // Without concurrent access, the host could not touch one buffer while a kernel uses another.
        features.managed_memory = has(Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?;
        if cfg!(unix) {
            features.imports = DESCRIPTORS;
            if has(Attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED)?
                && has(Attribute::CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)?
            {
                features.exports = DESCRIPTORS;
            }
        }

        let limits = &mut info.limits;
        (limits.max_buffer_size, limits.max_binding_size) = (memory as u64, memory as u64);
        // The widest load. A misaligned one would end the context.
        (limits.binding_alignment, limits.max_buffer_alignment) = (16, 4096);
        (limits.max_bindings, limits.max_constants_size) = (MAX_BINDINGS, MAX_CONSTANTS);
        limits.max_workgroup_invocations = get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        limits.max_workgroup_memory = get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        (limits.min_subgroup_size, limits.max_subgroup_size) = (WARP_SIZE, WARP_SIZE);
        limits.max_groups = [
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ];
        limits.max_workgroup_size = [
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ];

        let mut peers = Vec::new();
        for &other in all.iter().filter(|&&other| other != device) {
            let mut can = 0;
            // SAFETY: the pointer is to a local.
            unsafe { call!(driver, cuDeviceCanAccessPeer(&mut can, device, other))? };
            peers.extend((can != 0).then_some(other));
        }
        Ok(Self {
            architecture: get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
                + get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_pitch: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH)?.into(),
            max_workgroup_memory: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
            imports_semaphores: cfg!(unix)
                && has(Attribute::CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED)?,
            registers_read_only: has(Attribute::CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED)?,
            driver,
            driver_version,
            device,
            info,
            peers,
        })
    }
}

pub(crate) struct CudaAdapter {
    card: Arc<Card>,
    /// The application's context, while we have it. Asking there spares the card a second one.
    adopted: Weak<Context>,
}

impl CudaAdapter {
    pub(crate) fn adopted(context: &Arc<Context>) -> Self {
        Self { card: context.card.clone(), adopted: Arc::downgrade(context) }
    }
}

// SAFETY: the limits are the driver's own, or lower.
unsafe impl NativeAdapter for CudaAdapter {
    fn info(&self) -> &AdapterInfo {
        &self.card.info
    }

    /// Only a context can tell, so this is slow while the card has none.
    fn heap_usage(&self) -> Result<HeapUsage> {
        self.adopted.upgrade().map_or_else(|| Context::retain(&self.card), Ok)?.heap_usage()
    }

    fn open(&self, options: &Options) -> Result<Box<dyn NativeDevice>> {
        Ok(Box::new(CudaDevice::new(Context::retain(&self.card)?, options.has(DMA))))
    }
}
