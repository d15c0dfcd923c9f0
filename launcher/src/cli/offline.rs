//! The commands that read files. The flags of `convert` are those of `jfrconv`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use jvmprof_model::SampleKind;
use jvmprof_options::{Format, Options, Pattern, share};

use super::error::Error;
use super::flags::{APPLICATION, FILTER, REPORT, STACKS, ViewFlags};
use crate::offline::TimeBound;

#[derive(Subcommand)]
pub enum Offline {
    /// Say where the time went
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
    /// Say which methods have changed between two profiles
    Diff(Diff),
    /// Turn recordings or collapsed stacks into another format
    Convert(Convert),
    /// Say what the JIT compilers did
    Jit(Jit),
    /// Look inside a recording
    #[command(subcommand)]
    Jfr(Jfr),
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub filter: SampleFilter,
    /// Exit with 3 if a method has grown, beyond noise, by more than this share of the base's total
    #[arg(long, value_name = "N%", value_parser = share)]
    pub fail_over: Option<f64>,
    /// How much a method's time differs between runs of one program, on top of the noise of sampling
    #[arg(long, value_name = "N%", value_parser = share, default_value = "15%")]
    pub noise: f64,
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
    pub base: PathBuf,
    pub new: PathBuf,
}

#[derive(Args)]
pub struct Jit {
    /// Tell the history of methods with this in their name; * stands for any text
    #[arg(short, long, value_name = "PATTERN")]
    pub method: Option<String>,
    /// A recording of the same run as a compile log; one for each file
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
    /// One or two recordings, or logs of -XX:+LogCompilation; - is standard input
    #[arg(required = true, num_args = 1..=2, value_name = "FILE")]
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
    /// Only this event, by the name that summary shows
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
    #[arg(long, conflicts_with_all = ["event", "cpu", "cpu_time", "wall", "lock", "trace"])]
    live: bool,
    /// Only waits for locks
    #[arg(long, group = "which")]
    lock: bool,
    /// Only traced calls
    #[arg(long, group = "which")]
    trace: bool,
    /// Only threads in these states: runnable, sleeping, default; each may be cut short
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', value_parser = state)]
    pub state: Vec<String>,
    /// Milliseconds from the start, from the end if negative, or since 1970; hh:mm:ss; or a date and time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub from: Option<TimeBound>,
    /// As --from
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub to: Option<TimeBound>,
    /// Only samples within traced calls of at least this many milliseconds
    #[arg(long, value_name = "MS", value_parser = millis)]
    pub latency: Option<Duration>,
    /// Only samples with this label; * stands for any text. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    pub label: Vec<(String, Pattern)>,
}

/// Where an HTML report finds source files.
#[derive(Args)]
pub struct SourceFlags {
    /// Show hot lines beside their source, from a folder or a ZIP file; may be repeated
    #[arg(long, value_name = "DIR|ZIP")]
    pub source: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub enum Jfr {
    /// Bytes and counts of each constant pool and event type
    Stats {
        /// Print JSON
        #[arg(long)]
        json: bool,
        file: PathBuf,
    },
    /// The entries of a constant pool
    Dump { pool: String, file: PathBuf },
    /// Collapsed stacks of any events that have stacks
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
    /// Each garbage collection, with percentiles of the pauses
    Gc {
        #[arg(short, long, value_name = "FORMAT", ignore_case = true, default_value = "table")]
        output: GcFormat,
        /// The same as -o json
        #[arg(long, conflicts_with = "output")]
        json: bool,
        file: PathBuf,
    },
    /// Make a cut or unfinished recording readable by the JDK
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

fn millis(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|millis: f64| Duration::try_from_secs_f64(millis / 1e3).ok())
        .ok_or("expected a number of milliseconds")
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
    pub fn event(&self) -> Option<String> {
        let flags = [
            (self.live, SampleKind::Live.name()),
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
                "cannot write {format}; use html, tree, collapsed, text, flat, traces, summary, pprof, pb.gz or otlp"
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
                "--diff takes a base, a new profile and an output, which is a report, collapsed stacks or text".into(),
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
        if let Self::Jit(Jit { samples, files, .. }) = &self
            && (files.len() > 2 || !samples.is_empty() && samples.len() != files.len())
        {
            return Err(Error::Options(
                "jit takes one file or two, and --samples for each of them or for none".into(),
            ));
        }
        Ok(self)
    }
}
