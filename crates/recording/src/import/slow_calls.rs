//! The stretches of time that each thread spent in slow traced calls or spans, for `--latency`.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_jfr::read::{Chunk, Object};

use super::time::to_duration;

/// A virtual thread has a key for each carrier, so a Java thread is known by its id.
#[derive(PartialEq, Eq, Hash)]
enum Thread {
    Java(i64),
    Key(u64),
}

fn thread_of(event: Object, field: &str) -> Option<Thread> {
    let java_id = event.get(field).object().and_then(|thread| thread.integer("javaThreadId"));
    java_id.filter(|&id| id > 0).map(Thread::Java).or_else(|| event.key(field).map(Thread::Key))
}

/// For each thread, the time ranges of its slow calls, sorted and merged where they overlap.
pub(super) struct SlowCalls(HashMap<Thread, Vec<Range<i64>>>);

impl SlowCalls {
    pub fn of(chunk: &Chunk, min_duration: Duration) -> Self {
        let mut calls = HashMap::<_, Vec<Range<i64>>>::default();
        for event in chunk
            .events()
            .map(|event| event.fields)
            .filter(|event| matches!(event.kind.short_name(), "MethodTrace" | "Span" | "Call"))
        {
            let duration = event.span("duration").filter(|&duration| to_duration(duration) >= min_duration);
            if let Some(((start, duration), thread)) =
                event.time("startTime").zip(duration).zip(thread_of(event, "eventThread"))
            {
                calls.entry(thread).or_default().push(start..start.saturating_add(duration));
            }
        }
        for calls in calls.values_mut() {
            calls.sort_by_key(|call| call.start);
            calls.dedup_by(|next, outer| {
                let overlaps = next.start <= outer.end;
                if overlaps {
                    outer.end = outer.end.max(next.end);
                }
                overlaps
            });
        }
        Self(calls)
    }

    /// Whether the thread in this `field` of an event was in a slow call at `time`.
    pub fn cover(&self, event: Object, field: &str, time: i64) -> bool {
        let Some(calls) = thread_of(event, field).and_then(|thread| self.0.get(&thread)) else {
            return false;
        };
        calls.get(calls.partition_point(|call| call.end < time)).is_some_and(|call| call.start <= time)
    }
}
