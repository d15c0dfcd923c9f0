//! Writes the events that have no stack: markers, histograms and process samples. The layouts of the events that
//! async-profiler has are the same as there.

use std::time::Duration;

use jvmprof_jfr::Writer;
use jvmprof_model::{CallKind, Marker, MarkerKind, OperationHistogram, ProcessSample, StallKind};

use super::clock::{TickClock, nanos};
use super::constants::{Constants, NULL};
use super::schema;

pub(super) fn write(writer: &mut Writer, clock: &TickClock, constants: &mut Constants, marker: &Marker) {
    let (time, thread, span) = (clock.ticks(marker.time), constants.thread_key(marker.thread), clock.spans());
    match marker.kind {
        MarkerKind::Free { address } => {
            writer.event(schema::FREE, time, |fields| _ = fields.long(thread).long(NULL).long(address))
        }
        MarkerKind::Window { duration } | MarkerKind::TimeToSafepoint { duration } => {
            writer.event(schema::WINDOW, time, |fields| _ = fields.long(span(duration)).long(thread))
        }
        MarkerKind::Span { duration, ref tag } => {
            let tag = tag.as_ref().map_or(NULL, |tag| constants.text(writer, schema::STRING, tag));
            writer.event(schema::SPAN, time, |fields| _ = fields.long(span(duration)).long(thread).long(tag));
        }
        MarkerKind::Call(ref call) => {
            let names = [&call.operation, CallKind::ALL[call.kind as usize].0];
            let [operation, kind] = names.map(|name| constants.text(writer, schema::STRING, name));
            writer.event(schema::CALL, time, |fields| {
                fields.long(span(call.duration)).long(thread).long(operation).long(kind);
                fields.long(nanos(call.threshold)).string(&call.trace_id).string(&call.span_id);
            });
        }
        MarkerKind::Stall(stall) => {
            let kind = constants.text(writer, schema::STRING, StallKind::ALL[stall.kind as usize].0);
            writer.event(schema::STALL, time, |fields| {
                fields.long(span(stall.window)).long(thread).long(kind).long(nanos(stall.length));
            });
        }
        MarkerKind::User { ref name, ref data } => {
            let name = constants.text(writer, schema::USER_EVENT_TYPE, name);
            writer.event(schema::USER_EVENT, time, |fields| _ = fields.long(thread).long(name).latin1(data));
        }
    }
}

pub(super) fn write_histogram(
    writer: &mut Writer,
    clock: &TickClock,
    constants: &mut Constants,
    time: Duration,
    OperationHistogram { operation, histogram }: &OperationHistogram,
) {
    let (operation, counts) = (constants.text(writer, schema::STRING, operation), &histogram.counts);
    writer.event(schema::HISTOGRAM, clock.ticks(time), |fields| {
        fields.long(operation).long(nanos(histogram.longest)).long(counts.len() as u64);
        counts.keys().for_each(|bucket| _ = fields.long(bucket.start()));
        fields.long(counts.len() as u64);
        counts.values().for_each(|&count| _ = fields.long(count));
    });
}

pub(super) fn write_process(writer: &mut Writer, clock: &TickClock, process: &ProcessSample) {
    writer.event(schema::PROCESS_SAMPLE, clock.ticks(process.time), |fields| {
        fields.long(process.pid.into()).long(process.parent_pid.into());
        fields.string(&process.name).string(&process.command_line);
        fields.long(process.uid.into()).byte(process.state).long(process.started.as_millis() as u64);
        fields.float(process.user_time.as_secs_f32()).float(process.system_time.as_secs_f32());
        fields.float(process.cpu_share).long(process.threads.into());
        let sizes = [process.virtual_size, process.resident].into_iter().chain(process.resident_parts);
        let counts = [process.minor_faults, process.major_faults, process.bytes_read, process.bytes_written];
        sizes.chain(counts).for_each(|number| _ = fields.long(number));
    });
}
