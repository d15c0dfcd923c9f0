//! The XML that `-XX:+LogCompilation` writes. [`printed`] reads the plain lines of `-XX:+PrintCompilation`.
//!
//! The log starts with what the JVM writes while it runs. When the JVM exits, it appends the part of each compiler
//! thread. Every tag is on one line, so the log is read line by line, and a damaged line loses only that line.

mod element;
mod printed;
mod task;
mod text;

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use quick_xml::events::Event as Xml;

use super::interner::Interner;
use element::Element;
use jvmprof_model::jit::{
    Compilation, Compiler, Deopt, DeoptKind, JitEvent, Source, Text, UNFINISHED, reason_at,
};
use jvmprof_model::{Event, Sink};
pub use printed::{is_printed_compilation, read_printed_compilations};
use task::Task;

const TRUNCATED_CAVEAT: &str = "The log is cut short. If the JVM was killed, the missing durations and inlining are in \
    /tmp/hs_c*_pid*.log; append those files to the log with cat";

struct Queued {
    compiler: Compiler,
    since: Duration,
    until: Option<Duration>,
}

/// One JVM's log.
#[derive(Default)]
struct Log {
    /// When the JVM started, as the time since 1970.
    start: Duration,
    /// The latest stamp, for elements that have none.
    now: Duration,
    is_complete: bool,
    texts: Interner,
    queued: HashMap<u32, Queued>,
    compilations: BTreeMap<u32, Compilation>,
    jit_events: Vec<JitEvent>,
    thread: Option<Text>,
    task: Option<Task>,
    /// Whether the last event is a deoptimisation whose location may follow in the next element.
    awaits_location: bool,
}

impl Log {
    fn compilation(&mut self, element: &Element) -> Option<Compilation> {
        Some(Compilation {
            id: element.number("compile_id")?,
            tier: element.tier()?,
            method: self.texts.of(&element.method()?),
            is_osr: element.is("compile_kind", "osr"),
            start: self.now,
            ..Compilation::default()
        })
    }

    fn add_deopt(&mut self, kind: DeoptKind, element: &Element) {
        let (method, reason) =
            (element.method(), element.text("reason").map(|reason| self.texts.of(&reason)));
        let deopt = Deopt { kind, time: self.now, id: element.number("compile_id"), method, reason };
        self.jit_events.push(JitEvent::Deopt(deopt));
        self.awaits_location = kind == DeoptKind::Deoptimisation;
    }

    fn locate_deopt(&mut self, element: &Element) -> Option<()> {
        let JitEvent::Deopt(Deopt { reason: Some(reason), .. }) = self.jit_events.last_mut()? else {
            return None;
        };
        *reason = self.texts.of(&reason_at(reason, &element.method()?, element.text("bci")?));
        Some(())
    }

    /// Ends the current task. `has_succeeded` is `None` if the log lacks the task's end.
    fn end_task(&mut self, has_succeeded: Option<bool>, content_size: Option<u64>) -> Option<()> {
        let mut done = self.task.take()?.finish();
        let queued = self.queued.get_mut(&done.id);
        done.wait = queued.map(|queued| queued.until.insert(done.start).saturating_sub(queued.since));
        // The JVM removed the task from the queue because the method was no longer hot.
        if done.failure.as_deref() == Some("stale task") {
            return None;
        }
        let installed = self.compilations.get(&done.id);
        let end = has_succeeded.map(|_| self.now).or(installed.map(|installed| installed.start));
        done.duration = end.map(|end| end.saturating_sub(done.start));
        done.code_size =
            installed.and_then(|it| it.code_size).or(content_size.filter(|_| has_succeeded == Some(true)));
        let reason =
            done.failure.take().unwrap_or_else(|| has_succeeded.map_or(UNFINISHED, |_| "failed").into());
        done.failure = done.code_size.is_none().then_some(reason);
        self.compilations.insert(done.id, Compilation { thread: self.thread.clone(), ..done }).map(drop)
    }

