//! Imports the JIT events of a recording, both jvmprof's own and the JDK's.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_jfr::read::{Chunk, Object, Value};

use super::interner::Interner;
use super::time::to_duration;
use jvmprof_model::jit::*;
use jvmprof_model::{Event, Sink};

/// What the JDK records about a compilation before it ends, possibly in an earlier chunk.
#[derive(Default)]
struct PendingCompilation {
    inlining: Inlining,
    /// The latest node of each inlined method. The JDK records a call's caller by name, not by its node in the tree.
    latest: HashMap<Text, Node>,
    failure: Option<Text>,
}

#[derive(Default)]
pub(super) struct JitImporter {
    pending: HashMap<u32, PendingCompilation>,
    texts: Interner,
}

fn id_of(event: Object) -> Option<u32> {
    event.integer("compileId").or(event.integer("compileID"))?.try_into().ok()
}

fn is_set(event: Object, field: &str) -> bool {
    matches!(event.get(field), Value::Boolean(true))
}

fn count(event: Object, field: &str) -> Option<u64> {
    event.integer(field)?.try_into().ok()
}

impl JitImporter {
    fn text(&mut self, event: Object, field: &str) -> Option<Text> {
        event.text(field).map(|text| self.texts.of(&text))
    }

    /// Formats the method in a field. A callee's class is a string, and the class of any other method is an object.
    fn method(&mut self, event: Object, field: &str) -> Option<Text> {
        let method = event.get(field).object()?;
        let class = method.get("type").object().map_or(method.text("type"), |class| class.text("name"))?;
        Some(self.texts.of(&method_name(&class, &method.text("name")?, &method.text("descriptor")?)))
    }

    fn add_call(&mut self, event: Object) -> Option<()> {
        let (caller, reason) = (self.method(event, "caller")?, self.text(event, "message")?);
        let decision = match is_set(event, "succeeded") {
            true if reason.contains("intrinsic") => Decision::Intrinsic,
            true => Decision::Inlined,
            false => Decision::Refused,
        };
        let (method, bci) = (self.method(event, "callee")?, event.integer("bci")? as u16);
        let PendingCompilation { inlining, latest, .. } = self.pending.entry(id_of(event)?).or_default();
        let call = Call { depth: 0, bci, method: method.clone(), decision, reason };
        let node = inlining.decide(latest.get(&caller).copied().flatten(), call);
        latest.extend((decision == Decision::Inlined).then_some((method, node)));
        Some(())
    }

    fn compilation(&mut self, event: Object, start: Duration, source: Source) -> Option<Compilation> {
        let tier = event.integer("compileLevel").filter(|tier| (1..=HIGHEST_TIER.into()).contains(tier))?;
        let (duration, code_size) = (event.span("duration").map(to_duration), count(event, "codeSize"));
        let common = Compilation {
            id: id_of(event)?,
            tier: tier as u8,
            is_osr: is_set(event, "isOsr"),
            start,
            ..Compilation::default()
        };
        if source == Source::Agent {
            return Some(Compilation {
                method: self.text(event, "methodName")?,
                duration: duration.filter(|duration| !duration.is_zero()),
                thread: self.text(event, "compilerThread"),
                failure: self.text(event, "failureMessage"),
                code_size,
                ..common
            });
        }
        let PendingCompilation { inlining, failure, .. } =
            self.pending.remove(&common.id).unwrap_or_default();
        let code_size = code_size.filter(|_| is_set(event, "succeded") || is_set(event, "succeeded"));
        Some(Compilation {
            method: self.method(event, "method")?,
            duration,
            thread: event.get("eventThread").object().and_then(|thread| self.text(thread, "javaName")),
            failure: code_size.is_none().then(|| failure.unwrap_or_else(|| "failed".into())),
            code_size,
            calls: inlining.finish(),
            ..common
        })
    }

