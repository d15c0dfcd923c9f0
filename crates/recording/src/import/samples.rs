//! Imports the events of a chunk that are samples, whichever profiler wrote them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_jfr::read::{Chunk, Object, ValueType};

use super::code;
use super::constants::Constants;
use super::datadog;
use super::event_role::EventRole;
use super::labels::ThreadLabels;
use super::markers;
use super::producer::{Producer, Recorder};
use super::selection::Selection;
use super::slow_calls::SlowCalls;
use super::time::to_duration;
use jvmprof_model::{
    Accounting, Event, Marker, MethodId, Metric, NativeBlock, ParkLimit, Payload, Sample, SampleKind, Sink,
    ThreadId, Timing, Unit, Wait,
};

/// The name of the metric of `jdk.CPUTimeSample` events.
const CPU_TIME: &str = "cpu-time";

struct ChunkImporter<'a, S> {
    chunk: &'a Chunk,
    producer: &'a Producer,
    selection: &'a Selection,
    sink: &'a mut S,
    constants: Constants<'a>,
    /// One metric for each kind, followed by the metrics of single event types. Each has the number of its samples in
    /// the chunk.
    metrics: Vec<(Metric, u64)>,
    accounting: Vec<Option<Accounting>>,
    /// For each kind, the index of the metric that the stream's samples currently belong to.
    open: [Option<usize>; SampleKind::COUNT],
    /// The weight that the last `jvmprof.SampleWeight` event stated for each thread key and kind.
    weights: HashMap<(u64, SampleKind), u64>,
    labels: ThreadLabels,
    /// The last `jvmprof.LockOwner` event, unless a park has followed it.
    lock_owner: Option<Object<'a>>,
    /// The last `jvmprof.CodeSite` event, unless a sample has followed it.
    code_site: Option<Object<'a>>,
    /// Set if the selection keeps only the samples within slow calls.
    slow_calls: Option<SlowCalls>,
}

fn amount(value: Option<i64>) -> u64 {
    value.unwrap_or(0).max(0) as u64
}

fn thread_field(event: Object) -> &'static str {
    if event.kind.position("sampledThread").is_some() { "sampledThread" } else { "eventThread" }
}

/// Imports the samples of a chunk, and returns the time of the latest event that was examined.
pub(super) fn import(
    chunk: &Chunk,
    producer: &Producer,
    selection: &Selection,
    sample_counts: &mut BTreeMap<String, u64>,
    other_event_counts: &mut BTreeMap<String, u64>,
    label_keys: &mut BTreeSet<String>,
    sink: &mut impl Sink,
) -> i64 {
    let mut import = ChunkImporter {
        chunk,
        producer,
        selection,
        sink,
        constants: Constants::of(chunk, selection.tiers),
        metrics: SampleKind::ALL.map(|kind| (producer.metric(kind), 0)).into(),
        accounting: Vec::new(),
        open: Default::default(),
        weights: HashMap::default(),
        labels: ThreadLabels::default(),
        lock_owner: None,
        code_site: None,
        slow_calls: selection.latency.map(|latency| SlowCalls::of(chunk, latency)),
    };
    let roles: Vec<_> = chunk.types().iter().map(|kind| import.role_of(kind)).collect();
    import.accounting.resize(import.metrics.len(), None);
    let (mut last_time, mut others) = (chunk.header.start, vec![0; roles.len()]);
    for (index, event) in chunk.events().map(|event| event.fields).enumerate() {
        match roles[event.kind.index] {
            EventRole::None => {}
            EventRole::Labels => _ = import.labels.change(event, label_keys),
            role if index < selection.events_seen && role != EventRole::Weight => {}
            EventRole::Other => {
                others[event.kind.index] += u64::from(event.get("stackTrace").object().is_some())
            }
            role => {
                let time = event.time("startTime").unwrap_or(chunk.header.start);
                last_time = last_time.max(time);
                import.event(event, role, time);
            }
        }
    }
    for (kind, count) in chunk.types().iter().zip(others).filter(|&(_, count)| count > 0) {
        *other_event_counts.entry(kind.name.clone()).or_default() += count;
    }
    for index in 0..import.metrics.len() {
        if let Some(accounting) = import.accounting[index] {
            let kind = import.open(index);
            import.sink.accept(Event::Accounting(to_duration(last_time), kind, accounting));
        }
        // The holders are a part of the lock event, so messages list them only if they were asked for.
        if let (metric, count @ 1..) = &import.metrics[index]
            && (metric.kind != SampleKind::LockHolder || selection.names(&metric.name))
        {
            let sum = sample_counts.entry(metric.name.to_string()).or_default();
            *sum = sum.saturating_add(*count);
        }
    }
    last_time
}

