//! `cargo xtask api`: the snapshot of the public API under `api/`.

mod listing;
pub(crate) mod rustdoc;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::cargo;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Change nothing, and fail if the API differs from the snapshot
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let folder = cargo::root().join("api");
    fs::create_dir_all(&folder)?;
    // A file with no crate stays empty here, so a crate that is gone is a difference too.
    let mut listings = BTreeMap::new();
    for entry in fs::read_dir(&folder)? {
        listings.insert(entry?.path(), String::new());
    }
    for (package, json) in rustdoc::describe_libraries()? {
        listings.insert(folder.join(format!("{package}.txt")), listing::of(&json)?);
    }

    let mut same = true;
    for (path, new) in listings {
        let old = fs::read_to_string(&path).unwrap_or_default();
        if old.lines().eq(new.lines()) {
            continue;
        }
        same = false;
        println!("{}", path.display());
        if options.check {
            differences(&old, &new).iter().for_each(|line| println!("  {line}"));
        } else {
            let written = if new.is_empty() { fs::remove_file(&path) } else { fs::write(&path, new) };
            written.with_context(|| format!("write {}", path.display()))?;
        }
    }
    ensure!(
        same || !options.check,
        "the public API differs from its snapshot. A line with `-` may break programs; \
         if the change only adds, run `cargo xtask api`"
    );
    println!("The snapshot is {}", if same { "up to date" } else { "rewritten" });
    Ok(())
}

fn differences(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| text.lines().collect::<BTreeSet<_>>());
    let gone = old.difference(&new).map(|line| format!("- {line}"));
    gone.chain(new.difference(&old).map(|line| format!("+ {line}"))).collect()
}
