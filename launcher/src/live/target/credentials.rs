//! Switches to the target's user, so that the target cannot trick the launcher into anything that it could not do
//! itself.

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{Gid, Uid, getegid, geteuid, getgroups, setegid, seteuid, setgroups};

use super::Process;

const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

/// While this value lives, the effective ids are the target's. The real ids stay, so the target cannot trace or kill
/// the launcher.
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

    /// Like [`Self::of`], and also permanently lowers the capabilities and the locked-memory limit to those of the
    /// target.
    pub fn with_limits_of(process: &Process) -> Result<Self> {
        // Capabilities within the target's own user namespace do not count for perf_events.
        let capabilities = if process.shares_namespace("user") { process.status_mask("CapEff")? } else { 0 };
        let own = Process::open(std::process::id() as i32)?.status_mask("CapPrm")?;
        if let Some(limit) = process.locked_memory_limit() {
            let (_, hard_limit) = getrlimit(Resource::RLIMIT_MEMLOCK)?;
            setrlimit(Resource::RLIMIT_MEMLOCK, limit.min(hard_limit), hard_limit)?;
        }
        let guard = Self::of(process)?;
        // The effective, permitted and inheritable sets: first their lower halves, then their upper ones.
        let sets = [0, 32].map(|shift| [capabilities & own, own, 0].map(|set| (set >> shift) as u32));
        // SAFETY: the header, a version and a pid of 0 for this thread, and the sets are as `capset` wants them.
        let result = unsafe { libc::syscall(libc::SYS_capset, &mut [CAPABILITY_VERSION_3, 0], &sets) };
        nix::Error::result(result).context("cannot switch to the JVM's capabilities").map(|_| guard)
    }
}

impl Drop for AsUser {
    fn drop(&mut self) {
        if let Some((uid, gid, groups)) = &self.0 {
            // If this fails, the launcher keeps the lower privileges, and the next step reports its own error.
            _ = seteuid(*uid).and_then(|()| setegid(*gid)).and_then(|()| setgroups(groups));
        }
    }
}
