//! The analysis on dumps that the tests write themselves: random graphs, damaged files and extreme shapes.

#[path = "../exercise/mod.rs"]
mod exercise;
mod writer;

use std::collections::BTreeSet;

use exercise::exercise;
use jvmprof_heap::{Error, Heap, Request};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use writer::{BYTE, REFERENCE, Writer};

/// An object is a `WeakReference` to its first target, or else an instance or an array that refers to all of them.
#[derive(Clone, Debug)]
struct Object {
    kind: u8,
    targets: Vec<Index>,
}

const WEAK: u8 = 0;
const ARRAY: u8 = 1;

fn objects() -> impl Strategy<Value = Vec<Object>> {
    vec((0..5u8, vec(any::<Index>(), 1..4)).prop_map(|(kind, targets)| Object { kind, targets }), 2..25)
}

/// Object number N has the class `CN` or `CN[]`. A static field holds the first object, and a local variable the second.
fn dump_of(objects: &[Object], id_size: usize, per_segment: usize) -> Vec<u8> {
    let mut writer = Writer::new(id_size);
    let reference = writer.class("java/lang/ref/Reference", 0, &[("referent", REFERENCE)], &[]);
    let field_bytes = |object: &Object| 4 * (object.targets.len() as u64 + u64::from(object.kind == ARRAY));
    let ids: Vec<_> = objects.iter().map(|object| writer.allocate(field_bytes(object))).collect();
    let mut classes = Vec::new();
    for (index, object) in objects.iter().enumerate() {
        let fields = [("a", REFERENCE), ("b", REFERENCE), ("c", REFERENCE)];
        classes.push(match object.kind {
            WEAK => writer.class(&format!("C{index}"), reference, &fields[1..object.targets.len()], &[]),
            ARRAY => writer.class(&format!("[LC{index};"), 0, &[], &[]),
            _ => writer.class(&format!("C{index}"), 0, &fields[..object.targets.len()], &[]),
        });
    }
    writer.class("Main", 0, &[], &[("first", ids[0])]);
    for ((object, &id), class) in objects.iter().zip(&ids).zip(classes).rev() {
        // A superclass's fields come last.
        let targets: Vec<_> = object.targets.iter().rev().map(|target| *target.get(&ids)).collect();
        if object.kind == ARRAY {
            writer.array(id, class, &targets)
        } else {
            writer.instance(id, class, &targets, &[])
        }
    }
    let string = writer.class("java/lang/String", 0, &[("value", REFERENCE), ("coder", BYTE)], &[]);
    let thread = writer.class("java/lang/Thread", 0, &[("name", REFERENCE)], &[]);
    let (text, name, object) = (writer.byte_array(b"main\x1b[2J"), writer.allocate(5), writer.allocate(4));
    writer.instance(name, string, &[text], &[0]);
    writer.instance(object, thread, &[name], &[]);
    writer.thread(object, &[ids[1]]);
    writer.finish(per_segment)
}

fn reachable(objects: &[Object], removed: Option<usize>, follows_weak: bool) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![0, 1]);
    while let Some(index) = pending.pop() {
        if Some(index) != removed && seen.insert(index) {
            let skipped = usize::from(objects[index].kind == WEAK && !follows_weak);
            pending
                .extend(objects[index].targets[skipped..].iter().map(|target| target.index(objects.len())));
        }
    }
    seen
}

