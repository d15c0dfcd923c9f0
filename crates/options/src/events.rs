//! What is to be sampled, and how often.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::values::{self, Parsed};
use crate::{Error, Pattern};

const CPU_INTERVAL: Duration = Duration::from_millis(10);
const WALL_INTERVAL: Duration = Duration::from_millis(50);
const ALLOCATION_INTERVAL: u64 = 512 << 10;
const LOCK_THRESHOLD: Duration = Duration::from_micros(10);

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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Events {
    pub execution: Option<Event>,
    /// The sampling interval, if `execution` measures CPU time.
    pub interval: Duration,
    /// For a perf event or a method call, the number of events between samples, if the user has set it.
    pub period: Option<u64>,
    pub wall: Option<Duration>,
    /// The ids of the threads that wall-clock sampling covers. If there are none, it covers all threads.
    pub filter: Vec<RangeInclusive<u32>>,
    /// The mean number of bytes between samples.
    pub allocation: Option<u64>,
    pub live: bool,
    /// The lock threshold. Waits of at least this length are all recorded, and shorter ones are sampled.
    pub lock: Option<Duration>,
    pub traces: Vec<Trace>,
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
            "" => return Err("an event needs a name".into()),
            "nativemem" | "nativelock" => return Err("this event is not supported".into()),
            "cpu" | "cpu-clock" => Event::Cpu,
            "ctimer" => Event::ThreadTimer,
            "itimer" => Event::ProcessTimer,
            _ if is_method => Event::Calls(Methods::parse(name)?),
            _ => Event::Perf(name.into()),
        };
        match self.execution.get_or_insert_with(|| event.clone()) {
            earlier if *earlier == event => Ok(()),
            earlier => Err(format!(
                "this event cannot run beside {}; only wall, alloc, lock and trace can be combined with it",
                earlier.name()
            )),
        }
    }

    /// Fills in `events`. The `interval` option applies to the first of these that is on: the execution event, wall,
    /// alloc, lock.
    pub fn resolve(mut self, events: &mut Events) -> Result<(), Error> {
        if events.is_all {
            events.live = true;
            self.wall.get_or_insert_default();
            self.lock.get_or_insert_default();
        }
        if events.live {
            self.allocation.get_or_insert_default();
        }
        let has_other = self.wall.is_some() || self.allocation.is_some() || self.lock.is_some();
        if events.is_all || !has_other && events.traces.is_empty() {
            self.execution.get_or_insert(Event::Cpu);
        }
        events.interval = CPU_INTERVAL;
        if let Some(text) = self.interval.take() {
            let outcome = self.apply_interval(&text, events);
            outcome.map_err(|problem| Error::BadValue { option: format!("interval={text}"), problem })?;
        }
        events.execution = self.execution;
        events.wall = self.wall.map(|interval| interval.unwrap_or(WALL_INTERVAL));
        events.allocation =
            self.allocation.map(|bytes| bytes.filter(|&bytes| bytes > 0).unwrap_or(ALLOCATION_INTERVAL));
        events.lock = self.lock.map(|threshold| threshold.unwrap_or(LOCK_THRESHOLD));
        if events.wall.is_none() && !events.filter.is_empty() {
            return Err(Error::Conflict("filter works only with wall-clock sampling; add wall"));
        }
        Ok(())
    }

    fn apply_interval(&mut self, text: &str, events: &mut Events) -> Parsed<()> {
        match (&self.execution, &mut self.wall, &mut self.allocation, &mut self.lock) {
            (Some(event), ..) if event.is_cpu_time() => events.interval = values::interval(text)?,
            (Some(_), ..) => events.period = Some(values::period(text)?),
            (_, Some(wall @ None), ..) => *wall = Some(values::interval(text)?),
            (_, _, Some(bytes @ None), _) => *bytes = Some(values::allocation_interval(text)?),
            (.., Some(threshold @ None)) => *threshold = Some(values::threshold(text)?),
            _ => {
                return Err(
                    "every chosen event already has its own interval, or takes none; leave out interval"
                        .into(),
                );
            }
        }
        Ok(())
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
    let ranges: Option<_> = list.split([',', ';', '+']).map(range).collect();
    ranges.ok_or_else(|| "expected thread ids and ranges of them, such as 120-127,132".into())
}
