//! Where the time went, on one screen.

mod labels;
pub(super) mod roles;
mod screen;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use jvmprof_options::Shape;
use serde::Serialize;

use super::shaped::{Name, Shaped, View};
use jvmprof_analysis::Trace;
use jvmprof_analysis::{Account, Amount, Profile};
use jvmprof_model::{Frame, MethodKind, SampleKind, Unit, frame_format};
use labels::LabelSummary;
use roles::Role;

const TOP: usize = 20;

#[derive(Serialize)]
pub struct Summary {
    pub producers: Vec<String>,
    pub start_unix_ns: Option<u64>,
    pub duration_ns: u64,
    pub events: Vec<EventSummary>,
    pub gc: Gc,
    pub timed_methods: Vec<TimedMethod>,
    /// Whether the split by labels was asked for, and so is the main thing.
    #[serde(skip)]
    is_grouped: bool,
}

#[derive(Serialize)]
pub struct Gc {
    pub pauses: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
}

#[derive(Serialize)]
pub struct TimedMethod {
    pub method: String,
    pub calls: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
}

/// Amounts are in its `unit`. What does not apply to an event is left out.
#[derive(Serialize)]
pub struct EventSummary {
    pub event: String,
    #[serde(skip)]
    kind: SampleKind,
    pub unit: Unit,
    pub interval: u64,
    pub samples: u64,
    pub dropped: u64,
    pub broken: u64,
    /// Of the stacks that pass the filters.
    pub total: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_cpu_ns: Option<u64>,
    /// Parts of the total that do not overlap, by name.
    pub split: BTreeMap<&'static str, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_self: Vec<HotMethod>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_total: Vec<HotMethod>,
    /// Where objects are allocated, or threads wait.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<Site>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<LabelSummary>,
}

#[derive(Clone, Serialize)]
pub struct HotMethod {
    pub method: String,
    /// The line that has most of its own time.
    pub line: Option<u16>,
    #[serde(rename = "self")]
    pub own: u64,
    pub total: u64,
    #[serde(skip)]
    is_java: bool,
}

#[derive(Serialize)]
pub struct Site {
    pub class: Option<String>,
    /// With its line.
    pub method: String,
    pub amount: u64,
}

struct Maker<'a> {
    profile: &'a Profile,
    shaped: Shaped<'a>,
    shape: Shape,
}

