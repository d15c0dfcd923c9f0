//! No damage to a recording or a compile log makes reading it panic.

mod exercise;

use std::io::{Read, Seek};
use std::sync::LazyLock;
use std::time::Duration;

use exercise::exercise;
use jvmprof_analysis::latency::Latency;
use jvmprof_analysis::{Detail, Profile};
use jvmprof_model::*;
use jvmprof_options::{Format, ViewOptions};
use jvmprof_recording::{Description, Recording};
use jvmprof_views::{LatencyText, write_latency_report};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const SAMPLES: u64 = 60;

fn call(kind: usize, duration: Duration, threshold: Duration, id: &str) -> MarkerKind {
    let (operation, kind, trace_id, span_id) = ("job".into(), CallKind::ALL[kind].1, id.into(), id.into());
    MarkerKind::Call(Box::new(Call { operation, kind, duration, threshold, trace_id, span_id }))
}

static RECORDING: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (mut file, second) = (tempfile::tempfile().unwrap(), Duration::from_secs(1));
    let mut recording =
        Recording::start(file.try_clone().unwrap(), Description::default(), Duration::ZERO).unwrap();
    let (method, class, thread) = (MethodId(1), MethodId(2), ThreadId(1));
    recording.accept(Event::Method(
        method,
        &Method { owner: "p/A".into(), signature: "()V".into(), ..Method::bare(MethodKind::Java, "run") },
    ));
    recording.accept(Event::Method(class, &Method::class("[I")));
    recording.accept(Event::Thread(thread, &Thread::new(7, "main", Some(1))));
    recording.accept(Event::Gc(&GcEvent {
        pauses: vec![Pause { start: second, duration: second }],
        heap_after: Some(9),
        ..GcEvent::default()
    }));
    recording.accept(Event::Labels(LabelsId(1), &[("key", "value")].into_iter().collect()));
    let wait = Wait { class, duration: second, owner: Some(thread), address: 8 };
    let wall = Payload::Wall { is_running: false, is_of_subset: false, span: second };
    let payloads = [
        Payload::EXECUTION,
        wall,
        Payload::Allocation { class, size: 16 },
        Payload::Monitor(wait),
        Payload::Call(method),
    ];
    for (index, payload) in (1..=SAMPLES as u32).zip(payloads.into_iter().cycle()) {
        let frame =
            Frame { line: index as u16, execution: Execution::Compiled { tier: 3 }, ..Frame::of(method) };
        recording.accept(Event::Stack(
            StackId(index),
            &Stack { frames: vec![frame; index as usize % 9], truncated: false },
        ));
        recording.accept(Event::Sample(Sample {
            time: second * index,
            thread,
            stack: StackId(index),
            labels: (index % 3 == 0).then_some(LabelsId(1)),
            weight: 5,
            count: 1,
            payload,
            site: None,
        }));
    }
    let mut histogram = Histogram::default();
    histogram.add(second);
    recording.accept(Event::Histogram(second, &OperationHistogram { operation: "job".into(), histogram }));
    for kind in [
        call(0, second, second, "id"),
        MarkerKind::Stall(Stall { kind: StallKind::RunQueue, window: second, length: second }),
    ] {
        recording.accept(Event::Marker(&Marker { time: second, thread, kind }));
    }
    let blocked = Payload::Blocked(wait);
    recording.accept(Event::Sample(Sample {
        time: second,
        thread,
        stack: StackId(1),
        labels: None,
        weight: 0,
        count: 0,
        payload: blocked,
        site: None,
    }));
    recording.flush(second * 100).unwrap();
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    bytes
});

/// Elements of a compile log, with `?` for any value.
const ELEMENTS: [&str; 20] = [
    "<hotspot_log time_ms='?'>",
    "<task_queued compile_id='?' level='?' stamp='?'/>",
    "<task_dequeued compile_id='?' stamp='?'/>",
    "<nmethod compile_id='?' method='A b ()V' insts_offset='?' stub_offset='?' stamp='?'/>",
    "<make_not_entrant compile_id='?' stamp='?'/>",
    "<uncommon_trap compile_id='?' reason='?'>",
    "<jvms bci='?' method='?'/>",
    "<task compile_id='?' method='A b ()V' stamp='?'>",
    "<task_done success='?' nmsize='?' stamp='?'/>",
    "<klass id='?' name='?'/>",
    "<method id='1' holder='?' name='?' return='?' arguments='? ?'/>",
    "<parse method='?'>",
    "</parse>",
    "<bc bci='?'/><call method='1'/>",
    "<inline_success reason='?'/>",
    "<virtual_call/>",
    "<late_inline method='?'>",
    "</late_inline>",
    "<failure reason='?'/>",
    "<code_cache free_code_cache='?'/>",
];
const NANOS: [u64; 8] = [0, 1, 900, 1000, 1_000_000, 7_000_000_000, 1 << 62, i64::MAX as u64];
const VALUES: [&str; 9] = ["1", "1", "1", "2", "-1", "18446744073709551615", "1e300", "\\u00&", "'<"];