    fn open(&mut self, element: &Element) -> Option<()> {
        let name = element.0.name().into_inner();
        let awaits_location = std::mem::take(&mut self.awaits_location);
        let is_timed =
            matches!(name, b"task" | b"task_done" | b"task_queued" | b"task_dequeued" | b"nmethod");
        if is_timed || self.task.is_none() {
            self.now = element.stamp().map_or(self.now, |stamp| self.start.saturating_add(stamp));
        }
        match (name, &mut self.task) {
            (b"task", _) => {
                self.end_task(None, None);
                self.task = Some(Task::new(self.compilation(element)?));
            }
            (b"task_done", _) => self.end_task(Some(element.is("success", "1")), element.number("nmsize"))?,
            (b"start_compile_thread", _) => {
                self.end_task(None, None);
                self.thread = element.text("name").map(Text::from);
            }
            (b"hotspot_log_done", _) => self.is_complete = true,
            (b"code_cache", _) => self.jit_events.push(JitEvent::CodeCache {
                time: self.now,
                free: element.number("free_code_cache")?,
                capacity: None,
            }),
            (_, Some(task)) => {
                if task.is_retry(name, element) {
                    task.start_over();
                }
                task.open(name, element, &mut self.texts)?
            }
            (b"task_queued", _) => {
                let queued =
                    Queued { compiler: Compiler::of_tier(element.tier()?), since: self.now, until: None };
                self.queued.insert(element.number("compile_id")?, queued);
            }
            (b"task_dequeued", _) => {
                self.queued.get_mut(&element.number("compile_id")?)?.until = Some(self.now)
            }
            (b"nmethod", _) => {
                let [start, end] = [
                    element.number("insts_offset"),
                    element.number("stub_offset").or(element.number("size")),
                ];
                let code_size = Some(u64::saturating_sub(end?, start?));
                let compilation = Compilation { code_size, ..self.compilation(element)? };
                self.queued.entry(compilation.id).and_modify(|queued| queued.until = Some(self.now));
                self.compilations.insert(compilation.id, compilation);
            }
            (b"make_not_entrant", _) if !element.is("zombie", "1") && element.tier().is_some() => {
                self.add_deopt(DeoptKind::Invalidation, element)
            }
            (b"uncommon_trap" | b"deoptimized", _) => self.add_deopt(DeoptKind::Deoptimisation, element),
            (b"make_not_compilable", _) => self.add_deopt(DeoptKind::Exclusion, element),
            (b"jvms", _) if awaits_location => self.locate_deopt(element)?,
            _ => {}
        }
        Some(())
    }

    fn queue_lengths(&self) -> impl Iterator<Item = JitEvent> + use<> {
        // In a truncated log, most tasks that never left the queue were dropped as stale, so they are not counted.
        let known = self.queued.values().filter(|queued| self.is_complete || queued.until.is_some());
        let mut steps = BTreeMap::<_, i64>::new();
        for queued in known {
            let until = queued.until.map(|until| (until.max(queued.since), -1));
            for (time, step) in [(queued.since, 1)].into_iter().chain(until) {
                *steps.entry((time, queued.compiler as usize)).or_default() += step;
            }
        }
        steps.into_iter().scan([0; 2], |lengths, ((time, compiler), step)| {
            lengths[compiler] += step;
            Some(JitEvent::Queue(time, Compiler::ALL[compiler], lengths[compiler] as u32))
        })
    }

    fn finish(mut self, window: &Range<i64>, sink: &mut impl Sink) {
        self.end_task(None, None);
        sink.accept(Event::Start(self.start));
        let (lengths, caveat) =
            (self.queue_lengths(), (!self.is_complete).then(|| JitEvent::Caveat(TRUNCATED_CAVEAT.into())));
        let compilations = self.compilations.into_values().map(JitEvent::Compilation);
        for jit_event in caveat.into_iter().chain(compilations).chain(self.jit_events).chain(lengths) {
            if jit_event.time().is_none_or(|time| window.contains(&(time.as_nanos() as i64))) {
                sink.accept(Event::Jit(Source::Log, &jit_event));
            }
        }
    }
}

/// Reads the logs of any number of JVMs, and keeps what lies in `window`.
pub fn read_compile_log(input: impl BufRead, window: &Range<i64>, sink: &mut impl Sink) -> io::Result<()> {
    let mut log = None::<Log>;
    let outcome = text::for_each_line(input, |line| {
        let mut reader = quick_xml::Reader::from_reader(line);
        reader.config_mut().allow_unmatched_ends = true;
        loop {
            match reader.read_event() {
                Ok(Xml::Start(tag)) if tag.name().0 == b"hotspot_log" => {
                    let start = Duration::from_millis(Element(tag).number("time_ms").unwrap_or(0));
                    let earlier = log.replace(Log { start, now: start, ..Log::default() });
                    earlier.into_iter().for_each(|log| log.finish(window, sink));
                }
                Ok(Xml::Start(tag) | Xml::Empty(tag)) => _ = log.as_mut().map(|log| log.open(&Element(tag))),
                Ok(Xml::End(tag)) => {
                    _ = log.as_mut().and_then(|log| log.task.as_mut()).map(|task| task.close(tag.name().0))
                }
                Ok(Xml::Eof) | Err(_) => break,
                Ok(_) => {}
            }
        }
    });
    let log = log.ok_or_else(|| {
        io::Error::other(
            "it is XML without a <hotspot_log> element, so it is not a log of -XX:+LogCompilation",
        )
    });
    outcome.and(log).map(|log| log.finish(window, sink))
}
