//! Writes the agent's JIT events.

use jvmprof_jfr::Writer;
use jvmprof_model::jit::JitEvent;

use super::clock::TickClock;
use super::schema;

/// JFR's value for a number that is missing.
const MISSING: u64 = i64::MIN as u64;

pub(super) fn write(writer: &mut Writer, clock: &TickClock, jit_event: &JitEvent) {
    let span = clock.spans();
    match jit_event {
        JitEvent::Compilation(compilation) => {
            writer.event(schema::COMPILATION, clock.ticks(compilation.start), |fields| {
                fields
                    .long(compilation.duration.map_or(0, span))
                    .long(compilation.id.into())
                    .string(&compilation.method);
                fields
                    .int(compilation.tier.into())
                    .boolean(compilation.is_osr)
                    .long(compilation.code_size.unwrap_or(MISSING));
                fields
                    .optional_string(compilation.thread.as_deref())
                    .optional_string(compilation.failure.as_deref());
            })
        }
        JitEvent::Deopt(deopt) => writer.event(schema::INVALIDATION, clock.ticks(deopt.time), |fields| {
            fields.long(deopt.id.map_or(MISSING, u64::from)).optional_string(deopt.method.as_deref());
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
        // The agent writes caveats to its log instead.
        JitEvent::Caveat(_) => {}
    }
}
