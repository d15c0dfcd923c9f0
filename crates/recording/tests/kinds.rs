//! Every kind of sample, a newly added one included, can be written and read back.

use std::io::Seek;
use std::time::Duration;

use jvmprof_jfr::read::Reader;
use jvmprof_model::*;
use jvmprof_recording::import::Importer;
use jvmprof_recording::{Description, Recording};

const WEIGHT: u64 = 50_000_000;

#[derive(Default)]
struct Samples(Vec<(SampleKind, u64)>);

impl Sink for Samples {
    fn accept(&mut self, event: Event) {
        if let Event::Sample(sample) = event {
            self.0.push((sample.payload.kind(), sample.weight));
        }
    }
}

fn payload(kind: SampleKind, class: MethodId) -> Payload<MethodId, Option<ThreadId>> {
    let (duration, block) = (Duration::from_nanos(WEIGHT), NativeBlock { address: 8, size: WEIGHT });
    match kind {
        SampleKind::Wall => Payload::Wall { is_running: true, is_of_subset: false, span: Duration::ZERO },
        SampleKind::Allocation => Payload::Allocation { class, size: 16 },
        SampleKind::Live => Payload::Live { class, size: 16, allocated: Duration::ZERO },
        SampleKind::Lock => Payload::Monitor(Wait { class, duration, owner: None, address: 8 }),
        SampleKind::Trace => Payload::Call(class),
        SampleKind::NativeMemory => Payload::NativeAllocation { block, reference: 0 },
        SampleKind::NativeLeak => Payload::NativeLeak { block, allocated: Duration::ZERO, is_in_tail: false },
        SampleKind::NativeLock => Payload::NativeLock { address: 8, duration },
        _ => Payload::Plain(kind),
    }
}

#[test]
fn a_sample_of_each_kind_keeps_its_kind_and_weight() {
    let metric = |kind: SampleKind| Metric { kind, name: kind.name().into(), unit: kind.unit(), interval: 1 };
    let description = Description { metrics: SampleKind::ALL.map(metric).into(), ..Description::default() };
    let mut file = tempfile::tempfile().unwrap();
    let mut recording = Recording::start(file.try_clone().unwrap(), description, Duration::ZERO).unwrap();
    let (class, thread, stack, time) = (MethodId(1), ThreadId(1), StackId(1), Duration::from_secs(1));
    recording.accept(Event::Method(class, &Method::class("[I")));
    recording.accept(Event::Thread(thread, &Thread::new(7, "main", Some(1))));
    recording.accept(Event::Stack(stack, &Stack { frames: vec![Frame::of(class)], truncated: false }));
    for payload in SampleKind::ALL.map(|kind| payload(kind, class)) {
        if payload.kind() == SampleKind::NativeLeak {
            recording.accept(Event::Snapshot(time, SampleKind::NativeLeak));
        }
        recording.accept(Event::Sample(Sample {
            time,
            thread,
            stack,
            labels: None,
            weight: WEIGHT,
            count: 1,
            payload,
            site: None,
        }));
    }
    recording.flush(time).unwrap();

    file.rewind().unwrap();
    let (chunk, mut samples) = (Reader::new(file).next_chunk().unwrap().unwrap(), Samples::default());
    let mut importer = Importer::default();
    importer.add(&chunk, &mut samples);
    importer.finish(&mut samples);
    samples.0.sort_by_key(|&(kind, _)| SampleKind::ALL.iter().position(|&known| known == kind));
    assert_eq!(samples.0, SampleKind::ALL.map(|kind| (kind, WEIGHT)));
    let event_types: Vec<_> = chunk.events().map(|event| &*event.fields.kind.name).collect();
    assert!(SampleKind::ALL.iter().all(|kind| event_types.contains(&kind.jfr_event())), "{event_types:?}");
}
