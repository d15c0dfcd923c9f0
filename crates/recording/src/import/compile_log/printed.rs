//! The lines that `-XX:+PrintCompilation` and `-Xlog:jit+compilation` write, among any other output.
//!
//! ```text
//!     361   17 %     3       Busy::hot @ 2 (27 bytes)
//! [0.501s][debug][jit,compilation]   76       3       Busy::hot (27 bytes)   made not entrant
//! ```

use std::io::{self, BufRead};
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_model::jit::{Compilation, Deopt, DeoptKind, HIGHEST_TIER, JitEvent, Source, Text, method_name};
use jvmprof_model::{Event, Sink};

use super::text::{for_each_line, seconds, unquoted};
use crate::import::interner::Interner;

/// The marks between the id and the tier: OSR, synchronized, has exception handlers, blocking and native.
const ATTRIBUTES: [char; 5] = ['%', 's', '!', 'b', 'n'];
/// The method's name starts this many columns after the tier. Without tiered compilation it is further from the id.
const COLUMNS_AFTER_TIER: usize = 7;
/// A decorator with a greater time counts from 1970, and not from the JVM's start.
const MAX_UPTIME: Duration = Duration::from_secs(20 * 365 * 86_400);
const NO_TIMES_CAVEAT: &str =
    "The log has no uptimes, so every time is shown as 0; add the decorator uptime to -Xlog";

/// A line about one compilation.
#[derive(Debug, PartialEq)]
struct Line<'a> {
    uptime: Option<Duration>,
    id: u32,
    tier: u8,
    is_osr: bool,
    method: Text,
    /// What has happened to the compilation, or nothing if it has just begun.
    message: &'a str,
}

fn uptime_in(decorator: &str) -> Option<Duration> {
    let number = |unit| decorator.strip_suffix(unit)?.parse().ok();
    let exact = number("ms").map(Duration::from_millis).or(number("ns").map(Duration::from_nanos));
    exact.or_else(|| seconds(decorator.strip_suffix('s')?)).filter(|&time| time < MAX_UPTIME)
}

/// Splits `Class::method @ 2 (27 bytes)   message` into the method and the message.
fn method_and_message(text: &str) -> Option<(Text, &str)> {
    let (head, message) = text.split_once(" bytes)")?;
    let (name, _size) = head.rsplit_once(" (")?;
    let name = name.rsplit_once(" @ ").filter(|(_, bci)| bci.parse::<i32>().is_ok()).map_or(name, |it| it.0);
    let (class, name) = name.split_once("::")?;
    Some((method_name(&unquoted(class), &unquoted(name), ""), message.trim()))
}

impl<'a> Line<'a> {
    /// Returns `None` for any other line, and for the wrapper of a native method, which no compiler makes.
    fn parse(mut rest: &'a str) -> Option<Self> {
        let mut uptime = None;
        while let Some((decorator, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (uptime, rest) = (uptime.or(uptime_in(decorator.trim())), after);
        }
        let (mut numbers, mut is_osr, mut ends_with_number) = (Vec::<u64>::new(), false, false);
        while let Some((word, _)) = rest.trim_start().split_once(char::is_whitespace) {
            match word.parse() {
                Ok(number) => (_, ends_with_number) = (numbers.push(number), true),
                Err(_) if word.trim_matches(ATTRIBUTES).is_empty() => {
                    (is_osr, ends_with_number) = (is_osr || word.contains('%'), false)
                }
                Err(_) => break,
            }
            rest = &rest.trim_start()[word.len()..];
        }
        let has_tier = ends_with_number && rest.len() - rest.trim_start().len() <= COLUMNS_AFTER_TIER;
        let (millis, id, tier) = match numbers[..] {
            [millis, id, tier] => (Some(millis), id, tier),
            [id, tier] if has_tier => (None, id, tier),
            [millis, id] => (Some(millis), id, HIGHEST_TIER.into()),
            [id] => (None, id, HIGHEST_TIER.into()),
            _ => return None,
        };
        let (method, message) = method_and_message(rest.trim_start())?;
        Some(Self {
            uptime: uptime.or(millis.map(Duration::from_millis)),
            id: id.try_into().ok()?,
            tier: tier.try_into().ok().filter(|tier| (1..=HIGHEST_TIER).contains(tier))?,
            is_osr,
            method,
            message,
        })
    }
}

/// Whether a line is one of those that [`read_printed_compilations`] reads.
pub fn is_printed_compilation(line: &str) -> bool {
    Line::parse(line).is_some()
}

#[derive(Default)]
struct Log {
    start: Duration,
    /// The time of the latest line that had one.
    now: Option<Duration>,
    texts: Interner,
    events: Vec<JitEvent>,
    /// The index in `events` of the latest compilation with each id.
    by_id: HashMap<u32, usize>,
}

impl Log {
    fn add_deopt(&mut self, kind: DeoptKind, id: Option<u32>, method: &str, reason: &str) {
        let (method, reason) =
            (Some(self.texts.of(method)), (!reason.is_empty()).then(|| self.texts.of(reason)));
        self.events.push(JitEvent::Deopt(Deopt {
            kind,
            time: self.now.unwrap_or(self.start),
            id,
            method,
            reason,
        }));
    }

