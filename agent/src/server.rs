//! The socket on which launchers give commands.
//!
//! It is abstract, so it leaves no file behind and needs no writable folder; and it works where the JVM
//! forbids attaching. Anyone can connect to such a socket, so the agent checks who has.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvmprof_control::{self as control, Reply, Request};
use jvmprof_options::{Action, Options};

use crate::outputs::{self, Output};
use crate::profiler::{self, Command};
use crate::vm::Vm;
use crate::{log, spawn};

/// How long a launcher may keep a thread of ours waiting in the middle of a request.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn start(vm: &'static Vm) -> io::Result<()> {
    let prefix = control::socket_prefix(fs::metadata("/proc/self/ns/pid")?.ino(), std::process::id());
    let name = format!("{prefix}{:016x}", RandomState::new().hash_one(()));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    spawn::spawn("jvmprof-control", move || {
        // A program that closes descriptors it does not own may have given this number to a socket of its own.
        while listener.local_addr().is_ok_and(|address| address.as_abstract_name() == Some(name.as_bytes())) {
            match listener.accept() {
                Ok((socket, _)) => admit(vm, socket),
                Err(_) => std::thread::sleep(Duration::from_millis(100)),
            }
        }
        std::mem::forget(listener);
    })
}

fn admit(vm: &'static Vm, socket: UnixStream) {
    match control::peer::authorize(&socket) {
        Ok(()) => _ = spawn::spawn("jvmprof-command", move || drop(serve(vm, &socket))),
        Err(refusal) => _ = control::send(&socket, &refusal, &[]),
    }
}

fn serve(vm: &'static Vm, mut socket: &UnixStream) -> io::Result<()> {
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    while vm.live().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    control::send(socket, &profiler::greeting(), &[])?;
    let command = match control::receive_request(socket) {
        Ok(None) => return Ok(()),
        Ok(Some((request, files))) => command(request, files, socket),
        Err(error) => Err(error).context("the JVM cannot receive the request"),
    };
    let tethered = command.as_ref().is_ok_and(|command| command.tether.is_some());
    let (messages, number) = command
        .map_or_else(|error| (vec![log::failure(&error)], 0), |command| profiler::execute(vm, command));
    vm.detach();
    let started = tethered && messages.iter().all(|message| message.severity != control::Severity::Error);
    let replied = control::send(socket, &Reply { messages }, &[]);
    if started {
        // The launcher hangs up when its time is over, and the kernel does so for it if it is killed.
        _ = replied.and_then(|()| socket.set_read_timeout(None)).and_then(|()| socket.read_exact(&mut [0]));
        profiler::release(number);
    }
    Ok(())
}

fn command(request: Request, files: Vec<File>, socket: &UnixStream) -> Result<Command> {
    let options = Options::from_items(request.options.iter().map(String::as_str))?;
    let opens_files =
        options.makes_own_files() && matches!(options.action, Some(Action::Start | Action::Resume));
    let targets = if opens_files { Vec::new() } else { options.targets()? };
    let named = targets.iter().filter(|target| target.file.is_some()).count();
    ensure!(files.len() == named + 1 && request.file_names.len() == named, "the request lacks its files");
    let mut files = files.into_iter();
    let stdout = files.next().context("the request lacks its files")?;
    let console = move |format| Output::console(&stdout, format);
    let mut named = request.file_names.into_iter().zip(files);
    let outputs = targets.iter().map(|target| match target.file.as_ref().and_then(|_| named.next()) {
        Some((name, file)) => Ok(Output::file(name, file, target.format)),
        None => console(target.format),
    });
    let outputs = if opens_files { outputs::open_all(&options, &console, false) } else { outputs.collect() }?;
    let tether = request.tethered.then(|| socket.try_clone()).transpose()?;
    Ok(Command {
        options,
        outputs,
        console: Box::new(console),
        tether,
        console_stays: request.tethered,
        watches: request.watches,
    })
}
