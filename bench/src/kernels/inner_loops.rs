//! The inner loops that NVIDIA's and AMD's compilers make of the suite's kernels, beside those of the same kernels by hand.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use crossrhi::CompileDesc;
use crossrhi::reflect::EntryLayout;

use super::suite::{WORKS, Work};
use crate::rows::Context;
use crate::table::{self, Line};

const PEER: &str = "the same by hand, with no checks";

struct Gpu {
    target: &'static str,
    /// The environment variable that names the disassembler, and that program's options.
    disassembler: (&'static str, &'static [&'static str]),
    read: fn(&str) -> Option<Instruction>,
}

const GPUS: [Gpu; 2] = [
    Gpu { target: "sm_90", disassembler: ("RHI_NVDISASM", &["--print-code"]), read: read_nvidia },
    Gpu { target: "gfx90a", disassembler: ("RHI_OBJDUMP", &["-d", "--symbolize-operands"]), read: read_amd },
];

#[derive(Default)]
struct Instruction {
    /// If this is set, the line is only a label.
    label: Option<String>,
    jumps_to: Option<String>,
    /// The operations on floats that it does.
    floats: u64,
    spills: bool,
}

fn read_nvidia(line: &str) -> Option<Instruction> {
    if let Some(label) = line.strip_suffix(':') {
        return Some(Instruction { label: Some(label.into()), ..Instruction::default() });
    }
    let text = line.trim().strip_prefix("/*")?.split_once("*/")?.1;
    let name = text.split_whitespace().find(|word| !word.starts_with('@'))?.split(['.', ';']).next()?;
    (name != "NOP").then(|| Instruction {
        label: None,
        jumps_to: text.split(['(', ')']).nth(1).filter(|_| name == "BRA").map(String::from),
        floats: matches!(name, "FADD" | "FMUL" | "FFMA" | "FMNMX").into(),
        spills: matches!(name, "STL" | "LDL"),
    })
}

fn read_amd(line: &str) -> Option<Instruction> {
    if let Some(label) = line.strip_suffix(">:") {
        return Some(Instruction { label: Some(label.split_once('<')?.1.into()), ..Instruction::default() });
    }
    let mut words = line.strip_prefix('\t')?.split_whitespace();
    let name = words.next()?;
    let is_float =
        name.contains("_f32") && ["add", "sub", "mul", "fma", "max"].iter().any(|it| name.contains(it));
    (!["s_nop", "s_code_end"].contains(&name)).then(|| Instruction {
        label: None,
        jumps_to: words.next().filter(|_| name.contains("branch")).map(String::from),
        floats: u64::from(is_float) << u32::from(name.starts_with("v_pk")),
        spills: name.starts_with("buffer_") || name.starts_with("scratch_"),
    })
}

/// The size of a kernel's inner loop.
struct Size {
    instructions: u64,
    floats: u64,
    /// In the whole kernel.
    spills: u64,
}

impl Gpu {
    /// The inner loop is the one with the most operations on floats, of those that hold no other such loop. If there is none,
    /// it is the whole kernel.
    fn measure(&self, disassembler: &OsStr, code: &[u8]) -> Result<Size> {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, code)?;
        let output = Command::new(disassembler).args(self.disassembler.1).arg(file.path()).output()?;
        ensure!(
            output.status.success(),
            "{disassembler:?} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let all = Vec::from_iter(String::from_utf8(output.stdout)?.lines().filter_map(self.read));
        let floats = |[start, end]: [usize; 2]| all[start..end].iter().map(|it| it.floats).sum::<u64>();
        let loops =
            all.iter().enumerate().filter(|(_, it)| it.jumps_to.is_some()).filter_map(|(end, jump)| {
                Some([all[..end].iter().position(|it| it.label == jump.jumps_to)?, end + 1])
            });
        let loops = Vec::from_iter(loops.filter(|&span| floats(span) > 0));
        let holds_none = |outer: &[usize; 2]| !loops.iter().any(|it| it[0] > outer[0] && it[1] <= outer[1]);
        // Of two copies of a loop, the shorter is the one that runs when all is in range.
        let rank = |&span: &[usize; 2]| (floats(span), std::cmp::Reverse(span[1] - span[0]));
        let span = loops.iter().copied().filter(holds_none).max_by_key(rank).unwrap_or([0, all.len()]);
        let instructions = all[span[0]..span[1]].iter().filter(|it| it.label.is_none()).count() as u64;
        Ok(Size {
            instructions,
            floats: floats(span),
            spills: all.iter().filter(|it| it.spills).count() as u64,
        })
    }

    fn line(&self, disassembler: &OsStr, work: &Work) -> Result<Line> {
        let ours = crossrhi::compile_for(self.target, &CompileDesc::new(work.wgsl))?;
        let EntryLayout::Kernel(layout) = ours.layout else { anyhow::bail!("{} is no kernel", work.name) };
        let [width, height, _] = layout.workgroup_size;
        let mut parts = include_str!("suite/peers.cl").split("\nKERNEL(");
        let shared = parts.next().unwrap_or_default();
        let own = parts.find(|part| part.starts_with(work.name)).context("the kernel has no peer")?;
        let source = format!(
            "#define INVOCATIONS {}\n#define WIDTH {width}\n{}{shared}\nKERNEL({own}",
            width * height,
            include_str!("suite/gpu_peers.h")
        );
        let compiler =
            rhi_core::backend::compiler(&crossrhi::registry(), self.target).context("no such target")??;
        let (ours, theirs) = (
            self.measure(disassembler, &ours.code)?,
            self.measure(disassembler, &compiler.build(source.as_bytes())?)?,
        );
        ensure!(
            ours.spills <= theirs.spills,
            "{} spills on {}, and its peer does so less",
            work.name,
            self.target
        );
        // The two may be unrolled differently.
        let scaled = (ours.instructions * theirs.floats).div_ceil(ours.floats.max(1));
        let title = format!("{}, `{}`", work.title, self.target);
        Ok(table::count_beside(&title, scaled, PEER, theirs.instructions, 1.15))
    }
}

pub fn inner_loops(_: &Context) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for gpu in &GPUS {
        match env::var_os(gpu.disassembler.0) {
            Some(disassembler) => {
                for work in WORKS {
                    lines.push(gpu.line(&disassembler, work).context(work.name)?);
                }
            }
            None => lines.push(table::not_run(gpu.target, "it needs a disassembler; add `--setup`")),
        }
    }
    Ok(lines)
}
