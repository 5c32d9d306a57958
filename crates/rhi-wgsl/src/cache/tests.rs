use std::cell::Cell;
use std::process::{Command, Stdio};
use std::time::Duration;

use rhi_core::{ErrorKind, error};
use tempfile::TempDir;

use super::*;

/// The image that belongs to `key`.
fn image(key: &[&[u8]]) -> Vec<u8> {
    format!("{key:?}").repeat(20).into_bytes()
}

/// Asks for `key`, checks the answer, and says whether it had to be built.
fn builds_with(key: &[&[u8]], get: impl FnOnce(&dyn Fn() -> Result<Vec<u8>>) -> Result<Vec<u8>>) -> bool {
    let built = Cell::new(false);
    let build = || {
        built.set(true);
        Ok(image(key))
    };
    assert_eq!(get(&build), Ok(image(key)));
    built.get()
}

fn builds(folder: &Path, key: &[&[u8]]) -> bool {
    builds_with(key, |build| get_or_build(&KernelCache::Folder(folder.into()), key, build))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect()
}

/// A folder that does not exist yet, in one that is removed afterwards.
fn scratch() -> (TempDir, PathBuf) {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("crossrhi/kernels");
    (parent, folder)
}

#[test]
fn only_the_very_same_key_is_a_hit() {
    let (_parent, folder) = scratch();
    let keys: [&[&[u8]]; 5] =
        [&[b"cc 1", b"code"], &[b"cc 2", b"code"], &[b"cc 1", b"code "], &[b"cc 1c", b"ode"], &[]];
    assert_eq!(keys.map(|key| builds(&folder, key)), [true; 5]);
    assert_eq!(keys.map(|key| builds(&folder, key)), [false; 5]);
    assert_eq!(files(&folder).len(), 5);
}

#[test]
fn a_failed_build_is_passed_on_and_not_kept() {
    let (_parent, folder) = scratch();
    let failed = get_or_build(&KernelCache::Folder(folder.clone()), &[b"a"], || Err(error!(Kernel, "no")));
    assert_eq!((failed.unwrap_err().kind(), files(&folder).len()), (ErrorKind::Kernel, 0));
}

#[test]
fn a_damaged_entry_is_rebuilt_and_mended() {
    let ((_parent, folder), (_other_parent, other)) = (scratch(), scratch());
    assert!(builds(&folder, &[b"a"]) && builds(&other, &[b"b"]));
    let path = files(&folder).remove(0);
    let sound = fs::read(&path).unwrap();
    let flipped = |at: usize| [&sound[..at], &[sound[at] ^ 1], &sound[at + 1..]].concat();
    let cut_or_flipped = (0..sound.len()).flat_map(|at| [sound[..at].to_vec(), flipped(at)]);
    for damaged in cut_or_flipped.chain([[&sound[..], b"\0"].concat(), fs::read(&files(&other)[0]).unwrap()])
    {
        fs::write(&path, damaged).unwrap();
        assert!(builds(&folder, &[b"a"]));
        assert_eq!(fs::read(&path).unwrap(), sound);
    }
}

#[test]
fn a_place_that_cannot_be_written_only_costs_builds() {
    let (parent, folder) = scratch();
    let file = parent.path().join("file");
    fs::write(&file, "kept").unwrap();
    assert!(builds(&folder, &[b"a"]));
    // Unlike a mode, a folder in the entry's place stops root too.
    let entry = files(&folder).remove(0);
    fs::remove_file(&entry).and_then(|()| fs::create_dir(&entry)).unwrap();
    for place in [&file, &file.join("below"), &folder] {
        assert!(builds(place, &[b"a"]) && builds(place, &[b"a"]));
    }
    assert_eq!((fs::read(&file).unwrap(), files(&folder)), (b"kept".to_vec(), vec![entry]));
}

#[test]
fn the_entries_that_were_used_longest_ago_make_room() {
    let (_parent, path) = scratch();
    let folder = Folder::open(&path, 3 * BLOCK).unwrap();
    fs::write(path.join("notes.txt"), [0; 100_000]).unwrap();
    fs::write(path.join(format!(".abandoned{SUFFIX}")), "half").unwrap();
    let ask = |key: &[u8]| {
        // The file system's clock may be too coarse to tell the calls apart.
        for file in files(&path).iter().map(|file| File::options().write(true).open(file).unwrap()) {
            file.set_modified(file.metadata().unwrap().modified().unwrap() - Duration::from_secs(9)).unwrap();
        }
        builds_with(&[key], |build| folder.get_or_build(&[key], build))
    };
    let too_large = &[0; 3 * BLOCK as usize];
    let keys: [&[u8]; 11] = [b"a", b"b", b"c", b"a", b"d", too_large, too_large, b"a", b"c", b"d", b"b"];
    assert_eq!(keys.map(ask), [true, true, true, false, true, true, true, false, false, false, true]);
    assert!(files(&path).len() == 4 && path.join("notes.txt").exists(), "{:?}", files(&path));
}

