//! Tests of the table of labels on one thread. `loom` has those with several.

use std::collections::HashMap;
use std::sync::LazyLock;

use jvmprof_sampler::labels::{self, Full, LabelTable, MAX_LABEL_WORDS, PADDING};
use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::record::RecordBuilder;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Each lane's text has this many words of fake memory, after as many that are unused.
const WORDS_OF_LANE: usize = 1024;

static PUBLISHED: LazyLock<LabelTable> = LazyLock::new(|| LabelTable::new().unwrap());

struct Words(Vec<u64>);

impl Memory for Words {
    fn aligned(&self, address: u64) -> Option<u64> {
        self.0.get(address as usize / 8).copied()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn a_sample_has_the_texts_of_all_its_threads_lanes(texts in prop::array::uniform4(prop::collection::vec(0..128u8, 0..40))) {
        PUBLISHED.publish();
        let mut memory = Words(vec![u64::MAX; 5 * WORDS_OF_LANE]);
        for (lane, text) in texts.iter().enumerate() {
            let start = (lane + 1) * WORDS_OF_LANE;
            RecordBuilder::new(&mut memory.0[start..]).bytes(text).unwrap();
            PUBLISHED.replace(labels::key(7, lane as u8), 8 * start as u64).unwrap();
        }
        let mut words = [0; MAX_LABEL_WORDS];
        let (&len, copied) = labels::of(&memory, 7, &[], &mut words).split_first().unwrap_or((&0, &[]));
        let bytes = copied.iter().flat_map(|word| word.to_le_bytes()).take(len as usize);
        prop_assert_eq!(Vec::from_iter(bytes.filter(|&byte| byte != PADDING)), texts.concat());
        prop_assert!(labels::of(&memory, 8, &[], &mut words).is_empty());
    }

    #[test]
    fn the_table_behaves_like_a_map(steps in prop::collection::vec((1..40u64, 0..4u64), 0..200)) {
        let (table, mut map) = (LabelTable::new().unwrap(), HashMap::new());
        for (thread, address) in steps {
            // These ids fall into few buckets.
            let thread = thread * 28_657;
            prop_assert_eq!(table.replace(thread, address), Ok(map.insert(thread, address).unwrap_or(0)));
        }
    }
}

#[test]
fn a_full_table_refuses_and_has_room_again_once_a_thread_is_done() {
    let table = LabelTable::new().unwrap();
    let refused = (1..).find(|&thread| table.replace(thread, 8) == Err(Full)).unwrap();
    assert!(refused > 200_000, "{refused}");
    (1..refused).for_each(|thread| assert_eq!(table.replace(thread, 0), Ok(8)));
    assert_eq!(table.replace(refused, 8), Ok(0));
}
