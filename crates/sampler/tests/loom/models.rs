//! The models. Besides their assertions, loom fails one in which two accesses to plain memory are not ordered.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use loom::thread::spawn;

use crate::handover::Handover;
use crate::labels::LabelTable;
use crate::memory::Memory;
use crate::ring::Ring;
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicU64, OrderedWord};
use crate::threads::{ThreadSlot, ThreadTable, Tid};
use crate::try_lock::TryLock;

/// Runs `model` in every way that loom finds. Its results must be exactly `expected`, which also shows that the
/// interleavings of interest did occur.
fn check<T: Ord + Debug + Send + 'static>(expected: impl IntoIterator<Item = T>, model: fn(Race) -> T) {
    let results = Arc::new(Mutex::new(BTreeSet::new()));
    for race in [Race::SpawnFirst, Race::SpawnSecond] {
        let results = results.clone();
        loom::model(move || {
            let result = model(race);
            results.lock().unwrap().insert(result);
        });
    }
    assert_eq!(*results.lock().unwrap(), expected.into_iter().collect());
}

/// Which of two functions gets the new thread. loom remembers only the last access to each atomic, and so misses
/// some interleavings unless both ways are tried.
#[derive(Clone, Copy)]
enum Race {
    SpawnFirst,
    SpawnSecond,
}

impl Race {
    /// Runs two functions at the same time, and returns their results.
    fn run<S: 'static, A: 'static, B: 'static>(
        self,
        state: &Arc<S>,
        first: fn(&S) -> A,
        second: fn(&S) -> B,
    ) -> (A, B) {
        if let Self::SpawnSecond = self {
            let (second, first) = Self::SpawnFirst.run(state, second, first);
            return (first, second);
        }
        let shared = state.clone();
        let thread = spawn(move || first(&shared));
        let second = second(state);
        (thread.join().unwrap(), second)
    }
}

fn drain(ring: &Ring) -> Vec<Vec<u64>> {
    let mut records = Vec::new();
    ring.drain(ring.end(), |record| records.push(record.to_vec()));
    records
}

#[test]
fn the_reader_gets_each_accepted_record_whole_while_the_ring_wraps() {
    // The second record shares a word with the first. The third fits only in space that the reader has given back.
    const RECORDS: [[u64; 3]; 3] = [[1, 2, 9], [3, 4, 9], [5, 6, 7]];
    check([2, 3], |race| {
        let ring = Arc::new(Ring::new(8).unwrap());
        let (accepted, early) = race.run(
            &ring,
            |ring| Vec::from_iter(RECORDS.into_iter().filter(|record| ring.push(&[record]))),
            |ring| [drain(ring), drain(ring)].concat(),
        );
        assert_eq!([early, drain(&ring)].concat(), accepted);
        accepted.len()
    });
}

#[test]
fn handlers_that_take_turns_on_a_shard_continue_each_others_ring() {
    fn push((lock, ring): &(TryLock<()>, Ring), leaf: u64) -> bool {
        lock.try_lock().is_some_and(|_guard| ring.push(&[&[leaf], &[9]]))
    }
    check([vec![1], vec![2], vec![1, 2], vec![2, 1]], |race| {
        let shard = Arc::new((TryLock::new(()), Ring::new(8).unwrap()));
        let (first, second) = race.run(&shard, |shard| push(shard, 1), |shard| push(shard, 2));
        let records = drain(&shard.1);
        assert_eq!(records.len(), usize::from(first) + usize::from(second));
        assert!(records.iter().all(|record| record[1..] == [9]), "{records:?}");
        Vec::from_iter(records.iter().map(|record| record[0]))
    });
}

#[test]
fn two_readers_never_get_the_same_record() {
    check([(0, 1), (1, 0)], |race| {
        let ring = Arc::new(Ring::new(8).unwrap());
        assert!(ring.push(&[&[1]]));
        race.run(&ring, |ring| drain(ring).len(), |ring| drain(ring).len())
    });
}

#[test]
fn a_trigger_is_changed_by_one_thread_at_a_time() {
    check([(Some(1), Some(2)), (Some(2), Some(1)), (Some(1), None), (None, Some(1))], |race| {
        let change = |slot: &ThreadSlot| {
            slot.try_with(|trigger| {
                trigger.0 += 1;
                trigger.0
            })
        };
        race.run(&Arc::new(ThreadSlot::default()), change, change)
    });
}

/// Makes a slot as the registry does. The box is leaked, as it is there.
fn new_slot(serial: u32) -> &'static ThreadSlot {
    let slot = Box::leak(Box::<ThreadSlot>::default());
    slot.serial.store(serial, Relaxed);
    slot
}

