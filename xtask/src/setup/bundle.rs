//! Packages in a cache folder of the project's own.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Packages that are installed together, apart from all others.
pub(crate) struct Bundle {
    pub(crate) name: &'static str,
    pub(crate) packages: &'static [&'static str],
}

/// Lists the packages, and is written last: a folder without it is the rest of an interrupted install.
const RECEIPT: &str = "receipt";
pub(super) const PREFIX: &str = "prefix";

impl Bundle {
    /// The prefix, if the install is complete.
    pub(crate) fn installed(&self) -> Option<PathBuf> {
        let folder = cache().ok()?.join(self.name);
        self.is_in(&folder).then(|| folder.join(PREFIX))
    }

    /// Has `fill` install into the bundle's folder, unless that was done before.
    pub(super) fn install(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        self.install_in(&cache()?, fill)
    }

    fn is_in(&self, folder: &Path) -> bool {
        fs::read_to_string(folder.join(RECEIPT)).is_ok_and(|receipt| receipt == self.packages.join("\n"))
    }

    /// Has `fill` install into an empty folder, unless that was done before. Packages embed their
    /// prefix, so the folder cannot be filled elsewhere and renamed.
    fn install_in(&self, cache: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        fs::create_dir_all(cache).with_context(|| format!("create {}", cache.display()))?;
        let folder = cache.join(self.name);
        // Other checkouts share the cache.
        let lock = File::create(folder.with_extension("lock"))?;
        lock.lock()?;
        if self.is_in(&folder) {
            return Ok(());
        }
        if folder.exists() {
            fs::remove_dir_all(&folder).with_context(|| format!("remove {}", folder.display()))?;
        }
        fs::create_dir(&folder)?;
        fill(&folder)?;
        Ok(fs::write(folder.join(RECEIPT), self.packages.join("\n"))?)
    }
}

fn cache() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("there is no cache folder; set XDG_CACHE_HOME")?.join("crossrhi"))
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    const BUNDLE: Bundle = Bundle { name: "driver", packages: &["driver=1", "layer=1"] };

    #[test]
    fn an_interrupted_install_does_not_count_and_starts_again_from_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let folder = cache.path().join("driver");
        let interrupted = BUNDLE.install_in(cache.path(), |folder| {
            fs::write(folder.join("half"), "")?;
            bail!("interrupted")
        });
        assert!(interrupted.is_err() && !BUNDLE.is_in(&folder));

        BUNDLE.install_in(cache.path(), |_| Ok(())).unwrap();
        assert!(BUNDLE.is_in(&folder) && !folder.join("half").exists());
    }

    #[test]
    fn a_complete_install_is_kept_until_the_packages_change() {
        let cache = tempfile::tempdir().unwrap();
        BUNDLE.install_in(cache.path(), |_| Ok(())).unwrap();
        assert!(BUNDLE.install_in(cache.path(), |_| bail!("installs again")).is_ok());
        let newer = Bundle { packages: &["driver=2", "layer=1"], ..BUNDLE };
        assert!(newer.install_in(cache.path(), |_| bail!("installs again")).is_err());
    }
}
