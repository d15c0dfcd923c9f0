//! Code comes back from a recording as it went in, and no damage to the recording makes listing it panic.

use std::io::{self, Read, Seek};
use std::sync::LazyLock;
use std::time::Duration;

use jvmprof_analysis::{Detail, Profile, View};
use jvmprof_annotate::annotate;
use jvmprof_jfr::read::Reader;
use jvmprof_model::code::*;
use jvmprof_model::*;
use jvmprof_options::ViewOptions;
use jvmprof_recording::import::Importer;
use jvmprof_recording::{Description, Recording};
use jvmprof_views::{CodeText, write_code_report};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const ADDRESS: u64 = 0x7f00_0000_1000;
const KEY: MethodKey = MethodKey(u64::MAX - 5);
const SITES: [CodeSite; 3] = [
    CodeSite { code: CodeId::Compilation(7), position: ADDRESS + 2 },
    CodeSite { code: CodeId::Compilation(8), position: 64 },
    CodeSite { code: CodeId::Bytecode(KEY), position: 1 },
];

fn method() -> MethodCode {
    MethodCode {
        key: KEY,
        method: Method {
            owner: "p/A".into(),
            signature: "()V".into(),
            ..Method::bare(MethodKind::Java, "run")
        },
        source_file: "A.java".into(),
        lines: vec![(0, 3), (4, 4)],
        bytecode: vec![0x2a, 0xb6, 0, 9, 0xb1],
        constants: vec![(9, "p/A.run:()V".into())],
    }
}

/// `inc eax; call`, and a jump back.
fn compiled() -> CompiledCode {
    CompiledCode {
        compile_id: 7,
        method: KEY,
        tier: 4,
        osr_bci: Some(1),
        address: ADDRESS,
        instructions: vec![0xff, 0xc0, 0xe8, 0, 0, 1, 0, 0xeb, 0xf7],
        prologue_end: 2,
        scopes: vec![
            Scope { caller: None, method: KEY, bci: 1 },
            Scope { caller: Some(0), method: KEY, bci: 1 },
        ],
        pc_descs: vec![PcDesc { end: 7, scope: 1 }, PcDesc { end: 9, scope: 0 }],
        targets: vec![BranchTarget { end: 7, name: "p.A.run()V".into(), is_java: true }],
    }
}

fn context() -> CodeContext {
    CodeContext {
        architecture: Architecture::X86_64,
        tlab_top_offset: Some(96),
        trap_reasons: vec!["none".into(), "".into()],
        java_home: "/jdk".into(),
        class_path: vec!["/app.jar".into()],
    }
}

/// The recording, and the offset at which its events about code start.
static RECORDING: LazyLock<(Vec<u8>, usize)> = LazyLock::new(|| {
    let (mut file, time) = (tempfile::tempfile().unwrap(), Duration::from_secs(1));
    let description = Description { has_code: true, ..Description::default() };
    let mut recording = Recording::start(file.try_clone().unwrap(), description, Duration::ZERO).unwrap();
    let (start, thread, stack) = (file.metadata().unwrap().len() as usize, ThreadId(1), StackId(1));
    recording.accept(Event::Method(MethodId(1), &method().method));
    recording.accept(Event::Thread(thread, &Thread::new(7, "main", Some(1))));
    recording.accept(Event::Stack(stack, &Stack { frames: vec![Frame::of(MethodId(1))], truncated: false }));
    for (count, site) in (1..).zip(SITES.map(Some).into_iter().chain([None])) {
        let payload = Payload::EXECUTION;
        recording.accept(Event::Sample(Sample {
            time,
            thread,
            stack,
            labels: None,
            weight: 1,
            count,
            payload,
            site,
        }));
    }
    let omitted =
        CodeEvent::Omitted { code: SITES[1].code, method: "p.B.gone()V".into(), reason: Omission::Freed };
    for event in
        [CodeEvent::Context(context()), CodeEvent::Method(method()), CodeEvent::Compiled(compiled()), omitted]
    {
        recording.accept(Event::Code(&event));
    }
    recording.flush(2 * time).unwrap();
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    (bytes, start)
});

fn read(bytes: &[u8]) -> Profile {
    let (mut reader, mut importer, mut profile) = (Reader::new(bytes), Importer::default(), Profile::empty());
    importer.selection.code = true;
    profile.begin_run(Detail { code: true, ..Detail::default() }, &[], usize::MAX);
    while let Ok(Some(chunk)) = reader.next_chunk() {
        importer.add(&chunk, &mut profile);
    }
    profile
}

#[test]
fn code_comes_back_as_it_went_in_and_every_sample_is_accounted_for() {
    let profile = read(&RECORDING.0);
    let (code, jvm) = &profile.code.compilations[&7][0];
    assert_eq!((code, &**jvm, &profile.code.methods[&KEY]), (&compiled(), &context(), &method()));
    assert_eq!(SITES.map(|site| profile.code.samples[&site]), [1, 2, 3]);
    let annotation = annotate(&profile, None, None).unwrap();
    let text = CodeText { annotation: &annotation, is_by_method: false, top: None, folds: true }.to_string();
    for expected in [
        "40.0% of the samples (4) have no Java frame",
        "20.0% of the samples (2) are in code that the JVM freed before it could be saved: B.gone.",
        "30.0%  A.run:3, interpreted",
        "10.0%  loop 1 in A.run:3 (C2 tier 4, OSR at bci 1, compilation 7)",
    ] {
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..ProptestConfig::default() })]

    #[test]
    fn damage_does_not_make_a_listing_panic(changes in vec((any::<Index>(), prop_oneof![0..4u8, any::<u8>()]), 1..4)) {
        let (mut bytes, start) = RECORDING.clone();
        for (place, value) in changes {
            let at = start + place.index(bytes.len() - start);
            bytes[at] = value;
        }
        let profile = read(&bytes);
        for pattern in [None, Some("*")] {
            let Some(annotation) = annotate(&profile, pattern, Some(&|_| Some("a\nb\nc\nd".into()))) else { continue };
            let text = CodeText { annotation: &annotation, is_by_method: pattern.is_some(), top: None, folds: false };
            prop_assert!(text.to_string().chars().all(|c| c == '\n' || !c.is_control()));
            let view = View { code: Some(&annotation), ..View::from(&ViewOptions::default()) };
            write_code_report(&profile, view, &mut io::sink()).unwrap();
        }
    }
}
