//! The commands that read files. The flags of `convert` are those of `jfrconv`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use jvmprof_model::SampleKind;
use jvmprof_options::{Format, Options, Pattern, ratio, share};

use super::error::Error;
use super::flags::{APPLICATION, FILTER, REPORT, STACKS, ViewFlags};
use super::heap::Heap;
use crate::offline::TimeBound;

#[derive(Subcommand)]
pub enum Offline {
    /// Show where the time and memory went, application methods first
    Summary {
        #[command(flatten)]
        filter: SampleFilter,
        #[command(flatten)]
        view: ViewFlags<{ FILTER | APPLICATION }>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Recordings or collapsed stacks; - is standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Show which methods got slower or faster between two profiles
    Diff(Diff),
    /// Convert recordings or collapsed stacks to another format
    Convert(Convert),
    /// Explain why the slowest requests were slow, from traced methods and spans
    Slow(Slow),
    /// Show what the JIT compilers did: compilations, tiers and deoptimisations
    Jit(Jit),
    /// Show source, bytecode and machine code with their samples, from a recording made with --code
    Annotate(Annotate),
    /// Show what fills the heap and who holds it, from a heap dump or a running JVM
    Heap(Heap),
    /// Inspect or repair a JFR recording
    #[command(subcommand)]
    Jfr(Jfr),
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub filter: SampleFilter,
    /// Exit with status 3 if a method has grown beyond noise, and by more than this share of the base's total
    #[arg(long, value_name = "N%", value_parser = share)]
    pub fail_over: Option<f64>,
    /// The share by which a method's time varies between two runs of the same code, on top of sampling noise
    #[arg(long, value_name = "N%", value_parser = share, default_value = "15%")]
    pub noise: f64,
    /// For collapsed stacks, what one sample adds to a count: 1, or the interval if the counts are nanoseconds or bytes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub sample_weight: Option<u64>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Also write an HTML report
    #[arg(short, long, value_name = "FILE.html", value_parser = html_file)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub view: ViewFlags<{ FILTER | APPLICATION | REPORT }>,
    #[command(flatten)]
    pub sources: SourceFlags,
    /// The profile from before the change: a recording or collapsed stacks
    pub base: PathBuf,
    /// The profile from after the change
    pub new: PathBuf,
}

#[derive(Args)]
pub struct Slow {
    /// Calls that take at least this long are slow, such as 30ms; by default the slowest 1% are
    #[arg(long, value_name = "TIME", value_parser = millis)]
    pub latency: Option<Duration>,
    /// Only calls from this time on: 30s after the start, -30s before the end, hh:mm:ss, a date and time, or
    /// milliseconds since 1970
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub from: Option<TimeBound>,
    /// Only calls before this time, in any form that --from takes
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub to: Option<TimeBound>,
    /// The number of operations to explain, and of their slowest calls to list (default 3)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub top: Option<u16>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Also write an HTML report
    #[arg(short, long, value_name = "FILE.html", value_parser = html_file)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub view: ViewFlags<{ APPLICATION | REPORT }>,
    #[command(flatten)]
    pub sources: SourceFlags,
    /// Recordings of one run; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Jit {
    /// Show the compilation history of each method whose name contains this text; * stands for any text
    #[arg(short, long, value_name = "PATTERN")]
    pub method: Option<String>,
    /// Take CPU samples from this recording of the same run as the compile log; give one for each log
    #[arg(long, value_name = "FILE")]
    pub samples: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Also write an HTML report
    #[arg(short, long, value_name = "FILE.html", value_parser = html_file)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub view: ViewFlags<{ APPLICATION | REPORT }>,
    #[command(flatten)]
    pub sources: SourceFlags,
    /// One or two recordings, or logs of -XX:+LogCompilation, -XX:+PrintCompilation or -Xlog:jit+compilation; - is
    /// standard input
    #[arg(required = true, num_args = 1..=2, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Annotate {
    /// List each method whose name contains this text, in all its compilations and callers; * stands for any text
    #[arg(short, long, value_name = "PATTERN")]
    pub method: Option<String>,
    /// The number of regions to list (default 3), or with --method that of methods and of compilations (default 10)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub top: Option<u16>,
    /// List cold instructions and bytecodes too
    #[arg(long)]
    pub unfold: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Also write an HTML report
    #[arg(short, long, value_name = "FILE.html", value_parser = html_file)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub filter: SampleFilter,
    #[command(flatten)]
    pub view: ViewFlags<{ APPLICATION | REPORT }>,
    #[command(flatten)]
    pub sources: SourceFlags,
    /// Recordings, and for the reasons of inlining decisions a -XX:+LogCompilation log of the same run; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Convert {
    /// html, tree, collapsed, text, flat[=N], traces[=N], summary, pprof, pb.gz or otlp; by default the extension decides
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<String>,
    #[arg(skip)]
    pub format: Option<Format>,
    #[arg(skip)]
    pub is_gzipped: bool,
    /// Compare two inputs: as a report, as collapsed stacks with both counts, or as text
    #[arg(long)]
    pub diff: bool,
    /// Round each stack's count to a multiple of N, which leaves out most small stacks and keeps the total
    #[arg(long, value_name = "N", conflicts_with = "diff", value_parser = clap::value_parser!(u64).range(1..))]
    pub grain: Option<u64>,
    #[command(flatten)]
    pub filter: SampleFilter,
    #[command(flatten)]
    pub view: ViewFlags<{ FILTER | APPLICATION | STACKS | REPORT }>,
    #[command(flatten)]
    pub sources: SourceFlags,
    /// The inputs, and then the output; - is standard input or output
    #[arg(required = true, num_args = 2.., value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

/// Which samples count.
#[derive(Args, Default)]
#[group(skip)]
pub struct SampleFilter {
    /// Only this event: a name that summary shows, or any JFR event type with stacks
    #[arg(short, long, value_name = "NAME", group = "which")]
    event: Option<String>,
    /// Only CPU samples
    #[arg(long, group = "which")]
    cpu: bool,
    /// Only the jdk.CPUTimeSample events of JDK 25
    #[arg(long, group = "which")]
    cpu_time: bool,
    /// Only wall-clock samples
    #[arg(long, group = "which")]
    wall: bool,
    /// Only allocations
    #[arg(long, group = "which")]
    alloc: bool,
    /// Only live objects
    #[arg(long, conflicts_with_all = ["event", "cpu", "cpu_time", "wall", "lock", "trace", "nativemem", "nativelock"])]
    live: bool,
    /// Only lock contention
    #[arg(long, group = "which")]
    lock: bool,
    /// Only traced calls
    #[arg(long, group = "which")]
    trace: bool,
    /// Only native allocations
    #[arg(long, group = "which")]
    nativemem: bool,
    /// Only the native allocations that were not freed
    #[arg(long, conflicts_with_all = ["event", "cpu", "cpu_time", "wall", "alloc", "live", "lock", "trace", "nativelock"])]
    leak: bool,
    /// Blocks from this last share of the recording are too young to count as leaks (default 10%)
    #[arg(long, value_name = "SHARE", value_parser = ratio)]
    pub tail: Option<f64>,
    /// Only waits for native locks
    #[arg(long, group = "which")]
    nativelock: bool,
    /// Only threads in these states: runnable, sleeping or default (a CPU sample); a prefix is enough
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', value_parser = state)]
    pub state: Vec<String>,
    /// Only samples from this time on: 30s after the start, -30s before the end, hh:mm:ss, a date and time, or
    /// milliseconds since 1970
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub from: Option<TimeBound>,
    /// Only samples before this time, in any form that --from takes
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub to: Option<TimeBound>,
    /// Only samples within traced calls or spans that took at least this long, such as 30ms; a bare number is in milliseconds
    #[arg(long, value_name = "TIME", value_parser = millis)]
    pub latency: Option<Duration>,
    /// Only samples with this label; * stands for any text. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    pub label: Vec<(String, Pattern)>,
}

/// Where a report or a listing finds source files.
#[derive(Args, Default)]
pub struct SourceFlags {
    /// Show hot lines beside their source, from a folder or a ZIP file; may be repeated
    #[arg(long, value_name = "DIR|ZIP")]
    pub source: Vec<PathBuf>,
    /// Leave out the source text that is otherwise looked for when the recording was made with --code
    #[arg(long, conflicts_with = "source")]
    pub no_source: bool,
}

#[derive(Subcommand)]
pub enum Jfr {
    /// Show the bytes and counts of each constant pool and event type
    Stats {
        /// Print JSON
        #[arg(long)]
        json: bool,
        file: PathBuf,
    },
    /// Print the entries of a constant pool
    Dump {
        /// The pool's name, such as Method or StackTrace; stats lists them
        pool: String,
        file: PathBuf,
    },
    /// Print collapsed stacks for any event types that have stacks
    Flamegraph {
        /// Event types, or all
        #[arg(
            short,
            long,
            value_name = "A,B|all",
            value_delimiter = ',',
            default_value = "jdk.ExecutionSample"
        )]
        events: Vec<String>,
        #[command(flatten)]
        view: ViewFlags<STACKS>,
        file: PathBuf,
    },
    /// List each garbage collection, with percentiles of the pauses
    Gc {
        #[arg(short, long, value_name = "FORMAT", ignore_case = true, default_value = "table")]
        output: GcFormat,
        /// The same as -o json
        #[arg(long, conflicts_with = "output")]
        json: bool,
        file: PathBuf,
    },
    /// Copy the intact parts of a truncated or unfinished recording, so that the JDK can read them
    Repair { input: PathBuf, output: PathBuf },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum GcFormat {
    Log,
    Table,
    Json,
}

fn html_file(text: &str) -> Result<PathBuf, &'static str> {
    text.to_lowercase().ends_with(".html").then(|| text.into()).ok_or("expected a name that ends in .html")
}

