//! Python's dispatches and transfers, beside Rust's and Taichi's. Each Python runs in a child that takes its turns.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use crossrhi::{HostBuffer, Memory};

use super::INCREMENT;
use crate::race::{medians, timed};
use crate::rows::Context;
use crate::table::{self, Figure, Line, Target};

/// As in `jobs.py`.
const CALLS: u32 = 1000;
const BYTES: usize = 64 << 20;

struct Python(RefCell<(Child, BufReader<ChildStdout>)>);

impl Python {
    fn start(program: &Path, library: &str, selector: &str) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(["-c", include_str!("jobs.py"), library, selector, INCREMENT]);
        // Taichi would otherwise ask its makers' server for the latest version.
        command.env("TI_SKIP_VERSION_CHECK", "ON");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("it has no output")?);
        Ok(Self(RefCell::new((child, answers))))
    }

    fn time(&self, job: &str) -> Result<Duration> {
        let (child, answers) = &mut *self.0.borrow_mut();
        writeln!(child.stdin.as_mut().context("it has no input")?, "{job}")?;
        let answer = answers.lines().find_map(|line| line.ok()?.strip_prefix("took ")?.parse().ok());
        answer.map(Duration::from_nanos).with_context(|| format!("Python ended in the job {job}"))
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        drop(self.0.get_mut().0.wait());
    }
}

pub fn dispatches(context: &Context) -> Result<Vec<Line>> {
    let Some(program) = &context.python else {
        return Ok(vec![table::not_run("Dispatches from Python", "it needs `--python`")]);
    };
    let (mut lines, limit) = (Vec::new(), Duration::from_micros(3));
    for selector in ["cpu", "vulkan"] {
        let (python, device) = (Python::start(program, "crossrhi", selector)?, crossrhi::open(selector)?);
        let (count, kernel) =
            (device.allocate(4, Memory::Device)?, crossrhi::compile(&device, INCREMENT, "main")?);
        let submit = |_| {
            let mut list = device.command_list();
            list.dispatch(&kernel, &[count.slice(..)], &1u32.to_ne_bytes(), [1; 3])?;
            device.stream()?.submit(&list).map(drop)
        };
        let mut in_rust = || {
            let time = timed(|| Ok((0..CALLS).try_for_each(submit)?));
            ensure!(count.to_vec::<u32>()? == [CALLS], "the count is wrong");
            count.upload(0, &[0u32])?;
            time
        };
        let times = medians(21, [&mut || python.time("record"), &mut || python.time("call"), &mut in_rust])?;
        let ([record, call, rust], work) =
            (times.map(|time| time / CALLS), format!("Call a kernel from Python, `{selector}`"));
        lines.push(table::duration(&format!("Record a dispatch from Python, `{selector}`"), record, limit));
        lines.push(table::duration(&work, call, limit));
        lines.push(Figure::time(&work, call).beside(
            "Rust, a list and a submission each",
            rust,
            Target::Cost,
        ));
    }
    Ok(lines)
}

/// NumPy asks for huge pages, so Rust's side is a [`HostBuffer`], which does too.
pub fn transfers(context: &Context) -> Result<Vec<Line>> {
    let Some(program) = &context.python else {
        return Ok(vec![table::not_run("Transfers from Python", "it needs `--python`")]);
    };
    let has_taichi = Command::new(program).args(["-m", "pip", "show", "taichi"]).output()?.status.success();
    let mut lines = Vec::new();
    for selector in ["cpu", "vulkan", "vulkan+staged"] {
        let (python, device) = (Python::start(program, "crossrhi", selector)?, crossrhi::open(selector)?);
        let taichi = (has_taichi && !selector.contains('+'))
            .then(|| Python::start(program, "taichi", selector))
            .transpose()?;
        let in_taichi = |job: &str| taichi.as_ref().map_or(Ok(Duration::ZERO), |taichi| taichi.time(job));
        let (mut data, mut out) = (HostBuffer::new(BYTES as u64)?, HostBuffer::new(BYTES as u64)?);
        fastrand::fill(&mut data);
        let buffer = device.buffer_from(&data, Memory::Device)?;
        let checked =
            |time: Duration, bytes: &[u8]| (*bytes == *data).then_some(time).context("the bytes are wrong");

        // What a new page costs varies widely in a virtual machine, so this takes many rounds.
        let times = medians(
            61,
            [
                &mut || python.time("upload"),
                &mut || {
                    let time = timed(|| Ok(buffer.upload(0, &data).and_then(|()| device.wait_idle())?))?;
                    checked(time, &buffer.to_vec()?)
                },
                &mut || python.time("new"),
                &mut || {
                    let mut made = None;
                    let time = timed(|| {
                        Ok(made.insert(device.buffer_from(&data, Memory::Device)?).device().wait_idle()?)
                    })?;
                    checked(time, &made.context("nothing was made")?.to_vec()?)
                },
                &mut || python.time("fetch"),
                &mut || {
                    let mut fetched = None;
                    let time =
                        timed(|| Ok(buffer.readback(0, fetched.insert(HostBuffer::new(BYTES as u64)?))?))?;
                    checked(time, &fetched.context("nothing was fetched")?)
                },
                &mut || python.time("readback"),
                &mut || checked(timed(|| Ok(buffer.readback(0, &mut out)?))?, &out),
                &mut || in_taichi("upload"),
                &mut || in_taichi("fetch"),
            ],
        )?;
        let calls = [
            ("a.copy_from(x)", Some(("from_numpy", times[8]))),
            ("device.array(x)", None),
            ("a.numpy()", Some(("to_numpy", times[9]))),
            ("a.numpy(out)", None),
        ];
        for ((call, peer), pair) in calls.into_iter().zip(times.chunks(2)) {
            let figure = Figure {
                work: format!("`{call}` of 64 MiB, `{selector}`"),
                time: pair[0],
                bytes: Some(BYTES),
            };
            lines.push(figure.beside("Rust", pair[1], Target::Speed(0.95)));
            let peer = peer.filter(|_| taichi.is_some());
            lines.extend(
                peer.map(|(name, time)| figure.beside(&format!("Taichi `{name}`"), time, Target::Speed(4.0))),
            );
        }
    }
    lines.extend((!has_taichi).then(|| table::not_run("Taichi's transfers", "it is not installed")));
    Ok(lines)
}
