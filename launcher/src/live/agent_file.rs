//! The agent library that is embedded in the launcher, and its unpacking into the user's data directory.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::unistd::geteuid;

use crate::live::target::Directory;
use crate::live::trust;

pub const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libprofiler.so"));
pub const AGENT_NAME: &str = "libprofiler.so";

/// Writes the agent to a path that stays the same from release to release, and returns that path.
pub fn unpack() -> Result<PathBuf> {
    let user = geteuid().as_raw();
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    // Under sudo, HOME may still be the caller's; in a container there may be none.
    let home = variable("HOME").filter(|home| home.metadata().is_ok_and(|home| home.uid() == user));
    let data = variable("XDG_DATA_HOME").or(home.map(|home| home.join(".local/share")));
    let folder = data
        .map_or_else(|| std::env::temp_dir().join(format!("jvmprof-{user}")), |data| data.join("jvmprof"));
    unpack_into(&folder, user).with_context(|| {
        format!("cannot unpack the agent into {} (XDG_DATA_HOME chooses the place)", folder.display())
    })
}

fn unpack_into(folder: &Path, user: u32) -> Result<PathBuf> {
    let root = Directory(File::open("/")?);
    let existing = folder.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok());
    trust::follow(&root, existing.unwrap_or(folder), &[user])?;
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    trust::follow(&root, folder, &[user])?;
    let path = folder.join(AGENT_NAME);
    let is_ours = path
        .symlink_metadata()
        .is_ok_and(|file| file.is_file() && file.uid() == user && file.mode() & 0o022 == 0);
    if !is_ours || fs::read(&path)? != AGENT {
        // JVMs that have the old file mapped must keep it, so it is replaced rather than rewritten.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(AGENT)?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        file.persist(&path)?;
    }
    Ok(path)
}
