//! Turns the records that have no stack into the model's markers, and reports the operations' histograms.

use std::time::Duration;

use jvmprof_model::{
    Call, CallKind, Event, Marker, MarkerKind, OperationHistogram, Sink, Stall, Thread, VirtualThread,
    operation_of_tag,
};
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::record::{self, MarkerHeader, PackedBytes};
use jvmprof_sampler::threads::ThreadKey;

use crate::Collector;
use crate::threads::NAME_TTL;

/// Between two flushes, the spans of this many tags are counted under a rate limit.
const MAX_COUNTED_TAGS: usize = 1000;

/// What the text of a call's marker holds.
pub struct CallText<'a> {
    pub kind: CallKind,
    pub threshold: Duration,
    /// The id of the virtual thread that has made the call, or 0.
    pub virtual_thread: u64,
    pub operation: &'a str,
    /// The trace id, and then the span id after a NUL. Both may be missing.
    pub ids: &'a [u8],
}

impl CallText<'_> {
    pub fn encode(&self) -> Vec<u8> {
        let words =
            [self.kind as u64, nanos(self.threshold), self.virtual_thread, self.operation.len() as u64];
        [words.map(u64::to_le_bytes).as_flattened(), self.operation.as_bytes(), self.ids].concat()
    }
}

fn string(bytes: &[u8]) -> Box<str> {
    String::from_utf8_lossy(bytes).into()
}

/// Returns the call, and the id of its virtual thread or 0.
fn decode_call(text: &[u8], duration: Duration) -> Option<(Call, u64)> {
    let [kind, threshold, virtual_thread, name_len] =
        text.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
    let (operation, ids) = text[32..].split_at_checked(name_len as usize)?;
    let mut ids = ids.split(|&byte| byte == 0).map(string);
    let call = Call {
        operation: string(operation),
        kind: CallKind::ALL.get(kind as usize)?.1,
        duration,
        threshold: Duration::from_nanos(threshold),
        trace_id: ids.next().unwrap_or_default(),
        span_id: ids.next().unwrap_or_default(),
    };
    Some((call, virtual_thread))
}

impl Collector {
    pub(crate) fn add_marker(
        &mut self,
        MarkerHeader { kind, time, thread, value }: MarkerHeader,
        text: PackedBytes,
        now: Duration,
    ) -> Option<()> {
        let (mut text, duration): (Vec<u8>, _) = (text.iter().collect(), Duration::from_nanos(value));
        let mut virtual_thread = 0;
        let kind = match kind {
            record::MarkerKind::Free => MarkerKind::Free { address: value },
            record::MarkerKind::Window => MarkerKind::Window { duration },
            record::MarkerKind::TimeToSafepoint => MarkerKind::TimeToSafepoint { duration },
            record::MarkerKind::UntaggedSpan => MarkerKind::Span { duration, tag: None },
            record::MarkerKind::Span => MarkerKind::Span { duration, tag: Some(string(&text)) },
            record::MarkerKind::Call => {
                let (call, id) = decode_call(&text, duration)?;
                virtual_thread = id;
                MarkerKind::Call(Box::new(call))
            }
            record::MarkerKind::User => {
                let data = text.split_off(text.len().min(value as usize)).into();
                MarkerKind::User { name: string(&text), data }
            }
        };
        self.passes_span_limit(&kind).then_some(())?;
        if virtual_thread == 0 {
            self.send_marker(time, thread, kind, now);
        } else {
            let thread = Thread::unmounted(VirtualThread { id: virtual_thread, name: "".into() });
            let thread = self.threads.intern_without_key(&thread, &mut self.batch);
            self.batch.accept(Event::Marker(&Marker { time, thread, kind }));
        }
        Some(())
    }

    /// async-profiler's spans are all recorded unless they have a rate limit, so only then do they need a histogram.
    fn passes_span_limit(&mut self, kind: &MarkerKind) -> bool {
        let Some(limit) = self.span_limit.as_mut().filter(|_| kind.span_duration().is_some()) else {
            return true;
        };
        if let MarkerKind::Span { duration, tag } = kind {
            let (histograms, name) = (&mut self.limited_spans, operation_of_tag(tag.as_deref()));
            if histograms.len() < MAX_COUNTED_TAGS || histograms.contains_key(name) {
                histograms.entry(name.into()).or_default().add(*duration);
            }
        }
        let is_admitted = limit.admits(1);
        self.dropped_spans += u64::from(!is_admitted);
        is_admitted
    }

    fn send_marker(&mut self, time: Duration, thread: ThreadKey, kind: MarkerKind, now: Duration) {
        let times = [time, now.saturating_sub(NAME_TTL), now];
        let thread = self.threads.id(thread, None, times, &mut *self.resolver, &mut self.batch);
        self.batch.accept(Event::Marker(&Marker { time, thread, kind }));
    }

    /// Reports a stall whose window begins at `time`.
    pub fn report_stall(&mut self, time: Duration, thread: ThreadKey, stall: Stall) {
        self.send_marker(time, thread, MarkerKind::Stall(stall), clock::now());
        self.make_room();
    }

    pub fn report_histogram(&mut self, histogram: &OperationHistogram) {
        self.batch.accept(Event::Histogram(clock::now(), histogram));
        self.make_room();
    }
}
