//! What a profile keeps apart besides methods. Each such detail multiplies the number of stacks that it must hold.

use jvmprof_options::{Format, ViewOptions};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Detail {
    pub threads: bool,
    pub lines: bool,
    pub bcis: bool,
    pub tiers: bool,
    pub times: bool,
    pub labels: bool,
    /// Whether samples are matched with times to safepoint.
    pub safepoints: bool,
    /// Whether the threads that hold locks, and those that are blocked on them, are named.
    pub lock_owners: bool,
    /// Whether calls and samples are kept with their exact times, to explain slow calls. This needs `threads` and `labels`.
    pub calls: bool,
    /// Whether trace ids and span ids are exempt from the limit on the values of a label.
    pub trace_links: bool,
    /// Whether sampled code is kept. No format asks for it, because only the launcher has a disassembler.
    pub code: bool,
}

impl Detail {
    /// The detail that is needed to write all of these formats under these view options.
    pub fn of(view_options: &ViewOptions, formats: impl IntoIterator<Item = Format>) -> Self {
        let asked = Self {
            threads: view_options.threads,
            lines: view_options.lines,
            bcis: view_options.bcis,
            tiers: view_options.annotate || view_options.classify,
            labels: !view_options.groups.is_empty(),
            ..Self::default()
        };
        formats.into_iter().fold(asked, |detail, format| match format {
            Format::Summary => {
                Self { lines: true, labels: true, safepoints: true, lock_owners: true, ..detail }
            }
            Format::Report { .. } => Self {
                threads: true,
                lines: true,
                tiers: true,
                times: true,
                labels: true,
                safepoints: true,
                lock_owners: true,
                calls: true,
                ..detail
            },
            Format::Pprof => Self { lines: true, labels: true, ..detail },
            Format::Otlp => Self { lines: true, labels: true, trace_links: true, ..detail },
            Format::Jfr | Format::Collapsed | Format::Text { .. } => detail,
        })
    }
}