impl<'a, S: Sink> ChunkImporter<'a, S> {
    fn separate_metric(&mut self, kind: SampleKind, name: &str, unit: Unit, interval: u64) -> EventRole {
        self.metrics.push((Metric { kind, name: name.into(), unit, interval }, 0));
        EventRole::Separate(self.metrics.len() - 1)
    }

    fn role_of(&mut self, kind: &ValueType) -> EventRole {
        let has_stack = kind.is_event && kind.position("stackTrace").is_some();
        if !self.selection.event_types.is_empty() {
            return if has_stack {
                self.separate_metric(SampleKind::Execution, &kind.name, Unit::Events, 1)
            } else {
                EventRole::None
            };
        }
        if has_stack && self.selection.names(&kind.name) {
            return self.separate_metric(SampleKind::Execution, &kind.name, Unit::Events, 1);
        }
        match self.known_role_of(kind) {
            EventRole::None if has_stack && !kind.name.starts_with("jvmprof.") => EventRole::Other,
            EventRole::Code | EventRole::CodeSite if !self.selection.code => EventRole::None,
            role => role,
        }
    }

    fn known_role_of(&mut self, kind: &ValueType) -> EventRole {
        let is_known = ["jdk.", "com.oracle.jdk.", "profiler.", "jvmprof."]
            .iter()
            .any(|package| kind.name.starts_with(package));
        match kind.short_name() {
            _ if !is_known => datadog::kind_of(&kind.name).map_or(EventRole::None, EventRole::Datadog),
            "NativeMethodSample" => self.separate_metric(
                SampleKind::Wall,
                "native",
                Unit::Nanoseconds,
                self.producer.period_of("NativeMethodSample"),
            ),
            "CPUTimeSample" => {
                let period = self.producer.cpu_time_period.unwrap_or(0);
                self.separate_metric(SampleKind::Execution, CPU_TIME, Unit::Nanoseconds, period)
            }
            name => EventRole::of_type(name, self.producer),
        }
    }

    fn is_wanted(&self, index: usize) -> bool {
        let (name, Selection { metric, event_types, .. }) = (&*self.metrics[index].0.name, self.selection);
        let is_type = |wanted: &String| {
            ["all", name, name.rsplit('.').next().unwrap_or(name)]
                .iter()
                .any(|name| wanted.eq_ignore_ascii_case(name))
                || name.strip_prefix("com.oracle.") == Some(wanted)
        };
        let is_of_wanted_locks = self.metrics[index].0.kind == SampleKind::LockHolder
            && self.selection.names(SampleKind::Lock.name());
        (metric.is_none() || self.selection.names(name) || is_of_wanted_locks)
            && (event_types.is_empty() || event_types.iter().any(is_type))
    }

    fn open(&mut self, index: usize) -> SampleKind {
        let metric = &self.metrics[index].0;
        if self.open[metric.kind as usize].replace(index) != Some(index) {
            self.sink.accept(Event::Metric(metric));
        }
        metric.kind
    }

    /// The accounting of the metric with this name, if the selection keeps that metric at this time.
    fn accounting_of(&mut self, name: &str, time: i64) -> Option<&mut Accounting> {
        let is_named = |metric: &Metric| *metric.name == *name && metric.kind != SampleKind::NativeLeak;
        let index = self.metrics.iter().position(|(metric, _)| is_named(metric))?;
        let is_wanted = self.is_wanted(index) && self.selection.window.contains(&time);
        is_wanted.then(|| self.accounting[index].get_or_insert_default())
    }