/// Parses a time whose default unit is milliseconds.
fn millis(text: &str) -> Result<Duration, &'static str> {
    let time = match text.parse::<f64>() {
        Ok(millis) => Duration::try_from_secs_f64(millis / 1e3).ok(),
        Err(_) => text.parse::<jiff::SignedDuration>().ok().and_then(|time| time.try_into().ok()),
    };
    time.ok_or("expected a time such as 30ms, 500us or 2s; a bare number is in milliseconds")
}

fn state(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_uppercase();
    let is_known =
        !text.is_empty() && ["RUNNABLE", "SLEEPING", "DEFAULT"].iter().any(|state| state.starts_with(&text));
    is_known.then_some(text).ok_or("expected runnable, sleeping or default")
}

fn label(text: &str) -> Result<(String, Pattern), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, such as endpoint=/orders")?;
    Ok((key.into(), Pattern(value.into())))
}

impl SampleFilter {
    pub fn between(from: Option<TimeBound>, to: Option<TimeBound>) -> Self {
        Self { from, to, ..Self::default() }
    }

    pub fn event(&self) -> Option<String> {
        let flags = [
            (self.live, SampleKind::Live.name()),
            (self.leak, SampleKind::NativeLeak.name()),
            (self.nativemem, SampleKind::NativeMemory.name()),
            (self.nativelock, SampleKind::NativeLock.name()),
            (self.cpu, SampleKind::Execution.name()),
            (self.cpu_time, "cpu-time"),
            (self.wall, SampleKind::Wall.name()),
            (self.alloc, SampleKind::Allocation.name()),
            (self.lock, SampleKind::Lock.name()),
            (self.trace, SampleKind::Trace.name()),
        ];
        flags.iter().find(|(is_set, _)| *is_set).map(|(_, name)| name.to_string()).or(self.event.clone())
    }
}

