//! What is to be sampled, and how often.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::values::{self, Parsed};
use crate::{Error, Pattern};

const CPU_INTERVAL: Duration = Duration::from_millis(10);
const WALL_INTERVAL: Duration = Duration::from_millis(50);
const ALLOCATION_INTERVAL: u64 = 512 << 10;
const LOCK_THRESHOLD: Duration = Duration::from_micros(10);
/// Below this interval, handling the signals would leave a thread little time to run.
const MIN_INTERVAL: Duration = Duration::from_micros(50);
pub const DEFAULT_LEAK_TAIL: f64 = 0.1;

/// The event that makes a running thread sample itself. A run has at most one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The best source of CPU samples that this process may use.
    Cpu,
    /// A CPU timer for each thread.
    ThreadTimer,
    /// One CPU timer for the process.
    ProcessTimer,
    /// Any other perf event, as it was typed. Only the agent can tell whether it exists.
    Perf(String),
    Calls(Methods),
}

impl Event {
    pub const OF_CPU: [(&str, Self); 3] =
        [("cpu", Self::Cpu), ("ctimer", Self::ThreadTimer), ("itimer", Self::ProcessTimer)];

    pub fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::ThreadTimer => "ctimer",
            Self::ProcessTimer => "itimer",
            Self::Perf(name) => name,
            Self::Calls(methods) => &methods.text,
        }
    }

    pub fn is_cpu_time(&self) -> bool {
        !matches!(self, Self::Perf(_) | Self::Calls(_))
    }
}

/// `Class.method`, or `Class.method(descriptor)`, with `*` for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Methods {
    pub text: String,
    /// The pattern of the class, in the JVM's internal form with slashes.
    pub class: Pattern,
    name: Pattern,
    descriptor: Pattern,
}

impl Methods {
    pub fn parse(text: &str) -> Parsed<Self> {
        let (path, descriptor) = text.split_at(text.find('(').unwrap_or(text.len()));
        let parts = path.rsplit_once('.').filter(|(class, name)| !class.is_empty() && !name.is_empty());
        let (class, name) = parts.ok_or("expected Class.method, such as java.util.HashMap.resize")?;
        // The descriptor's return type may be left out.
        let rest = if descriptor.is_empty() || descriptor.ends_with(')') { "*" } else { "" };
        Ok(Self {
            text: text.into(),
            class: Pattern(class.replace('.', "/")),
            name: Pattern(name.into()),
            descriptor: Pattern(format!("{descriptor}{rest}")),
        })
    }

    pub fn matches(&self, class: &str, name: &str, descriptor: &str) -> bool {
        self.class.matches(class) && self.name.matches(name) && self.descriptor.matches(descriptor)
    }
}

/// Methods to time. Calls that take `threshold` or longer are recorded with their stacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub methods: Methods,
    pub threshold: Duration,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Events {
    pub execution: Option<Event>,
    /// The sampling interval, if `execution` measures CPU time.
    pub interval: Duration,
    /// For a perf event or method calls, the number of events between samples, if the user has set it.
    pub period: Option<u64>,
    pub wall: Option<Duration>,
    /// If set, wall-clock sampling covers only the threads with these ids, and those that the application has added.
    pub filter: Option<Vec<RangeInclusive<u32>>>,
    /// The mean number of bytes between samples.
    pub allocation: Option<u64>,
    pub live: bool,
    /// The lock threshold. Waits of at least this length are all recorded, and shorter ones are sampled.
    pub lock: Option<Duration>,
    pub traces: Vec<Trace>,
    /// The mean number of bytes between samples of native allocations. With 0, every allocation is a sample.
    pub native_memory: Option<u64>,
    pub tracks_frees: bool,
    /// The share of the run, at its end, whose native allocations do not count as leaks.
    pub leak_tail: Option<f64>,
    /// As `lock`, for pthread locks.
    pub native_lock: Option<Duration>,
    /// Whether `all` chose the events, in which case an unavailable event is not an error.
    pub is_all: bool,
}

/// The event options as they are parsed, in any order. An inner `None` is an event that was given no interval of its
/// own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RequestedEvents {
    pub execution: Option<Event>,
    pub interval: Option<String>,
    pub wall: Option<Option<Duration>>,
    pub allocation: Option<Option<u64>>,
    pub lock: Option<Option<Duration>>,
    pub native_memory: Option<Option<u64>>,
    pub native_lock: Option<Option<Duration>>,
    pub ignores_frees: bool,
}

/// Splits at commas, but not at those in `pmu/a=1,b=2/`.
fn names(list: &str) -> impl Iterator<Item = &str> {
    let (mut slashes, mut is_path) = (0, false);
    list.split(move |c| {
        slashes += u32::from(c == '/');
        is_path |= slashes == 0 && matches!(c, ':' | '(');
        let is_end = c == ',' && (is_path || slashes != 1);
        if is_end {
            (slashes, is_path) = (0, false);
        }
        is_end
    })
}

