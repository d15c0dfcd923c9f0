//! The JVM's verifier judges real classes in `jvm-tests`. These are the cases that no compiler makes.

use jvmprof_bytecode::{Error, Probe, Rewritten, rewrite};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const NOP: u8 = 0;
const GOTO: u8 = 0xa7;
const RETURN: u8 = 0xb1;

/// A class `A` with one method, `static void m(long, String[])`.
fn class_with(code: &[u8], frames: &[u8]) -> Vec<u8> {
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let mut class = vec![0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 52, 0, 7, 7, 0, 2];
    for text in ["A", "m", "(J[Ljava/lang/String;)V", "Code", "StackMapTable"] {
        class.extend([1, 0, text.len() as u8].iter().chain(text.as_bytes()));
    }
    class.extend([0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 8, 0, 3, 0, 4, 0, 1, 0, 5]);
    class.extend(sized(&[&[0, 1, 0, 3], &sized(code)[..], &[0, 0, 0, 1, 0, 6], &sized(frames)].concat()));
    class.extend([0, 0]);
    class
}

fn probed(class: &[u8]) -> Result<Rewritten, Error> {
    rewrite(class, |_| Some(Probe { id: 7 }))
}

fn refusal(code: &[u8]) -> Option<Error> {
    let outcome = probed(&class_with(code, &[0, 0])).unwrap();
    assert_eq!(outcome.class.is_some(), outcome.refused.is_empty());
    outcome.refused.first().map(|refusal| refusal.1)
}

#[test]
fn a_method_that_would_outgrow_the_format_is_left_alone() {
    let of_length = |len: usize| [vec![NOP; len - 1], vec![RETURN]].concat();
    assert_eq!([65_500, 65_530].map(|len| refusal(&of_length(len))), [None, Some(Error::TooLarge)]);

    // The probe before a return pushes the target of a jump over it out of reach.
    let jump_over =
        |len: u16| [&[GOTO], &(len + 3).to_be_bytes()[..], &of_length(len.into()), &[RETURN]].concat();
    assert_eq!([32_750, 32_760].map(|len| refusal(&jump_over(len))), [None, Some(Error::TooLarge)]);
}

#[test]
fn a_jump_into_an_instruction_is_malformed() {
    assert_eq!(refusal(&[GOTO, 0, 1, RETURN]), Some(Error::Malformed));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_rewritten_can_be_rewritten_again(
        code in prop::collection::vec(prop_oneof![6 => 0..4u8, 1 => Just(RETURN), 1 => 0x99..=0xc9u8], 1..40),
        frames in prop::collection::vec(prop_oneof![0..9u8, 247..=255u8], 0..12),
        frame_count in 0..3u8,
    ) {
        let class = class_with(&code, &[&[0, frame_count], &frames[..]].concat());
        if let Some(rewritten) = probed(&class).unwrap().class {
            prop_assert_eq!(probed(&rewritten).unwrap().refused, []);
        }
    }

    #[test]
    fn a_damaged_class_is_refused_or_stays_readable(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut class = class_with(&[GOTO, 0, 3, RETURN], &[0, 1, 3]);
        for (place, byte) in damage {
            *place.get_mut(&mut class) = byte;
        }
        if let Ok(Rewritten { class: Some(rewritten), .. }) = probed(&class) {
            prop_assert!(rewrite(&rewritten, |_| None).is_ok());
        }
    }
}
