//! Imports collapsed stacks, whichever profiler wrote them.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};
use std::time::Duration;

use foldhash::HashMap;

use super::constants::is_walk_failure;
use jvmprof_model::jit::without_descriptor;
use jvmprof_model::{
    Accounting, Event, Execution, Frame, Method, MethodId, MethodKind, Metric, Payload, Sample, SampleKind,
    Sink, Stack, StackId, Thread, ThreadId, Unit,
};

/// A line may hold 65,536 frames of 1 KiB each.
const MAX_LINE_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum CollapsedError {
    #[error("line {0} is not text in UTF-8, or in UTF-16 with a byte order mark")]
    NotText(u64),
    #[error("line {0} has a carriage return inside; save the file with LF or CRLF line ends")]
    CarriageReturn(u64),
    #[error("line {0} is longer than the limit of 64 MiB")]
    TooLong(u64),
    #[error("line {0} ends in `{1}`; expected a stack, a space and a count, as in `main;work 12`")]
    NoCount(u64, String),
    #[error("reading failed at line {0}: {1}")]
    Io(u64, io::Error),
}

/// Turns counts into whole numbers. Each line's rounding error is carried to the next, so that the total stays right.
#[derive(Default)]
struct Rounding {
    error: f64,
    fractional_lines: u64,
}

impl Rounding {
    fn parse(&mut self, text: &str) -> Option<u64> {
        text.parse().ok().or_else(|| {
            let exact = text.parse().ok().filter(|count| (0.0..u64::MAX as f64).contains(count))?;
            if f64::fract(exact) == 0.0 {
                return Some(exact as u64);
            }
            let whole = (exact + self.error).round().max(0.0);
            self.error += exact - whole;
            self.fractional_lines += 1;
            Some(whole as u64)
        })
    }
}

/// Whether a line is a comment. A stack may start with `#` too, if its root is a thread such as `#1`.
fn is_comment(line: &str) -> bool {
    let is_stack = |rest: &str| {
        !rest.starts_with([' ', '\t', '#'])
            && rest.contains(';')
            && rest.ends_with(|c: char| c.is_ascii_digit())
    };
    line.strip_prefix('#').is_some_and(|rest| !is_stack(rest))
}

/// Splits a Java frame into its class and method. Kotlin and Scala allow spaces and brackets in the name of a method,
/// and so in the names of the inner classes that are named after it.
fn split_java(text: &str) -> Option<(&str, &str)> {
    let split = |head: &str| {
        let dot = head.rfind('.')?;
        let (owner, name) = (&text[..dot], &text[dot + 1..]);
        // `memcpy.cold`, `libc.so.6` and `_int_free.part.0` are native.
        let is_class = owner.contains(['/', '$']) && !owner.starts_with('/')
            || owner.rsplit('.').next()?.starts_with(char::is_uppercase);
        (is_class && !owner.split('$').next()?.contains([' ', '('])).then_some((owner, name))
    };
    // Some tools write parameters as in Java source, with dots of their own.
    split(text.split('(').next()?)
        .or_else(|| split(without_descriptor(text)))
        .filter(|_| !text.contains("::"))
}

fn parse_frame(text: &str, is_leaf: bool) -> (Method, Frame) {
    let marks = [
        ("_[0]", Execution::Interpreted),
        ("_[1]", Execution::CompiledByC1),
        ("_[j]", Execution::Compiled { tier: 4 }),
        ("_[i]", Execution::InlinedAtAnyTier),
    ];
    let marked = marks.iter().find_map(|&(mark, execution)| Some((text.strip_suffix(mark)?, execution)));
    let (name, execution) = marked.unwrap_or((text, Execution::Unknown));
    let is_class = is_leaf
        && text.ends_with("_[i]")
        && !name.contains('/')
        && (name.ends_with("[]")
            || name.rsplit('.').next().is_some_and(|last| last.starts_with(char::is_uppercase)));
    let with_line = name
        .rsplit_once(':')
        .and_then(|(name, line)| Some((name, line.parse().ok().filter(|&line: &u16| line > 0)?)));
    let (without_line, line) = with_line.unwrap_or((name, 0));
    let kind = match (text.strip_suffix("_[k]"), split_java(without_line)) {
        (Some(name), _) => return (Method::bare(MethodKind::Kernel, name), Frame::of(MethodId(0))),
        _ if is_class => MethodKind::Class,
        _ if name.starts_with('[') => MethodKind::Label,
        (_, Some((owner, name))) => {
            return (
                Method { owner: owner.into(), ..Method::bare(MethodKind::Java, name) },
                Frame { line, execution, ..Frame::of(MethodId(0)) },
            );
        }
        _ if name.contains("::") => MethodKind::Mangled,
        _ => MethodKind::Native,
    };
    (Method::bare(kind, name), Frame::of(MethodId(0)))
}

