//! A JVM whose samples the test takes by hand, and a disk that stalls, fills up or panics on request.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_collector::{Collector, JavaMethod, Reference};
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_control::{Message, Severity};
use jvmprof_model::{Method, MethodKind, Metric, SampleKind, Thread};
use jvmprof_options::{Options, StackMode};
use jvmprof_output::{Host, OutputFile, lock};
use jvmprof_recording::import::Importer;
use jvmprof_sampler::clock;
use jvmprof_sampler::memory::GuardedMemory;
use jvmprof_sampler::payload::{LockOwner, Payload};
use jvmprof_sampler::record::{RawFrame, SampleBody, SampleHeader};
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::session::{RingSizing, Session};
use jvmprof_sampler::threads::{ThreadKey, ThreadTable, Tid};
use jvmprof_sampler::walk::{NativeFrames, WalkSettings};
use jvmprof_symbols::{LibraryUnload, Symbols};
use tempfile::TempDir;

use crate::context::FlushReason;
use crate::controller::{
    Command, Console, Controller, JdkRecording, ProfiledJvm, Sampler, Timeouts, open_outputs,
};

/// Only a hang takes this long.
pub const HANG: Duration = Duration::from_secs(120);

pub const PATIENT: Timeouts = Timeouts {
    open: HANG,
    collector: HANG,
    collector_at_abrupt_exit: HANG,
    outputs: HANG,
    outputs_at_exit: HANG,
};

/// For tests that wait for a deadline to pass. They must not rely on anything else being done by then.
pub const SHORT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Stall,
    Fail,
    Panic,
}

#[derive(Default)]
pub struct World {
    /// By a file's name, or by the name of a step of the sampler.
    faults: Mutex<HashMap<String, Fault>>,
    /// How many threads are in a stall.
    pub stalled: AtomicUsize,
    pub sampling_runs: AtomicUsize,
    pub max_sampling_runs: AtomicUsize,
    session: Mutex<Weak<Session>>,
    log: Mutex<Vec<String>>,
}

