//! Acting as the target's user, so that it cannot trick us into anything that it could not do itself.

use anyhow::{Context, Result};
use nix::unistd::{Gid, Uid, getegid, geteuid, getgroups, setegid, seteuid, setgroups};

use super::Process;

/// While this lives, our effective ids are the target's. The real ones stay, so it cannot trace or kill us.
pub struct AsUser(Option<(Uid, Gid, Vec<Gid>)>);

impl AsUser {
    pub fn of(process: &Process) -> Result<Self> {
        let (uid, gid) = (Uid::from(process.uid), Gid::from(process.gid));
        if !geteuid().is_root() || (geteuid(), getegid()) == (uid, gid) {
            return Ok(Self(None));
        }
        let guard = Self(Some((geteuid(), getegid(), getgroups()?)));
        let switch = || setgroups(&[]).and_then(|()| setegid(gid)).and_then(|()| seteuid(uid));
        switch().with_context(|| format!("cannot act as {}", process.user())).map(|()| guard)
    }
}

impl Drop for AsUser {
    fn drop(&mut self) {
        if let Some((uid, gid, groups)) = &self.0 {
            // If this fails we stay the less privileged, and the next step reports its own error.
            _ = seteuid(*uid).and_then(|()| setegid(*gid)).and_then(|()| setgroups(groups));
        }
    }
}
