//! Two processes take turns on one buffer, which crosses by descriptor, as the fences do.
//!
//! ```sh
//! cargo run --example two_processes -- vulkan
//! ```

fn main() -> anyhow::Result<()> {
    cfg_select! {
        unix => unix::main(),
        _ => anyhow::bail!("descriptors exist only on Unix"),
    }
}

#[cfg(unix)]
mod unix {
    use std::io::{IoSlice, IoSliceMut};
    use std::mem::MaybeUninit;
    use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::process::Command;

    use anyhow::{Context, Result, bail, ensure};
    use crossrhi::{
        BufferDesc, Device, ExternalMemory, Fence, FenceHandle, HandleKind, Memory, MemoryHandle, Schedule,
        SubmitDesc,
    };
    use rustix::net::{
        self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
    };

    const SIZE: u64 = 1 << 20;
    /// The plain numbers that go with a descriptor.
    type Numbers = [u64; 5];

    pub(super) fn main() -> Result<()> {
        let mut arguments = std::env::args().skip(1);
        let device = crossrhi::open(&arguments.next().unwrap_or_else(|| "vulkan".into()))?;
        if arguments.next().is_some() {
            return second(&device, std::io::stdin().as_fd());
        }
        let (ours, theirs) = UnixStream::pair()?;
        let mut child = Command::new(std::env::current_exe()?)
            .args([device.selector(), "second"])
            .stdin(OwnedFd::from(theirs))
            .spawn()?;
        let outcome = first(&device, ours.as_fd());
        drop(ours);
        let status = child.wait()?;
        outcome?;
        ensure!(status.success(), "the second process failed ({status})");
        println!("{}: both processes saw each other's bytes in one buffer", device.selector());
        Ok(())
    }

    /// Fills the first half, and reads the second once the other process has copied it there.
    fn first(device: &Device, socket: BorrowedFd<'_>) -> Result<()> {
        let buffer = device.allocate_with(&BufferDesc::new(SIZE, Memory::Device).exportable())?;
        // SAFETY: each process starts its work after the other's fence.
        let memory = unsafe { buffer.export(HandleKind::OpaqueFd) }?;
        let MemoryHandle::OpaqueFd(fd) = &memory.handle else { bail!("unexpected {:?}", memory.handle) };
        let memory_type = memory.memory_type.map_or(u64::MAX, u64::from);
        send(
            socket,
            fd,
            [memory.allocation_size, memory.offset, memory.size, memory.dedicated.into(), memory_type],
        )?;

        let mut list = device.command_list();
        list.fill(buffer.slice(..SIZE / 2), 0xC0FF_EE00u32)?;
        send_fence(socket, &device.stream()?.submit(&list)?)?;

        let copied = Schedule::new().after(&receive_fence(socket)?);
        let words = buffer.slice(SIZE / 2..).readback_async_with::<u32>(&copied)?.wait()?;
        ensure!(words.iter().all(|&word| word == 0xC0FF_EE00), "the second half was not written");
        Ok(())
    }

    fn second(device: &Device, socket: BorrowedFd<'_>) -> Result<()> {
        let (fd, [allocation_size, offset, size, dedicated, memory_type]) = receive(socket)?;
        let mut memory = ExternalMemory::new(MemoryHandle::OpaqueFd(fd), allocation_size);
        (memory.offset, memory.size, memory.dedicated) = (offset, size, dedicated != 0);
        memory.memory_type = memory_type.try_into().ok();
        // SAFETY: that is how the exporter described it, and the work below waits for the exporter's fence.
        let buffer = unsafe { device.import(memory) }?;

        let mut list = device.command_list();
        list.copy(buffer.slice(..size / 2), buffer.slice(size / 2..))?;
        let copied =
            device.stream()?.submit_with(&list, &SubmitDesc::new().after(&receive_fence(socket)?))?;
        send_fence(socket, &copied)?;
        // Work ends with its process.
        Ok(copied.wait()?)
    }

    fn send_fence(socket: BorrowedFd<'_>, fence: &Fence) -> Result<()> {
        match fence.export()? {
            FenceHandle::Pipe(fd) => send(socket, &fd, Numbers::default()),
            other => bail!("unexpected {other:?}"),
        }
    }

    fn receive_fence(socket: BorrowedFd<'_>) -> Result<Fence> {
        Ok(Fence::import(FenceHandle::Pipe(receive(socket)?.0))?)
    }

    fn send(socket: BorrowedFd<'_>, fd: &OwnedFd, numbers: Numbers) -> Result<()> {
        let (fds, mut space) = ([fd.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&fds));
        net::sendmsg(
            socket,
            &[IoSlice::new(bytemuck::bytes_of(&numbers))],
            &mut control,
            net::SendFlags::empty(),
        )?;
        Ok(())
    }

    fn receive(socket: BorrowedFd<'_>) -> Result<(OwnedFd, Numbers)> {
        let (mut numbers, mut space) =
            (Numbers::default(), [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let bytes = &mut [IoSliceMut::new(bytemuck::bytes_of_mut(&mut numbers))];
        net::recvmsg(socket, bytes, &mut control, net::RecvFlags::WAITALL)?;
        let fd = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
            _ => None,
        });
        Ok((fd.context("the other process has gone")?, numbers))
    }
}