#[track_caller]
pub fn eventually(mut is_true: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_true() {
        assert!(start.elapsed() < HANG, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

impl World {
    fn pass(&self, place: &str) -> io::Result<()> {
        let fault = || lock(&self.faults).get(place).copied();
        match fault() {
            None => {}
            Some(Fault::Fail) => return Err(io::Error::from_raw_os_error(libc::ENOSPC)),
            Some(Fault::Panic) => panic!("a planted panic in {place}"),
            Some(Fault::Stall) => {
                self.stalled.fetch_add(1, Ordering::SeqCst);
                while fault().is_some() {
                    std::thread::sleep(Duration::from_millis(2));
                }
                self.stalled.fetch_sub(1, Ordering::SeqCst);
            }
        }
        Ok(())
    }
}

impl Host for World {
    fn spawn(&self, name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        std::thread::Builder::new().name(name.into()).spawn(work).map(drop)
    }

    fn log(&self, message: &Message) {
        lock(&self.log).push(message.text.clone());
    }

    fn before_io(&self, name: &str) -> io::Result<()> {
        self.pass(name.rsplit('/').next().unwrap_or(name))
    }
}

struct FakeJvm(Arc<World>, &'static ThreadTable);

impl ProfiledJvm for FakeJvm {
    fn is_live(&self) -> bool {
        true
    }

    fn has_jvm(&self) -> bool {
        true
    }

    fn prepare(&self, _: &Options, _: Option<CounterSource>) -> Result<Box<dyn Sampler>> {
        let (native, features, loader) = (NativeFrames::None, Default::default(), Default::default());
        let settings =
            WalkSettings { depth: 64, truncated_depth: 64, native, uses_vm_structs: true, features, loader };
        let load = RingSizing {
            processors: 1,
            interval: Duration::from_millis(1),
            memory: 1 << 24,
            remote_walkers: 1,
        };
        let session = Arc::new(Session::new(self.1, settings, load, None).unwrap());
        let kind = SampleKind::Execution;
        let metric = Metric { kind, name: kind.name().into(), unit: kind.unit(), interval: 1000 };
        Ok(Box::new(FakeSampler { world: self.0.clone(), session, metrics: [metric], is_sampling: false }))
    }

    fn start_jdk_recorder(&self, _: &Options) -> Result<Option<JdkRecording>> {
        Ok(None)
    }

    fn code_source(&self) -> Result<Box<dyn jvmprof_collector::CodeSource>> {
        anyhow::bail!("the fake JVM has no code")
    }

    fn list_events(&self) -> String {
        String::new()
    }

    fn limitations(&self) -> Option<String> {
        None
    }

    fn capacity(&self) -> jvmprof_output::Capacity {
        jvmprof_output::Capacity { processors: 1, max_heap: None }
    }

    fn spawn_collector(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        self.0.pass("spawn").and_then(|()| self.0.spawn("collector", work))
    }
}

struct FakeSampler {
    world: Arc<World>,
    session: Arc<Session>,
    metrics: [Metric; 1],
    is_sampling: bool,
}

impl Sampler for FakeSampler {
    fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    fn start_message(&self) -> Message {
        Message { severity: Severity::Info, text: "sampling by hand".into() }
    }

    fn execution_engine(&self) -> Option<&'static str> {
        None
    }

    fn stack_mode(&self) -> StackMode {
        StackMode::Vm
    }

    fn has_approximate_lines(&self) -> bool {
        false
    }

    fn uses_method_ids(&self) -> bool {
        true
    }

    fn limitations(&self) -> Option<String> {
        None
    }

    fn session(&self) -> &Arc<Session> {
        &self.session
    }

    fn resolvers(&self) -> (Box<dyn jvmprof_collector::NameResolver>, Symbols) {
        (Box::new(FakeNames), Symbols::default())
    }

    fn start(&mut self) -> Result<()> {
        self.is_sampling = true;
        let runs = self.world.sampling_runs.fetch_add(1, Ordering::SeqCst) + 1;
        self.world.max_sampling_runs.fetch_max(runs, Ordering::SeqCst);
        *lock(&self.world.session) = Arc::downgrade(&self.session);
        Ok(self.world.pass("start")?)
    }

    fn end_round(&mut self) {}

    fn poll(&mut self) -> Result<()> {
        Ok(self.world.pass("poll")?)
    }

    fn flush(&mut self, _: &mut Collector, _: FlushReason) {}

    fn take_warnings(&mut self) -> Vec<Message> {
        Vec::new()
    }

    fn take_out_of_memory(&mut self) -> Option<&'static str> {
        None
    }

    fn stop(&mut self, _: &mut Collector) {
        _ = self.world.pass("stop");
    }
}

impl Drop for FakeSampler {
    fn drop(&mut self) {
        self.world.sampling_runs.fetch_sub(self.is_sampling.into(), Ordering::SeqCst);
    }
}

struct FakeNames;

impl jvmprof_collector::NameResolver for FakeNames {
    fn method(&mut self, id: u64) -> Option<JavaMethod> {
        let method =
            Method { owner: "Fake".into(), ..Method::bare(MethodKind::Java, &format!("method{id}")) };
        Some(JavaMethod { method, lines: Box::default() })
    }

    fn stub(&mut self, _: u64) -> Option<String> {
        None
    }

    fn thread(&mut self, key: ThreadKey) -> Thread {
        Thread::new(key.tid.0, "fake", Some(1))
    }

    fn key_of(&mut self, _: LockOwner) -> Option<ThreadKey> {
        None
    }

    fn release(&mut self, _: Reference) {}

    fn release_if_freed(&mut self, _: Reference) -> bool {
        true
    }

    fn take_unloads(&mut self) -> Vec<LibraryUnload> {
        Vec::new()
    }
}

/// A controller with a fake JVM, whose files are in a folder of its own.
pub struct Bench {
    pub controller: Controller,
    pub world: Arc<World>,
    folder: TempDir,
}

impl Bench {
    pub fn new(timeouts: Timeouts) -> Self {
        let world = Arc::new(World::default());
        let jvm = FakeJvm(world.clone(), Box::leak(Box::new(ThreadTable::new().unwrap())));
        let controller = Controller::new(Box::new(jvm), world.clone(), timeouts);
        Self { controller, world, folder: TempDir::new().unwrap() }
    }

    pub fn plant(&self, place: &str, fault: Fault) {
        lock(&self.world.faults).insert(place.into(), fault);
    }

    pub fn repair(&self, place: &str) {
        lock(&self.world.faults).remove(place);
    }

    /// Opens the command's files, and gives it a file called `stdout` as its standard output.
    pub fn command(&self, options: &str) -> Command {
        let options = options.replace("file=", &format!("file={}/", self.folder.path().display()));
        let stdout = File::create(self.folder.path().join("stdout")).unwrap();
        let console: Console = Box::new(move |format| OutputFile::console(&stdout, format));
        let (options, host) = (Options::parse(&options).unwrap(), self.world.clone() as Arc<dyn Host>);
        let sequence = (self.controller.next_sequence(), false);
        let outputs = open_outputs(&host, &options, &console, sequence, Instant::now() + HANG).unwrap();
        Command::new(options, outputs, console)
    }

    /// Fails with the command's errors, if it has any.
    pub fn execute(&self, command: Command) -> Result<()> {
        let messages = self.controller.execute(command).0.into_iter();
        let errors: Vec<_> = messages.filter(|it| it.severity == Severity::Error).map(|it| it.text).collect();
        ensure!(errors.is_empty(), errors.join("\n"));
        Ok(())
    }

    pub fn run(&self, options: &str) -> Result<()> {
        self.execute(self.command(options))
    }

    #[track_caller]
    pub fn error_of(&self, options: &str) -> String {
        self.run(options).expect_err("the command succeeded").to_string()
    }

    /// Puts samples of a hundred different methods into the current run's ring buffer.
    pub fn take_samples(&self, count: u64) {
        let session = lock(&self.world.session).upgrade().expect("a run is on");
        // SAFETY: the walker is only used to write, which reads no memory.
        let writer = RemoteWalker::claim(&session, unsafe { GuardedMemory::new() }).unwrap();
        for index in 0..count {
            let (time, thread) = (clock::now(), ThreadKey { tid: Tid(7), serial: 1 });
            let header = SampleHeader { time, thread, weight: 1000, count: 1, payload: Payload::EXECUTION };
            let frames = [RawFrame::JavaById { method: 1 + index % 100, bci: 0 }.pack()];
            eventually(|| writer.write(&header, SampleBody { user: &frames, ..SampleBody::default() }));
        }
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    pub fn collapsed_samples(&self, name: &str) -> u64 {
        self.text(name).lines().filter_map(|line| line.rsplit_once(' ')?.1.parse::<u64>().ok()).sum()
    }

    /// How many samples a JFR file holds, and how many it counts as dropped. `None` if it cannot be read.
    pub fn recorded_samples(&self, name: &str) -> Option<(u64, u64)> {
        let (mut profile, mut importer) = (Profile::empty(), Importer::default());
        profile.begin_run(Detail::default(), &[], 1 << 30);
        let mut reader = jvmprof_jfr::read::Reader::new(File::open(self.folder.path().join(name)).ok()?);
        while let Some(chunk) = reader.next_chunk().ok()? {
            importer.add(&chunk, &mut profile);
        }
        importer.finish(&mut profile);
        let accountings = || profile.accounts().iter().map(|account| account.accounting());
        Some((accountings().map(|it| it.recorded).sum(), accountings().map(|it| it.dropped).sum()))
    }

    pub fn logged(&self, words: &str) -> usize {
        lock(&self.world.log).iter().filter(|line| line.contains(words)).count()
    }

    pub fn sampling_runs(&self) -> usize {
        self.world.sampling_runs.load(Ordering::SeqCst)
    }

    pub fn wait_for_a_stall(&self) {
        eventually(|| self.world.stalled.load(Ordering::SeqCst) > 0);
    }
}
