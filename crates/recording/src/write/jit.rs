//! What the agent sees of the JIT compilers, as events.

use super::{Recording, schema};
use jvmprof_model::jit::JitEvent;

/// JFR's value for a number that is missing.
const MISSING: u64 = i64::MIN as u64;

impl Recording {
    pub(super) fn jit(&mut self, fact: &JitEvent) {
        let span = self.clock.spans();
        match fact {
            JitEvent::Compilation(it) => {
                self.writer.event(schema::COMPILATION, self.ticks(it.start), |fields| {
                    fields.long(it.duration.map_or(0, span)).long(it.id.into()).string(&it.method);
                    fields.int(it.tier.into()).boolean(it.is_osr).long(it.code_size.unwrap_or(MISSING));
                    fields.optional_string(it.thread.as_deref()).optional_string(it.failure.as_deref());
                })
            }
            JitEvent::Setback(it) => self.writer.event(schema::INVALIDATION, self.ticks(it.time), |fields| {
                fields.long(it.id.map_or(MISSING, u64::from)).optional_string(it.method.as_deref());
            }),
            &JitEvent::Queue(time, compiler, length) => {
                self.writer.event(schema::COMPILER_QUEUE, self.ticks(time), |fields| {
                    fields.string(compiler.name()).long(length.into());
                })
            }
            &JitEvent::CodeCache { time, free, capacity } => {
                self.writer.event(schema::CODE_CACHE, self.ticks(time), |fields| {
                    fields.long(free).long(capacity.unwrap_or(MISSING));
                })
            }
            &JitEvent::Count(time, count) => {
                self.writer
                    .event(schema::COMPILATION_COUNT, self.ticks(time), |fields| _ = fields.long(count))
            }
            // The agent says those in its log.
            JitEvent::Caveat(_) => {}
        }
    }
}
