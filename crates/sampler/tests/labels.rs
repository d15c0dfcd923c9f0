//! Tests of the table of labels on one thread. `loom` has those with several.

use std::collections::HashMap;

use jvmprof_sampler::labels::{Full, LabelTable};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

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