/// `scripts/fuzz.sh` starts from these dumps.
fn seed_fuzzer(dump: &[u8]) {
    if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
        std::fs::write(std::path::Path::new(&corpus).join(format!("{}.hprof", dump.len())), dump).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 150, ..ProptestConfig::default() })]

    #[test]
    fn retained_sizes_agree_with_a_naive_search(objects in objects(), id_size in prop_oneof![Just(4usize), Just(8)], per_segment in 1..60usize) {
        let dump = dump_of(&objects, id_size, per_segment);
        seed_fuzzer(&dump);
        let summary = exercise(&dump).unwrap();
        let size = |index: usize| {
            let slots = objects[index].targets.len() + usize::from(objects[index].kind == ARRAY);
            (id_size + 4 + 4 * slots).next_multiple_of(8) as u64
        };
        let (strongly, at_all) = (reachable(&objects, None, false), reachable(&objects, None, true));
        for index in 0..objects.len() {
            let row = summary.classes.iter().find(|row| row.name.trim_end_matches("[]") == format!("C{index}"));
            let retained = (&strongly - &reachable(&objects, Some(index), false)).into_iter().map(size).sum();
            let expected = strongly.contains(&index).then(|| (1, size(index), retained));
            prop_assert_eq!(row.map(|row| (row.count, row.shallow, row.retained)), expected);
        }
        let counts = [summary.totals.weakly_reachable.count, summary.totals.unreachable.count];
        prop_assert_eq!(counts, [at_all.len() - strongly.len(), objects.len() - at_all.len()].map(|count| count as u64));
    }

    #[test]
    fn a_cut_dump_says_where_it_ends_and_loses_no_whole_object(objects in objects(), cuts: [Index; 2], per_segment in 1..60usize) {
        let dump = dump_of(&objects, 8, per_segment);
        let mut lengths = cuts.map(|cut| cut.index(dump.len()));
        lengths.sort_unstable();
        let count_in = |length: usize| {
            let Some(summary) = exercise(&dump[..length]) else { return 0 };
            let flaws = Heap::read(&&dump[..length], u64::MAX, &()).unwrap().flaws();
            assert!(flaws[0].contains(&format!("cut short at byte {length};")), "{flaws:?}");
            assert_eq!(summary.totals.unreachable.count, 0);
            summary.totals.reachable.count + summary.totals.weakly_reachable.count
        };
        prop_assert!(count_in(lengths[0]) <= count_in(lengths[1]));
        // Only the record that ends the heap is missing. Each object has a class, and seven others are always there.
        prop_assert_eq!(count_in(dump.len() - 9), 2 * objects.len() as u64 + 7);
    }

    #[test]
    fn damage_causes_no_panic(objects in objects(), changes in vec((any::<Index>(), any::<u8>()), 1..6)) {
        let mut dump = dump_of(&objects, 8, 10);
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut dump) = byte);
        exercise(&dump);
    }
}

fn small_dump() -> Vec<u8> {
    let mut writer = Writer::new(8);
    let array = writer.byte_array(&[0; 100]);
    writer.class("Main", 0, &[], &[("array", array)]);
    writer.finish(100)
}

#[test]
fn a_segment_whose_length_was_never_written_is_read_to_the_end_of_the_file() {
    let mut dump = small_dump();
    dump.truncate(dump.len() - 9);
    let segment = dump.windows(5).position(|bytes| bytes == [0x1c, 0, 0, 0, 0]).unwrap();
    dump[segment + 5..segment + 9].fill(0);
    assert_eq!(exercise(&dump).unwrap().totals.reachable.count, 2);
}

#[test]
fn a_dump_past_a_limit_is_refused() {
    assert!(matches!(Heap::read(&&small_dump()[..], 50, &()), Err(Error::TooLargeForMemory { .. })));
    let mut writer = Writer::new(8);
    let own_address = writer.allocate(0) + 16;
    writer.class("Loop", own_address, &[], &[]);
    assert!(matches!(Heap::read(&&writer.finish(1)[..], u64::MAX, &()), Err(Error::TooDeep)));
}

#[test]
fn a_report_stays_under_5_mb_however_many_classes_and_fields_there_are() {
    let (mut writer, mut random) = (Writer::new(8), 1u64);
    let mut long_name = || -> String {
        let mut letter = || {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            char::from(b"<>\"abcdefghijklmnopqrstuvwxyz012"[(random >> 59) as usize])
        };
        (0..220).map(|_| letter()).collect()
    };
    for _ in 0..8000 {
        let (id, array) = (writer.allocate(4), writer.byte_array(&[]));
        let class = writer.class(&long_name(), 0, &[(&long_name(), REFERENCE)], &[(&long_name(), id)]);
        writer.instance(id, class, &[array], &[]);
    }
    let (dump, mut page) = (writer.finish(1000), Vec::new());
    let request = Request { wants_tree: true, ..Request::default() };
    let summary = Heap::read(&&dump[..], u64::MAX, &()).unwrap().summarise(request).unwrap();
    jvmprof_views::write_heap_report(&summary, "dump", &mut page).unwrap();
    assert!((1_000_000..5_000_000).contains(&page.len()), "{}", page.len());
}
