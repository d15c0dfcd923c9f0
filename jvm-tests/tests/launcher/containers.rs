//! JVMs of other users, and in containers.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, on_every_jdk, paths, tolerance};

use crate::support::{
    Container, MILLISECOND, OWNER, STRANGER, Target, as_user, folder_of, has_turn, have_root, read_collapsed,
    service, service_on,
};

on_every_jdk!(ends: root_profiles_a_container_and_leaves_nothing_in_it);

fn contents(target: &Target) -> Result<BTreeSet<String>> {
    let mut paths = BTreeSet::new();
    for folder in ["/tmp", "/var/tmp", "/dev/shm", "/work"] {
        for entry in fs::read_dir(target.inside(folder))? {
            paths.insert(format!("{folder}/{}", entry?.file_name().display()));
        }
    }
    Ok(paths)
}

/// All that is new must be the JVM's own attach socket.
fn is_left_clean(target: &Target, before: &BTreeSet<String>) -> Result<()> {
    let after = contents(target)?;
    let new: Vec<_> = after.difference(before).filter(|path| *path != "/tmp/.java_pid1").collect();
    ensure!(new.is_empty(), "{new:?} are left");
    Ok(())
}

/// It has mount, pid, network and user namespaces of its own, and sees neither our files nor the agent's.
fn root_profiles_a_container_and_leaves_nothing_in_it(jdk: &'static Jdk) -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let mut target = Container::on(jdk).rootless(OWNER, 0).start(service_on(jdk))?;
    let before = contents(&target)?;
    let (run, burned) = target.collect_turn(target.jvmprof("-f out.collapsed"))?;
    has_turn(&run.collapsed("out.collapsed")?, "first", burned)?;
    ensure!(run.path("out.collapsed").metadata()?.uid() == 0, "the profile is not the caller's");
    is_left_clean(&target, &before)?;
    target.finish().map(drop)
}

#[test]
fn root_profiles_containers_that_have_no_user_namespace() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    for container in [Container::new(), Container::new().user(OWNER)] {
        let mut target = container.start(service())?;
        target.is_profiled()?;
        target.finish()?;
    }
    Ok(())
}

#[test]
fn a_user_profiles_their_own_rootless_container() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let mut target = Container::new().rootless(OWNER, 0).start(service())?;
    target.is_profiled_by(target.jvmprof("").under(as_user(OWNER)))?;
    target.finish().map(drop)
}

#[test]
fn root_profiles_another_user_into_a_folder_that_only_root_can_write() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    // Without counters it leaves no folder of its user's in our /tmp.
    let mut target = Target::start(service().under(as_user(OWNER)).flag("-XX:-UsePerfData"))?;
    let (run, burned) = target.collect_turn(target.jvmprof("-f out.jfr"))?;
    let folder = run.path(".").metadata()?;
    ensure!(folder.uid() == 0 && folder.mode() & 0o022 == 0, "the JVM could write there");
    ensure!(run.path("out.jfr").metadata()?.uid() == 0, "the profile is not the caller's");
    tolerance::due_samples(run.recording("out.jfr")?.count_in("Service.first"), burned, MILLISECOND)?;

    // Its own user goes on with the agent that root has loaded, and has no more rights than usual.
    let own = folder_of(OWNER, 0o700)?;
    let as_owner = |target: &Target, file| target.jvmprof("").arg("-f").arg(file).under(as_user(OWNER));
    as_owner(&target, run.path("denied.jfr")).fails(1, &["Permission denied"])?;
    let file = own.path().join("out.collapsed");
    let (_, burned) = target.collect_turn(as_owner(&target, file.clone()))?;
    has_turn(&read_collapsed(&file)?, "second", burned)?;

    target.jvmprof("").under(as_user(STRANGER)).fails(1, &["belongs to", "as that user or as root"])?;
    target.finish().map(drop)
}

#[test]
fn a_noexec_tmp_is_passed_over() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let mut target = Container::new().prepare("mount -o remount,noexec /tmp").user(OWNER).start(service())?;
    target.is_profiled()?;
    ensure!(
        matches!(&target.agents()?[..], [path] if path.starts_with("/var/tmp/")),
        "{:?}",
        target.agents()
    );
    target.finish().map(drop)
}

#[test]
fn with_no_folder_to_load_from_the_error_names_each_and_its_fix_works() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let mounts =
        "mount -o remount,noexec /tmp; mount -o remount,ro /var/tmp; mount -o remount,size=64k /dev/shm";
    let mut target = Container::new().prepare(mounts).user(OWNER).start(service())?;
    let before = contents(&target)?;
    let reasons = ["/tmp: mounted noexec", "/var/tmp: Read-only", "/dev/shm: No space", "--libpath"];
    target.jvmprof("").fails(1, &reasons)?;
    is_left_clean(&target, &before)?;

    fs::copy(paths::agent(), target.inside("/libprofiler.so"))?;
    crate::support::set_mode(&target.inside("/libprofiler.so"), 0o755)?;
    target.is_profiled_by(target.jvmprof("--libpath /libprofiler.so"))?;
    target.finish().map(drop)
}

#[test]
fn a_read_only_tmp_gets_a_precise_error_and_its_fix_works() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let read_only = || Container::new().prepare("mount -o remount,ro /tmp").share(paths::build());
    let target = read_only().start(service())?;
    target.jvmprof("").fails(1, &["/tmp", "read-only", "-agentpath"])?;
    target.finish()?;

    let mut target = read_only().start(service().agent(""))?;
    target.is_profiled()?;
    target.finish().map(drop)
}
