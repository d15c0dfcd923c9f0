//! Decides when a condition of `dumpon` holds. `dump_writer` decides whether that leads to a file.

use std::time::Duration;

use anyhow::{Context, Result};
use jvmprof_model::{Event, GcEvent, Payload, Sample, Sink};
use jvmprof_options::{DumpCondition, HeapLimit};
use jvmprof_views::{bytes, time};

/// The process's CPU usage is measured over stretches of at least this length.
const CPU_READING_PERIOD: Duration = Duration::from_secs(1);

/// What the process may use, which a limit in percent refers to.
#[derive(Clone, Copy)]
pub struct Capacity {
    pub processors: usize,
    pub max_heap: Option<u64>,
}

/// A limit that a series of readings must stay above for some time.
struct SustainedThreshold {
    limit: f64,
    duration: Duration,
    above_since: Option<Duration>,
}

impl SustainedThreshold {
    fn new(limit: f64, duration: Duration) -> Self {
        Self { limit, duration, above_since: None }
    }

    /// Takes the reading for the time from `start` to `end`. When the limit has been exceeded for long enough, this
    /// returns true and the count begins again.
    fn is_met_by(&mut self, value: f64, [start, end]: [Duration; 2]) -> bool {
        self.above_since = (value > self.limit).then(|| self.above_since.unwrap_or(start));
        self.above_since.take_if(|since| end.saturating_sub(*since) >= self.duration).is_some()
    }

    fn duration_clause(&self) -> String {
        if self.duration.is_zero() { String::new() } else { format!(" for {}", time_of(self.duration)) }
    }
}

fn time_of(duration: Duration) -> String {
    time(duration.as_nanos() as f64)
}

#[derive(Default)]
pub(crate) struct ConditionWatch {
    call_limit: Option<Duration>,
    span_limit: Option<Duration>,
    cpu_thresholds: Vec<SustainedThreshold>,
    heap_thresholds: Vec<SustainedThreshold>,
    processors: usize,
    /// The time of the last reading of the process's CPU time, and that reading.
    last_cpu_reading: Option<[Duration; 2]>,
    /// The first condition that has held since [`Self::take_cause`], as a clause for the log.
    cause: Option<String>,
}

impl ConditionWatch {
    pub fn new(conditions: &[DumpCondition], Capacity { processors, max_heap }: Capacity) -> Result<Self> {
        let mut watch = Self { processors, ..Self::default() };
        let lower = |known: Option<Duration>, limit: Duration| Some(known.map_or(limit, |it| it.min(limit)));
        for &condition in conditions {
            match condition {
                DumpCondition::Call(limit) => watch.call_limit = lower(watch.call_limit, limit),
                DumpCondition::Span(limit) => watch.span_limit = lower(watch.span_limit, limit),
                DumpCondition::Cpu(share, duration) => {
                    watch.cpu_thresholds.push(SustainedThreshold::new(share, duration))
                }
                DumpCondition::Heap(HeapLimit::Bytes(size), duration) => {
                    watch.heap_thresholds.push(SustainedThreshold::new(size as f64, duration))
                }
                DumpCondition::Heap(HeapLimit::Share(share), duration) => {
                    let max_heap =
                        max_heap.context("the JVM's maximum heap size is unknown; give dumpon a size")?;
                    watch.heap_thresholds.push(SustainedThreshold::new(share * max_heap as f64, duration));
                }
                DumpCondition::OutOfMemory => {}
            }
        }
        Ok(watch)
    }

    pub fn take_cause(&mut self) -> Option<String> {
        self.cause.take()
    }

    pub fn read_cpu(&mut self, now: Duration, process_cpu: Duration) {
        let [start, cpu_at_start] = *self.last_cpu_reading.get_or_insert([now, process_cpu]);
        if now < start + CPU_READING_PERIOD {
            return;
        }
        self.last_cpu_reading = Some([now, process_cpu]);
        let processors = self.processors;
        let share =
            process_cpu.saturating_sub(cpu_at_start).div_duration_f64(now - start) / processors as f64;
        for threshold in &mut self.cpu_thresholds {
            if threshold.is_met_by(share, [start, now]) {
                let [limit, share] = [threshold.limit, share].map(|share| (100.0 * share).round());
                let plural = if processors == 1 { "" } else { "s" };
                self.cause.get_or_insert(format!(
                    "CPU usage has been above {limit}%{}, and is {share}% of {processors} processor{plural}",
                    threshold.duration_clause()
                ));
            }
        }
    }

