//! Every option: its key in the agent string, its flags in the launcher, its help and its effect.

use std::time::Duration;

use crate::spec::Value::{No, Optional, Required};
use crate::spec::{Offline, Spec, ViewGroup};
use crate::values::{self, Parsed, choice, unless_zero};
use crate::{
    Action, Feature, FileName, Format, JdkSettings, LogLevel, Pattern, Receiver, StackMode, When, Window,
    events,
};

/// A row is the key, the flags, the value, the help and the effect. A view option also says, after `offline`, how the
/// commands that read files take it.
macro_rules! table {
    (@optional) => { None };
    (@optional $value:expr) => { Some($value) };
    ($($key:literal $flags:tt $value:expr, $help:literal, $(offline $offline:expr,)? |$options:pat_param, $text:pat_param| $effect:expr;)*) => {
        &[$(Spec {
            key: $key,
            flags: &$flags,
            value: $value,
            help: $help,
            offline: table!(@optional $($offline)?),
            apply: |$options, $text| {
                let () = $effect;
                Ok(())
            },
        }),*]
    };
}

const PROCESS_INTERVAL: Duration = Duration::from_secs(30);
/// A time that no run reaches.
const FOREVER: Duration = Duration::from_secs(3650 * 86400);

const FILTER: Offline = Offline::of(ViewGroup::Filter);
const STACKS: Offline = Offline::of(ViewGroup::Stacks);
const REPORT: Offline = Offline::of(ViewGroup::Report);

/// The options of the agent string and of the launcher's live commands.
pub fn agent_options() -> impl Iterator<Item = &'static Spec> {
    TABLE.iter().filter(|spec| spec.offline.is_none_or(|offline| !offline.is_exclusive))
}

/// The view options of the commands that read files.
pub fn offline_options() -> impl Iterator<Item = (&'static Spec, Offline)> {
    TABLE.iter().filter_map(|spec| Some((spec, spec.offline?)))
}

