//! What an application can say about a dispatch.

use bytemuck::Pod;

use crate::api::{Binding, BufferSet, BufferSlice, Call, Constants, Kernel, ResourceSet, bytes_of};
use crate::base::InlineList;

/// A dispatch in full, for [`CommandList::dispatch_with`](crate::CommandList::dispatch_with).
///
/// Each call of [`buffer`](Self::buffer) or [`bytes`](Self::bytes) fills the kernel's next binding. Or
/// else [`resources`](Self::resources) binds whole sets, by the locations in the kernel's code.
///
/// ```
/// # use crossrhi::{Dispatch, Memory};
/// # let device = crossrhi::open("cpu")?;
/// const WEIGH: &str = "
///     @group(0) @binding(0) var<storage> weights: array<f32>;
///     @group(0) @binding(1) var<storage, read_write> values: array<f32>;
///     var<immediate> offset: f32;
///
///     @compute @workgroup_size(1)
///     fn main(@builtin(global_invocation_id) id: vec3u) {
///         values[id.x] = values[id.x] * weights[id.x] + offset;
///     }";
/// let weigh = crossrhi::compile(&device, WEIGH, "main")?;
/// let values = device.buffer_from(&[1.0f32, 2.0], Memory::Device)?;
///
/// let dispatch = Dispatch::new(&weigh, [2, 1, 1]).bytes(&[3.0f32, 4.0]).buffer(&values).constants(&0.5f32);
/// let mut list = device.command_list();
/// list.dispatch_with(&dispatch)?;
/// device.stream()?.submit(&list)?;
/// assert_eq!(values.to_vec::<f32>()?, [3.5, 8.5]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Dispatch<'a> {
    pub(super) call: Call<'a>,
    pub(super) bindings: InlineList<Binding<'a>, 4>,
    pub(super) reached: InlineList<&'a BufferSet, 1>,
    pub(super) sets: InlineList<(u32, &'a ResourceSet), 4>,
    pub(super) indirect: Option<BufferSlice<'a>>,
}

impl<'a> Dispatch<'a> {
    /// Runs `kernel` on a grid of `groups` workgroups.
    pub fn new(kernel: &'a Kernel, groups: [u32; 3]) -> Self {
        let (bindings, reached, sets) = Default::default();
        Self { call: Call::new(kernel, groups, &[]), bindings, reached, sets, indirect: None }
    }

    /// Runs `kernel` on a grid whose three `u32` counts the device reads from `groups`, which starts at a
    /// multiple of 4. If one exceeds [`Limits::max_groups`](crate::Limits), nothing runs. If their product exceeds
    /// `max_total_groups`, the submission fails. It needs [`Features::indirect_dispatch`](crate::Features).
    pub fn indirect(kernel: &'a Kernel, groups: impl Into<BufferSlice<'a>>) -> Self {
        Self { indirect: Some(groups.into()), ..Self::new(kernel, [1; 3]) }
    }

    /// Binds `set` as the set of this `number`, in place of any given before.
    pub fn resources(mut self, number: u32, set: &'a ResourceSet) -> Self {
        self.sets = self.sets.iter().copied().filter(|(other, _)| *other != number).collect();
        self.sets.push((number, set));
        self
    }

    /// Binds a buffer, or a slice of one.
    pub fn buffer(mut self, slice: impl Into<BufferSlice<'a>>) -> Self {
        self.bindings.push(Binding::Buffer(slice.into()));
        self
    }

    /// Binds a copy of `data`, of up to 64 KiB, in place of a buffer that the kernel only reads.
    pub fn bytes<T: Pod>(mut self, data: &'a [T]) -> Self {
        self.bindings.push(Binding::Bytes(bytes_of(data)));
        self
    }

    /// Sets the constants, from a plain value or a slice.
    pub fn constants<T: Constants + ?Sized>(mut self, value: &'a T) -> Self {
        self.call.launch.constants = value.as_constants();
        self
    }

    /// Declares buffers that the kernel reaches by [address](crate::Buffer::address). They are ordered and
    /// kept alive as bound ones are.
    pub fn reaching(mut self, set: &'a BufferSet) -> Self {
        self.reached.push(set);
        self
    }

    /// Chooses the workgroup size, if the kernel's [layout](crate::KernelLayout::max_invocations) allows that.
    pub fn workgroup_size(mut self, size: [u32; 3]) -> Self {
        self.call.launch.workgroup_size = size;
        self
    }

    /// Sizes the kernel's dynamic workgroup memory, up to its [limit](crate::KernelLayout::max_workgroup_memory).
    pub fn workgroup_memory(mut self, bytes: u32) -> Self {
        self.call.launch.workgroup_memory = bytes;
        self
    }
}
