//! Folders for the library path, which give a program a chosen library under a name, or none.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};

/// The folder `name`, which has each of `links` for its library.
pub(super) fn folder<'a>(
    name: &str,
    links: impl IntoIterator<Item = (&'a str, &'a Path)>,
) -> Result<PathBuf> {
    // Not the build folder itself, which cargo puts on the library path of all that it runs.
    let folder = env::current_exe()?.with_file_name("drivers").join(name);
    fs::create_dir_all(&folder).with_context(|| format!("create {}", folder.display()))?;
    for (name, library) in links {
        let link = folder.join(name);
        if !fs::read_link(&link).is_ok_and(|target| target == library) {
            replace_link(library, &link).with_context(|| format!("create {}", link.display()))?;
        }
    }
    Ok(folder)
}

/// The folder `name`, which hides `libraries`: the dynamic linker gives up on a name at the first file that is
/// no library.
pub(super) fn hiding(name: &str, libraries: &[&str]) -> Result<PathBuf> {
    let folder = folder(name, [])?;
    libraries.iter().try_for_each(|library| fs::write(folder.join(library), ""))?;
    Ok(folder)
}

/// In one step, since another run may be using the link.
fn replace_link(target: &Path, link: &Path) -> io::Result<()> {
    let fresh = link.with_file_name(format!("link-{}", std::process::id()));
    cfg_select! {
        unix => std::os::unix::fs::symlink(target, &fresh)?,
        _ => fs::hard_link(target, &fresh)?,
    }
    fs::rename(fresh, link)
}
