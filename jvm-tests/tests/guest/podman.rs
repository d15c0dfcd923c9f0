//! The recipes for containers, with Podman and its default seccomp profile.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::Program;
use jvm_tests::process::run_tool;
use jvm_tests::{Collapsed, Jdk, Recording, Running, tolerance};
use nix::sys::signal::Signal;

use crate::machine::{AGENT, CLASSES, JAVA, LAUNCHER, Machine, PROFILES, Settings, User, install_file};
use crate::profile::{DEFAULT_INTERVAL, Engine, has_samples};

const IMAGE: &str = "localhost/app";
const ARCHIVE: &str = "/opt/image.tar";
/// The flags of the recipe that loads the agent at the start.
const RECIPE: &str = "-v /opt/jvmprof:/opt/jvmprof:ro -v /srv/profiles:/profiles -e JAVA_TOOL_OPTIONS=\
    -agentpath:/opt/jvmprof/lib/libprofiler.so=start,maxage=10m,file=/profiles/app.jfr";
/// The recipe's jq program, which edits Podman's seccomp profile.
const ALLOW_PERF_EVENTS: &str = r#".syscalls |= map(.names -= ["perf_event_open"] | select(.names != []))
    + [{names: ["perf_event_open"], action: "SCMP_ACT_ALLOW"}]"#;
const CONFINED: &str = "--read-only --cpus 0.5";

/// Packs the guest's C library as an image. The JDK is mounted instead, since an emulator would take long to import it.
fn pack_image() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let needs = run_tool(Command::new("ldd").args([JAVA, "/opt/jdk/lib/server/libjvm.so", AGENT, LAUNCHER]))?;
    for word in String::from_utf8(needs.stdout)?.split_whitespace() {
        if word.starts_with("/lib") || word.starts_with("/usr/lib") {
            install_file(word, folder.path().join(&word[1..]))?;
        }
    }
    run_tool(Command::new("install").args(["-d", "-m", "1777", "tmp", "var/tmp"]).current_dir(&folder))?;
    run_tool(Command::new("tar").args(["-cf", ARCHIVE, "."]).current_dir(&folder)).map(drop)
}

/// One user's Podman, with the image imported. Its one container is called `app`.
struct Podman(User);

impl Podman {
    fn of(user: User, _: &Machine) -> Result<Self> {
        if !Path::new(ARCHIVE).exists() {
            pack_image()?;
        }
        let podman = Self(user);
        if user == User::Ordinary {
            delegate_cgroup()?;
        }
        podman.command(&format!("import {ARCHIVE} {IMAGE}")).run().map(|_| podman)
    }

    fn command(&self, line: &str) -> Program {
        self.0.program("podman").args(line.split_whitespace())
    }

    fn java(&self, flags: &str, workload: &str) -> Program {
        let parent = if self.0 == User::Ordinary { "--cgroup-parent /app/containers" } else { "" };
        self.command(&format!(
            "run --name app --replace --interactive --pull never --network none {parent} -v /opt/jdk:/opt/jdk:ro \
             -v {CLASSES}:{CLASSES}:ro {flags} {IMAGE} {JAVA} -cp {CLASSES} {workload}"
        ))
    }

    /// Starts `Service`, checks that it is confined, and returns it with its pid on the host.
    fn start_service(&self, flags: &str) -> Result<(Running, String)> {
        let mut service = self.java(&format!("{CONFINED} {flags}"), "Service").spawn()?;
        service.wait_for("ready")?;
        let pid = self.command("inspect -f {{.State.Pid}} app").run()?.stdout.trim().to_owned();
        let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).context(file.to_owned());
        ensure!(read("status")?.contains("Seccomp:\t2"), "the container has no seccomp filter");
        ensure!(fs::write(format!("/proc/{pid}/root/file"), "").is_err(), "the container is writable");
        let cgroup = read("cgroup")?;
        let limit =
            fs::read_to_string(format!("/sys/fs/cgroup{}/cpu.max", cgroup.trim().trim_start_matches("0::")));
        ensure!(limit.is_ok_and(|limit| limit == "50000 100000\n"), "the cgroup {cgroup} has no CPU limit");
        Ok((service, pid))
    }
}

/// Gives the ordinary user a cgroup with the CPU controller, as systemd would, and moves this process into it.
fn delegate_cgroup() -> Result<()> {
    fs::create_dir_all("/sys/fs/cgroup/app/shell")?;
    for cgroup in ["/sys/fs/cgroup", "/sys/fs/cgroup/app"] {
        fs::write(format!("{cgroup}/cgroup.subtree_control"), "+cpu +pids +memory")?;
    }
    run_tool(Command::new("chown").args(["-R", "app:", "/sys/fs/cgroup/app"]))?;
    Ok(fs::write("/sys/fs/cgroup/app/shell/cgroup.procs", "0")?)
}

