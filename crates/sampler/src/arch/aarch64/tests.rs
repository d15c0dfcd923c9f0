//! Interrupts code in HotSpot's shapes at every instruction, and compares the caller that is found with the true one.

use core::arch::naked_asm;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::code::call_before;
use super::frames::caller_of_compiled;
use super::instruction::SIZE;
use super::lookahead::{Outlook, look_ahead};
use super::registers::SavedRegisters;
use crate::arch::common::{Call, Registers};
use crate::memory::{GuardedMemory, Image};

const TRUE_RETURN: u64 = 0x7000_1000;
const STALE_RETURN: u64 = 0x7000_2000;
const CALLERS_FP: u64 = 0x7000_3000;

/// Where the return address is before an instruction runs.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Register,
    Stack,
}

struct Method {
    code: unsafe extern "C" fn(),
    /// For each instruction, how many bytes the method has on the stack, and the place of the return address.
    states: &'static [(u64, Place)],
}

macro_rules! method {
    ($($depth:literal $place:ident $instruction:literal)+) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn code() {
            naked_asm!($($instruction),+)
        }
        Method { code, states: &[$(($depth, Place::$place)),+] }
    }};
}

fn memory() -> GuardedMemory {
    // SAFETY: nothing that the tests read is unmapped meanwhile.
    unsafe { GuardedMemory::checked() }
}

fn assert_caller_is_found_everywhere(method: &Method, frame_size: u64, prologue_len: u64) {
    for (index, &(depth, place)) in (0..).zip(method.states) {
        let mut stack = vec![STALE_RETURN; 1024];
        let mut registers = [STALE_RETURN; 33];
        match place {
            Place::Register => registers[29..31].copy_from_slice(&[CALLERS_FP, TRUE_RETURN]),
            Place::Stack => stack[1022..].copy_from_slice(&[CALLERS_FP, TRUE_RETURN]),
        }
        let callers_sp = stack.as_ptr_range().end as u64;
        let pc = method.code as usize as u64 + index * SIZE;
        let at = Registers { pc, sp: callers_sp - depth, fp: registers[29] };
        let saved = Some(SavedRegisters(registers.as_ptr() as u64));
        let (_, caller) = caller_of_compiled(&memory(), at, saved, frame_size, || index < prologue_len);
        let expected = Registers { pc: TRUE_RETURN, sp: callers_sp, fp: CALLERS_FP };
        assert_eq!(caller, Some(expected), "at instruction {index}");
    }
}

#[test]
fn a_small_frame_is_unwound_through_a_runtime_call_and_a_barrier() {
    let method = method! {
        0 Register "sub x9, sp, #0x14, lsl #12"
        0 Register "str xzr, [x9]"
        0 Register "sub sp, sp, #48"
        48 Register "stp x29, x30, [sp, #32]"
        48 Stack "cbz x1, 3f"
        48 Stack "stp xzr, x9, [sp, #-16]!"
        64 Stack "blr x8"
        64 Stack "add sp, sp, #16"
        48 Stack "b 3f"
        48 Stack "2: ldp x29, x30, [sp, #32]"
        48 Register "add sp, sp, #48"
        0 Register "ldr x8, [x28, #1096]"
        0 Register "cmp sp, x8"
        0 Register "b.hi 4f"
        0 Register "ret"
        48 Stack "3: stp x0, x1, [sp, #-32]!"
        80 Stack "sub sp, sp, #32"
        112 Stack "st1 {{v0.2d, v1.2d}}, [sp]"
        112 Stack "bl 4f"
        112 Stack "ld1 {{v0.2d, v1.2d}}, [sp], #32"
        80 Stack "ldp x0, x1, [sp], #32"
        48 Stack "b 2b"
        0 Register "4: adrp x8, 4b"
        0 Register "br x8"
    };
    assert_caller_is_found_everywhere(&method, 48, 4);
}

#[test]
fn a_large_frame_is_unwound_while_it_is_half_built() {
    let method = method! {
        0 Register "hint #24"
        0 Register "stp x29, x30, [sp, #-16]!"
        16 Stack "mov x8, #4096"
        16 Stack "sub sp, sp, x8"
        4112 Stack "blr x10"
        4112 Stack "b 2f"
        4112 Stack "3: mov x8, #4096"
        4112 Stack "add sp, sp, #1, lsl #12"
        16 Stack "ldp x29, x30, [sp], #16"
        0 Register "hint #28"
        0 Register "ret"
        4112 Stack "2: b 3b"
    };
    assert_caller_is_found_everywhere(&method, 4112, 4);
}

#[test]
fn a_stale_link_register_is_not_taken_in_an_endless_loop() {
    let method = method! {
        0 Register "sub sp, sp, #32"
        32 Register "stp x29, x30, [sp, #16]"
        32 Stack "2: add x1, x1, #1"
        32 Stack "b 2b"
    };
    assert_caller_is_found_everywhere(&method, 32, 2);
}

#[test]
fn calls_are_followed_through_constants_and_trampolines() {
    #[unsafe(naked)]
    unsafe extern "C" fn calls() {
        naked_asm!(
            "movz x8, #0x5678",
            "movk x8, #0x1234, lsl #16",
            "blr x8",
            "ldr x8, [x12, #64]",
            "blr x8",
            "bl 2f",
            ".balign 8",
            "2: ldr x8, 3f",
            "br x8",
            "3: .quad 0xabcd00"
        )
    }
    let found = [2, 3, 5, 6].map(|index| call_before(&memory(), calls as *const () as u64 + index * SIZE));
    assert_eq!(found, [None, Some(Call::To(0x1234_5678)), Some(Call::Indirect), Some(Call::To(0xab_cd00))]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_nesting_of_spills_leads_back_to_the_frame(pairs in prop::collection::vec(1..32u32, 1..12), start in 0..24usize) {
        // `stp x0, x1, [sp, #-size]!`, `ldp x0, x1, [sp], #size` and `b .`
        let push = |pairs: &u32| 0xa980_07e0 | ((2 * pairs).wrapping_neg() & 0x7f) << 15;
        let pop = |pairs: &u32| 0xa8c0_07e0 | (2 * pairs) << 15;
        let code: Vec<u32> = pairs.iter().map(push).chain(pairs.iter().rev().map(pop)).chain([0x1400_0000]).collect();
        let start = start % code.len();
        let pushed: u32 = pairs[..start.min(2 * pairs.len() - start)].iter().sum();
        let image = Image::of_bytes(&code.iter().flat_map(|code| code.to_le_bytes()).collect::<Vec<_>>());
        let at = Registers { pc: start as u64 * SIZE, sp: 0x10_0000 - 16 * u64::from(pushed), fp: 0 };
        let expected = Outlook::Body { sp: 0x10_0000, overwrites_link_register: false };
        prop_assert_eq!(look_ahead(&image, at, None, false), expected);
    }
}