    fn event(&mut self, event: Object<'a>, role: EventRole, time: i64) -> Option<()> {
        match role {
            EventRole::Weight => {
                // A perf event or a method call has its own name, and takes the place of CPU time.
                let kind = SampleKind::named(&event.text("event")?).unwrap_or(SampleKind::Execution);
                self.weights.insert((event.key("sampledThread")?, kind), amount(event.integer("weight")));
            }
            EventRole::Accounting => {
                let (dropped, process_cpu_time) =
                    (amount(event.integer("dropped")), to_duration(event.span("processCpuTime")?));
                *self.accounting_of(&event.text("event")?, time)? +=
                    Accounting { dropped, process_cpu_time, ..Accounting::default() };
            }
            EventRole::LostCpuTime => {
                let dropped = amount(event.integer("lostSamples"));
                *self.accounting_of(CPU_TIME, time)? += Accounting { dropped, ..Accounting::default() };
            }
            EventRole::Timing => {
                let [shortest, mean, longest] =
                    ["minimum", "average", "maximum"].map(|field| amount(event.span(field)));
                let calls = Some(amount(event.integer("invocations")))
                    .filter(|&calls| calls > 0 && self.selection.window.contains(&time))?;
                let [total, shortest, longest] =
                    [mean.saturating_mul(calls), shortest, longest].map(Duration::from_nanos);
                let method = self.constants.method(event.get("method").object()?, self.sink);
                self.sink.accept(Event::Timing(
                    to_duration(time),
                    method,
                    Timing { calls, total, shortest, longest },
                ));
            }
            EventRole::LockOwner => self.lock_owner = Some(event),
            EventRole::CodeSite => self.code_site = Some(event),
            EventRole::Code => self.sink.accept(Event::Code(&code::event(event)?)),
            EventRole::Blocked => self.blocked_thread(event, time)?,
            EventRole::Marker | EventRole::Histogram | EventRole::Process | EventRole::BlockedSnapshot
                if !self.selection.window.contains(&time) => {}
            EventRole::BlockedSnapshot => {
                self.sink.accept(Event::Snapshot(to_duration(time), SampleKind::Lock))
            }
            EventRole::Histogram => {
                self.sink.accept(Event::Histogram(to_duration(time), &markers::histogram(event)?))
            }
            EventRole::Marker => {
                let (kind, thread) =
                    (markers::kind_of(event, self.producer)?, self.thread(event.get("eventThread").object()));
                self.sink.accept(Event::Marker(&Marker { time: to_duration(time), thread, kind }));
            }
            EventRole::Process => {
                self.sink.accept(Event::Process(&markers::process(event, to_duration(time))?))
            }
            _ => self.sample(event, role, time)?,
        }
        Some(())
    }

    /// A blocked thread is as of the end of its event's duration, which is the time of its snapshot.
    fn blocked_thread(&mut self, event: Object<'a>, time: i64) -> Option<()> {
        let duration = event.span("duration")?;
        self.selection.window.contains(&time.saturating_add(duration)).then_some(())?;
        let stack = self.constants.stack(self.chunk, event, self.sink).id;
        let class = self.constants.class(event.get("lockClass").object(), self.sink);
        let thread = self.thread(event.get("eventThread").object());
        let owner = event.get("owner").object().map(|owner| self.thread(Some(owner)));
        let payload = Payload::Blocked(Wait { class, duration: to_duration(duration), owner, address: 0 });
        let time = to_duration(time);
        self.sink.accept(Event::Sample(Sample {
            time,
            thread,
            stack,
            labels: None,
            weight: 0,
            count: 0,
            payload,
            site: None,
        }));
        Some(())
    }

    /// How many of `count` samples that are spread over `span` from `time` on lie in the window.
    fn count_in_window(&self, time: i64, span: u64, count: u64) -> u64 {
        let before =
            |limit: i64| jvmprof_model::count_before(i128::from(limit) - i128::from(time), span, count);
        before(self.selection.window.end).saturating_sub(before(self.selection.window.start))
    }

    fn sample(&mut self, event: Object<'a>, role: EventRole, time: i64) -> Option<()> {
        let is_its_own = |site: &Object| {
            (site.key("sampledThread"), site.time("startTime")) == (event.key("sampledThread"), Some(time))
        };
        let site = self.code_site.take().filter(is_its_own).and_then(code::site);
        let state = match role {
            EventRole::Datadog(kind) => datadog::state(event, kind).map(Into::into),
            _ => event.text("state"),
        };
        let is_wall = match self.producer.recorder {
            _ if self.producer.marks_cpu_samples => state.as_deref() != Some("STATE_DEFAULT"),
            recorder => recorder != Recorder::Jdk && self.producer.setting("event") == "wall",
        };
        let index = match role {
            EventRole::Separate(index) => index,
            EventRole::Plain(SampleKind::Execution) if is_wall => SampleKind::Wall as usize,
            role => role.kind()? as usize,
        };
        // Another recording may have turned on the JDK's samples that `jfrsync` leaves off.
        let synced =
            self.producer.synced_kinds.as_ref().filter(|_| self.metrics[index].0.unit != Unit::Events);
        synced.is_none_or(|synced| !synced.contains(&self.metrics[index].0.kind)).then_some(())?;
        let count = match role {
            EventRole::Datadog(_) => datadog::count(event),
            _ => event.integer("samples").map_or(1, |count| count as u32 as u64),
        };
        let span = amount(event.span("timeSpan"));
        self.metrics[index].1 += count;
        let (thread, states) = (thread_field(event), &self.selection.states);
        let is_in_state = |state: &str| {
            states
                .iter()
                .any(|wanted| state.strip_prefix("STATE_").is_some_and(|state| state.starts_with(wanted)))
        };
        let is_wanted = self.is_wanted(index)
            && self.labels.match_all(event.key(thread), &self.selection.labels)
            && (states.is_empty() || state.as_deref().is_some_and(is_in_state))
            && self.slow_calls.as_ref().is_none_or(|calls| calls.cover(event, thread, time));
        let count = Some(self.count_in_window(time, span, count)).filter(|&count| count > 0 && is_wanted)?;

        let kind = self.open(index);
        let stack =
            if self.producer.recorder == Recorder::Jdk && event.kind.name == SampleKind::Trace.jfr_event() {
                self.constants.stack_of_call(self.chunk, event, self.sink)
            } else {
                self.constants.stack(self.chunk, event, self.sink)
            };
        let is_running =
            state.is_none_or(|state| state != "STATE_SLEEPING") && !matches!(role, EventRole::Separate(_));
        let (weight, payload) = match kind {
            SampleKind::Wall => (
                self.metrics[index].0.interval,
                Payload::Wall { is_running, is_of_subset: false, span: Duration::from_nanos(span) },
            ),
            SampleKind::Trace => (amount(event.span("duration")), Payload::Call(stack.leaf)),
            _ => self.weight_and_payload(event, role, index),
        };
        let labels = self.labels.id(event.key(thread), self.sink);
        let thread = self.thread(event.get(thread).object());
        self.sink.accept(Event::Sample(Sample {
            time: to_duration(time),
            thread,
            stack: stack.id,
            labels,
            weight,
            count,
            payload,
            site,
        }));
        let failed_walks = if stack.is_broken { count } else { 0 };
        *self.accounting[index].get_or_insert_default() += Accounting {
            recorded: count,
            failed_walks,
            weight: weight.saturating_mul(count),
            ..Accounting::default()
        };
        Some(())
    }