impl RequestedEvents {
    pub fn add_events(&mut self, list: &str) -> Parsed<()> {
        names(list).map(str::trim).try_for_each(|name| self.add_event(name))
    }

    fn add_event(&mut self, name: &str) -> Parsed<()> {
        let is_method =
            name.split('(').next().is_some_and(|path| path.contains('.') && !path.contains([':', '=']));
        let event = match name.to_lowercase().as_str() {
            "wall" => return Ok(_ = self.wall.get_or_insert_default()),
            "alloc" => return Ok(_ = self.allocation.get_or_insert_default()),
            "lock" => return Ok(_ = self.lock.get_or_insert_default()),
            "nativemem" => return Ok(_ = self.native_memory.get_or_insert_default()),
            "nativelock" => return Ok(_ = self.native_lock.get_or_insert_default()),
            "" => return Err("an event needs a name".into()),
            "cpu" | "cpu-clock" => Event::Cpu,
            "ctimer" => Event::ThreadTimer,
            "itimer" => Event::ProcessTimer,
            _ if is_method => Event::Calls(Methods::parse(name)?),
            _ => Event::Perf(name.into()),
        };
        match self.execution.get_or_insert_with(|| event.clone()) {
            earlier if *earlier == event => Ok(()),
            earlier => Err(format!(
                "this event cannot run beside {}; only wall, alloc, lock, trace, nativemem and nativelock can be combined with it",
                earlier.name()
            )),
        }
    }

    /// Fills in `events`.
    pub fn resolve(mut self, events: &mut Events, warnings: &mut Vec<String>) -> Result<(), Error> {
        if events.is_all {
            events.live = true;
            self.wall.get_or_insert_default();
            self.lock.get_or_insert_default();
            self.native_lock.get_or_insert_default();
            self.native_memory.get_or_insert(Some(ALLOCATION_INTERVAL));
        }
        if events.live {
            self.allocation.get_or_insert_default();
        }
        let has_other = self.wall.or(self.lock).or(self.native_lock).is_some()
            || self.allocation.or(self.native_memory).is_some();
        if events.is_all || !has_other && events.traces.is_empty() {
            self.execution.get_or_insert(Event::Cpu);
        }
        events.interval = CPU_INTERVAL;
        if let Some(text) = self.interval.take() {
            let outcome = self.apply_interval(&text, events);
            if !outcome.map_err(|problem| Error::BadValue { option: format!("interval={text}"), problem })? {
                warnings.push("interval has no effect, because every chosen event has its own".into());
            }
        }
        events.execution = self.execution;
        events.wall = self.wall.map(|interval| interval.unwrap_or(WALL_INTERVAL));
        for interval in events.wall.iter_mut().chain([&mut events.interval]).filter(|it| **it < MIN_INTERVAL)
        {
            warnings
                .push(format!("an interval of {interval:?} is too short, so jvmprof uses {MIN_INTERVAL:?}"));
            *interval = MIN_INTERVAL;
        }
        events.allocation =
            self.allocation.map(|bytes| bytes.filter(|&bytes| bytes > 0).unwrap_or(ALLOCATION_INTERVAL));
        events.lock = self.lock.map(|threshold| threshold.unwrap_or(LOCK_THRESHOLD));
        events.native_lock = self.native_lock.map(|threshold| threshold.unwrap_or(LOCK_THRESHOLD));
        (events.native_memory, events.tracks_frees) =
            (self.native_memory.map(Option::unwrap_or_default), !self.ignores_frees);
        Ok(())
    }

    /// Gives `interval=` to the first event that can take it, and returns false if there is none.
    fn apply_interval(&mut self, text: &str, events: &mut Events) -> Parsed<bool> {
        match self {
            Self { execution: Some(event), .. } if event.is_cpu_time() => {
                events.interval = values::interval(text)?
            }
            Self { execution: Some(_), .. } => events.period = Some(values::period(text)?),
            Self { wall: Some(wall @ None), .. } => *wall = Some(values::interval(text)?),
            Self { allocation: Some(bytes @ None), .. } => *bytes = Some(values::interval_in_bytes(text)?),
            Self { lock: Some(threshold @ None), .. } => *threshold = Some(values::threshold(text)?),
            Self { native_memory: Some(bytes @ None), .. } => *bytes = Some(values::interval_in_bytes(text)?),
            Self { native_lock: Some(threshold @ None), .. } => *threshold = Some(values::threshold(text)?),
            _ if !events.traces.is_empty() => events.period = Some(values::period(text)?),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

pub(crate) fn trace(text: &str) -> Parsed<Trace> {
    let (methods, threshold) = text.split_once(':').unwrap_or((text, "0"));
    Ok(Trace { methods: Methods::parse(methods)?, threshold: values::threshold(threshold)? })
}

/// Parses a list of thread ids and ranges, such as `120-127,132`.
pub(crate) fn thread_ids(list: &str) -> Parsed<Vec<RangeInclusive<u32>>> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Option<_> = list.split_terminator([',', ';', '+']).map(range).collect();
    ranges.ok_or_else(|| "expected thread ids and ranges of them, such as 120-127,132".into())
}
