//! File names with `%p`, `%t`, `%n`, `%n{MAX}` and `%{ENV}` in them.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::values::{Parsed, count};

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Pid,
    Time,
    Sequence { modulus: usize },
    Variable(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileName {
    typed: String,
    parts: Vec<Part>,
}

/// What the patterns stand for.
pub struct Substitutes<'a> {
    pub pid: u32,
    pub time: &'a str,
    pub sequence: usize,
    pub variable: &'a dyn Fn(&str) -> Option<OsString>,
}

fn braced(text: &str) -> Parsed<(&str, &str)> {
    text.split_once('}').ok_or_else(|| "a { in the name has no closing }".into())
}

impl FileName {
    pub(crate) fn parse(typed: &str) -> Parsed<Self> {
        let (mut parts, mut rest) = (Vec::new(), typed);
        while let Some((text, pattern)) = rest.split_once('%') {
            parts.push(Part::Text(text.into()));
            let part;
            (part, rest) = if let Some(after) = pattern.strip_prefix("n{") {
                let (modulus, after) = braced(after)?;
                (Part::Sequence { modulus: count(modulus, 1..=1_000_000_000)? }, after)
            } else if let Some(after) = pattern.strip_prefix('{') {
                braced(after).map(|(name, after)| (Part::Variable(name.into()), after))?
            } else {
                match pattern.split_at_checked(1) {
                    Some(("p", after)) => (Part::Pid, after),
                    Some(("t", after)) => (Part::Time, after),
                    Some(("n", after)) => (Part::Sequence { modulus: usize::MAX }, after),
                    Some(("%", after)) => (Part::Text("%".into()), after),
                    _ => (Part::Text("%".into()), pattern),
                }
            };
            parts.push(part);
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self { typed: typed.into(), parts })
    }

    pub fn as_typed(&self) -> &str {
        &self.typed
    }

    /// Whether every process gets a name of its own.
    pub fn has_pid(&self) -> bool {
        self.parts.contains(&Part::Pid)
    }

    /// The name with this process's time and environment.
    pub fn expand(&self, pid: u32, sequence: usize) -> Result<PathBuf, String> {
        let now = || jiff::Zoned::now().strftime("%Y%m%d-%H%M%S").to_string();
        let time = self.parts.contains(&Part::Time).then(now).unwrap_or_default();
        self.expand_with(&Substitutes {
            pid,
            time: &time,
            sequence,
            variable: &|name| std::env::var_os(name),
        })
    }

    pub fn expand_with(&self, with: &Substitutes) -> Result<PathBuf, String> {
        let mut path = OsString::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => path.push(text),
                Part::Pid => path.push(with.pid.to_string()),
                Part::Time => path.push(with.time),
                Part::Sequence { modulus } => path.push((with.sequence % modulus).to_string()),
                Part::Variable(name) => path.push((with.variable)(name).ok_or_else(|| {
                    format!("cannot name {}: the environment variable {name} is not set", self.typed)
                })?),
            }
        }
        Ok(path.into())
    }
}
