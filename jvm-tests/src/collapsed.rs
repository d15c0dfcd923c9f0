//! Parses collapsed stacks strictly.

use std::fmt;

use anyhow::{Context, Result, ensure};

#[derive(Debug)]
pub struct Line {
    /// The frames in the file's order: root first, unless the profile was reversed.
    pub frames: Vec<String>,
    pub count: u64,
}

impl Line {
    pub fn has(&self, frame: &str) -> bool {
        self.frames.iter().any(|name| name == frame)
    }

    /// Whether these frames, given caller first, follow each other with nothing in between.
    pub fn has_calls(&self, frames: &[&str]) -> bool {
        self.frames.windows(frames.len()).any(|run| run == frames)
    }

    pub fn leaf(&self) -> &str {
        self.frames.last().expect("a line has a frame")
    }

    /// The thread's name, from a root frame of the form `[name tid=123]`.
    pub fn thread(&self) -> Option<&str> {
        Some(self.frames[0].strip_prefix('[')?.rsplit_once(" tid=")?.0)
    }
}

#[derive(Debug, Default)]
pub struct Collapsed {
    /// Every line except `[dropped]`.
    pub lines: Vec<Line>,
    pub dropped: u64,
}

impl Collapsed {
    pub fn parse(text: &str) -> Result<Self> {
        let mut profile = Self::default();
        for line in text.split_terminator('\n') {
            ensure!(!line.contains(char::is_control), "a control character in {line:?}");
            let (stack, count) = line.rsplit_once(' ').with_context(|| format!("no count in {line:?}"))?;
            let count = count.parse().with_context(|| format!("a bad count in {line:?}"))?;
            let frames: Vec<String> = stack.split(';').map(str::to_owned).collect();
            ensure!(!frames.iter().any(String::is_empty), "an empty frame in {line:?}");
            match stack {
                "[dropped]" => profile.dropped += count,
                _ => profile.lines.push(Line { frames, count }),
            }
        }
        Ok(profile)
    }

    /// The sum of all counts, without the dropped samples.
    pub fn total(&self) -> u64 {
        self.count(|_| true)
    }

    pub fn count(&self, wanted: impl Fn(&Line) -> bool) -> u64 {
        self.lines.iter().filter(|line| wanted(line)).map(|line| line.count).sum()
    }

    /// The sum of the counts of the lines that have exactly this frame.
    pub fn count_in(&self, frame: &str) -> u64 {
        self.count(|line| line.has(frame))
    }
}

/// Prints the heaviest lines, for failure messages.
impl fmt::Display for Collapsed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut lines: Vec<&Line> = self.lines.iter().collect();
        lines.sort_by_key(|line| line.count);
        writeln!(out, "{} in all, {} dropped", self.total(), self.dropped)?;
        let mut heaviest = lines.iter().rev().take(8);
        heaviest.try_for_each(|line| writeln!(out, "{:6} {:.600}", line.count, line.frames.join(";")))
    }
}
