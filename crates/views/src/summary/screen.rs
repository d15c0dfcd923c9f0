//! The summary as text.

use std::fmt::{self, Formatter};

use super::{EventSummary, HotMethod, Summary};
use crate::units::{amount, percent, time};
use jvmprof_model::{SampleKind, Unit, printable};

/// The rows that all tables share, so that it stays on one screen.
const ROWS: usize = 20;
const PARTS: [(&str, &str); 9] = [
    ("application", "application"),
    ("jit", "JIT"),
    ("gc", "GC"),
    ("other_vm", "other VM"),
    ("kernel", "kernel"),
    ("boxing", "boxing"),
    ("running", "running"),
    ("waiting", "waiting"),
    ("idle", "idle threads"),
];
/// With fewer samples, a share of 10% is not known to within a third of itself.
const FEW_SAMPLES: u64 = 300;

impl EventSummary {
    pub fn title(&self) -> String {
        match (self.kind, &*self.event) {
            (_, "cpu") => "CPU".into(),
            (_, "wall") => "Wall clock".into(),
            (SampleKind::Allocation, _) => "Allocation".into(),
            (SampleKind::Live, _) => "Live objects".into(),
            (SampleKind::Lock, _) => "Locks".into(),
            (SampleKind::Trace, _) => "Traced calls".into(),
            (_, name) => printable(name),
        }
    }

    fn methods(&self, out: &mut Formatter, heading: &str, methods: &[HotMethod], rows: usize) -> fmt::Result {
        if !methods.is_empty() {
            writeln!(out, "    self   total  {heading}")?;
        }
        methods.iter().take(rows).try_for_each(|hot| {
            let line = hot.line.map_or(String::new(), |line| format!(":{line}"));
            writeln!(
                out,
                "  {:>6}  {:>6}  {}{line}",
                percent(hot.own, self.total),
                percent(hot.total, self.total),
                hot.method
            )
        })
    }

    /// The total, and its parts.
    pub fn headline(&self) -> String {
        let part = |(key, name): &(&str, &str)| {
            Some(format!("{name} {}", percent(*self.split.get(key)?, self.total)))
        };
        let parts: Vec<_> = PARTS.iter().filter_map(part).collect();
        let colon = if parts.is_empty() { "" } else { ": " };
        format!("{} {}{colon}{}", self.title(), amount(self.total as f64, self.unit), parts.join(", "))
    }

    fn write(&self, out: &mut Formatter, rows: usize) -> fmt::Result {
        writeln!(out, "\n{}", self.headline())?;
        self.methods(out, "by their own share", &self.by_self, rows)?;
        if self.kind == SampleKind::Execution {
            self.methods(out, "with what they call", &self.by_total, rows)?;
        }
        self.sites.iter().take(rows).try_for_each(|site| {
            let class = site.class.as_ref().map_or(String::new(), |class| format!("{class} in "));
            writeln!(
                out,
                "  {:>6} {:>9}  {class}{}",
                percent(site.amount, self.total),
                amount(site.amount as f64, self.unit),
                site.method
            )
        })
    }

    fn write_labels(&self, out: &mut Formatter, keys: usize, rows: usize) -> fmt::Result {
        for label in self.labels.iter().take(keys) {
            let plural = if label.distinct_values == 1 { "" } else { "s" };
            writeln!(out, "  by {}, of {} value{plural}", printable(&label.key), label.distinct_values)?;
            for row in label.values.iter().take(rows) {
                let [share, sum] = [percent(row.amount, self.total), amount(row.amount as f64, self.unit)];
                writeln!(
                    out,
                    "  {share:>6} {sum:>9}  {}",
                    printable(row.value.as_deref().unwrap_or("[none]"))
                )?;
            }
        }
        Ok(())
    }

    pub fn trust(&self) -> String {
        let mut text = format!(
            "{}: {} samples, {} dropped, {} broken",
            printable(&self.event),
            self.samples,
            self.dropped,
            self.broken
        );
        if let Some(process) = self.process_cpu_ns {
            text += &format!(
                "; they cover {} of the process's {}",
                percent(self.total, process),
                time(process as f64)
            );
        }
        let is_sampled =
            !matches!(self.kind, SampleKind::Lock | SampleKind::Trace) && self.unit != Unit::Calls;
        text + if is_sampled && self.samples < FEW_SAMPLES {
            "; too few for more than a rough picture"
        } else {
            ""
        }
    }
}

impl Summary {
    /// What was recorded, and how.
    pub fn description(&self) -> String {
        let how = |event: &EventSummary| match (event.kind, event.interval) {
            (SampleKind::Execution | SampleKind::Wall | SampleKind::Allocation, 2..) => {
                format!("{} every {}", event.event, amount(event.interval as f64, event.unit))
            }
            _ => event.event.clone(),
        };
        let events: Vec<_> = self.events.iter().map(how).collect();
        let length = if self.duration_ns > 0 {
            format!("{} of ", time(self.duration_ns as f64))
        } else {
            String::new()
        };
        let events = if events.is_empty() { "no samples".into() } else { events.join(", ") };
        printable(&format!("{length}{events}, from {}", self.producers.join(" and ")))
    }

    pub fn pauses(&self) -> Option<String> {
        let [total, longest] = [self.gc.total_ns, self.gc.longest_ns].map(|nanos| time(nanos as f64));
        let (count, share) = (self.gc.pauses, percent(self.gc.total_ns, self.duration_ns));
        (count > 0).then(|| {
            format!("GC pauses: {count}, {total} in all ({share} of the time), the longest {longest}")
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}", self.description())?;
        let tables = self.events.iter().map(|event| if event.kind == SampleKind::Execution { 2 } else { 1 });
        let rows =
            (ROWS / (tables.sum::<usize>() + usize::from(!self.timed_methods.is_empty())).max(1)).max(3);
        let (keys, values) = if self.is_grouped { (usize::MAX, ROWS) } else { (1, rows.min(5)) };
        for event in &self.events {
            event.write(out, rows).and_then(|()| event.write_labels(out, keys, values))?;
        }
        if !self.timed_methods.is_empty() {
            writeln!(out, "\nTimed methods\n       calls      total    longest")?;
        }
        for timed in self.timed_methods.iter().take(rows) {
            let [total, longest] = [timed.total_ns, timed.longest_ns].map(|nanos| time(nanos as f64));
            writeln!(out, "  {:>10} {total:>10} {longest:>10}  {}", timed.calls, timed.method)?;
        }
        self.pauses().iter().try_for_each(|pauses| writeln!(out, "\n{pauses}"))?;
        writeln!(out)?;
        self.events.iter().try_for_each(|event| writeln!(out, "{}", event.trust()))
    }
}
