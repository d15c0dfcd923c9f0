//! Checks that no other user could replace the agent library at a path.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use nix::fcntl::readlinkat;
use nix::unistd::{Group, User};

use crate::live::target::Directory;

/// The kernel's own limit on the links in one path.
pub const MAX_LINKS: usize = 40;

/// Many systems give each user a group of their own, and let it write to their files.
fn has_private_group(entry: &Metadata) -> bool {
    let (user, group) = (User::from_uid(entry.uid().into()), Group::from_gid(entry.gid().into()));
    matches!((user, group), (Ok(Some(user)), Ok(Some(group))) if user.name == group.name && group.mem.is_empty())
}

fn is_safe(entry: &Metadata, owners: &[u32]) -> bool {
    let allows = |bits| entry.mode() & bits != 0;
    let is_shared = allows(libc::S_IWOTH) || allows(libc::S_IWGRP) && !has_private_group(entry);
    owners.contains(&entry.uid())
        && (entry.is_symlink() || entry.is_dir() && allows(libc::S_ISVTX) || !is_shared)
}

/// Resolves `path` as a process whose root is `root` would. Fails if anyone but `users` and root could change where the
/// path leads, or the file that is there.
pub fn follow(root: &Directory, path: &Path, users: &[u32]) -> Result<Directory> {
    let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    // A container's root is whoever owns its `/`.
    let top = root.0.metadata()?;
    let owners = [&[0, top.uid()], users].concat();
    ensure!(is_safe(&top, &owners), "another user could replace files in /");

    let (mut rest, mut trail, mut links) = (reversed(path), Vec::<(Directory, PathBuf)>::new(), 0);
    while let Some(name) = rest.pop() {
        match name.to_str() {
            Some("/") => trail.clear(),
            Some("..") => _ = trail.pop(),
            Some(".") => {}
            _ => {
                let (folder, at) = trail.last().map_or((root, "/".as_ref()), |(folder, at)| (folder, &**at));
                let ((entry, metadata), at) = (folder.inspect(&name)?, at.join(&name));
                ensure!(is_safe(&metadata, &owners), "another user could change {}", at.display());
                if metadata.is_symlink() {
                    links += 1;
                    ensure!(links <= MAX_LINKS, "too many links");
                    rest.extend(reversed(readlinkat(&entry, OsStr::new(""))?.as_ref()));
                } else {
                    trail.push((Directory(entry), at));
                }
            }
        }
    }
    Ok(trail.pop().map_or_else(|| root.0.try_clone().map(Directory), |(end, _)| Ok(end))?)
}