#[test]
fn a_handler_finds_its_slot_initialised_even_if_another_thread_had_it_before() {
    check([0, 2], |race| {
        let reuse = |table: &ThreadTable| {
            let slot = new_slot(1);
            table.insert(Tid(1), slot);
            table.remove(Tid(1));
            slot.serial.store(2, Relaxed);
            table.insert(Tid(2), slot);
        };
        race.run(&Arc::new(ThreadTable::new().unwrap()), reuse, |table| table.key(Tid(2)).serial).1
    });
}

#[test]
fn the_list_of_slots_can_be_read_while_it_grows() {
    check([vec![], vec![1], vec![2, 1]], |race| {
        let insert = |table: &ThreadTable| (1..=2).for_each(|id| table.insert(Tid(id), new_slot(id)));
        let list = |table: &ThreadTable| Vec::from_iter(table.slots().map(|slot| slot.serial.load(Relaxed)));
        race.run(&Arc::new(ThreadTable::new().unwrap()), insert, list).1
    });
}

#[test]
fn a_wall_clock_sample_gets_a_new_signal_unless_the_pending_one_takes_it() {
    // The results are whether a second signal is sent, and how many samples the handler of the first one takes.
    check([(false, 1), (true, 0), (true, 1)], |race| {
        let request = |slot: &ThreadSlot| {
            slot.wall_due.fetch_add(1, Relaxed);
            slot.claim_signal()
        };
        let slot = Arc::new(ThreadSlot::default());
        // The samples for which the first signal was sent have been taken by an earlier handler.
        assert!(slot.claim_signal());
        race.run(&slot, request, ThreadSlot::take_wall_due)
    });
}

#[test]
fn a_session_is_whole_when_a_handler_sees_it_and_unused_once_it_is_withdrawn() {
    // The results are whether the session was freed, and what the handler read in it.
    check([(true, None), (true, Some(1)), (false, None), (false, Some(1))], |race| {
        let own = |(handover, session): &(Handover<OrderedWord>, OrderedWord)| {
            session.store(1, Relaxed);
            // SAFETY: the session lives until both threads have ended.
            unsafe { handover.publish(session) };
            handover.withdraw().then(|| session.store(0, Relaxed)).is_some()
        };
        let state = Arc::new((Handover::new(), OrderedWord::default()));
        race.run(&state, own, |(handover, _)| handover.with(|session| session.load(Relaxed)))
    });
}

/// Room for two labels of one word, each after its length. A read of a freed label returns whatever is there.
#[derive(Default)]
struct Heap([AtomicU64; 4]);

const FIRST: u64 = 0x10000;
const SECOND: u64 = FIRST + 16;
const FREED: u64 = 0xdead;
/// The ids of two threads whose labels are in the table's first bucket.
const THREADS: [u64; 2] = [28_657, 57_314];

impl Heap {
    fn at(&self, address: u64) -> &AtomicU64 {
        &self.0[(address - FIRST) as usize / 8]
    }

    fn write(&self, address: u64, text: u64) -> u64 {
        self.at(address).store(8, Relaxed);
        self.at(address + 8).store(text, Relaxed);
        address
    }
}

impl Memory for Heap {
    fn aligned(&self, address: u64) -> Option<u64> {
        Some(self.at(address).load(Relaxed))
    }
}

/// Gives the first thread the label 1, and returns the label that a sample copies while `change` runs.
fn copy_label_during(race: Race, change: fn(&(LabelTable, Heap))) -> Option<u64> {
    let state = Arc::new((LabelTable::new().unwrap(), Heap::default()));
    assert_eq!(state.0.replace(THREADS[0], state.1.write(FIRST, 1)), Ok(0));
    race.run(&state, change, |(table, heap)| table.copy(heap, THREADS[0], &mut [0; 2]).map(|words| words[1]))
        .1
}

#[test]
fn a_sample_has_the_old_labels_or_the_new_but_never_freed_memory() {
    check([None, Some(1), Some(2)], |race| {
        copy_label_during(race, |(table, heap)| {
            heap.write(table.replace(THREADS[0], heap.write(SECOND, 2)).unwrap(), FREED);
        })
    });
}

#[test]
fn a_sample_never_has_the_labels_of_the_next_thread_in_the_entry() {
    check([None, Some(1)], |race| {
        copy_label_during(race, |(table, heap)| {
            let freed = table.replace(THREADS[0], 0).unwrap();
            assert_eq!(table.replace(THREADS[1], heap.write(freed, 2)), Ok(0));
        })
    });
}