#[test]
fn processes_can_fill_one_folder_at_once() {
    const FOLDER: &str = "RHI_TEST_SHARED_CACHE";
    let keys = || (0..16u8).map(|key| [key + 10; 750]);
    if let Some(path) = env::var_os(FOLDER) {
        // With room for half of the entries, each process keeps replacing and evicting those of the others.
        let folder = Folder::open(path.as_ref(), 8 * 16 * BLOCK).unwrap();
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        for key in keys().cycle().take(200) {
            builds_with(&[&key], |build| folder.get_or_build(&[&key], build));
        }
        return;
    }
    let (_parent, folder) = scratch();
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .arg("processes_can_fill_one_folder_at_once")
        .env(FOLDER, &folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut children = [(); 3].map(|()| command.spawn().unwrap());
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    for output in children.map(|child| child.wait_with_output().unwrap()) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    let left = files(&folder).len();
    assert!((1..=8).contains(&left), "{left} files");
    assert_eq!(keys().filter(|key| !builds(&folder, &[key])).count(), left, "every file is a sound entry");
}

#[test]
#[cfg(all(unix, not(target_os = "macos")))]
fn the_folder_comes_from_the_caller_or_the_environment() {
    let (home, xdg) = (("HOME", "/home/u"), ("XDG_CACHE_HOME", "/xdg"));
    for (cache, variables, expected) in [
        (KernelCache::User, &[home][..], Some("/home/u/.cache/crossrhi/kernels")),
        (KernelCache::User, &[home, xdg, (VARIABLE, "")], Some("/xdg/crossrhi/kernels")),
        (KernelCache::User, &[("HOME", ""), ("XDG_CACHE_HOME", "relative")], None),
        (KernelCache::User, &[home, (VARIABLE, "chosen")], Some("chosen")),
        (KernelCache::User, &[home, (VARIABLE, "OFF")], None),
        (KernelCache::Folder("own".into()), &[home, (VARIABLE, "off")], Some("own")),
        (KernelCache::Off, &[home, (VARIABLE, "chosen")], None),
    ] {
        let variable =
            |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.into());
        assert_eq!(location(&cache, variable), expected.map(PathBuf::from), "{cache:?} {variables:?}");
    }
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

    use super::*;

    fn set_mode(path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn a_new_folder_and_its_entries_are_the_users_alone() {
        let (_parent, folder) = scratch();
        assert!(builds(&folder, &[b"a"]));
        assert_eq!(
            [&folder, &files(&folder)[0]].map(|path| fs::metadata(path).unwrap().mode() & 0o777),
            [0o700, 0o600]
        );
    }

    #[test]
    fn a_folder_that_others_can_write_is_neither_read_nor_written() {
        let (_parent, folder) = scratch();
        assert!(builds(&folder, &[b"a"]));
        for mode in [0o720, 0o702, 0o1777] {
            set_mode(&folder, mode);
            assert!(builds(&folder, &[b"a"]) && builds(&folder, &[b"b"]), "mode {mode:o}");
            assert_eq!(files(&folder).len(), 1);
        }
        for mode in [0o500, 0o755] {
            set_mode(&folder, mode);
            assert!(!builds(&folder, &[b"a"]), "mode {mode:o}");
        }
    }

    #[test]
    fn another_users_folder_is_refused() {
        let (parent, _) = scratch();
        // Only root can give a folder away, and to everybody else the root folder is another's.
        let given = chown(parent.path(), Some(rustix::process::geteuid().as_raw() + 1), None);
        let folder = if given.is_ok() { parent.path() } else { Path::new("/") };
        let refusal = Folder::open(folder, CAPACITY).err().unwrap();
        assert!(refusal.to_string().contains("another user"), "{refusal}");
    }

    #[test]
    fn an_entry_that_others_can_write_or_that_is_a_link_is_replaced() {
        let (parent, folder) = scratch();
        assert!(builds(&folder, &[b"a"]));
        let (entry, elsewhere) = (files(&folder).remove(0), parent.path().join("elsewhere"));
        set_mode(&entry, 0o666);
        assert!(builds(&folder, &[b"a"]) && !builds(&folder, &[b"a"]));
        fs::rename(&entry, &elsewhere).and_then(|()| symlink(&elsewhere, &entry)).unwrap();
        assert!(builds(&folder, &[b"a"]) && !builds(&folder, &[b"a"]));
    }
}
