//! What the agent sees of the JIT compilers, as events.

use jvmprof_jfr::Writer;
use jvmprof_model::jit::JitEvent;

use super::clock::Ticker;
use super::schema;

/// JFR's value for a number that is missing.
const MISSING: u64 = i64::MIN as u64;

pub(super) fn write(writer: &mut Writer, clock: &Ticker, fact: &JitEvent) {
    let span = clock.spans();
    match fact {
        JitEvent::Compilation(it) => writer.event(schema::COMPILATION, clock.ticks(it.start), |fields| {
            fields.long(it.duration.map_or(0, span)).long(it.id.into()).string(&it.method);
            fields.int(it.tier.into()).boolean(it.is_osr).long(it.code_size.unwrap_or(MISSING));
            fields.optional_string(it.thread.as_deref()).optional_string(it.failure.as_deref());
        }),
        JitEvent::Setback(it) => writer.event(schema::INVALIDATION, clock.ticks(it.time), |fields| {
            fields.long(it.id.map_or(MISSING, u64::from)).optional_string(it.method.as_deref());
        }),
        &JitEvent::Queue(time, compiler, length) => {
            writer.event(schema::COMPILER_QUEUE, clock.ticks(time), |fields| {
                fields.string(compiler.name()).long(length.into());
            })
        }
        &JitEvent::CodeCache { time, free, capacity } => {
            writer.event(schema::CODE_CACHE, clock.ticks(time), |fields| {
                fields.long(free).long(capacity.unwrap_or(MISSING));
            })
        }
        &JitEvent::Count(time, count) => {
            writer.event(schema::COMPILATION_COUNT, clock.ticks(time), |fields| _ = fields.long(count))
        }
        // The agent says those in its log.
        JitEvent::Caveat(_) => {}
    }
}
