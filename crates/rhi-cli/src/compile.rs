//! `rhi compile`: checks a WGSL kernel or shader, and builds it for a target that need not be on this machine.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use crossrhi::Access;
use crossrhi::reflect::{EntryLayout, ResourceKind, ResourceLayout};

use crate::console;
use crate::files::Output;
use crate::source::Source;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// What to write: spirv, c, cuda-c, amdgcn-c, ptx, or a card such as sm_90 or gfx90a [default: only check]
    #[arg(short, long)]
    target: Option<String>,
    /// The file to write [default: standard output]. A failure leaves an existing file as it was
    #[arg(short, long, value_name = "FILE", requires = "target")]
    out: Option<PathBuf>,
}

pub(crate) fn run(Arguments { source, target, out }: &Arguments) -> Result<ExitCode> {
    let (input, text) = source.read()?;
    let compiled = crossrhi::compile_for(target.as_deref().unwrap_or("spirv"), &source.desc(&text))?;
    if target.is_none() {
        return console::print(&describe(&compiled.layout)?).map(|()| ExitCode::SUCCESS);
    }

    let output = Output::open(out.as_deref().unwrap_or("-".as_ref()), Some(&input))?;
    ensure!(
        !(output.is_stdout() && io::stdout().is_terminal() && compiled.code.contains(&0)),
        "the code is binary, and standard output is a terminal; name a file with --out"
    );
    output.write_whole(&compiled.code)
}

/// What a dispatch or a draw must pass.
fn describe(layout: &EntryLayout) -> Result<String> {
    let mut text = String::new();
    match layout {
        EntryLayout::Kernel(kernel) => {
            let [x, y, z] = kernel.workgroup_size;
            writeln!(text, "workgroup size: {x} x {y} x {z}\nconstants: {} bytes", kernel.constants_size)?;
            for (index, resource) in kernel.resources.iter().enumerate() {
                if kernel.bindings.is_empty() {
                    writeln!(text, "{resource}: {}", needs(resource))?;
                } else {
                    writeln!(text, "buffer {index}: {}", needs(resource))?;
                }
            }
        }
        EntryLayout::Shader(shader) => {
            let stage = format!("{:?}", shader.stage).to_lowercase();
            writeln!(text, "stage: {stage}\nconstants: {} bytes", shader.constants_size)?;
            for resource in &shader.resources {
                writeln!(text, "{resource}: {}", needs(resource))?;
            }
            for (side, varyings) in [("input", &shader.inputs), ("output", &shader.outputs)] {
                for varying in varyings {
                    writeln!(text, "{side} {varying}: {} x {:?}", varying.components, varying.scalar)?;
                }
            }
        }
        other => writeln!(text, "{other:?}")?,
    }
    Ok(text)
}

fn needs(resource: &ResourceLayout) -> String {
    let used = |access| if access == Access::Read { "read" } else { "read and written" };
    let each = match resource.kind {
        ResourceKind::Uniform(buffer) | ResourceKind::Storage(buffer) if !buffer.is_used => "not used".into(),
        ResourceKind::Uniform(buffer) | ResourceKind::Storage(buffer) => {
            format!("{}, at least {} bytes", used(buffer.access), buffer.min_size)
        }
        ResourceKind::Image(view) if view.depth => format!("{:?} depth image", view.kind),
        ResourceKind::Image(view) => format!("{:?} image of {:?}", view.kind, view.scalar),
        ResourceKind::StorageImage { view, format, access } => {
            format!("{:?} storage image of {format:?}, {}", view.kind, used(access))
        }
        ResourceKind::Sampler { compares: Some(true) } => "comparison sampler".into(),
        ResourceKind::Sampler { .. } => "sampler".into(),
        other => format!("{other:?}"),
    };
    if resource.count == 1 { each } else { format!("{} x {each}", resource.count) }
}
