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
}

impl Detail {
    /// The detail that is needed to write all of these formats under these view options.
    pub fn of(view_options: &ViewOptions, formats: impl IntoIterator<Item = Format>) -> Self {
        let asked = Self {
            threads: view_options.threads,
            lines: view_options.lines,
            bcis: view_options.bcis,
            tiers: view_options.annotate || view_options.classify,
            times: false,
            safepoints: false,
            labels: !view_options.groups.is_empty(),
        };
        formats.into_iter().fold(asked, |detail, format| match format {
            Format::Summary => Self { lines: true, labels: true, safepoints: true, ..detail },
            Format::Report { .. } => Self {
                threads: true,
                lines: true,
                tiers: true,
                times: true,
                labels: true,
                safepoints: true,
                ..detail
            },
            Format::Pprof | Format::Otlp => Self { lines: true, labels: true, ..detail },
            Format::Jfr | Format::Collapsed | Format::Text { .. } => detail,
        })
    }
}
