//! Rows that are left out as shared with the last array are the same as that one's.

use std::io::Seek;
use std::time::Duration;

use jvmprof_jfr::read::{Reader, RowReader, Value};
use jvmprof_jfr::{Clock, Field, Kind, Type, TypeId, Writer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LONG: TypeId = TypeId(2);
const PAIR: TypeId = TypeId(3);
const PATH: TypeId = TypeId(300);

const fn declared(id: TypeId, name: &'static str, kind: Kind, fields: &'static [Field]) -> Type {
    Type { id, name, kind, fields, annotations: &[] }
}

const TYPES: &[Type] = &[
    declared(LONG, "long", Kind::Plain, &[]),
    declared(PAIR, "Pair", Kind::Plain, &[Field::new("first", LONG), Field::new("second", LONG)]),
    declared(PATH, "Path", Kind::Event, &[Field::new("startTime", LONG), Field::array("pairs", PAIR)]),
];

/// The arrays as they are read back, and how many of their rows were left out.
fn write_and_read(paths: &[Vec<[u64; 2]>]) -> (Vec<Vec<[u64; 2]>>, usize) {
    let mut file = tempfile::tempfile().unwrap();
    let start = Clock { ticks: 0, since_epoch: Duration::ZERO, ticks_per_second: 1 };
    let mut writer = Writer::new(file.try_clone().unwrap(), TYPES, start).unwrap();
    for path in paths {
        writer.event(PATH, 0, |fields| {
            path.as_flattened()
                .iter()
                .fold(fields.long(path.len() as u64), |fields, &number| fields.long(number));
        });
    }
    writer.flush(1).unwrap();
    file.rewind().unwrap();

    let chunk = Reader::new(file).next_chunk().unwrap().unwrap();
    let (mut rows, mut read, mut left_out) = (RowReader::default(), Vec::<Vec<[u64; 2]>>::new(), 0);
    for event in chunk.events() {
        let (Value::Array(pairs), mut path) = (event.fields.get("pairs"), Vec::new()) else {
            panic!("no pairs")
        };
        let shared = rows.read(pairs, |row| path.push([row[0], row[1]])).unwrap();
        let last = read.last().cloned().unwrap_or_default();
        path.extend(&last[last.len() - shared..]);
        read.push(path);
        left_out += shared;
    }
    (read, left_out)
}

#[test]
fn a_long_shared_end_is_left_out() {
    let paths =
        [1, 2].map(|leaf| [[leaf, 0]].into_iter().chain((0..100).map(|depth| [depth, 500])).collect());
    let (read, left_out) = write_and_read(&paths);
    assert_eq!(read, paths);
    assert!(left_out > 95, "{left_out}");
}

/// Numbers of 1, 2, 8 and 9 bytes, whose last bytes are alike.
fn number() -> impl Strategy<Value = u64> {
    prop_oneof![6 => Just(1), 1 => Just(1 << 7), 1 => Just(1 << 49), 1 => Just(1 << 56), 1 => Just(u64::MAX)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn arrays_with_alike_ends_read_back(
        root in vec([number(), number()], 0..12),
        leaves in vec(vec([number(), number()], 0..8), 1..30),
    ) {
        let paths: Vec<_> = leaves.iter().map(|leaf| [&leaf[..], &root].concat()).collect();
        prop_assert_eq!(write_and_read(&paths).0, paths);
    }
}
