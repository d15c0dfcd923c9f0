//! Who wrote a chunk, and with which settings. The same event means different things to different producers.

use std::fmt;

use foldhash::HashMap;
use jvmprof_jfr::read::Chunk;

use jvmprof_model::{Metric, SampleKind, Unit};

const USUAL_CPU_INTERVAL: u64 = 10_000_000;
const USUAL_WALL_INTERVAL: u64 = 50_000_000;
const USUAL_JDK_INTERVAL: u64 = 20_000_000;
const OF_CPU_TIME: [&str; 5] = ["", "cpu", "ctimer", "itimer", "cpu-clock"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Maker {
    Jvmprof,
    AsyncProfiler,
    Jdk,
}

pub(super) struct Producer {
    pub maker: Maker,
    /// By name. The periods of the JDK's events are under the short names of their types.
    settings: HashMap<String, String>,
    /// Whether samples of CPU time have a thread state of their own.
    pub marks_cpu_samples: bool,
    /// Whether allocations are told by TLAB. The JDK's sampled ones would then count them twice.
    pub has_tlab_events: bool,
    /// For a chunk of the JDK's that `jfrsync` has put after one of ours: the measures that ours has.
    pub taken_beside: Option<Vec<SampleKind>>,
}

/// `20 ms`, as the JDK writes periods.
fn nanos_in(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let units = [("ns", 1), ("us", 1000), ("ms", 1_000_000), ("s", 1_000_000_000)];
    number.parse::<u64>().ok()?.checked_mul(units.iter().find(|(name, _)| *name == unit.trim())?.1)
}

impl Producer {
    pub fn of(chunk: &Chunk, earlier: Option<Self>) -> Self {
        let has_type = |package: &str| chunk.types().iter().any(|kind| kind.name.starts_with(package));
        let maker = if has_type("jvmprof.") {
            Maker::Jvmprof
        } else if has_type("profiler.") {
            Maker::AsyncProfiler
        } else {
            Maker::Jdk
        };
        let names: HashMap<u64, &str> =
            chunk.types().iter().map(|kind| (kind.id, kind.short_name())).collect();
        let is_of_interest: Vec<_> = chunk
            .types()
            .iter()
            .map(|kind| matches!(kind.short_name(), "ActiveSetting" | "ObjectAllocationInNewTLAB"))
            .collect();
        let (mut settings, mut has_tlab_events) = (HashMap::default(), false);
        for event in chunk.events().map(|event| event.fields).filter(|event| is_of_interest[event.kind.index])
        {
            has_tlab_events |= event.kind.short_name() != "ActiveSetting";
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
        let taken_beside = earlier.as_ref().filter(|_| maker == Maker::Jdk).and_then(Self::taken_for_next);
        if settings.is_empty() {
            settings = earlier
                .filter(|earlier| earlier.maker == maker)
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
        Self { maker, settings, marks_cpu_samples, has_tlab_events, taken_beside }
    }

    fn taken_for_next(&self) -> Option<Vec<SampleKind>> {
        let settings = [
            ("engine", SampleKind::Execution),
            ("wall", SampleKind::Wall),
            ("wall", SampleKind::Execution),
            ("alloc", SampleKind::Allocation),
            ("lock", SampleKind::Lock),
        ];
        let taken =
            settings.into_iter().filter(|(name, _)| self.settings.contains_key(*name)).map(|(_, kind)| kind);
        self.taken_beside.clone().or(self.settings.contains_key("jfrsync").then(|| taken.collect()))
    }

    pub fn setting(&self, name: &str) -> &str {
        self.settings.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.setting(name).parse().ok().filter(|&number| number > 0)
    }

    /// The period of one of the JDK's event types.
    pub fn period_of(&self, kind: &str) -> u64 {
        nanos_in(self.setting(kind)).filter(|&period| period > 0).unwrap_or(USUAL_JDK_INTERVAL)
    }

    pub fn metric(&self, kind: SampleKind) -> Metric {
        let event = self.setting("event");
        let usual = |interval| (kind.name(), kind.unit(), interval);
        let (name, unit, interval) = match kind {
            SampleKind::Execution if self.maker == Maker::Jdk => usual(self.period_of("ExecutionSample")),
            SampleKind::Execution if OF_CPU_TIME.contains(&event) || event == "wall" => {
                usual(self.number("interval").unwrap_or(USUAL_CPU_INTERVAL))
            }
            SampleKind::Execution => {
                let unit =
                    if event.contains('.') && !event.contains(':') { Unit::Calls } else { Unit::Events };
                (event, unit, self.number("interval").unwrap_or(1))
            }
            SampleKind::Wall => {
                let interval =
                    self.number(kind.name()).or(self.number("interval").filter(|_| event == "wall"));
                usual(interval.unwrap_or(USUAL_WALL_INTERVAL))
            }
            // Live objects are the survivors of the allocation samples.
            SampleKind::Live => usual(self.number(SampleKind::Allocation.name()).unwrap_or(0)),
            SampleKind::Trace => usual(0),
            _ => usual(self.number(kind.name()).unwrap_or(0)),
        };
        Metric { kind, name: name.chars().take(256).collect::<String>().into(), unit, interval }
    }
}

impl fmt::Display for Producer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = match self.maker {
            Maker::Jvmprof => "jvmprof",
            Maker::AsyncProfiler => "async-profiler",
            Maker::Jdk if self.taken_beside.is_some() => return out.write_str("the JDK's recorder"),
            Maker::Jdk => return out.write_str("the JDK's recorder, which sees only Java code"),
        };
        out.write_str(format!("{name} {:.32}", self.setting("version")).trim_end())?;
        Some(self.setting("engine"))
            .filter(|engine| !engine.is_empty())
            .map_or(Ok(()), |engine| write!(out, " with {engine:.32}"))
    }
}
