//! A privileged launcher does not trust its target.
//!
//! Whatever is planted here lies in the test's own folders, and leads to the test's own files and sockets.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, lchown, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::paths;
use tempfile::TempDir;

use crate::support::{
    Container, OWNER, STRANGER, Target, folder_of, have_root, on_terminal, service, set_mode, visits,
};

fn plant_link(link: &Path, to: &Path, uid: u32) -> Result<()> {
    symlink(to, link)?;
    Ok(lchown(link, Some(uid), Some(uid))?)
}

#[test]
fn links_and_sockets_planted_for_the_attach_are_not_used() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    // The JVM's user could write here too, so only not following the links keeps this folder as it is.
    let ours = folder_of(OWNER, 0o755)?;
    let mut target = Container::new().user(OWNER).start(service())?;
    let (trigger, socket) = (target.inside("/tmp/.attach_pid1"), target.inside("/tmp/.java_pid1"));

    plant_link(&trigger, &ours.path().join("victim"), OWNER)?;
    target.jvmprof("").fails(1, &["cannot create /tmp/.attach_pid1"])?;
    ensure!(!ours.path().join("victim").exists(), "the link was followed");
    fs::remove_file(trigger)?;

    let mock = UnixListener::bind(ours.path().join("mock"))?;
    chown(ours.path().join("mock"), Some(OWNER), None)?;
    plant_link(&socket, &ours.path().join("mock"), OWNER)?;
    target.jvmprof("").fails(1, &["is not the socket of JVM"])?;
    ensure!(visits(&mock)? == (0, 0), "the link was followed");
    fs::remove_file(&socket)?;

    let mock = UnixListener::bind(&socket)?;
    chown(&socket, Some(OWNER), None)?;
    target.jvmprof("").fails(1, &["is not the socket of JVM"])?;
    ensure!(visits(&mock)? == (1, 0), "another process's socket was spoken to");

    // With nobody listening, it is what a killed JVM leaves.
    drop(mock);
    target.is_profiled()?;
    target.finish().map(drop)
}

#[test]
fn a_tmp_that_is_a_link_does_not_lead_out_of_the_container() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    // The folder has the same name on both sides. It is not under /tmp, which would make a loop.
    let ours = TempDir::new_in("/var/tmp")?;
    set_mode(ours.path(), 0o1777)?;
    let (path, untouched) = (ours.path().display(), ours.path().metadata()?.modified()?);
    let relink =
        format!("mkdir {path}; mount --rbind /tmp {path}; umount -l /tmp; rmdir /tmp; ln -s {path} /tmp");
    let mut target = Container::new().prepare(&relink).user(OWNER).start(service())?;
    target.is_profiled()?;
    ensure!(target.agents()?[0].starts_with(&path.to_string()), "{:?}", target.agents());
    ensure!(ours.path().metadata()?.modified()? == untouched, "a file was made on our side");
    target.finish().map(drop)
}

#[test]
fn no_library_is_loaded_that_another_user_could_replace() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let folders = format!("chmod 777 /tmp; chown {STRANGER} /var/tmp; chmod 777 /dev; mkdir -m 777 /open");
    let mut target = Container::new().prepare(&folders).user(OWNER).start(service())?;
    let reasons =
        ["could change /tmp;", "could change /var/tmp;", "/dev/shm: another user could change /dev"];
    target.jvmprof("").fails(1, &reasons)?;

    let libraries =
        [("/open/a.so", 0, 0o755), ("/b.so", STRANGER, 0o755), ("/c.so", 0, 0o757), ("/d.so", 0, 0o755)];
    for (path, uid, mode) in libraries {
        fs::copy(paths::agent(), target.inside(path))?;
        chown(target.inside(path), Some(uid), None)?;
        set_mode(&target.inside(path), mode)?;
    }
    plant_link(&target.inside("/unsafe.so"), "open/a.so".as_ref(), 0)?;
    plant_link(&target.inside("/safe.so"), "/work/../d.so".as_ref(), 0)?;
    for (path, weak) in
        [("/open/a.so", "/open"), ("/b.so", "/b.so"), ("/c.so", "/c.so"), ("/unsafe.so", "/open")]
    {
        target
            .jvmprof("")
            .args(["--libpath", path])
            .fails(1, &[&format!("another user could change {weak}")])?;
    }
    target.jvmprof("--libpath d.so").fails(1, &["not absolute"])?;
    let maps = fs::read_to_string(format!("/proc/{}/maps", target.pid))?;
    ensure!(["a", "b", "c", "d"].iter().all(|name| !maps.contains(&format!("/{name}.so"))), "{maps}");

    target.is_profiled_by(target.jvmprof("--libpath /safe.so"))?;
    target.finish().map(drop)
}