#[test]
fn the_undamaged_recording_has_all_its_samples() {
    assert_eq!(exercise(&RECORDING), SAMPLES);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_compile_log_may_have_any_elements_in_any_order(lines in vec((0..ELEMENTS.len(), vec(0..VALUES.len(), 5)), 0..200)) {
        let line = |(element, values): (usize, Vec<usize>)| {
            values.iter().fold(ELEMENTS[element].to_owned(), |line, &value| line.replacen('?', VALUES[value], 1)) + "\n"
        };
        let log: String = [(0, vec![0])].into_iter().chain(lines).map(line).collect();
        prop_assert_eq!(exercise(log.as_bytes()), 0);
    }

    #[test]
    fn calls_and_what_explains_them_may_have_any_times(events in vec((0..9usize, 0..3u32, prop::array::uniform3(select(&NANOS[..]))), 0..40)) {
        let (options, mut profile) = (ViewOptions::default(), Profile::empty());
        let metrics = [SampleKind::Execution, SampleKind::Wall, SampleKind::Lock].map(|kind| Metric::of(kind, 1));
        profile.begin_run(Detail::of(&options, [Format::FLAME_GRAPH]), &metrics, usize::MAX);
        let (method, stack) = (MethodId(1), StackId(1));
        profile.accept(Event::Method(method, &Method { modifiers: 0x100, ..Method::bare(MethodKind::Java, "read") }));
        profile.accept(Event::Stack(stack, &Stack { frames: vec![Frame::of(method)], truncated: false }));
        profile.accept(Event::Labels(LabelsId(1), &[(TRACE_ID, "id")].into_iter().collect()));
        (0..3).for_each(|tid| profile.accept(Event::Thread(ThreadId(tid), &Thread::new(tid, "", None))));
        for (what, choice, numbers @ [_, _, weight]) in events {
            let ([time, duration, other], thread) = (numbers.map(Duration::from_nanos), ThreadId(choice));
            let sample = |payload| Event::Sample(Sample { time, thread, stack, labels: Some(LabelsId(1)), weight, count: weight % 1000, payload, site: None });
            let stall = MarkerKind::Stall(Stall { kind: StallKind::ALL[choice as usize].1, window: duration, length: other });
            let histogram = Histogram { counts: [(Bucket::of(numbers[1]), weight.max(1))].into(), longest: time };
            match what {
                0..=2 => profile.accept(Event::Marker(&Marker { time, thread, kind: call(what + 1, duration, other, "id") })),
                3 => profile.accept(Event::Marker(&Marker { time, thread, kind: stall })),
                4 => profile.accept(Event::Histogram(time, &OperationHistogram { operation: "job".into(), histogram })),
                5 => profile.accept(Event::Gc(&GcEvent { pauses: vec![Pause { start: time, duration }], ..GcEvent::default() })),
                6 => profile.accept(sample(Payload::EXECUTION)),
                7 => profile.accept(sample(Payload::Wall { is_running: choice == 0, is_of_subset: false, span: duration })),
                _ => profile.accept(sample(Payload::Monitor(Wait { class: method, duration, owner: Some(ThreadId(1)), address: 0 }))),
            }
        }
        let latency = Latency::of(&profile, &options, None);
        let text = LatencyText { latency: &latency, top: None }.to_string();
        prop_assert_eq!(text.starts_with("job: "), !latency.operations.is_empty());
        write_latency_report(&profile, &latency, (&options).into(), &mut std::io::sink()).unwrap();
    }

    #[test]
    fn damage_to_one_chunk_leaves_the_next_whole(changes in vec((any::<Index>(), any::<u8>(), 1..12usize), 1..6)) {
        let mut bytes = RECORDING.clone();
        // The file's first eight bytes say what it is.
        for (place, byte, len) in changes {
            let start = 8 + place.index(bytes.len() - 8);
            bytes[start..].iter_mut().take(len).for_each(|old| *old = byte);
        }
        prop_assert!(exercise(&[&bytes[..], &RECORDING].concat()) >= SAMPLES);
    }
}