impl Convert {
    fn resolve_format(&mut self) -> Result<(), String> {
        let name = self.files[self.files.len() - 1].to_string_lossy().to_lowercase();
        let cannot = |format: &str| {
            format!(
                "convert cannot write the format {format}; use html, tree, collapsed, text, flat, traces, summary, pprof, pb.gz or otlp"
            )
        };
        let format = match self.output.as_deref().map(str::to_lowercase).as_deref() {
            _ if name.ends_with(".jfr") || name.ends_with(".jfr.gz") => {
                return Err(format!(
                    "the last file is the output, and {name} is a recording; name an output, or - for standard output"
                ));
            }
            Some("html") => Format::FLAME_GRAPH,
            Some("text") => Format::DEFAULT_TEXT,
            Some("pb.gz") => (self.is_gzipped = true, Format::Pprof).1,
            Some(text) => {
                let options = Options::from_items(text.split(',').chain(["file=out"])).ok();
                options
                    .and_then(|options| options.formats.first().copied())
                    .filter(|&format| format != Format::Jfr)
                    .ok_or(cannot(text))?
            }
            None if name == "-" => Format::Collapsed,
            None => Format::of_extension(&name).unwrap_or(Format::DEFAULT_TEXT),
        };
        if self.diff && (self.files.len() != 3 || matches!(format, Format::Pprof | Format::Otlp)) {
            return Err(
                "--diff takes three files: the base, the new profile, and an output in HTML, collapsed stacks or text".into(),
            );
        }
        self.format = Some(format);
        Ok(())
    }
}

impl Offline {
    pub(super) fn checked(mut self) -> Result<Self, Error> {
        if let Self::Convert(convert) = &mut self {
            convert.resolve_format().map_err(Error::Options)?;
        }
        if let Self::Heap(heap) = &self {
            heap.check().map_err(|problem| Error::Options(problem.into()))?;
        }
        if let Self::Jit(Jit { samples, files, .. }) = &self
            && (files.len() > 2 || !samples.is_empty() && samples.len() != files.len())
        {
            return Err(Error::Options(
                "jit takes one or two files; give --samples once for each file, or not at all".into(),
            ));
        }
        Ok(self)
    }
}