/// Has `Service` compute for a second, and returns how long it really did.
fn burn(service: &mut Running) -> Result<Duration> {
    let mut turn = || {
        service.proceed()?;
        anyhow::Ok(Duration::from_nanos(service.wait_for("burned=")?.parse()?))
    };
    (0..10).map(|_| turn()).sum()
}

fn is_attached_to_from_outside(owner: User, profilers: &[User]) -> Result<()> {
    let machine = Machine::take()?;
    // The settings allow perf_events, so it is the seccomp profile that denies them.
    machine.set(Settings { perf_event_paranoid: 1, kptr_restrict: 0 })?;
    let podman = Podman::of(owner, &machine)?;
    for profiler in profilers {
        let (mut service, pid) = podman.start_service("")?;
        let listed = profiler.jvmprof("ps").run()?;
        let is_listed =
            |line: &str| line.split_whitespace().any(|word| word == pid) && line.contains("Service");
        ensure!(listed.stdout.lines().any(is_listed), "{pid} is missing from {listed}");

        let mut launcher = profiler.jvmprof(&format!("-d 1000 -o collapsed {pid}")).spawn()?;
        launcher.wait_for_message("profiling JVM")?;
        let burned = burn(&mut service)?;
        launcher.signal(Signal::SIGINT)?;
        let run = launcher.wait()?.successful()?;
        println!("{}{}", run.stderr, profiler.jvmprof(&format!("doctor {pid}")).run()?.stdout);
        Engine::Timers.is_announced_by(&run)?;
        has_samples(&run.stacks()?, "Service.serve", burned, DEFAULT_INTERVAL)?;
        service.wait()?.successful()?;
    }
    Ok(())
}

#[test]
fn root_attaches_to_a_rootful_container() -> Result<()> {
    is_attached_to_from_outside(User::Root, &[User::Root])
}

#[test]
fn its_owner_and_root_attach_to_a_rootless_container() -> Result<()> {
    is_attached_to_from_outside(User::Ordinary, &[User::Ordinary, User::Root])
}

fn the_recipe_records_until_the_container_is_stopped(owner: User) -> Result<()> {
    let machine = Machine::take()?;
    let podman = Podman::of(owner, &machine)?;
    let (mut service, _) = podman.start_service(RECIPE)?;
    let mut burned = burn(&mut service)?;
    let has_all = |file: &Path, burned| {
        let recording = Recording::read(Jdk::newest(), file)?;
        tolerance::due_samples(recording.count_in("Service.serve"), burned, DEFAULT_INTERVAL)
            .with_context(|| format!("{}: {recording}", file.display()))
    };
    // The recipe for Kubernetes runs this command in the container.
    let dump = podman.command(&format!("exec app {LAUNCHER} dump -o jfr -f /dev/stdout jps")).run()?;
    let burned_at_dump = burned;

    burned += burn(&mut service)?;
    podman.command("stop --time 100 app").run()?;
    let run = service.wait()?;
    ensure!(run.status.code() == Some(128 + libc::SIGTERM), "{run}");
    Engine::Timers.is_announced_by(&run)?;
    has_all(&dump.path("stdout.txt"), burned_at_dump)?;
    has_all(&Path::new(PROFILES).join("app.jfr"), burned)
}

#[test]
fn the_recipe_works_in_a_rootful_container() -> Result<()> {
    the_recipe_records_until_the_container_is_stopped(User::Root)
}

#[test]
fn the_recipe_works_in_a_rootless_container() -> Result<()> {
    the_recipe_records_until_the_container_is_stopped(User::Ordinary)
}

#[test]
fn a_seccomp_profile_that_allows_perf_events_gives_kernel_stacks() -> Result<()> {
    let machine = Machine::take()?;
    let allowing =
        Program::new("jq").args([ALLOW_PERF_EVENTS, "/usr/share/containers/seccomp.json"]).run()?;
    fs::write("/opt/seccomp.json", &allowing.stdout)?;
    for (owner, perf_event_paranoid, capabilities) in
        [(User::Ordinary, 1, ""), (User::Root, 2, "--cap-add PERFMON,SYSLOG")]
    {
        machine.set(Settings { perf_event_paranoid, kptr_restrict: 0 })?;
        let name = format!("{owner:?}.collapsed");
        let flags = format!("--security-opt seccomp=/opt/seccomp.json {capabilities} {RECIPE}");
        let flags = flags.replace("maxage=10m", "loglevel=info,interval=1ms").replace("app.jfr", &name);
        let run = Podman::of(owner, &machine)?.java(&flags, "Syscalls 150").run()?;
        Engine::NamedKernelStacks.is_announced_by(&run)?;
        let profile = Collapsed::parse(&fs::read_to_string(Path::new(PROFILES).join(name))?)?;
        Engine::NamedKernelStacks.has_sampled_syscalls(&run, &profile)?;
    }
    Ok(())
}