const TABLE: &[Spec] = table! {
    "start" [] No, "Start profiling", |o, _| o.action = Some(Action::Start);
    "resume" [] No, "Start profiling, and add to the previous run's profile", |o, _| o.action = Some(Action::Resume);
    "stop" [] No, "Stop profiling and write the profile", |o, _| o.action = Some(Action::Stop);
    "dump" [] No, "Write the profile so far, and keep profiling", |o, _| o.action = Some(Action::Dump);
    "status" [] No, "Show whether the profiler is running, and for how long", |o, _| o.action = Some(Action::Status);
    "metrics" [] No, "Print the profiler's counters in Prometheus format", |o, _| o.action = Some(Action::Metrics);
    "list" [] No, "List the events that can be profiled", |o, _| o.action = Some(Action::List);
    "version" [] No, "Print the agent's version", |o, _| o.action = Some(Action::Version);

    "event" ["-e", "--event"] Required("EVENT"),
        "What to sample: cpu (default), wall, alloc, lock, nativemem, nativelock, a perf event or Class.method; separate several with commas",
        |o, text| o.requested.add_events(text)?;
    "cpu" [] Optional("TIME"), "Short for event=cpu, with an interval", |o, text| {
        o.requested.add_events("cpu")?;
        if unless_zero(text, values::interval)?.is_some() {
            o.requested.interval = Some(text.into());
        }
    };
    "interval" ["-i", "--interval"] Required("N"), "Sampling interval: a time, or a number of events (default 10ms)",
        |o, text| o.requested.interval = Some(text.into());
    "wall" ["--wall"] Optional("TIME"), "Wall-clock profiling: sample every thread at this interval, running or not (default 50ms)",
        |o, text| o.requested.wall = Some(unless_zero(text, values::interval)?.or(o.requested.wall.flatten()));
    "filter" ["--filter"] Optional("IDS"), "With wall, sample only the threads with these ids, such as 120-127,132, and those added through the API",
        |o, text| o.events.filter.get_or_insert_default().extend(events::thread_ids(text)?);
    "nobatch" ["--nobatch"] No, "In JFR, write each wall-clock sample as a jdk.ExecutionSample",
        |o, _| o.unbatched = true;
    "alloc" ["--alloc"] Optional("SIZE"), "Allocation profiling: take one sample per SIZE bytes allocated (default 512k)",
        |o, text| o.requested.allocation = Some(optional(text, values::allocation_interval)?.or(o.requested.allocation.flatten()));
    "live" ["--live"] No, "Find memory leaks: keep only the sampled objects that are still reachable at the end", |o, _| o.events.live = true;
    "lock" ["--lock"] Optional("TIME"), "Lock profiling: record every wait of TIME or longer, and sample shorter ones (default 10us)",
        |o, text| o.requested.lock = Some(optional(text, values::threshold)?.or(o.requested.lock.flatten()));
    "trace" ["--trace"] Required("METHOD[:TIME]"), "Time every call of Class.method, and record the stacks of calls that take TIME or longer; may be repeated",
        |o, text| o.events.traces.push(events::trace(text)?);
    "span" ["--span"] Required("TIME"), "Record every span that takes TIME or longer, and sample shorter ones (default 1ms)",
        |o, text| o.span_threshold = values::threshold(text)?;
    "nativemem" ["--nativemem"] Optional("SIZE"), "Native memory profiling: take one sample per SIZE bytes of malloc, new and mmap (default 0: every call)",
        |o, text| o.requested.native_memory = Some(optional(text, values::allocation_interval)?.or(o.requested.native_memory.flatten()));
    "nofree" ["--nofree"] No, "With nativemem, do not track which blocks are freed", |o, _| o.requested.ignores_frees = true;
    "leak" ["--leak"] No, "Find native memory leaks: show only the sampled blocks that have not been freed", |o, _| {
        o.view.leaks = true;
        o.requested.add_events("nativemem")?;
    };
    "tail" ["--tail"] Required("SHARE"), "Blocks from this last share of the run are too young to count as leaks (default 10%)",
        |o, text| o.events.leak_tail = Some(values::ratio(text)?);
    "nativelock" ["--nativelock"] Optional("TIME"), "Native lock profiling: as lock, for pthread mutexes and read-write locks (default 10us)",
        |o, text| o.requested.native_lock = Some(optional(text, values::threshold)?.or(o.requested.native_lock.flatten()));
    "all" ["--all"] No, "Short for cpu, wall, alloc, live, lock, nativemem=512k and nativelock", |o, _| o.events.is_all = true;
    "ttsp" ["--ttsp"] No, "Time to safepoint: sample only while the JVM waits for threads to reach a safepoint",
        |o, _| [o.window.begin, o.window.end] = Window::SAFEPOINT.map(|name| Some(name.into()));
    "begin" ["--begin"] Required("FUNCTION"), "Sample only from each call of this native function on", |o, text| o.window.begin = Some(text.into());
    "end" ["--end"] Required("FUNCTION"), "Sample only until the next call of this native function", |o, text| o.window.end = Some(text.into());
    "nostop" ["--nostop"] No, "With ttsp, begin or end, record the windows and sample outside them too", |o, _| o.window.samples_outside = true;
    "proc" ["--proc"] Optional("TIME"), "Also record the machine's busy processes at this interval (default 30s)",
        |o, text| o.process_interval = if text.is_empty() { Some(PROCESS_INTERVAL) } else { unless_zero(text, values::seconds)? };
    "ratelimit" ["--ratelimit"] Required("EVENT:N;..."), "Keep at most N samples of each event in a second, and count the rest as dropped",
        |o, text| o.rate_limits.extend(values::rate_limits(text)?);
    "jit" ["--jit"] No, "Also record JIT compilations and deoptimisations", |o, _| o.jit = true;
    "code" ["--code"] No, "Also record the machine code and bytecode that samples are in, for jvmprof annotate", |o, _| o.code = true;
    "alluser" ["--all-user"] No, "Sample only user mode, and leave out time in the kernel", |o, _| o.user_only = true;
    "fdtransfer" ["--fdtransfer"] No, "Open the perf_event counters in the launcher, so that an unprivileged JVM gets kernel stacks", |o, _| o.fdtransfer = true;
    "sched" ["--sched"] No, "Group stacks by their thread's scheduling policy", |o, _| o.records_policy = true;
    "record-cpu" ["--record-cpu"] No, "Group stacks by the processor that they ran on", |o, _| o.records_cpu = true;
    "target-cpu" ["--target-cpu"] Required("N"), "Keep only the samples from processor N",
        |o, text| o.target_cpu = (text != "-1").then(|| values::count(text, 0..=65535)).transpose()?.map(|cpu| cpu as u32);
    "signal" ["--signal"] Required("N[/M]"), "Use signal N for CPU samples and M for wall-clock samples (default 27/26)",
        |o, text| (o.signal, o.wall_signal) = values::signal(text)?;
    "jstackdepth" ["-j", "--jstackdepth"] Required("N[/M]"), "Maximum stack depth (default 2048); a deeper stack keeps its top M frames (default N)",
        |o, text| (o.depth, o.kept_depth) = values::depths(text)?;
    "cstack" ["--cstack"] Required("MODE"), "Stack walking mode: vm (default), vmx, fp or no",
        |o, text| o.stack_mode = Some(choice(text, &StackMode::ALL)?);
    "features" ["-F", "--features"] Required("LIST"), "Extra stack walking features, joined by +: vtable, comptask, pcaddr, stats, crosscheck, mixed, agct",
        |o, text| for name in text.split(['+', ',']) {
            o.features.push(choice(name, &Feature::ALL)?);
        };

    "file" ["-f", "--file"] Required("FILE"), "Output file; may be repeated. Expands %p (pid), %t (time), %n (sequence number) and %{ENV}",
        |o, text| o.files.push(FileName::parse(text)?);
    "jfr" [] No, "Write a JFR recording", |o, _| o.add_format(Format::Jfr);
    "flamegraph" [] No, "Write an HTML report that opens on a flame graph", |o, _| o.add_format(Format::FLAME_GRAPH);
    "tree" [] No, "Write an HTML report that opens on a call tree", |o, _| o.add_format(Format::TREE);
    "collapsed" [] No, "Write collapsed stacks", |o, _| o.add_format(Format::Collapsed);
    "summary" [] No, "Write a short summary with the hottest methods", |o, _| o.add_format(Format::Summary);
    "flat" [] Optional("N"), "Write the N hottest methods as text",
        |o, text| o.add_format(Format::Text { traces: 0, flat: rows(text)? });
    "traces" [] Optional("N"), "Write the N hottest stacks as text",
        |o, text| o.add_format(Format::Text { traces: rows(text)?, flat: 0 });
    "pprof" [] No, "Write a profile for pprof", |o, _| o.add_format(Format::Pprof);
    "otlp" [] No, "Write an OpenTelemetry profile", |o, _| o.add_format(Format::Otlp);

    "threads" ["-t", "--threads"] No, "Show each thread separately", offline STACKS, |o, _| o.view.threads = true;
    "simple" ["-s", "--simple"] No, "Show class names without their packages",
        offline STACKS.flags(&["--simple"]), |o, _| o.view.simple = true;
    "dot" ["--dot"] No, "Show class names with dots instead of slashes", offline STACKS, |o, _| o.view.dotted = true;
    "norm" ["-n", "--norm"] No, "Remove the generated numbers from the names of lambdas and hidden classes",
        offline STACKS.flags(&["--norm"]), |o, _| o.view.normalize = true;
    "sig" ["-g", "--sig"] No, "Show method signatures",
        offline STACKS.flags(&["--sig"]), |o, _| o.view.signatures = true;
    "ann" ["-a", "--ann"] No, "Mark Java frames as interpreted, compiled or inlined",
        offline STACKS.flags(&["--ann"]), |o, _| o.view.annotate = true;
    "lib" ["-l", "--lib"] No, "Show the library of native frames",
        offline STACKS.flags(&["--lib"]), |o, _| o.view.libraries = true;
    "lines" ["--lines"] No, "Show line numbers", offline STACKS, |o, _| o.view.lines = true;
    "bci" ["--bci"] No, "Show bytecode indices", offline STACKS.only(), |o, _| o.view.bcis = true;
    "skip" ["--skip"] Required("N"), "Leave out N frames at the root of each stack",
        offline STACKS.only(), |o, text| o.view.skip = values::count(text, 0..=u16::MAX.into())? as u16;
    "classify" ["--classify"] No, "Group stacks by the kind of code that they end in, such as GC, JIT or interpreter",
        offline STACKS.only(), |o, _| o.view.classify = true;
    "samples" ["--samples"] No, "Count samples (default)", |o, _| o.view.total = false;
    "total" ["--total"] No, "Count nanoseconds, bytes or events instead of samples",
        offline STACKS, |o, _| o.view.total = true;
    "reverse" ["--reverse"] No, "Reverse the stacks, so that they start at the leaf method",
        offline STACKS.flags(&["-r", "--reverse"]), |o, _| o.view.reverse = true;
    "inverted" ["--inverted"] No, "With reverse, draw the flame graph upwards instead of downwards",
        offline REPORT.flags(&["-i", "--inverted"]), |o, _| o.view.inverted = true;
    "title" ["--title"] Required("TEXT"), "The title of an HTML report",
        offline REPORT, |o, text| o.view.title = Some(text.into());
    "minwidth" ["--minwidth"] Required("PERCENT"), "Hide flame graph frames that are narrower than PERCENT",
        offline REPORT, |o, text| o.view.min_width = values::share(text)?;
    "highlight" ["--highlight"] Required("REGEX"), "Open the report with this search",
        offline REPORT.only(), |o, text| o.view.highlight = Some(text.into());
    "include" ["-I", "--include"] Required("PATTERN"), "Keep only stacks with a frame whose whole name matches; * matches any text. May be repeated",
        offline FILTER.regex("Keep only stacks with a frame whose whole name matches REGEX; may be repeated"),
        |o, text| o.view.include.push(Pattern(text.into()));
    "exclude" ["-X", "--exclude"] Required("PATTERN"), "Leave out stacks with a frame whose whole name matches; * matches any text. May be repeated",
        offline FILTER.regex("Leave out stacks with a frame whose whole name matches REGEX; may be repeated"),
        |o, text| o.view.exclude.push(Pattern(text.into()));
    "by" ["--by"] Required("KEY"), "Group stacks by the value of this label; may be repeated",
        offline FILTER, |o, text| o.view.groups.push(text.into());
    "app" ["--app"] Required("PREFIX"), "A package of the application's own code, if the guess is wrong; may be repeated",
        offline Offline::of(ViewGroup::Application), |o, text| o.view.application.extend(values::packages(text)?);
    "top" ["--top"] Required("N"), "The number of rows in each table of a summary (default 10) or a diff (15)",
        offline FILTER, |o, text| o.view.top = Some(values::rows(text)?);

    "timeout" ["--timeout"] Required("TIME"), "Stop and write the profile after this long, or at hh:mm:ss",
        |o, text| o.timeout = unless_zero(text, When::parse)?;
    "loop" ["--loop"] Required("TIME"), "Continuous profiling: start new output files at this interval, or at hh:mm:ss",
        |o, text| o.rotation = unless_zero(text, When::parse)?;
    "maxage" ["--maxage"] Required("TIME"), "Rolling buffer: discard data that is older than TIME",
        |o, text| o.retention.age = Some(values::seconds(text)?);
    "maxsize" ["--maxsize"] Required("SIZE"), "Rolling buffer: discard the oldest data beyond SIZE",
        |o, text| o.retention.size = Some(values::size(text, 64)?);
    "dumpon" ["--dumpon"] Required("CONDITION"), "Write the rolling buffer to a new file on call:TIME, span:TIME, cpu:N%, heap:SIZE, heap:N% or oom",
        |o, text| o.dumps.add_conditions(text)?;
    "dumpfile" ["--dumpfile"] Required("FILE"), "The name of the files of dumpon (default jvmprof-%p-%t.jfr)",
        |o, text| o.dumps.set_file(text)?;
    "dumpcooldown" ["--dumpcooldown"] Required("TIME"), "The least time between two files of dumpon (default 1m)",
        |o, text| o.dumps.cooldown = unless_zero(text, values::seconds)?.unwrap_or_default();
    "dumpmax" ["--dumpmax"] Required("N"), "The most files that dumpon writes in a run (default 10)",
        |o, text| o.dumps.max_files = values::count(text, 1..=100_000)?;
    "jfrsync" ["--jfrsync"] Optional("CONFIG"), "Also record the JDK's Flight Recorder events: default, profile, a .jfc file or +event+event",
        |o, text| (o.jdk_recorder, o.unbatched) = (Some(JdkSettings::parse(text)), true);
    "push" ["--push"] Optional("URL"), "Send a profile to this OTLP endpoint after each loop period (default 60s)",
        |o, text| o.push = Some(Receiver::parse(text)?);
    "chunksize" ["--chunksize"] Required("SIZE"), "Start a new JFR chunk at this size (default 100m; 0 for no limit)",
        |o, text| o.chunk_size = unless_zero(text, |text| values::size(text, 1))?.unwrap_or(1 << 40);
    "chunktime" ["--chunktime"] Required("TIME"), "Start a new JFR chunk after this long (default 1h; 0 for no limit)",
        |o, text| o.chunk_time = unless_zero(text, values::seconds)?.unwrap_or(FOREVER);
    "memlimit" ["--memlimit"] Required("SIZE"), "Memory limit for stacks and names (default 64m)",
        |o, text| o.memory_limit = values::size(text, 10 << 10)? as usize;

    "log" [] Required("FILE"), "Write messages here instead of to standard error",
        |o, text| o.log = Some(FileName::parse(text)?);
    "loglevel" ["-L", "--loglevel"] Required("LEVEL"), "Log level: debug, info, warn, error or none. The default is info in the launcher, and warn in an agent string",
        |o, text| o.log_level = Some(choice(text, &LogLevel::ALL)?);
    "quiet" [] No, "Print only warnings and errors", |o, _| o.quiet = true;

    "mcache" [] Optional("AGE"), "Ignored; accepted for compatibility with async-profiler", |_, _| ();
    "jfropts" ["--jfropts"] Required("OPTIONS"), "Ignored; accepted for compatibility with async-profiler", |_, _| ();
    "clock" ["--clock"] Required("SOURCE"), "Ignored; accepted for compatibility with async-profiler", |_, _| ();
    "tlab" ["--tlab"] No, "Ignored; accepted for compatibility with async-profiler", |_, _| ();
    "width" ["--width"] Required("N"), "Ignored; accepted for compatibility with async-profiler", |_, _| ();
    "height" ["--height"] Required("N"), "Ignored; accepted for compatibility with async-profiler", |_, _| ();
    "framebuf" [] Required("N"), "Ignored; accepted for compatibility with async-profiler", |_, _| ();
    "allkernel" [] No, "Ignored with a warning; accepted for compatibility with async-profiler", |o, _| o.ignore("allkernel");
    "safemode" [] Optional("N"), "Ignored with a warning; accepted for compatibility with async-profiler", |o, _| o.ignore("safemode");
    "server" [] Required("ADDRESS"), "Ignored with a warning; accepted for compatibility with async-profiler", |o, _| o.ignore("server");
};

fn optional<T>(text: &str, parse: fn(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

fn rows(text: &str) -> Parsed<usize> {
    Ok(unless_zero(text, |text| values::count(text, 1..=u32::MAX as usize))?.unwrap_or(usize::MAX))
}
