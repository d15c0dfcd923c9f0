//! Glob patterns.

/// A frame name in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        let Some((first, others)) = self.0.split_once('*') else { return name == self.0 };
        let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
        let inner = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        inner
            .and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)))
            .is_some()
    }
}
