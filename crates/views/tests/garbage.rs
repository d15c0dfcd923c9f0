//! No damage to a recording or a compile log makes reading it panic.

mod exercise;

use std::io::{Read, Seek};
use std::sync::LazyLock;
use std::time::Duration;

use exercise::exercise;
use jvmprof_model::*;
use jvmprof_recording::{Description, Recording};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const SAMPLES: u64 = 60;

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
        }));
    }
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
