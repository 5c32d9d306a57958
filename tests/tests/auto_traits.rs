//! The handles can cross threads and outlive any scope. This file fails by not compiling.

use crossrhi::{
    Adapter, Buffer, BufferSet, BufferSlice, CommandList, Completion, Device, DrawList, Error, Event, Fence,
    HostBuffer, ImageTable, Kernel, Loan, Mapped, MappedMut, MappedWrite, Mirror, Pinned, Plan, ReadbackData,
    Registry, Stream, Ticket,
};

const fn handle<T: Clone + Send + Sync + 'static>() {}
const fn shared<T: Send + Sync + 'static>() {}
const fn sent<T: Send + 'static>() {}
const fn copied<T: Copy + Send + Sync>() {}
const fn error<T: std::error::Error>() {}
const fn awaited<T: IntoFuture<IntoFuture: Send + 'static>>() {}

const _: () = {
    handle::<Adapter>();
    handle::<Buffer>();
    handle::<BufferSet>();
    handle::<Completion>();
    handle::<Device>();
    handle::<DrawList>();
    handle::<Error>();
    handle::<Fence>();
    handle::<ImageTable>();
    handle::<Kernel>();
    handle::<Registry>();
    handle::<Stream>();

    shared::<CommandList>();
    shared::<Event>();
    shared::<HostBuffer>();
    shared::<Loan<Vec<u32>>>();
    shared::<Mirror<u32>>();
    shared::<Plan>();

    sent::<Mapped<u32>>();
    sent::<MappedMut<u32>>();
    sent::<MappedWrite<u32>>();
    sent::<Pinned<HostBuffer>>();
    sent::<ReadbackData<u32>>();
    sent::<Ticket<u32>>();

    copied::<BufferSlice<'_>>();
    error::<Error>();
    awaited::<Fence>();
    awaited::<Ticket<u32>>();
};
