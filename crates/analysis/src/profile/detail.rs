//! What a profile tells apart besides methods. Each thing multiplies the stacks that it must hold.

use jvmprof_options::{Format, Shape};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lines {
    #[default]
    None,
    /// Of the innermost Java frame, and of the innermost one that is not the JDK's.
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
    /// What it takes to write all of these formats in this shape.
    pub fn of(shape: &Shape, formats: impl IntoIterator<Item = Format>) -> Self {
        let lines = if shape.lines { Lines::All } else { Lines::None };
        let asked = Self {
            threads: shape.threads,
            lines,
            bcis: shape.bcis,
            tiers: shape.annotate,
            times: false,
            labels: !shape.groups.is_empty(),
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
