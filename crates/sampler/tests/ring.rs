use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use jvmprof_sampler::ring::Ring;
use jvmprof_sampler::try_lock::TryLock;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn drain(ring: &Ring) -> Vec<Vec<u64>> {
    let mut records = Vec::new();
    ring.drain(ring.end(), |words| records.push(words.to_vec()));
    records
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// A step is a record to push and where to split it, or a drain. Most words are alike, so records share their ends.
    #[test]
    fn a_ring_behaves_like_a_bounded_queue(steps in vec(prop::option::weighted(0.8, (vec(word(), 0..70), 0..70usize)), 0..200)) {
        let (ring, mut queue) = (Ring::new(64).unwrap(), VecDeque::<Vec<u64>>::new());
        for step in steps {
            if let Some((record, split)) = step {
                let fits_whole = queue.iter().chain([&record]).map(|record| record.len() + 1).sum::<usize>() <= 64;
                let (head, tail) = record.split_at(split.min(record.len()));
                let is_taken = ring.push(&[head, tail]);
                prop_assert!(is_taken || !fits_whole);
                queue.extend(is_taken.then_some(record));
            } else {
                prop_assert_eq!(drain(&ring), Vec::from(std::mem::take(&mut queue)));
            }
        }
    }
}

fn word() -> impl Strategy<Value = u64> {
    prop_oneof![12 => Just(1), 1 => Just(0), 1 => any::<u64>()]
}

#[test]
fn only_what_differs_from_the_last_record_takes_room() {
    let ring = Ring::new(64).unwrap();
    let records: Vec<_> = (2..).map(|leaf| [&[leaf][..], &[1; 40]].concat()).take(20).collect();
    let taken = records.iter().take_while(|record| ring.push(&[record])).count();
    // The first takes 42 words, and each of the others two.
    assert_eq!(taken, 12);
    assert_eq!(drain(&ring), records[..taken]);
}

static RING: OnceLock<Ring> = OnceLock::new();
static WRITER: TryLock<u64> = TryLock::new(0);
static TAKEN: AtomicU64 = AtomicU64::new(0);
static SIGNALS: AtomicU64 = AtomicU64::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Writes a record whose length and contents follow from its number.
fn write_record() {
    TAKEN.fetch_add(1, SeqCst);
    let written = WRITER.try_lock().is_some_and(|mut next| {
        let written =
            RING.get().unwrap().push(&[&[*next], &[!*next; 40][..*next as usize % 40], &[*next / 4; 8]]);
        *next += u64::from(written);
        written
    });
    DROPPED.fetch_add(u64::from(!written), SeqCst);
}

extern "C" fn on_signal(_: i32) {
    write_record();
    SIGNALS.fetch_add(1, SeqCst);
}

/// Signals interrupt writers in the middle of a record, and the reader in the middle of a drain.
#[test]
fn a_signal_storm_tears_no_record_and_loses_none_uncounted() {
    let ring = RING.get_or_init(|| Ring::new(1024).unwrap());
    // SAFETY: the handler touches only atomics and the ring.
    unsafe { libc::signal(libc::SIGUSR1, on_signal as *const () as usize) };
    let in_a_storm = |mut work: Box<dyn FnMut() + '_>| {
        // SAFETY: zeroes are a valid `sigevent`, all pointers are valid, and the timer is deleted once.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, _) = (std::mem::zeroed(), std::ptr::null_mut());
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGUSR1;
            event.sigev_notify_thread_id = libc::gettid();
            assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer), 0);
            let period = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
            libc::timer_settime(
                timer,
                0,
                &libc::itimerspec { it_interval: period, it_value: period },
                std::ptr::null_mut(),
            );
            while SIGNALS.load(SeqCst) < 50_000 {
                work();
            }
            libc::timer_delete(timer);
        }
    };
    let mut received = 0;
    let mut read = || {
        for record in drain(ring) {
            assert_eq!(
                record,
                [&[received], &[!received; 40][..received as usize % 40], &[received / 4; 8]].concat()
            );
            received += 1;
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| in_a_storm(Box::new(write_record)));
        }
        scope.spawn(|| in_a_storm(Box::new(&mut read)));
    });
    read();
    assert_eq!(received + DROPPED.load(SeqCst), TAKEN.load(SeqCst));
    assert!(received > 1024, "the ring never wrapped");
}
