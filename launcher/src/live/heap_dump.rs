//! Takes the heap dump of a running JVM, and asks its agent for the live objects.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use jvmprof_control::{self as control, Severity};
use jvmprof_model::SampleKind;
use jvmprof_views::bytes;
use nix::sys::statfs::{TMPFS_MAGIC, fstatfs};
use nix::sys::statvfs::fstatvfs;

use crate::live::attach;
use crate::live::client::Client;
use crate::live::signals::Signals;
use crate::live::target::{self, AsUser, Directory, PerfData, PrivateFolder, Process, path_of};
use crate::offline::OpenDump;
use crate::{console, memory};

const DEFAULT_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];
const DUMP_NAME: &str = "heap.hprof";
/// A dump has 8-byte references and long headers, so one of small objects is up to this many times the heap's size.
const DUMP_FACTOR: u64 = 2;
/// The names and classes in a dump take up to about this much.
const METADATA_BYTES: u64 = 16 << 20;

/// The room that the dump may need. A JVM that publishes no counters has at most its resident memory in use.
fn room_for_dump(process: &Process) -> Result<u64> {
    let used = PerfData::of(process).map(|counters| counters.heap_bytes("used")).filter(|&used| used > 0);
    let resident = process.status_field("VmRSS")?.parse::<u64>().unwrap_or(0) << 10;
    Ok(used.unwrap_or(resident).saturating_mul(DUMP_FACTOR).saturating_add(METADATA_BYTES))
}

fn require_free_space(folder: &File, needed: u64) -> Result<()> {
    let free = fstatvfs(folder).map(|system| system.blocks_available() * system.fragment_size())?;
    ensure!(free >= needed, "only {} are free", bytes(free as f64));
    Ok(())
}

fn is_in_memory(folder: &Directory) -> bool {
    fstatfs(&folder.0).is_ok_and(|system| system.filesystem_type() == TMPFS_MAGIC)
}

/// Makes the folder for the dump. One on a disk is preferred, because a tmpfs counts towards the JVM's memory limit. The
/// parent may be writable by all, as a Kubernetes volume is, since the JVM creates a new file that only its user can read.
fn choose_folder<'a>(
    process: &'a Process,
    paths: &[&str],
    needed: u64,
    kept: Option<&File>,
) -> Result<PrivateFolder<'a>> {
    let (root, mut reasons, mut found) = (Directory::root_of(process)?, Vec::new(), Vec::new());
    for &path in paths {
        ensure!(
            path.starts_with('/'),
            "--dump-dir takes an absolute path in the JVM's file system, and {path} is not one"
        );
        match AsUser::of(process).and_then(|_as_user| Ok(root.resolve(path)?)) {
            Ok(folder) => found.push((path, folder)),
            Err(reason) => reasons.push(format!("{path}: {reason:#}")),
        }
    }
    found.sort_by_key(|(_, folder)| is_in_memory(folder));
    let device = |file: &File| file.metadata().map(|metadata| metadata.dev()).ok();
    for (path, folder) in found {
        let create = || {
            let copies = if kept.is_some_and(|kept| device(kept) == device(&folder.0)) { 2 } else { 1 };
            require_free_space(&folder.0, needed.saturating_mul(copies))?;
            let room = if is_in_memory(&folder) { memory::available(&process.entry("")) } else { u64::MAX };
            ensure!(room >= needed, "it is a tmpfs, and only {} of memory are free", bytes(room as f64));
            PrivateFolder::create(process, folder, path, DUMP_NAME)
        };
        match create() {
            Ok(folder) => return Ok(folder),
            Err(reason) => reasons.push(format!("{path}: {reason:#}")),
        }
    }
    bail!(
        "JVM {} has no folder for a heap dump of up to {} ({}); name one in its file system with --dump-dir",
        process.pid,
        bytes(needed as f64),
        reasons.join("; ")
    )
}

/// Sends the agent a command, and returns what that printed.
fn ask_agent(process: &Process, options: &[&str]) -> Result<Option<File>> {
    let Some(mut client) = Client::find(process)?.filter(|client| client.running) else { return Ok(None) };
    let request = control::Request {
        options: options.iter().map(|&item| item.into()).collect(),
        ..control::Request::default()
    };
    let mut printed = control::spool()?;
    if let Some(error) =
        client.request(&request, &[&printed])?.iter().find(|message| message.severity == Severity::Error)
    {
        bail!("{}", error.text);
    }
    printed.rewind()?;
    Ok(Some(printed))
}

/// Returns `None` unless a run with `live` is on.
fn live_objects(process: &Process) -> Result<Option<File>> {
    let status = ask_agent(process, &["status"])?.map(io::read_to_string).transpose()?.unwrap_or_default();
    let is_on = status.split([',', ' ', '\n']).any(|word| word == SampleKind::Live.name());
    if is_on { ask_agent(process, &["dump", "collapsed", "total", "lines"]) } else { Ok(None) }
}

/// The file that is returned has no name any more, so it disappears however the launcher ends.
pub fn take_heap_dump(target: &str, folder: Option<&str>, kept: Option<&Path>) -> Result<OpenDump> {
    ensure!(
        target == "jps" || target.parse::<i32>().is_ok() || target::is_known(target),
        "'{target}' is neither a file nor a running JVM; jvmprof ps lists the JVMs"
    );
    let process = target::choose(target)?;
    let (pid, needed) = (process.pid, room_for_dump(&process)?);
    let kept_folder = |path: &Path| -> Result<File> {
        let folder = File::open(std::path::absolute(path)?.parent().unwrap_or(path))?;
        require_free_space(&folder, needed).map(|()| folder)
    };
    let kept = kept.map(|path| {
        kept_folder(path).with_context(|| {
            format!("cannot keep a dump of up to {} in {}", bytes(needed as f64), path.display())
        })
    });
    let kept = kept.transpose()?;
    // This fails for a process that is no JVM or forbids attaching, and Ctrl-C still ends it.
    attach::dynamic_loading(&process)?;
    // Ctrl-C is held back until the JVM has finished and its dump has been removed.
    let signals = Signals::hold(&[])?;
    let folder = choose_folder(
        &process,
        folder.as_ref().map_or(&DEFAULT_FOLDERS, std::slice::from_ref),
        needed,
        kept.as_ref(),
    )?;
    console::error(&format!(
        "JVM {pid} will pause for a full garbage collection and a heap dump of up to {}",
        bytes(needed as f64)
    ));
    let answer = attach::send_command(&process, &["dumpheap", &folder.file_path, "-live"], None)?;
    let text = io::read_to_string(answer.text.take(4096))?;
    ensure!(
        answer.succeeded && text.contains("Heap dump file created"),
        "JVM {pid} could not dump its heap: {}",
        text.lines().last().unwrap_or("it gives no reason")
    );
    let file = folder.with(|folder| match folder.inspect(DUMP_NAME)? {
        (handle, metadata) if metadata.is_file() && metadata.uid() == process.uid => {
            File::open(path_of(&handle))
        }
        _ => Err(io::Error::other("it is not a regular file of the JVM's user")),
    });
    let file = file.with_context(|| format!("cannot open the heap dump of JVM {pid}"))?;
    drop((folder, signals));
    let live_objects = live_objects(&process).unwrap_or_else(|error| {
        console::error(&format!(
            "the allocation sites are left out, because the agent has not given its live objects: {error:#}"
        ));
        None
    });
    Ok(OpenDump { name: format!("JVM {pid}"), file, live_objects })
}
