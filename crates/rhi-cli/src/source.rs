//! A WGSL file, and the options that choose what is built from it.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use crossrhi::CompileDesc;

use crate::files::Input;

/// Far more than the compiler takes, so that its limit is the one that users meet. This one is for endless input.
const MOST_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub(crate) struct Source {
    /// The WGSL to read, or - for standard input
    file: PathBuf,
    /// Only this entry point
    #[arg(short, long, value_name = "NAME")]
    entry: Option<String>,
    /// Give an override, by its name or its @id, a number, true or false; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = parse_override)]
    overrides: Vec<(String, f64)>,
}

/// A file's contents.
pub(crate) struct Text {
    wgsl: String,
    /// What errors call it.
    label: String,
}

impl Source {
    pub(crate) fn read(&self) -> Result<(Input, Text)> {
        let mut input = Input::open(&self.file)?;
        let label = if self.file.as_os_str() == "-" {
            "stdin".into()
        } else {
            self.file.to_string_lossy().into_owned()
        };
        let wgsl = read(&mut input)?;
        Ok((input, Text { wgsl, label }))
    }

    pub(crate) fn desc<'a>(&'a self, Text { wgsl, label }: &'a Text) -> CompileDesc<'a> {
        let desc =
            self.entry.iter().fold(CompileDesc::new(wgsl).label(label), |desc, entry| desc.entry(entry));
        self.overrides.iter().fold(desc, |desc, (name, value)| desc.override_value(name, *value))
    }
}

fn parse_override(text: &str) -> Result<(String, f64)> {
    let (name, value) = text.split_once('=').context("it has no =")?;
    let value = value.trim();
    let number = value.parse::<bool>().map(f64::from).or_else(|_| value.parse());
    Ok((name.trim().into(), number.map_err(|_| anyhow!("{value:?} is not a number, true or false"))?))
}

/// WGSL is UTF-8. The decoder also takes UTF-16 with a byte-order mark, as Windows tools save it.
fn read(input: &mut Input) -> Result<String> {
    let (mut bytes, name) = (vec![0; MOST_BYTES + 1], input.name().to_owned());
    let len = input.fill(&mut bytes)?;
    ensure!(len <= MOST_BYTES, "cannot read {name}: it exceeds the limit of {MOST_BYTES} bytes");
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes[..len]);
    ensure!(
        !is_malformed,
        "cannot read {name}: line {} is not {}; save the file as UTF-8",
        text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count(),
        encoding.name()
    );
    Ok(text.into_owned())
}