#[test]
fn the_profile_goes_nowhere_that_another_user_chooses() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let (ours, theirs, shared) = (TempDir::new()?, folder_of(OWNER, 0o755)?, folder_of(0, 0o1777)?);
    let (victim, path) = (ours.path().join("victim"), |name| theirs.path().join(name));
    fs::write(&victim, "precious")?;
    plant_link(&path("link"), &victim, OWNER)?;
    plant_link(&path("dangling"), &ours.path().join("new"), OWNER)?;
    plant_link(&path("folder"), ours.path(), OWNER)?;
    fs::hard_link(&victim, path("hard"))?;
    nix::unistd::mkfifo(&path("pipe"), nix::sys::stat::Mode::S_IRWXU)?;
    chown(path("pipe"), Some(OWNER), None)?;

    let target = Container::new().user(OWNER).start(service())?;
    for name in ["link", "dangling", "folder/victim", "folder/new", "hard", "pipe"] {
        let cause = if name == "hard" { "hard link" } else { "another user" };
        target.jvmprof("-d 0.1").arg("-f").arg(path(name)).fails(1, &["cannot open", cause])?;
    }
    target.finish()?;

    // In a folder that all can write to, the JVM need not be the planter's.
    let (target, link) = (Target::start(service())?, shared.path().join("link"));
    plant_link(&link, &victim, STRANGER)?;
    target.jvmprof("-d 0.1").arg("-f").arg(&link).fails(1, &["another user"])?;
    jvmprof("run -f").arg(&link).arg("true").fails(1, &["another user"])?;
    ensure!(fs::read_to_string(&victim)? == "precious" && !ours.path().join("new").exists());

    // The caller's own links are followed.
    plant_link(&path("own"), &ours.path().join("new"), 0)?;
    target.jvmprof("-d 0.1").arg("-f").arg(path("own")).run()?;
    ensure!(fs::read_to_string(ours.path().join("new"))?.contains("Execution profile"));
    target.finish().map(drop)
}

#[test]
fn the_target_cannot_read_what_an_output_held() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let (target, ours) = (Container::new().user(OWNER).start(service())?, TempDir::new()?);
    let file = ours.path().join("out.txt");
    fs::write(&file, "secret")?;
    target.jvmprof("start").arg("-f").arg(&file).run()?;
    let mut descriptors = fs::read_dir(format!("/proc/{}/fd", target.pid))?.flatten();
    let its = descriptors.find(|entry| fs::read_link(entry.path()).is_ok_and(|path| path == file));
    ensure!(its.context("the JVM does not have the file")?.metadata()?.mode() & 0o400 == 0, "it is readable");
    target.finish().map(drop)
}

#[test]
fn what_the_target_says_cannot_command_a_terminal() -> Result<()> {
    let target = Target::start(service().arg("before\x1b[2Jafter"))?;
    let run = on_terminal(&format!("jcmd {} VM.command_line", target.pid)).run()?;
    ensure!(run.stdout.contains("before\u{fffd}[2Jafter"), "{run}");
    target.finish().map(drop)
}
