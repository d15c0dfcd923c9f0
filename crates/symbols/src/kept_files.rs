//! Keeps open the files of libraries that may be deleted before their symbols are read.
//!
//! Java programs unpack JNI libraries from their jars, load them and delete them at once. The launcher does the same
//! with the agent.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::identity::Identity;
use crate::loaded;

const MAX_KEPT_FILES: usize = 16;
/// Only a package upgrade deletes the libraries in these directories.
const SYSTEM_DIRECTORIES: [&str; 5] = ["/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64"];

/// This is a static because a library stays loaded, and its file stays deleted, from one run to the next.
static KEPT: Mutex<Vec<(Identity, File)>> = Mutex::new(Vec::new());

fn kept() -> MutexGuard<'static, Vec<(Identity, File)>> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Opens a library's file. This does not block if a pipe has taken the file's place.
pub(crate) fn open_library(path: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()
}

fn is_same_file(a: &Identity, b: &Identity) -> bool {
    a.head == b.head && a.path == b.path
}

/// The directory that holds the JDK's `bin` and `lib`.
fn java_home(libraries: &[Identity]) -> Option<PathBuf> {
    let jvm =
        libraries.iter().find(|library| library.path.ends_with("libjvm.so"))?.path.canonicalize().ok()?;
    let home = jvm.ancestors().find(|directory| directory.ends_with("lib"))?.parent()?;
    Some(if home.ends_with("jre") { home.parent()? } else { home }.into())
}

fn is_installed(path: &Path, java_home: Option<&Path>) -> bool {
    let mut directories = SYSTEM_DIRECTORIES.iter().map(Path::new).chain(java_home);
    path.canonicalize().is_ok_and(|path| directories.any(|directory| path.starts_with(directory)))
}

/// Whether the process uses less than half of its descriptors. A new descriptor has the lowest free number.
fn has_spare_descriptors(newest: &File) -> bool {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    (newest.as_raw_fd() as u64) < limit.rlim_cur / 2
}

/// Opens the files of libraries that have just been loaded, except for those of the system and of the JDK.
pub fn keep_files(libraries: Vec<Identity>) {
    if libraries.is_empty() {
        return;
    }
    let loaded = loaded::identities();
    let java_home = java_home(&loaded);
    for library in libraries.into_iter().filter(|library| !is_installed(&library.path, java_home.as_deref()))
    {
        if let Some(file) = open_library(&library.path).filter(has_spare_descriptors) {
            let mut kept = kept();
            // Nothing else closes the file of a library that was unloaded between two runs.
            if kept.len() == MAX_KEPT_FILES {
                kept.retain(|(known, _)| loaded.iter().any(|other| is_same_file(other, known)));
            }
            if kept.len() < MAX_KEPT_FILES && !kept.iter().any(|(known, _)| is_same_file(known, &library)) {
                kept.push((library, file));
            }
        }
    }
}

/// Opens the file of the library that holds this code.
pub fn keep_own_file() {
    let own_code = keep_own_file as *const () as u64;
    keep_files(loaded::identities().into_iter().filter(|library| library.code.contains(&own_code)).collect());
}

/// Closes the file of a library that has been unloaded, unless it has been loaded again.
pub(crate) fn release_file(library: &Identity) {
    if !loaded::identities().iter().any(|other| is_same_file(other, library)) {
        let released = kept().extract_if(.., |(known, _)| is_same_file(known, library)).next();
        drop(released);
    }
}

pub(crate) fn kept_file(library: &Identity) -> Option<File> {
    kept().iter().find(|(known, _)| is_same_file(known, library))?.1.try_clone().ok()
}
