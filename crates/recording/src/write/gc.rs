//! Writes garbage collections as the JDK's own events.

use jvmprof_jfr::Writer;
use jvmprof_model::GcEvent;

use super::clock::TickClock;
use super::schema;

pub(super) fn write(writer: &mut Writer, clock: &TickClock, collection: &GcEvent) {
    let span = clock.spans();
    let GcEvent { id, start, duration, .. } = *collection;
    writer.event(schema::GARBAGE_COLLECTION, clock.ticks(start), |fields| {
        fields.long(span(duration)).long(id).string(&collection.collector).string(&collection.cause);
        fields.long(span(collection.paused())).long(span(collection.longest_pause()));
    });
    for (time, when, used) in
        [(start, "Before GC", collection.heap_before), (start + duration, "After GC", collection.heap_after)]
    {
        if let Some(used) = used {
            writer.event(schema::HEAP_SUMMARY, clock.ticks(time), |fields| {
                _ = fields.long(id).string(when).long(used)
            });
        }
    }
}
