//! What a profile keeps apart besides methods. Each such detail multiplies the number of stacks that it must hold.

use jvmprof_options::{Format, ViewOptions};

/// Which frames keep their line numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lines {
    #[default]
    None,
    /// Only the innermost Java frame, and the innermost frame outside the JDK.
    Innermost,
    All,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Detail {
    pub threads: bool,
    pub lines: Lines,
    pub bcis: bool,
    pub tiers: bool,
    pub times: bool,
    pub labels: bool,
}

impl Detail {
    /// The detail that is needed to write all of these formats under these view options.
    pub fn of(view_options: &ViewOptions, formats: impl IntoIterator<Item = Format>) -> Self {
        let lines = if view_options.lines { Lines::All } else { Lines::None };
        let asked = Self {
            threads: view_options.threads,
            lines,
            bcis: view_options.bcis,
            tiers: view_options.annotate,
            times: false,
            labels: !view_options.groups.is_empty(),
        };
        formats.into_iter().fold(asked, |detail, format| match format {
            Format::Summary => Self { lines: detail.lines.max(Lines::Innermost), labels: true, ..detail },
            Format::Report { .. } => {
                Self { threads: true, lines: Lines::All, tiers: true, times: true, labels: true, ..detail }
            }
            Format::Pprof | Format::Otlp => Self { lines: Lines::All, labels: true, ..detail },
            Format::Jfr | Format::Collapsed | Format::Text { .. } => detail,
        })
    }
}