    fn jit_event(&mut self, event: Object, time: Duration, source: Source) -> Option<JitEvent> {
        let deopt =
            |kind, method, reason| JitEvent::Deopt(Deopt { kind, time, id: id_of(event), method, reason });
        Some(match event.kind.short_name() {
            "Compilation" => JitEvent::Compilation(self.compilation(event, time, source)?),
            "Invalidation" => deopt(DeoptKind::Invalidation, self.text(event, "methodName"), None),
            "Deoptimization" => {
                let (method, reason) = (self.method(event, "method")?, event.text("reason")?);
                let reason = self.texts.of(&reason_at(&reason, &method, event.integer("bci")?));
                deopt(DeoptKind::Deoptimisation, Some(method), Some(reason))
            }
            "CompilerQueue" | "CompilerQueueUtilization" => JitEvent::Queue(
                time,
                Compiler::named(&event.text("compiler")?)?,
                count(event, "queueSize")? as u32,
            ),
            "CodeCache" => {
                JitEvent::CodeCache { time, free: count(event, "free")?, capacity: count(event, "capacity") }
            }
            "CompilationCount" | "CompilerStatistics" => JitEvent::Count(time, count(event, "compileCount")?),
            _ => return None,
        })
    }

    pub fn add(&mut self, chunk: &Chunk, window: &Range<i64>, sink: &mut impl Sink) {
        let of_compilations =
            chunk.types().iter().find(|kind| kind.name == "jdk.Compilation").map(|kind| kind.id);
        // The JDK writes one statistics event for each code heap. This map has the free and the reserved bytes of each
        // heap.
        let (mut heaps, mut statistics) = (BTreeMap::new(), Vec::new());
        // Each thread has its own buffer, so a chunk is not in the order of time.
        for event in chunk.events().map(|event| event.fields) {
            match event.kind.short_name() {
                "CompilerInlining" => _ = self.add_call(event),
                "CompilationFailure" => {
                    let failure = self.text(event, "failureMessage");
                    id_of(event)
                        .into_iter()
                        .for_each(|id| self.pending.entry(id).or_default().failure = failure.clone());
                }
                "CodeCacheStatistics" => statistics.push(event),
                "ActiveSetting"
                    if count(event, "id") == of_compilations
                        && event.text("name").as_deref() == Some("threshold") =>
                {
                    let threshold = event.text("value").filter(|value| !value.starts_with("0 "));
                    let caveat = threshold.map(|threshold| {
                        format!("The recording's threshold hides compilations that took under {threshold:.20}, as most do; record with jdk.Compilation#threshold=0ms")
                    });
                    caveat.into_iter().for_each(|text| {
                        sink.accept(Event::Jit(Source::Jdk, &JitEvent::Caveat(text.into())))
                    });
                }
                _ => {}
            }
        }
        statistics.sort_by_key(|event| event.time("startTime"));
        for event in statistics {
            let [start, end, free] = ["startAddress", "reservedTopAddress", "unallocatedCapacity"]
                .map(|field| count(event, field).unwrap_or(0));
            heaps.insert(start, [free, end.saturating_sub(start)]);
        }
        if !heaps.is_empty() {
            let [free, capacity] =
                [0, 1].map(|part| heaps.values().fold(0, |sum: u64, heap| sum.saturating_add(heap[part])));
            let time = to_duration(chunk.header.start);
            sink.accept(Event::Jit(
                Source::Jdk,
                &JitEvent::CodeCache { time, free, capacity: Some(capacity) },
            ));
        }
        let is_of_jit = |name: &str| {
            ["Compil", "CodeCache", "Invalidation", "Deoptimization"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let sources: Vec<_> = chunk
            .types()
            .iter()
            .map(|kind| match kind.name.split_once('.') {
                Some(("jvmprof", name)) if is_of_jit(name) => Some(Source::Agent),
                Some(("jdk", name)) if is_of_jit(name) => Some(Source::Jdk),
                _ => None,
            })
            .collect();
        for event in chunk.events().map(|event| event.fields) {
            let Some(source) = sources[event.kind.index] else { continue };
            let time = event.time("startTime").filter(|time| window.contains(time));
            if let Some(jit_event) = time.and_then(|time| self.jit_event(event, to_duration(time), source)) {
                sink.accept(Event::Jit(source, &jit_event));
            }
        }
    }
}