    fn read_heap(&mut self, used: f64, collected_at: Duration) {
        for threshold in &mut self.heap_thresholds {
            if threshold.is_met_by(used, [collected_at; 2]) {
                let [limit, used] = [threshold.limit, used].map(bytes);
                let duration = threshold.duration_clause();
                self.cause.get_or_insert(format!(
                    "the heap after GC has been above {limit}{duration}, and is {used}"
                ));
            }
        }
    }

    fn read_latency(&mut self, what: &str, duration: Duration, limit: Option<Duration>) {
        if limit.is_some_and(|limit| duration > limit) {
            self.cause.get_or_insert_with(|| format!("{what} took {}", time_of(duration)));
        }
    }
}

impl Sink for ConditionWatch {
    fn accept(&mut self, event: Event) {
        match event {
            Event::Sample(Sample { payload: Payload::Call(_), weight, .. }) => {
                self.read_latency("a traced call", Duration::from_nanos(weight), self.call_limit)
            }
            Event::Marker(marker) => {
                if let Some(duration) = marker.kind.span_duration() {
                    self.read_latency("a span", duration, self.span_limit)
                }
            }
            Event::Gc(&GcEvent { heap_after: Some(used), start, .. }) => self.read_heap(used as f64, start),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use jvmprof_model::{Marker, MarkerKind, ThreadId};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn watch(condition: DumpCondition) -> ConditionWatch {
        ConditionWatch::new(&[condition], Capacity { processors: 4, max_heap: Some(100 << 20) }).unwrap()
    }

    /// Feeds one reading a second, and returns the seconds at which the condition holds, with their causes.
    fn causes(
        mut watch: ConditionWatch,
        readings: &[u64],
        mut feed: impl FnMut(&mut ConditionWatch, Duration, u64),
    ) -> Vec<(u32, String)> {
        let read = |(second, &reading)| {
            feed(&mut watch, second * SECOND, reading);
            Some((second, watch.take_cause()?))
        };
        (0..).zip(readings).filter_map(read).collect()
    }

    #[test]
    fn cpu_usage_must_stay_above_its_share_of_all_processors() {
        let (busy_processors, mut total) = ([0, 4, 4, 2, 3, 3, 3, 4, 4, 1], Duration::ZERO);
        let met = causes(watch(DumpCondition::Cpu(0.5, 3 * SECOND)), &busy_processors, |watch, now, busy| {
            total += busy as u32 * SECOND;
            watch.read_cpu(now, total);
            watch.read_cpu(now + SECOND / 2, total);
        });
        assert_eq!(met, [(6, "CPU usage has been above 50% for 3.00 s, and is 75% of 4 processors".into())]);
    }

    #[test]
    fn one_collection_that_frees_the_heap_starts_the_count_again() {
        let condition = DumpCondition::Heap(HeapLimit::Share(0.8), 2 * SECOND);
        let met = causes(watch(condition), &[90, 95, 40, 81, 85, 90, 90], |watch, start, mebibytes| {
            watch.accept(Event::Gc(&GcEvent {
                start,
                heap_after: Some(mebibytes << 20),
                ..GcEvent::default()
            }))
        });
        assert_eq!(
            met,
            [(5, "the heap after GC has been above 80.0 MiB for 2.00 s, and is 90.0 MiB".into())]
        );
    }

    #[test]
    fn a_span_meets_only_the_condition_on_spans() {
        let feed = |watch: &mut ConditionWatch, time, millis| {
            let kind = MarkerKind::Span { duration: Duration::from_millis(millis), tag: None };
            watch.accept(Event::Marker(&Marker { time, thread: ThreadId(1), kind }));
        };
        let lengths = [999, 1000, 1500];
        assert_eq!(
            causes(watch(DumpCondition::Span(SECOND)), &lengths, feed),
            [(2, "a span took 1.50 s".into())]
        );
        assert_eq!(causes(watch(DumpCondition::Call(SECOND)), &lengths, feed), []);
    }
}
