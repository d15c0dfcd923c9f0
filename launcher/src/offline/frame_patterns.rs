//! The regular expressions of `-I` and `-X`, and the advice for one that matches no frame.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use jvmprof_options::ViewOptions;
use regex_lite::Regex;

use crate::cli::{glob_as_regex, whole_frame_regex};

struct FramePattern {
    is_exclusion: bool,
    text: String,
    regex: Regex,
    /// Whether the pattern has matched a frame, or the user has been told that it has not.
    is_settled: Cell<bool>,
}

pub struct FramePatterns {
    patterns: Vec<FramePattern>,
    /// The names that were tested while some pattern had not matched yet.
    names: RefCell<Vec<String>>,
}

/// A pattern may have dots or slashes in class names.
fn matches(regex: &Regex, name: &str) -> bool {
    let slashed =
        name.rsplit_once('.').map(|(class, method)| format!("{}.{method}", class.replace('.', "/")));
    [name, &name.replace('/', "."), &slashed.unwrap_or_default()].iter().any(|name| regex.is_match(name))
}

impl FramePattern {
    fn warning(&self, names: &[String]) -> String {
        let (text, literal) = (&self.text, glob_as_regex(&self.text));
        let anywhere = format!(".*{}.*", literal.trim_start_matches(".*").trim_end_matches(".*"));
        let grouped = if text.contains('|') { format!(".*({text}).*") } else { format!(".*{text}.*") };
        let candidates = [literal, anywhere.clone(), grouped, format!("(?i){anywhere}")];
        let advice = candidates.iter().find_map(|candidate| {
            let regex = whole_frame_regex(candidate).ok()?;
            let name = names.iter().find(|name| matches(&regex, name))?;
            Some(format!("'{candidate}' would match {name}"))
        });
        format!(
            "{} '{text}' matches no frame. It is a regular expression that must match the whole name; {}",
            if self.is_exclusion { "--exclude" } else { "--include" },
            advice.as_deref().unwrap_or("no name contains this text either")
        )
    }
}

impl FramePatterns {
    pub fn of(options: &ViewOptions) -> Result<Self> {
        let mut patterns = Vec::new();
        for (is_exclusion, list) in [(false, &options.include), (true, &options.exclude)] {
            for text in list.iter().map(|pattern| pattern.0.clone()) {
                let regex = whole_frame_regex(&text)?;
                patterns.push(FramePattern { is_exclusion, text, regex, is_settled: Cell::new(false) });
            }
        }
        Ok(Self { patterns, names: RefCell::default() })
    }

    /// Whether `name` matches an include pattern, and whether it matches an exclude pattern.
    pub fn test(&self, name: &str) -> (bool, bool) {
        let mut found = [false; 2];
        for pattern in self.patterns.iter().filter(|pattern| matches(&pattern.regex, name)) {
            found[usize::from(pattern.is_exclusion)] = true;
            pattern.is_settled.set(true);
        }
        if self.patterns.iter().any(|pattern| !pattern.is_settled.get()) {
            self.names.borrow_mut().push(name.into());
        }
        found.into()
    }

    /// A warning for each pattern that has matched none of the names so far. Each is given once.
    pub fn take_warnings(&self) -> Vec<String> {
        let names = self.names.take();
        let unmatched = self.patterns.iter().filter(|it| !names.is_empty() && !it.is_settled.replace(true));
        unmatched.map(|pattern| pattern.warning(&names)).collect()
    }
}