    /// Reads a line such as `made not compilable on level 4  Busy::get (2 bytes)   excluded by CompileCommand`.
    fn add_exclusion(&mut self, line: &str) -> Option<()> {
        let (_levels, rest) = line.strip_prefix("made not compilable on ")?.split_once("  ")?;
        let (method, reason) = method_and_message(rest.trim_start())?;
        self.add_deopt(DeoptKind::Exclusion, None, &method, reason);
        Some(())
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let Some(Line { uptime, id, tier, is_osr, method, message }) = Line::parse(line) else {
            return self.add_exclusion(line);
        };
        self.now = uptime.map(|uptime| self.start.saturating_add(uptime)).or(self.now);
        if let Some(reason) = message.strip_prefix("made not entrant") {
            self.add_deopt(DeoptKind::Invalidation, Some(id), &method, reason.trim_start_matches([':', ' ']));
        } else if let Some(reason) = message.strip_prefix("COMPILE SKIPPED:") {
            let JitEvent::Compilation(failed) = &mut self.events[*self.by_id.get(&id)?] else { return None };
            (failed.code_size, failed.failure) = (None, Some(self.texts.of(reason.trim())));
        } else if !message.starts_with("made ") {
            // With both flags on, standard output has each compilation twice.
            let method = self.texts.of(&method);
            let is_same = |&index: &usize| matches!(&self.events[index], JitEvent::Compilation(it) if it.method == method);
            self.by_id.get(&id).is_none_or(|index| !is_same(index)).then_some(())?;
            self.by_id.insert(id, self.events.len());
            let (start, code_size) = (self.now.unwrap_or(self.start), Some(0));
            let compilation =
                Compilation { id, method, tier, is_osr, start, code_size, ..Compilation::default() };
            self.events.push(JitEvent::Compilation(compilation));
        }
        Some(())
    }
}

/// Reads one JVM's output, keeps what lies in `window`, and returns whether there was any compilation. The lines have
/// only uptimes, which are counted from `start`.
pub fn read_printed_compilations(
    input: impl BufRead,
    start: Duration,
    window: &Range<i64>,
    sink: &mut impl Sink,
) -> io::Result<bool> {
    let mut log = Log { start, ..Log::default() };
    for_each_line(input, |line| _ = log.add(&String::from_utf8_lossy(line)))?;
    if log.by_id.is_empty() {
        return Ok(false);
    }
    sink.accept(Event::Start(start));
    log.events.extend(log.now.is_none().then(|| JitEvent::Caveat(NO_TIMES_CAVEAT.into())));
    let is_wanted =
        |event: &&JitEvent| event.time().is_none_or(|time| window.contains(&(time.as_nanos() as i64)));
    log.events.iter().filter(is_wanted).for_each(|event| sink.accept(Event::Jit(Source::Printed, event)));
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_gives_the_uptime_id_and_tier() {
        let lines = [
            ("    361   17 %s!   3       a.B$c d$1::e (f) @ 2 (27 bytes)", Some(361), 3, true),
            ("361   17       1       a.B$c d$1::e (f) (27 bytes)", Some(361), 1, false),
            ("    361   17             a.B$c d$1::e (f) (27 bytes)", Some(361), 4, false),
            (
                "[0٫361s][debug][jit,compilation]   17       2       a.B$c d$1::e (f) (27 bytes)",
                Some(361),
                2,
                false,
            ),
            (
                "[1798367727563ms][361ms]   17 %           a.B$c d$1::e (f) @ -2 (27 bytes)",
                Some(361),
                4,
                true,
            ),
            ("  17       3       a.B$c d$1::e (f) (27 bytes)\r\n", None, 3, false),
        ];
        for (line, millis, tier, is_osr) in lines {
            let (uptime, method) = (millis.map(Duration::from_millis), "a.B$c d$1.e (f)".into());
            assert_eq!(
                Line::parse(line),
                Some(Line { uptime, id: 17, tier, is_osr, method, message: "" }),
                "{line}"
            );
        }
    }

    #[test]
    fn wrappers_inlining_and_other_output_are_passed_over() {
        let lines = [
            "    318    4     n 0       java.lang.System::arraycopy (native)   (static)",
            "                              @ 12   Busy::get (2 bytes)   inline",
            "12 34 5 apples",
            "main;a::b 12",
        ];
        assert_eq!(lines.map(is_printed_compilation), [false; 4]);
    }
}