/// Reads collapsed stacks into `sink`. `sample_counts` gets the count of each event that the lines name, and lines that
/// name no event count as `samples`. Returns the number of lines whose counts had to be rounded.
pub fn read_collapsed(
    mut input: impl BufRead,
    wanted: Option<&str>,
    sample_counts: &mut BTreeMap<String, u64>,
    sink: &mut impl Sink,
) -> Result<u64, CollapsedError> {
    // These cache the parsed frames, first for callers and then for leaves, each with whether it marks a failed walk.
    let mut frames: [HashMap<String, (Frame, bool)>; 2] = Default::default();
    let (mut line, mut stack, mut last_method) = (Vec::new(), Stack::default(), 0);
    let mut metric = Metric { kind: SampleKind::Execution, name: "".into(), unit: Unit::Counts, interval: 1 };
    let mut rounding = Rounding::default();
    sink.accept(Event::Thread(ThreadId(1), &Thread::new(0, "", None)));
    for number in 1.. {
        line.clear();
        match input
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(|error| CollapsedError::Io(number, error))? as u64
        {
            0 => break,
            MAX_LINE_BYTES => return Err(CollapsedError::TooLong(number)),
            _ => {}
        }
        let text = str::from_utf8(&line)
            .map_err(|_| CollapsedError::NotText(number))?
            .trim_start_matches('\u{feff}')
            .trim();
        if text.contains('\r') {
            return Err(CollapsedError::CarriageReturn(number));
        } else if text.is_empty() || is_comment(text) {
            continue;
        }
        let (names, count) = text.rsplit_once(char::is_whitespace).unwrap_or(("", text));
        let parsed = rounding.parse(count).filter(|_| !names.is_empty());
        let count =
            parsed.ok_or_else(|| CollapsedError::NoCount(number, count.chars().take(40).collect()))?;
        let of_event = names.strip_prefix("[event=").and_then(|rest| rest.split_once("];"));
        let (event, names) = of_event.unwrap_or(("samples", names));
        let sum = sample_counts.entry(event.into()).or_default();
        *sum = sum.saturating_add(count);
        if wanted.is_some_and(|wanted| !wanted.eq_ignore_ascii_case(event)) {
            continue;
        }
        if *metric.name != *event {
            metric.name = event.into();
            sink.accept(Event::Metric(&metric));
        }
        let mut accounting = Accounting { dropped: count, ..Accounting::default() };
        if names.trim_end() != "[dropped]" {
            let mut is_broken = false;
            stack.frames.clear();
            for (depth, name) in names.trim_end().rsplit(';').enumerate() {
                let known = &mut frames[usize::from(depth == 0)];
                let (frame, has_failed) = known.get(name).copied().unwrap_or_else(|| {
                    let (method, frame) =
                        parse_frame(if name.is_empty() { "[unknown]" } else { name }, depth == 0);
                    last_method += 1;
                    sink.accept(Event::Method(MethodId(last_method), &method));
                    *known.entry(name.into()).or_insert((
                        Frame { method: MethodId(last_method), ..frame },
                        is_walk_failure(&method),
                    ))
                });
                is_broken |= has_failed;
                stack.frames.push(frame);
            }
            // A stack is used once, right away, so one id serves all.
            sink.accept(Event::Stack(StackId(1), &stack));
            let (time, payload) = (Duration::ZERO, Payload::EXECUTION);
            sink.accept(Event::Sample(Sample {
                time,
                thread: ThreadId(1),
                stack: StackId(1),
                labels: None,
                weight: 1,
                count,
                payload,
                site: None,
            }));
            accounting = Accounting {
                recorded: count,
                failed_walks: if is_broken { count } else { 0 },
                weight: count,
                ..Accounting::default()
            };
        }
        sink.accept(Event::Accounting(Duration::ZERO, SampleKind::Execution, accounting));
    }
    sink.accept(Event::EndChunk);
    Ok(rounding.fractional_lines)
}
