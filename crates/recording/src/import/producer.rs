//! Who wrote a chunk, and with which settings. The same event means different things to different producers.

use std::fmt;

use foldhash::HashMap;
use jvmprof_jfr::read::{Chunk, Object};

use super::datadog;
use jvmprof_model::{ApplicationHints, Metric, SampleKind, Unit};
use jvmprof_options::Window;

const DEFAULT_CPU_INTERVAL: u64 = 10_000_000;
const DEFAULT_WALL_INTERVAL: u64 = 50_000_000;
const DEFAULT_JDK_INTERVAL: u64 = 20_000_000;
/// The limit is `MAX_NR_OF_JAVA_SAMPLES` in HotSpot's `jfrThreadSampler.cpp`.
const JDK_RECORDER: &str = "the JDK's recorder, which sees only Java code and samples at most 5 threads at a time, so \
    the cpu total can be too low";
const CPU_TIME_EVENTS: [&str; 5] = ["", "cpu", "ctimer", "itimer", "cpu-clock"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Recorder {
    Jvmprof,
    AsyncProfiler,
    Datadog,
    Jdk,
}

pub(super) struct Producer {
    pub recorder: Recorder,
    /// The settings by name. The period of a JDK event is stored under the short name of its type.
    settings: HashMap<String, String>,
    /// Whether samples of CPU time have a thread state of their own.
    pub marks_cpu_samples: bool,
    /// Whether the chunk has TLAB allocation events. The JDK's allocation samples would then count the same bytes
    /// twice.
    pub has_tlab_events: bool,
    /// For a JDK chunk that `jfrsync` added after one of jvmprof's, the kinds of sample that jvmprof's chunk already
    /// has.
    pub synced_kinds: Option<Vec<SampleKind>>,
    /// Whether this is such a chunk, and jvmprof's has the times to safepoint.
    pub follows_ttsp: bool,
    has_native_allocations: bool,
    pub application_hints: ApplicationHints,
    /// The shortest period of the chunk's `jdk.CPUTimeSample` events, which is what a lost one stands for.
    pub cpu_time_period: Option<u64>,
}

/// Reads a `jvmprof.Application` event, or the main class from the arguments in a `jdk.JVMInformation` event.
fn add_hints(hints: &mut ApplicationHints, event: Object) {
    let arguments = event.text("javaArguments").unwrap_or_default();
    let is_class = |word: &&str| !word.is_empty() && !word.ends_with(".jar") && !word.ends_with(".war");
    // With `--module`, the class comes after the module's name and a slash.
    let started = arguments.split(' ').next().filter(is_class).and_then(|word| word.rsplit('/').next());
    let main_class = event.text("mainClass").as_deref().or(started).filter(is_class).map(String::from);
    hints.main_class = main_class.or(hints.main_class.take());
    event
        .text("packages")
        .unwrap_or_default()
        .split_terminator(';')
        .for_each(|package| hints.add_package(package));
}

/// Parses a period as the JDK writes it, such as `20 ms`.
fn nanos_in(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let units = [("ns", 1), ("us", 1000), ("ms", 1_000_000), ("s", 1_000_000_000)];
    number.parse::<u64>().ok()?.checked_mul(units.iter().find(|(name, _)| *name == unit.trim())?.1)
}

impl Producer {
    pub fn of(chunk: &Chunk, earlier: Option<Self>) -> Self {
        let has_type = |package: &str| chunk.types().iter().any(|kind| kind.name.starts_with(package));
        let recorder = if has_type("jvmprof.") {
            Recorder::Jvmprof
        } else if has_type(datadog::CPU_SAMPLE) {
            Recorder::Datadog
        } else if has_type("profiler.") {
            Recorder::AsyncProfiler
        } else {
            Recorder::Jdk
        };
        let names: HashMap<u64, &str> =
            chunk.types().iter().map(|kind| (kind.id, kind.short_name())).collect();
        let is_of_interest: Vec<_> = chunk
            .types()
            .iter()
            .map(|kind| {
                matches!(
                    kind.short_name(),
                    "ActiveSetting"
                        | "ObjectAllocationInNewTLAB"
                        | "Malloc"
                        | "Free"
                        | "Application"
                        | "JVMInformation"
                        | "CPUTimeSample"
                        | datadog::CONFIG
                )
            })
            .collect();
        let (mut settings, mut has_tlab_events) = (HashMap::default(), false);
        let mut has_native_allocations = false;
        let (mut application_hints, mut cpu_time_period) = (ApplicationHints::default(), None);
        for event in chunk.events().map(|event| event.fields).filter(|event| is_of_interest[event.kind.index])
        {
            match event.kind.short_name() {
                "ActiveSetting" => {}
                "ObjectAllocationInNewTLAB" => has_tlab_events = true,
                "Malloc" | "Free" => {
                    has_native_allocations = true;
                    continue;
                }
                "CPUTimeSample" => {
                    let period = event.span("samplingPeriod").filter(|&period| period > 0);
                    cpu_time_period =
                        period.map(|period| period as u64).into_iter().chain(cpu_time_period).min();
                }
                datadog::CONFIG => settings.extend(datadog::settings(event)),
                _ => add_hints(&mut application_hints, event),
            }
            let Some((name, value)) = event
                .text("name")
                .or(event.text("settingName"))
                .zip(event.text("value").or(event.text("settingValue")))
            else {
                continue;
            };
            let of_type =
                event.integer("id").and_then(|id| names.get(&(id as u64))).filter(|_| name == "period");
            settings.insert(of_type.map_or(name.into_owned(), |kind| kind.to_string()), value.into_owned());
        }
        let synced_kinds =
            earlier.as_ref().filter(|_| recorder == Recorder::Jdk).and_then(Self::synced_kinds_for_next);
        let follows_ttsp = synced_kinds.is_some()
            && earlier
                .as_ref()
                .is_some_and(|it| it.follows_ttsp || it.setting("begin") == Window::SAFEPOINT[0]);
        if settings.is_empty() {
            settings = earlier
                .filter(|earlier| earlier.recorder == recorder)
                .map(|earlier| earlier.settings)
                .unwrap_or_default();
        }
        let states = chunk
            .types()
            .iter()
            .filter(|kind| kind.short_name() == "ThreadState")
            .flat_map(|kind| chunk.constants(kind));
        let marks_cpu_samples =
            states.filter_map(|(.., state)| state.text()).any(|state| state == "STATE_DEFAULT");
        Self {
            recorder,
            settings,
            marks_cpu_samples,
            has_tlab_events,
            synced_kinds,
            follows_ttsp,
            has_native_allocations,
            application_hints,
            cpu_time_period,
        }
    }

    fn synced_kinds_for_next(&self) -> Option<Vec<SampleKind>> {
        let settings = [
            ("engine", SampleKind::Execution),
            ("wall", SampleKind::Wall),
            ("wall", SampleKind::Execution),
            ("alloc", SampleKind::Allocation),
            ("lock", SampleKind::Lock),
        ];
        let kinds =
            settings.into_iter().filter(|(name, _)| self.settings.contains_key(*name)).map(|(_, kind)| kind);
        self.synced_kinds.clone().or(self.settings.contains_key("jfrsync").then(|| kinds.collect()))
    }

    pub fn samples_native_memory(&self) -> bool {
        self.has_native_allocations
            || self.recorder == Recorder::Jvmprof && self.settings.contains_key("nativemem")
    }

    pub fn setting(&self, name: &str) -> &str {
        self.settings.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.setting(name).parse().ok().filter(|&number| number > 0)
    }

    /// The period of one of the JDK's event types.
    pub fn period_of(&self, kind: &str) -> u64 {
        nanos_in(self.setting(kind)).filter(|&period| period > 0).unwrap_or(DEFAULT_JDK_INTERVAL)
    }

    pub fn metric(&self, kind: SampleKind) -> Metric {
        let event = self.setting("event");
        let of_kind = |interval| (kind.name(), kind.unit(), interval);
        let (name, unit, interval) = match kind {
            SampleKind::Execution if self.recorder == Recorder::Jdk => {
                of_kind(self.period_of("ExecutionSample"))
            }
            // Only a perf event or a method takes the place of CPU time. Events such as `alloc` are kinds of their own.
            SampleKind::Execution
                if CPU_TIME_EVENTS.contains(&event) || SampleKind::named(event).is_some() =>
            {
                of_kind(self.number("interval").unwrap_or(DEFAULT_CPU_INTERVAL))
            }
            SampleKind::Execution => {
                let unit =
                    if event.contains('.') && !event.contains(':') { Unit::Calls } else { Unit::Events };
                (event, unit, self.number("interval").unwrap_or(1))
            }
            SampleKind::Wall => {
                let interval =
                    self.number(kind.name()).or(self.number("interval").filter(|_| event == "wall"));
                of_kind(interval.unwrap_or(DEFAULT_WALL_INTERVAL))
            }
            // Live objects are the survivors of the allocation samples.
            SampleKind::Live => of_kind(self.number(SampleKind::Allocation.name()).unwrap_or(0)),
            SampleKind::NativeLeak => of_kind(self.number(SampleKind::NativeMemory.name()).unwrap_or(0)),
            SampleKind::Trace => of_kind(0),
            _ => of_kind(self.number(kind.name()).unwrap_or(0)),
        };
        Metric { kind, name: name.chars().take(256).collect::<String>().into(), unit, interval }
    }
}

impl fmt::Display for Producer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = match self.recorder {
            Recorder::Jvmprof => "jvmprof",
            Recorder::AsyncProfiler => "async-profiler",
            Recorder::Jdk if self.synced_kinds.is_some() => return out.write_str("the JDK's recorder"),
            Recorder::Datadog => "Datadog's profiler",
            Recorder::Jdk => return out.write_str(JDK_RECORDER),
        };
        out.write_str(format!("{name} {:.32}", self.setting("version")).trim_end())?;
        Some(self.setting("engine"))
            .filter(|engine| !engine.is_empty())
            .map_or(Ok(()), |engine| write!(out, " with {engine:.32}"))
    }
}
