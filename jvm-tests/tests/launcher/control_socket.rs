//! The agent obeys only its own user and root, and the launcher only the real agent.

use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jvm_tests::{compile, paths};
use jvmprof_control::{self as control, Greeting, Reply, Request, Severity, peer};

use crate::support::{Container, OWNER, STRANGER, Target, have_root, service, visits};

const NOBODY: u32 = 65534;

fn socket_prefix(target: &Target, own_pid: u32) -> Result<String> {
    Ok(control::socket_prefix(fs::metadata(format!("/proc/{}/ns/pid", target.pid))?.ino(), own_pid))
}

fn agent_address(target: &Target, own_pid: u32) -> Result<SocketAddr> {
    let prefix = socket_prefix(target, own_pid)?;
    // The list can skip a socket if others are closed while it is read.
    let lists = (0..3).map(|_| fs::read_to_string(format!("/proc/{}/net/unix", target.pid)));
    let sockets = lists.collect::<Result<String, _>>()?;
    let name = sockets.split(['@', '\n']).find(|name| name.starts_with(&prefix));
    Ok(SocketAddr::from_abstract_name(name.context("the agent has no socket")?)?)
}

/// Connects to the agent in a container as `uid`, asks it to start whatever it says, and returns its greeting.
fn ask_to_start(target: &Target, uid: u32) -> Result<Greeting> {
    let (address, network) = (agent_address(target, 1)?, File::open(format!("/proc/{}/ns/net", target.pid))?);
    let connect = move || {
        // SAFETY: both calls take plain numbers. Made directly, they change only this thread, which then ends.
        let is_changed = unsafe {
            libc::setns(network.as_raw_fd(), libc::CLONE_NEWNET) == 0
                && libc::syscall(libc::SYS_setresuid, -1, uid, -1) == 0
        };
        ensure!(is_changed, std::io::Error::last_os_error());
        let socket = UnixStream::connect_addr(&address)?;
        let greeting = peer::receive_greeting(&mut BufReader::new(&socket), &socket)?;
        Ok((socket, greeting.context("no greeting")?))
    };
    let (socket, greeting) = std::thread::spawn(connect).join().expect("connecting does not panic")?;
    let mut reader = BufReader::new(&socket);
    let request = Request { options: vec!["start".into()], ..Request::default() };
    if control::send(&socket, &request, &[&tempfile::tempfile()?]).is_ok() {
        control::receive::<Reply>(&mut reader)?;
    }
    Ok(greeting)
}

#[test]
fn only_the_jvms_own_user_and_root_control_the_agent() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let target = Container::new().user(OWNER).start(service())?;
    target.jvmprof("list").run()?;
    ensure!(matches!(ask_to_start(&target, STRANGER)?, Greeting::Refused(_)) && !target.is_running()?);
    for uid in [OWNER, 0] {
        ensure!(matches!(ask_to_start(&target, uid)?, Greeting::Welcome { .. }) && target.is_running()?);
        target.jvmprof("stop").run()?;
    }
    target.finish()?;

    // To a JVM in a user namespace, every stranger is "nobody", as it may be itself.
    let container = Container::new().share(paths::build()).rootless(OWNER, NOBODY);
    let target = container.start(service().agent(""))?;
    ensure!(matches!(ask_to_start(&target, STRANGER)?, Greeting::Refused(_)));
    target.finish().map(drop)
}

#[test]
fn a_socket_that_only_has_the_agents_name_is_told_nothing() -> Result<()> {
    let mut target = Target::start(service())?;
    let name = socket_prefix(&target, target.pid)? + "0";
    let mock = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
    target.is_profiled()?;
    ensure!(matches!(visits(&mock)?, (1.., 0)), "the mock was not tried, or was spoken to");
    target.finish().map(drop)
}

/// A library to preload that makes `SO_PEERCRED` name the caller, as it does in older releases of gVisor.
fn own_peer_credentials() -> Result<PathBuf> {
    compile::native("own_peer_credentials.c")
}

#[test]
fn strangers_are_refused_where_the_kernel_reports_the_callers_own_credentials() -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let mock = own_peer_credentials()?;
    let container = Container::new().share(paths::build()).share(mock.parent().context("no folder")?);
    let target = container.user(OWNER).start(service().agent("").env("LD_PRELOAD", &mock))?;
    let greeting = ask_to_start(&target, STRANGER)?;
    ensure!(matches!(greeting, Greeting::Refused(_)) && !target.is_running()?, "{greeting:?}");
    for uid in [OWNER, 0] {
        ensure!(matches!(ask_to_start(&target, uid)?, Greeting::Welcome { .. }) && target.is_running()?);
        target.jvmprof("stop").run()?;
    }
    target.finish().map(drop)
}

#[test]
fn attach_works_where_the_kernel_reports_the_callers_own_credentials() -> Result<()> {
    let mock = own_peer_credentials()?;
    let mut target = Target::start(service().env("LD_PRELOAD", &mock))?;
    // Another process's socket under the agent's name must not be taken for the agent, even if it greets.
    let name = socket_prefix(&target, target.pid)? + "0";
    let impostor = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
    std::thread::spawn(move || {
        for socket in impostor.incoming().flatten() {
            _ = control::send(&socket, &Greeting::Refused("this is not the agent".into()), &[]);
        }
    });
    target.is_profiled_by(target.jvmprof("").env("LD_PRELOAD", &mock))?;
    target.finish().map(drop)
}

#[test]
fn attach_is_refused_with_advice_where_no_credentials_can_be_had() -> Result<()> {
    let mock = own_peer_credentials()?;
    let advice = ["kernel or sandbox", "-agentpath"];
    for jvm in [service(), service().agent("")] {
        let target = Target::start(jvm.env("LD_PRELOAD", &mock).env("NO_PASSCRED", "1"))?;
        target.jvmprof("start").env("LD_PRELOAD", &mock).env("NO_PASSCRED", "1").fails(1, &advice)?;
        target.finish()?;
    }
    // A launcher that can authenticate the JVM is refused by the agent.
    let target = Target::start(service().agent("").env("LD_PRELOAD", &mock).env("NO_PASSCRED", "1"))?;
    target.jvmprof("start").fails(1, &["refuses", advice[0], advice[1]])?;
    target.finish().map(drop)
}

#[test]
fn the_agent_refuses_bad_requests_and_opens_no_path_for_them() -> Result<()> {
    let mut target = Target::start(service().agent(""))?;
    let address = agent_address(&target, target.pid)?;
    let lacks_files =
        r#"{"options":["start","file=chosen.jfr"],"file_names":["chosen.jfr"],"tethered":false}"#;
    for line in ["", "{", "\u{0}\u{ff}", r#"{"options":7}"#, lacks_files] {
        let mut socket = BufReader::new(UnixStream::connect_addr(&address)?);
        control::receive::<Greeting>(&mut socket)?;
        socket.get_mut().write_all(format!("{line}\n").as_bytes())?;
        let reply: Reply = control::receive(&mut socket)?.context("no reply")?;
        ensure!(
            reply.messages.iter().any(|message| message.severity == Severity::Error),
            "{line}: {reply:?}"
        );
    }
    // A caller that says nothing keeps nobody else waiting.
    let _silent = UnixStream::connect_addr(&address)?;
    target.is_profiled()?;
    ensure!(!target.finish()?.path("chosen.jfr").exists(), "the agent has opened a path");
    Ok(())
}
