//! Compilations and deoptimisations, timed from the start of the run. The field names are keys of `jit --json`.

use std::collections::BTreeMap;
use std::time::Duration;

use jvmprof_model::jit::{Call, Compilation, Deopt, DeoptKind, Text};
use serde::Serialize;

use super::succession::Succession;
use crate::profile::JitLog;

#[derive(Serialize)]
pub struct CompilationEntry<'a> {
    pub id: u32,
    pub method: &'a Text,
    pub tier: u8,
    pub osr: bool,
    pub start_ns: u64,
    pub duration_ns: Option<u64>,
    pub wait_ns: Option<u64>,
    pub code_size: Option<u64>,
    pub thread: Option<&'a Text>,
    pub failure: Option<&'a Text>,
    pub eliminated_allocations: u32,
    pub eliminated_locks: u32,
    /// The inlining decisions, which the JSON has only if a pattern chose the methods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<&'a [Call]>,
    #[serde(skip)]
    pub all_calls: &'a [Call],
}

#[derive(Serialize)]
pub struct DeoptEntry {
    pub kind: DeoptKind,
    pub time_ns: u64,
    pub id: Option<u32>,
    pub method: Option<Text>,
    pub reason: Option<Text>,
}

pub(super) fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Returns the events in the order of time, each with the method of its compilation. Compile ids start over in each
/// JVM, so an id means the latest compilation that had it before the event.
pub(super) fn deopts(jit: &JitLog, succession: &Succession, origin: Duration) -> Vec<DeoptEntry> {
    let by_id: BTreeMap<_, _> = jit
        .compilations
        .iter()
        .map(|compilation| ((compilation.id, compilation.start), compilation))
        .collect();
    let entry = |Deopt { kind, time, id, method, reason }: &Deopt| {
        let with_id = |id| {
            let earlier = by_id.range((id, Duration::ZERO)..=(id, *time)).next_back();
            earlier.or_else(|| by_id.range((id, *time)..=(id, Duration::MAX)).next())
        };
        let compilation = id.and_then(with_id);
        let method = compilation.map(|(_, compilation)| &compilation.method).or(method.as_ref()).cloned();
        let time =
            compilation.map_or(*time, |(_, compilation)| succession.invalidation_time(compilation, *time));
        DeoptEntry {
            kind: *kind,
            time_ns: nanos(time.saturating_sub(origin)),
            id: *id,
            method,
            reason: reason.clone(),
        }
    };
    let mut entries: Vec<_> = jit.deopts.iter().map(entry).collect();
    entries.sort_by_key(|entry| entry.time_ns);
    entries
}

impl<'a> CompilationEntry<'a> {
    pub(super) fn of(compilation: &'a Compilation, since_origin: Duration, with_calls: bool) -> Self {
        Self {
            id: compilation.id,
            method: &compilation.method,
            tier: compilation.tier,
            osr: compilation.is_osr,
            start_ns: nanos(since_origin),
            duration_ns: compilation.duration.map(nanos),
            wait_ns: compilation.wait.map(nanos),
            code_size: compilation.code_size,
            thread: compilation.thread.as_ref(),
            failure: compilation.failure.as_ref(),
            eliminated_allocations: compilation.eliminated_allocations,
            eliminated_locks: compilation.eliminated_locks,
            calls: with_calls.then_some(&compilation.calls),
            all_calls: &compilation.calls,
        }
    }
}
