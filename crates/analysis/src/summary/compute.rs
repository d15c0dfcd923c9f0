//! Computes the summary of a profile.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jvmprof_model::{Frame, MethodKind, SampleKind, Timing, frame_format};
use jvmprof_options::ViewOptions;

use super::attribution::Attributor;
use super::figures::{EventSummary, PauseSummary, Site, Summary, TOP, TimedMethod};
use super::{hot_methods, labels, markers};
use crate::application::{Application, CalleeRole, callee_roles};
use crate::flat::timed_methods;
use crate::latency;
use crate::locks::{self, BlockedThreads};
use crate::named_stacks::NamedStacks;
use crate::profile::{Account, Amount, Profile, Trace};
use crate::roles;
use crate::sites::Sites;
use crate::view::View;

struct Summariser<'a> {
    profile: &'a Profile,
    named: NamedStacks<'a>,
    sites: Sites<'a>,
    view_options: ViewOptions,
    /// Whether each method is the application's, by its id.
    is_own: &'a [bool],
    callee_roles: &'a [CalleeRole],
    max_rows: usize,
}

impl Summariser<'_> {
    fn format_frame(&self, frame: Frame, lines: bool) -> String {
        frame_format::frame(
            self.profile.method(frame),
            frame,
            &ViewOptions { lines, ..self.view_options.clone() },
        )
    }

    /// Returns the part of the split that a trace belongs to, and the frame that is its allocation or wait site.
    fn classify(&self, account: &Account, trace: Trace) -> (Option<&'static str>, Option<Frame>) {
        let (profile, part) = (self.profile, roles::part_of(self.profile, account, trace));
        let site = match (account.metric.kind, part) {
            (_, Some("boxing" | "running" | "waiting")) => {
                roles::application_frame(profile, trace, self.is_own)
            }
            (SampleKind::Allocation | SampleKind::Live, _) => {
                profile.frames(trace).find(|&frame| profile.method(frame).kind == MethodKind::Java)
            }
            (SampleKind::NativeMemory | SampleKind::NativeLeak | SampleKind::NativeLock, None) => {
                roles::native_site(profile, trace)
            }
            _ => None,
        };
        (part, site)
    }

    fn event(&mut self, account: &Account) -> EventSummary {
        let (mut total, mut split) = (0u64, BTreeMap::new());
        let (mut by_labels, mut attributor) =
            (HashMap::default(), Attributor::new(self.is_own, self.callee_roles));
        let (mut sites, mut lines) = (HashMap::<_, u64>::default(), HashMap::<_, u64>::default());
        let add = |sum: &mut u64, amount: Amount| *sum = sum.saturating_add(amount.weight);
        for (trace, amount) in account.traces() {
            let Some(stack) = self.named.name_stack(trace) else { continue };
            let (part, site) = self.classify(account, trace);
            add(&mut total, amount);
            add(by_labels.entry(trace.labels).or_default(), amount);
            part.into_iter().for_each(|part| add(split.entry(part).or_default(), amount));
            let state = part.filter(|_| account.metric.kind == SampleKind::Wall);
            site.into_iter()
                .for_each(|site| add(sites.entry((trace.class, site, state)).or_default(), amount));
            if part != Some("idle") {
                let is_running = account.metric.kind == SampleKind::Execution || state == Some("running");
                attributor.add(&mut self.named, trace, amount.weight, state, is_running);
            }
            let top = self.named.names(stack).next().zip(self.profile.frames(trace).next());
            top.into_iter()
                .for_each(|(name, frame)| add(lines.entry((name, frame.line)).or_default(), amount));
        }
        let mut named_sites = HashMap::<_, u64>::default();
        for ((class, site, state), weight) in sites {
            let key = (
                class.map(|class| self.format_frame(Frame::of(class), false)),
                self.format_frame(site, true),
                state,
            );
            add(named_sites.entry(key).or_default(), Amount { samples: 0, weight });
        }
        let mut sites: Vec<_> = named_sites
            .into_iter()
            .map(|((class, method, state), amount)| Site { class, method, amount, state })
            .collect();
        sites.sort_by(|a, b| {
            (b.amount, &a.method, &a.class, a.state).cmp(&(a.amount, &b.method, &b.class, b.state))
        });
        sites.truncate(self.max_rows);
        let (mut by_application, outside_application) = attributor.finish(&self.named);
        by_application.truncate(self.max_rows);

        let (metric, accounting) = (&account.metric, account.accounting());
        // These kinds are ranked by site instead.
        let ranks_methods = matches!(metric.kind, SampleKind::Execution | SampleKind::Trace);
        let [by_self, by_total, application_by_total] = if ranks_methods {
            hot_methods::rank(&mut self.named, account, lines, self.is_own, self.max_rows)
        } else {
            Default::default()
        };
        let holders = self.profile.lock_holders().filter(|_| metric.kind == SampleKind::Lock);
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
            by_application,
            outside_application,
            application_by_total,
            sites,
            labels: labels::split(self.profile, &by_labels, &self.view_options.groups),
            holders: holders
                .map_or(Vec::new(), |holders| locks::holders(&self.sites, holders, self.max_rows)),
            holders_dropped: holders.map(|holders| holders.accounting().dropped),
        }
    }
}

impl Summary {
    pub fn of(profile: &Profile, mut view: View) -> Self {
        view.options =
            ViewOptions { dotted: true, normalize: true, lines: false, threads: false, ..view.options };
        let view_options = view.options.clone();
        view.options.groups.clear();
        let application = Application::of(profile, &view_options);
        let is_own = &Vec::from_iter(profile.methods().map(|method| application.owns(method)));
        let callee_roles = &callee_roles(profile);
        let top = view_options.top.map(usize::from);
        let accounts = view.accounts(profile);
        let (named, max_rows) = (NamedStacks::new(profile, view), top.unwrap_or(TOP));
        let mut summariser = Summariser {
            profile,
            view_options,
            named,
            sites: Sites::new(profile, &application),
            is_own,
            callee_roles,
            max_rows,
        };
        let nanos = |time: std::time::Duration| time.as_nanos() as u64;
        let timed = |(method, timing): (String, Timing)| TimedMethod {
            method,
            calls: timing.calls,
            total_ns: nanos(timing.total),
            longest_ns: nanos(timing.longest),
        };
        let timed_methods =
            timed_methods(profile, &summariser.view_options).into_iter().take(max_rows).map(timed).collect();
        let (origin, pauses) = (&profile.origin, profile.pauses);
        Self {
            producers: origin.producers.iter().cloned().collect(),
            start_unix_ns: origin.start.map(nanos),
            duration_ns: nanos(origin.duration),
            blocked: BlockedThreads::of(profile, &application).unwrap_or_default(),
            application,
            approximate_lines: origin.has_approximate_lines,
            limitations: origin.limitations.iter().cloned().collect(),
            events: accounts.into_iter().map(|account| summariser.event(account)).collect(),
            gc: PauseSummary {
                pauses: pauses.count,
                total_ns: nanos(pauses.total),
                longest_ns: nanos(pauses.longest),
            },
            timed_methods,
            operations: latency::percentiles(profile, max_rows),
            safepoints: markers::safepoints(profile, is_own, max_rows, |frame| {
                summariser.format_frame(frame, true)
            }),
            windows: Some(profile.markers.windows).filter(|windows| windows.count > 0).map(Into::into),
            spans: markers::spans(profile, max_rows),
            processes: markers::processes(profile, max_rows),
            top,
            is_grouped: !summariser.view_options.groups.is_empty(),
        }
    }
}
