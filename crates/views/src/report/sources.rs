//! The parts of source files that a report shows. The rest of each file stays out of the page.

use std::collections::{BTreeMap, BTreeSet};

use jvmprof_analysis::Sources;
use jvmprof_analysis::named_stacks::NameId;
use serde::Serialize;

/// This many lines are shown before and after each line that has samples.
const CONTEXT_LINES: usize = 2;
const MAX_LINE_CHARS: usize = 300;

#[derive(Default, Serialize)]
pub(super) struct Excerpts {
    /// For each file, the text of the lines that are shown, by line number.
    files: Vec<BTreeMap<usize, String>>,
    /// An index into `files` for each name that has a source.
    names: BTreeMap<NameId, usize>,
}

pub(super) fn excerpts<'a>(
    lines: impl Iterator<Item = (NameId, &'a str, u16)>,
    sources: Sources,
) -> Excerpts {
    let mut wanted = BTreeMap::<&str, (BTreeSet<NameId>, BTreeSet<usize>)>::new();
    for (name, class, line) in lines {
        let (names, numbers) = wanted.entry(class.split('$').next().unwrap_or(class)).or_default();
        names.insert(name);
        numbers.extend(usize::from(line).saturating_sub(CONTEXT_LINES)..=usize::from(line) + CONTEXT_LINES);
    }
    let mut excerpts = Excerpts::default();
    for (class, (names, numbers)) in wanted {
        let Some(text) = sources(class) else { continue };
        let lines = (1..)
            .zip(text.trim_start_matches('\u{feff}').lines())
            .filter(|(number, _)| numbers.contains(number));
        excerpts.names.extend(names.into_iter().map(|name| (name, excerpts.files.len())));
        excerpts.files.push(
            lines.map(|(number, line)| (number, line.chars().take(MAX_LINE_CHARS).collect())).collect(),
        );
    }
    excerpts
}
