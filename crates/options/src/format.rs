//! The output formats, and the file extensions that select them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Jfr,
    Collapsed,
    Summary,
    /// The HTML page, which opens on a flame graph or on a call tree.
    Report {
        as_tree: bool,
    },
    /// A profile for pprof, which is gzipped if the file's name ends in `.gz`.
    Pprof,
    Otlp,
    /// Text with at most `traces` of the hottest stacks and `flat` of the hottest methods.
    Text {
        traces: usize,
        flat: usize,
    },
}

impl Format {
    pub const DEFAULT_TEXT: Self = Self::Text { traces: 200, flat: 200 };
    pub const FLAME_GRAPH: Self = Self::Report { as_tree: false };
    pub const TREE: Self = Self::Report { as_tree: true };

    pub fn of_extension(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let known = [
            (".jfr", Self::Jfr),
            (".html", Self::FLAME_GRAPH),
            (".collapsed", Self::Collapsed),
            (".folded", Self::Collapsed),
            (".pprof", Self::Pprof),
            (".pb.gz", Self::Pprof),
            (".otlp", Self::Otlp),
        ];
        // A recording is appended to, so it cannot be gzipped.
        let is_match = |&(extension, format): &(&str, Self)| {
            name.ends_with(extension) || format != Self::Jfr && name.ends_with(&format!("{extension}.gz"))
        };
        known.into_iter().find(is_match).map(|(_, format)| format)
    }
}
