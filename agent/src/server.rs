//! The socket on which launchers give commands.
//!
//! The socket is abstract, so it leaves no file behind and needs no writable folder, and it works where the JVM forbids
//! attaching. Anyone can connect to such a socket, so the agent checks each peer's credentials.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_control::{self as control, Greeting, Message, Reply, Request, Severity};
use jvmprof_options::{Action, Options};
use jvmprof_output::OutputFile;

use crate::agent::Agent;
use crate::controller::{Command, CommandId, Console, EndCallback, failure};
use crate::spawn::spawn;
use crate::sync::wait_until;
use crate::vm::Vm;

/// How long a launcher may keep a thread of ours waiting in the middle of a request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a request waits for the JVM to finish starting. The launcher gives up after as long.
const VM_INIT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn start(agent: &'static Agent, vm: &'static Vm) -> io::Result<()> {
    let prefix = control::socket_prefix(fs::metadata("/proc/self/ns/pid")?.ino(), std::process::id());
    let name = format!("{prefix}{:016x}", RandomState::new().hash_one(()));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    spawn("jvmprof-control", move || {
        // A program that closes descriptors it does not own may have given this number to a socket of its own.
        while listener.local_addr().is_ok_and(|address| address.as_abstract_name() == Some(name.as_bytes())) {
            match listener.accept() {
                Ok((socket, _)) => admit(agent, vm, socket),
                Err(_) => std::thread::sleep(Duration::from_millis(100)),
            }
        }
        std::mem::forget(listener);
    })
}

fn admit(agent: &'static Agent, vm: &'static Vm, socket: UnixStream) {
    match control::peer::authorize(&socket) {
        Ok(()) => _ = spawn("jvmprof-command", move || drop(serve(agent, vm, &socket))),
        Err(refusal) => _ = control::send(&socket, &refusal, &[]),
    }
}

fn serve(agent: &Agent, vm: &Vm, mut socket: &UnixStream) -> io::Result<()> {
    socket.set_read_timeout(Some(REQUEST_TIMEOUT))?;
    socket.set_write_timeout(Some(REQUEST_TIMEOUT))?;
    if !wait_until(VM_INIT_TIMEOUT, Duration::from_millis(5), || vm.live().is_some()) {
        return Ok(());
    }
    let (controller, version) = (&agent.controller, env!("CARGO_PKG_VERSION").into());
    let greeting =
        Greeting::Welcome { version, runs: controller.next_sequence(), running: controller.is_running() };
    control::send(socket, &greeting, &[])?;
    let command = match control::receive_with_files(socket) {
        Ok(None) => return Ok(()),
        Ok(Some((request, files))) => command(agent, request, files, socket),
        Err(error) => Err(error).context("the JVM cannot receive the request"),
    };
    let stays_connected = command.as_ref().is_ok_and(|command| command.on_end.is_some());
    let (messages, id) = command.map_or_else(
        |error| (vec![failure(&error)], CommandId::default()),
        |command| controller.execute(command),
    );
    vm.detach();
    let has_started = stays_connected && messages.iter().all(|message| message.severity != Severity::Error);
    let replied = control::send(socket, &Reply { messages }, &[]);
    if has_started {
        // The launcher hangs up when its time is over, and the kernel does so for it if it is killed.
        _ = replied.and_then(|()| socket.set_read_timeout(None)).and_then(|()| socket.read_exact(&mut [0]));
        controller.release(id);
    }
    Ok(())
}

/// Makes the callback that sends a launcher its second reply. A launcher that has been killed or stopped misses it.
fn reply_at_end(socket: UnixStream) -> EndCallback {
    Box::new(move |messages: &[Message]| {
        let reply = Reply { messages: messages.into() };
        _ = socket.set_nonblocking(true).and_then(|()| control::send(&socket, &reply, &[]));
    })
}

fn command(agent: &Agent, request: Request, mut files: Vec<File>, socket: &UnixStream) -> Result<Command> {
    let mut options = Options::from_items(request.options.iter().map(String::as_str))?;
    options.tracepoint_id = request.tracepoint_id;
    let counter_source = request.transferred_period.and_then(|default_period| {
        let (kallsyms, socket) = (files.pop(), OwnedFd::from(files.pop()?).into());
        Some(CounterSource { socket, kallsyms, default_period })
    });
    let opens_files =
        options.makes_own_files() && matches!(options.action, Some(Action::Start | Action::Resume));
    let targets = if opens_files { Vec::new() } else { options.targets()? };
    let named = targets.iter().filter(|target| target.file.is_some()).count();
    ensure!(
        files.len() == named + 1 && request.file_names.len() == named,
        "the launcher's request came without its output files; check that the JVM has free file descriptors"
    );
    let mut files = files.into_iter();
    let stdout = files.next().context(
        "the launcher's request came without its output files; check that the JVM has free file descriptors",
    )?;
    let console: Console = Box::new(move |format| OutputFile::console(&stdout, format));
    let mut named = request.file_names.into_iter().zip(files);
    let outputs = targets.iter().map(|target| match target.file.as_ref().and_then(|_| named.next()) {
        Some((name, file)) => OutputFile::new(name, file, target.format),
        None => console(target.format),
    });
    let outputs =
        if opens_files { agent.open_outputs(&options, &console, false) } else { outputs.collect() }?;
    Ok(Command {
        console_outlives_run: request.ends_on_disconnect,
        on_end: request.ends_on_disconnect.then(|| socket.try_clone()).transpose()?.map(reply_at_end),
        is_live_view: request.is_live_view,
        counter_source,
        ..Command::new(options, outputs, console)
    })
}
