//! What the writer writes, the reader reads: whole, or in part after damage.

use std::io::{Read, Seek};
use std::time::Duration;

use jvmprof_jfr::read::{Flaw, Reader, Value};
use jvmprof_jfr::{Clock, Field, Kind, Type, TypeId, Writer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const HEADER_LEN: usize = 68;
const LONG: TypeId = TypeId(2);
const INT: TypeId = TypeId(3);
const STRING: TypeId = TypeId(4);
const LABEL: TypeId = TypeId(5);
const NOTE: TypeId = TypeId(300);

const fn declared(id: TypeId, name: &'static str, kind: Kind, fields: &'static [Field]) -> Type {
    Type { id, name, kind, fields, annotations: &[] }
}

const NOTE_FIELDS: &[Field] = &[
    Field::new("startTime", LONG),
    Field::new("number", LONG),
    Field::array("list", INT),
    Field::new("text", STRING),
    Field::pooled("label", LABEL),
];
const TYPES: &[Type] = &[
    declared(LONG, "long", Kind::Plain, &[]),
    declared(INT, "int", Kind::Plain, &[]),
    declared(STRING, "java.lang.String", Kind::Plain, &[]),
    declared(LABEL, "Label", Kind::Simple, &[Field::new("text", STRING)]),
    declared(NOTE, "Note", Kind::Event, NOTE_FIELDS),
];

#[derive(Clone, Debug, PartialEq)]
struct Note {
    time: i64,
    number: i64,
    list: Vec<i32>,
    text: Option<String>,
    label: Option<String>,
}

/// Chunks of flushes of events.
fn recordings() -> impl Strategy<Value = Vec<Vec<Vec<Note>>>> {
    let fields = (
        0..1i64 << 40,
        any::<i64>(),
        vec(any::<i32>(), 0..40),
        proptest::option::of("\\PC{0,200}"),
        ".{0,9}",
    );
    let note = fields.prop_map(|(time, number, list, text, label)| Note {
        time,
        number,
        list,
        text,
        label: Some(label),
    });
    vec(vec(vec(note, 0..8), 1..4), 1..4)
}

fn write(chunks: &[Vec<Vec<Note>>]) -> Vec<u8> {
    let (mut file, start, mut key) = (
        tempfile::tempfile().unwrap(),
        Clock { ticks: 0, since_epoch: Duration::ZERO, ticks_per_second: 1_000_000_000 },
        0,
    );
    let mut writer = Writer::new(file.try_clone().unwrap(), TYPES, start).unwrap();
    for flushes in chunks {
        for notes in flushes {
            for note in notes {
                key += 1;
                writer.constant(LABEL, key).optional_string(note.label.as_deref());
                writer.event(NOTE, note.time as u64, |fields| {
                    fields.long(note.number as u64).long(note.list.len() as u64);
                    note.list
                        .iter()
                        .fold(fields, |fields, &element| fields.int(element))
                        .optional_string(note.text.as_deref())
                        .long(key);
                });
            }
            writer.flush(1).unwrap();
        }
        writer.start_chunk(start);
    }
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    bytes
}

/// The events, the flaws, and the repaired file.
fn read(bytes: &[u8]) -> (Vec<Note>, Vec<Flaw>, Vec<u8>) {
    let (mut reader, mut notes, mut repaired) = (Reader::new(bytes), Vec::new(), Vec::new());
    while let Some(chunk) = reader.next_chunk().unwrap() {
        for event in chunk.events().map(|event| event.fields) {
            let Value::Array(list) = event.get("list") else { panic!("no list") };
            notes.push(Note {
                time: event.time("startTime").unwrap(),
                number: event.integer("number").unwrap(),
                list: list.iter().map(|element| element.integer().unwrap() as i32).collect(),
                text: event.text("text").map(String::from),
                label: event.text("label").map(String::from),
            });
        }
        repaired.extend(chunk.repaired());
    }
    (notes, reader.flaws().0.into(), repaired)
}

#[test]
fn a_header_that_is_cut_off_by_the_next_recording_is_no_chunk() {
    let note = Note { time: 1, number: 2, list: vec![3], text: None, label: Some("a".into()) };
    let bytes = write(&[vec![vec![note.clone()]]]);
    for len in 8..HEADER_LEN {
        let (notes, flaws, _) = read(&[&bytes[..len], &bytes].concat());
        assert_eq!((notes, flaws), (vec![note.clone()], vec![Flaw::Cut(len as u64)]), "{len}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn everything_reads_back_also_after_a_repair(chunks in recordings()) {
        let (notes, flaws, repaired) = read(&write(&chunks));
        prop_assert_eq!((&notes, flaws), (&chunks.concat().concat(), Vec::new()));
        prop_assert_eq!(read(&repaired).0, notes);
    }

    #[test]
    fn a_zeroed_block_changes_no_event(chunks in recordings(), place: Index) {
        let (mut bytes, written) = (write(&[chunks.concat()]), chunks.concat().concat());
        // The block is longer than any text, inside which it could not be noticed.
        const BLOCK: usize = 1024;
        prop_assume!(bytes.len() > HEADER_LEN + BLOCK);
        let start = HEADER_LEN + place.index(bytes.len() - HEADER_LEN - BLOCK);
        bytes[start..][..BLOCK].fill(0);
        let (notes, flaws, _) = read(&bytes);
        prop_assert!(!flaws.is_empty());
        for note in notes {
            let is_same = |written: &Note| note == *written || note == Note { label: None, ..written.clone() };
            prop_assert!(written.iter().any(is_same), "{:?}", note);
        }
    }

    #[test]
    fn a_cut_keeps_all_earlier_events_and_names_its_offset(chunks in recordings(), place: Index) {
        let bytes = write(&chunks);
        let len = 4 + place.index(bytes.len() - 4);
        let (notes, flaws, repaired) = read(&bytes[..len]);
        let ends: Vec<_> = (1..=chunks.len()).map(|count| write(&chunks[..count]).len()).collect();
        let whole_chunks = ends.iter().filter(|&&end| end <= len).count();
        prop_assert!(notes.starts_with(&chunks[..whole_chunks].concat().concat()));
        for (note, written) in notes.iter().zip(chunks.concat().concat()) {
            let unlabelled = Note { label: None, ..written.clone() };
            prop_assert!(*note == written || *note == unlabelled);
        }
        let is_told = |flaw: &Flaw| *flaw == Flaw::Cut(len as u64) || matches!(flaw, Flaw::Damaged { offset, .. } if len as u64 - offset < 4);
        prop_assert!(flaws.iter().any(is_told) != ends.contains(&len), "{:?}", flaws);
        if !repaired.is_empty() {
            let (again, flaws, _) = read(&repaired);
            prop_assert_eq!((again, flaws), (notes, Vec::new()));
        }
    }
}