    fn thread(&mut self, thread: Option<Object>) -> jvmprof_model::ThreadId {
        self.constants.thread(thread, self.producer.recorder == Recorder::Jvmprof, self.sink)
    }

    fn weight_and_payload(
        &mut self,
        event: Object,
        role: EventRole,
        index: usize,
    ) -> (u64, Payload<MethodId, Option<ThreadId>>) {
        let Metric { kind, interval, .. } = self.metrics[index].0;
        let stated =
            event.key(thread_field(event)).and_then(|thread| self.weights.get(&(thread, kind))).copied();
        let mut class = |field| self.constants.class(event.get(field).object(), self.sink);
        let size = amount(event.integer("allocationSize"));
        // In jvmprof's recordings, a sample of an amount below the interval stands for a whole interval.
        let min_weight = if self.producer.recorder == Recorder::Jvmprof { interval } else { 0 };
        let address = || amount(event.integer("address"));
        match role {
            EventRole::NativeAllocation => {
                let block = NativeBlock { address: address(), size: amount(event.integer("size")) };
                (block.size.max(min_weight), Payload::NativeAllocation { block, reference: 0 })
            }
            EventRole::NativeLock => {
                let nanos = amount(event.span("duration"));
                (
                    nanos.max(min_weight),
                    Payload::NativeLock { address: address(), duration: Duration::from_nanos(nanos) },
                )
            }
            EventRole::Allocation(field) => {
                let weight = Some(amount(event.integer(field))).filter(|&weight| weight > 0).unwrap_or(size);
                (weight, Payload::Allocation { class: class("objectClass"), size })
            }
            EventRole::Datadog(SampleKind::Allocation) => {
                let (weight, size) = datadog::allocation(event);
                (weight, Payload::Allocation { class: class("objectClass"), size })
            }
            EventRole::Live => {
                let allocated = to_duration(event.time("allocationTime").unwrap_or(0));
                (stated.unwrap_or(size), Payload::Live { class: class("objectClass"), size, allocated })
            }
            EventRole::Monitor | EventRole::Park => {
                let (class, nanos) = (
                    class(if role == EventRole::Park { "parkedClass" } else { "monitorClass" }),
                    amount(event.span("duration")),
                );
                let is_its_own = |stated: &Object| {
                    (stated.key("eventThread"), stated.time("startTime"))
                        == (event.key("eventThread"), event.time("startTime"))
                };
                let stated =
                    self.lock_owner.take().filter(is_its_own).and_then(|it| it.get("owner").object());
                let owner =
                    stated.or(event.get("previousOwner").object()).map(|owner| self.thread(Some(owner)));
                let wait = Wait { class, duration: Duration::from_nanos(nanos), owner, address: address() };
                let payload = if role == EventRole::Park {
                    Payload::Park(wait, ParkLimit::None)
                } else {
                    Payload::Monitor(wait)
                };
                (nanos.max(min_weight), payload)
            }
            EventRole::Separate(_) if self.metrics[index].0.unit == Unit::Events => (1, Payload::EXECUTION),
            _ => (
                event
                    .span("samplingPeriod")
                    .map(|period| period.max(0) as u64)
                    .or(stated)
                    .unwrap_or(interval),
                Payload::Plain(kind),
            ),
        }
    }
}
