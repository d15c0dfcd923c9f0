//! File names with `%p`, `%t`, `%n`, `%n{MAX}` and `%{ENV}` in them.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::values::{Parsed, count};

const MAX_FILES: usize = 1_000_000_000;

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

/// The values that the patterns in a file name expand to.
pub struct Substitutions<'a> {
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
                (Part::Sequence { modulus: count(modulus, 1..=MAX_FILES)? }, after)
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

    pub fn has_time(&self) -> bool {
        self.parts.contains(&Part::Time)
    }

    /// Whether the files of a run's periods get different names.
    pub fn varies(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Time | Part::Sequence { .. }))
    }

    /// The name for a JVM to finish expanding. It is absolute, and this process's variables and the `pid`, if given,
    /// are already expanded.
    pub fn for_jvm(&self, pid: Option<u32>) -> Result<String, String> {
        let escaped = |path: PathBuf| {
            path.to_str()
                .map(|text| text.replace('%', "%%"))
                .ok_or(format!("{} is not UTF-8", path.display()))
        };
        let format_part = |part: &Part| match part {
            Part::Pid if pid.is_none() => Ok("%p".into()),
            Part::Time => Ok("%t".into()),
            Part::Sequence { modulus: usize::MAX } => Ok("%n".into()),
            Part::Sequence { modulus } => Ok(format!("%n{{{modulus}}}")),
            _ => escaped(Self { parts: vec![part.clone()], ..self.clone() }.expand(pid.unwrap_or(0), 0)?),
        };
        let name: String = self.parts.iter().map(format_part).collect::<Result<_, _>>()?;
        if name.starts_with('/') {
            return Ok(name);
        }
        let folder =
            std::env::current_dir().map_err(|error| format!("cannot find the current folder: {error}"))?;
        Ok(format!("{}/{name}", escaped(folder)?))
    }

    /// The name with this process's time and environment.
    pub fn expand(&self, pid: u32, sequence: usize) -> Result<PathBuf, String> {
        let now = || jiff::Zoned::now().strftime("%Y%m%d-%H%M%S").to_string();
        let time = self.parts.contains(&Part::Time).then(now).unwrap_or_default();
        self.expand_with(&Substitutions {
            pid,
            time: &time,
            sequence,
            variable: &|name| std::env::var_os(name),
        })
    }

    pub fn expand_with(&self, with: &Substitutions) -> Result<PathBuf, String> {
        let mut path = OsString::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => path.push(text),
                Part::Pid => path.push(with.pid.to_string()),
                Part::Time => path.push(with.time),
                Part::Sequence { modulus } => path.push((with.sequence % modulus).to_string()),
                Part::Variable(name) => path.push((with.variable)(name).ok_or_else(|| {
                    format!(
                        "cannot expand the file name {}: the environment variable {name} is not set",
                        self.typed
                    )
                })?),
            }
        }
        Ok(path.into())
    }
}