impl Maker<'_> {
    fn spell(&self, frame: Frame, lines: bool) -> String {
        frame_format::frame(self.profile.method(frame), frame, &Shape { lines, ..self.shape.clone() })
    }

    /// The part of the split that a stack belongs to, and the frame that stands for it among the sites.
    fn place(&self, account: &Account, trace: Trace) -> (Option<&'static str>, Option<Frame>) {
        let (profile, stack) = (self.profile, Trace { class: None, ..trace });
        let class = trace.class.map(|class| profile.method(Frame::of(class)));
        let java = || profile.frames(stack).filter(|&frame| profile.method(frame).kind == MethodKind::Java);
        let own_code = || java().find(|&frame| !profile.method(frame).is_of_jdk()).or_else(|| java().next());
        match account.metric.kind {
            SampleKind::Execution => {
                (Some(Role::of(profile.frames(stack).map(|frame| profile.method(frame))).name()), None)
            }
            SampleKind::Allocation | SampleKind::Live if class.is_some_and(roles::is_box) => {
                (Some("boxing"), own_code())
            }
            SampleKind::Allocation | SampleKind::Live => (Some("other"), java().next()),
            SampleKind::Wall if !trace.is_asleep => (Some("running"), None),
            _ if roles::is_idle_wait(profile, account, trace) => (Some("idle"), None),
            SampleKind::Wall | SampleKind::Lock => (Some("waiting"), own_code()),
            SampleKind::Trace => (None, None),
        }
    }

    fn hot_methods(&mut self, account: &Account, lines: HashMap<(Name, u16), u64>) -> [Vec<HotMethod>; 2] {
        let rows = self.shaped.rows(account);
        let mut hottest = HashMap::<Name, (u64, u16)>::default();
        for ((name, line), weight) in lines {
            let best = hottest.entry(name).or_default();
            *best = (weight, line).max(*best);
        }
        let method = |(name, [own, total]): (Name, [Amount; 2])| HotMethod {
            method: self.shaped.text(name).into(),
            line: hottest.get(&name).map(|&(_, line)| line).filter(|&line| line != 0),
            own: own.weight,
            total: total.weight,
            is_java: self.shaped.frame(name).is_some_and(|(method, _)| method.kind == MethodKind::Java),
        };
        let all: Vec<_> = (0..).zip(self.shaped.own_and_total(&rows)).map(method).collect();
        let top = |amount: fn(&HotMethod) -> u64| {
            let mut top: Vec<_> = all.iter().filter(|method| amount(method) > 0).collect();
            top.sort_by_key(|&method| (Reverse(amount(method)), Reverse(method.own), &method.method));
            top
        };
        // The split has told the totals of the JVM's own threads.
        let has_java = all.iter().any(|method| method.is_java && method.total > 0);
        // Of callers that only pass all their time on, as at the root of every stack, the innermost says it all.
        let mut innermost = HashMap::<u64, &str>::default();
        for name in rows.iter().take(1000).flat_map(|row| self.shaped.names(row.stack)) {
            let method = &all[name as usize];
            if method.is_java || !has_java {
                innermost.entry(method.total).or_insert(&method.method);
            }
        }
        let is_telling = |method: &&HotMethod| {
            (method.is_java || !has_java)
                && (method.own > 0 || innermost.get(&method.total).is_none_or(|name| *name == method.method))
        };
        [
            top(|method| method.own).into_iter().take(TOP).cloned().collect(),
            top(|method| method.total).into_iter().filter(is_telling).take(TOP).cloned().collect(),
        ]
    }

    fn event(&mut self, account: &Account) -> EventSummary {
        let (mut total, mut split) = (0u64, BTreeMap::new());
        let mut by_labels = HashMap::default();
        let (mut sites, mut lines) = (HashMap::<_, u64>::default(), HashMap::<_, u64>::default());
        let add = |sum: &mut u64, amount: Amount| *sum = sum.saturating_add(amount.weight);
        for (trace, amount) in account.traces() {
            let Some(shown) = self.shaped.show(trace) else { continue };
            let (part, site) = self.place(account, trace);
            add(&mut total, amount);
            add(by_labels.entry(trace.labels).or_default(), amount);
            part.into_iter().for_each(|part| add(split.entry(part).or_default(), amount));
            site.into_iter().for_each(|site| add(sites.entry((trace.class, site)).or_default(), amount));
            let top = self.shaped.names(shown).next().zip(self.profile.frames(trace).next());
            top.into_iter()
                .for_each(|(name, frame)| add(lines.entry((name, frame.line)).or_default(), amount));
        }
        let mut spelled = HashMap::<_, u64>::default();
        for ((class, site), weight) in sites {
            let key = (class.map(|class| self.spell(Frame::of(class), false)), self.spell(site, true));
            add(spelled.entry(key).or_default(), Amount { samples: 0, weight });
        }
        let mut sites: Vec<_> =
            spelled.into_iter().map(|((class, method), amount)| Site { class, method, amount }).collect();
        sites.sort_by(|a, b| (b.amount, &a.method, &a.class).cmp(&(a.amount, &b.method, &b.class)));
        sites.truncate(TOP);

        let (metric, accounting) = (&account.metric, account.accounting());
        let has_methods = matches!(metric.kind, SampleKind::Execution | SampleKind::Trace);
        let [by_self, by_total] =
            if has_methods { self.hot_methods(account, lines) } else { Default::default() };
        EventSummary {
            event: metric.name.to_string(),
            kind: metric.kind,
            unit: metric.unit,
            interval: metric.interval,
            samples: accounting.recorded,
            dropped: accounting.dropped,
            broken: accounting.failed_walks,
            total,
            process_cpu_ns: Some(accounting.process_cpu_time.as_nanos() as u64)
                .filter(|&time| time > 0 && metric.is_cpu_time()),
            split,
            by_self,
            by_total,
            sites,
            labels: labels::split(self.profile, &by_labels, &self.shape.groups),
        }
    }
}

impl Summary {
    pub fn of(profile: &Profile, mut view: View) -> Self {
        view.shape = Shape { dotted: true, normalize: true, lines: false, threads: false, ..view.shape };
        let shape = view.shape.clone();
        view.shape.groups.clear();
        let mut maker = Maker { profile, shape, shaped: Shaped::new(profile, view) };
        let nanos = |time: std::time::Duration| time.as_nanos() as u64;
        let timed = |(frame, timing): (Frame, jvmprof_model::Timing)| TimedMethod {
            method: maker.spell(frame, false),
            calls: timing.calls,
            total_ns: nanos(timing.total),
            longest_ns: nanos(timing.longest),
        };
        let mut timed_methods: Vec<_> = profile.timings().map(timed).collect();
        timed_methods.sort_by(|a, b| (b.total_ns, &a.method).cmp(&(a.total_ns, &b.method)));
        timed_methods.truncate(TOP);
        let (origin, pauses) = (&profile.origin, profile.pauses);
        Self {
            producers: origin.producers.iter().cloned().collect(),
            start_unix_ns: origin.start.map(nanos),
            duration_ns: nanos(origin.duration),
            events: profile.accounts().iter().map(|account| maker.event(account)).collect(),
            gc: Gc { pauses: pauses.count, total_ns: nanos(pauses.total), longest_ns: nanos(pauses.longest) },
            timed_methods,
            is_grouped: !maker.shape.groups.is_empty(),
        }
    }
}
