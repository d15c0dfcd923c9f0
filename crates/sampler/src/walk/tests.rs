//! Runs the walker on garbage: random registers, in memory where any word may point anywhere.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::native::Cursor;
use super::*;
use crate::arch::frames::MethodEntry;
use crate::arch::{Registers, SavedRegisters};
use crate::hotspot::code::{CodeCacheLayout, CodeHeap};
use crate::hotspot::heap::{ChunkBottom, Compression, ContinuationLayout, HeapLayout, Relocation};
use crate::hotspot::method::MethodLayout;
use crate::hotspot::thread::ThreadLayout;
use crate::hotspot::{BlobSection, Field, Layout};
use crate::jvm::{JavaThread, Jvm};
use crate::memory::Memory;
use crate::record::{CodeKind, Gap, RawFrame, RawSite, Record};
use crate::ring::Ring;
use crate::unwind::LinkMap;
use crate::unwind::debug_frames::DebugFrames;

const CODE: Range<u64> = 0x10_0000..0x10_2000;
const STACK: Range<u64> = 0x20_0000..0x20_2000;
const DATA: Range<u64> = 0x30_0000..0x30_0800;
const SEGMENT_MAP: u64 = 0x40_0000;
const THREAD: u64 = 0x50_0000;
const LIBRARY: Range<u64> = 0x60_0000..0x60_1000;
const CALL_STUB_RETURN: u64 = CODE.start + 0x900;
const RETURN_BARRIER: u64 = CODE.start + 0xa40;
/// A bounded walk of this depth reads far fewer words than this, and an unbounded loop far more.
const MAX_READS: u64 = 20_000_000;

/// Fake memory whose words are a function of their address and the seed. Most words look plausible to the walker.
struct Garbage {
    seed: u64,
    reads: Cell<u64>,
}

impl Memory for Garbage {
    fn aligned(&self, address: u64) -> Option<u64> {
        assert!(address.is_multiple_of(8) && self.reads.replace(self.reads.get() + 1) < MAX_READS);
        let scramble = |value: u64| (value ^ value >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(29);
        let random = scramble(scramble(address ^ self.seed) + self.seed);
        let within = |range: Range<u64>| range.start + (random >> 8) % (range.end - range.start);
        Some(match (address, random as u8 % 32) {
            (THREAD, _) => STACK.end,
            (SEGMENT_MAP..THREAD, _) => random & 0x0101_0101_0000_0100,
            // Half of the seeds have metadata in which every pointer is good, and every symbol a descriptor.
            (0x30_0000..0x30_0800, _) if self.seed & 32 != 0 => within(DATA) & !0xff | u64::from(b'('),
            (0x60_0000, _) => u64::from_le_bytes(*b"\x7fELF\0\0\0\0"),
            (_, 0) => return None,
            (_, 1) => random,
            (_, 2) => [0, u64::MAX, 1 << 63, CALL_STUB_RETURN, RETURN_BARRIER][(random >> 8) as usize % 5],
            (_, 3) => within(LIBRARY) & !7,
            (_, 4) => random & 0x0f0f_0f0f_0f0f_0f0f,
            (0x10_0000..0x10_2000, 5..=24) => random & 0x0000_0007_0000_1f07,
            (0x20_0000..0x20_2000 | THREAD.., 5..=13) => within(CODE),
            (0x20_0000..0x20_2000 | THREAD.., 14..=20) => within(STACK) & !7,
            (_, 5..=9) => 5 << 16 | u64::from(b'('),
            (_, 10..=12) => random & 0xf8,
            _ => within(DATA) & !7,
        })
    }
}

fn layout(memory: &Garbage, moving: Relocation) -> Layout {
    let field = |offset| Field { offset, size: 1 };
    let place = |offset| BlobSection { pointer: None, offsets: [Some(field(offset)), None] };
    let mut heaps: [CodeHeap; 4] = Default::default();
    heaps[0] = CodeHeap { code: CODE, segment_map: SEGMENT_MAP, segment_shift: 6 };
    let entry = |index| CODE.start + index as u64 * 8..CODE.start + index as u64 * 8 + 8;
    Layout {
        code: CodeCacheLayout {
            heaps,
            block_header: 0,
            block_used: 0,
            name: 8,
            size: 16,
            header_size: field(27),
            frame_words: 20,
            frame_complete: 30,
            code: place(0),
            compiled_header_size: 0,
            method: 32,
            compile_id: 40,
            tier: 44,
            pc_descs: [place(48), place(49)],
            pc_desc_size: 4,
            pc_desc_pc: 0,
            pc_desc_scope: 4,
            scopes: place(56),
            metadata: BlobSection { pointer: Some(32), offsets: [None; 2] },
            deopt_handlers: [Some(place(57)), None],
            original_pc: 60,
            streams_avoid_zero: memory.seed & 1 != 0,
        },
        methods: MethodLayout {
            access_flags: 0,
            const_method: 8,
            bytecodes: 0,
            code_size: 16,
            flags: 24,
            has_lines: 0x18,
            name_index: 30,
            descriptor_index: 36,
            pool: 40,
            pool_entries: 0,
            pool_holder: 8,
            class_name: 16,
            symbol_length: 2,
            symbol_body: 0,
            streams_avoid_zero: memory.seed & 1 != 0,
        },
        threads: ThreadLayout {
            stack_base: 0,
            stack_size: 0,
            state: 12,
            in_java: (memory.seed >> 1 & 1) as i32,
            anchor: 16,
            anchor_sp: 0,
            anchor_pc: 8,
            anchor_fp: 16,
            call_wrapper: -48,
            call_wrapper_anchor: 32,
            deoptimization: (memory.seed & 28 == 0).then_some([40, 0, 48]),
            compiled_method: Some([48, 0, 8]),
        },
        interpreter: CODE.start..CODE.start + 0x800,
        method_entries: std::array::from_fn(|index| MethodEntry::new(memory, entry(index))),
        call_stub_return: CALL_STUB_RETURN,
        heap: Some(HeapLayout {
            references: None,
            classes: Some(Compression { base: 0, shift: 0 }),
            class_in_header: None,
            moving,
        }),
        continuations: Some(ContinuationLayout {
            return_barrier: RETURN_BARRIER,
            stubs: RETURN_BARRIER,
            entry: 56,
            carrier: 64,
            current: 72,
            current_for_jvmti: Some(80),
            instance_size: 0,
            thread_id: 0,
            thread_name: 8,
            string_bytes: 8,
            string_coder: 0,
            array_bytes: 16,
            continuation_of_thread: 24,
            target: 8,
            tail: 16,
            chunk_parent: 16,
            chunk_size: 24,
            chunk_sp: 28,
            chunk_bottom: ChunkBottom::Field(32),
        }),
    }
}

unsafe extern "C" fn no_call_trace(_: *mut call_trace::CallTrace, _: i32, _: *mut core::ffi::c_void) {}

#[test]
fn a_walk_of_garbage_ends_within_its_depth_and_defines_what_it_names() {
    let anywhere =
        |usual: Range<u64>| prop_oneof![8 => usual.prop_map(|address| address & !7), 1 => any::<u64>()];
    let registers =
        (prop_oneof![4 => CODE, 1 => LIBRARY, 1 => any::<u64>()], anywhere(STACK), anywhere(STACK));
    let native =
        prop::sample::select(vec![NativeFrames::None, NativeFrames::OnTop, NativeFrames::Everywhere]);
    let moving = prop::sample::select(vec![
        Relocation::Direct,
        Relocation::ForwardingPointer,
        Relocation::ColouredPointer,
    ]);
    let cases = (any::<u64>(), registers, native, moving, 1..200usize);
    let config =
        Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let kinds_seen = Cell::new(0u64);

    let outcome = TestRunner::new(config).run(&cases, |(seed, (pc, sp, fp), native, moving, depth)| {
        let memory = Garbage { seed, reads: Cell::new(0) };
        let features = WalkFeatures {
            receivers: true,
            compilations: true,
            addresses: false,
            cross_check: false,
            sites: true,
        };
        let loader = LinkMap { first: DATA.start, program: LIBRARY.start };
        let settings =
            WalkSettings { depth, truncated_depth: depth, native, uses_vm_structs: true, features, loader };
        let jvm = Jvm {
            thread_key: 0,
            env_offset: 0,
            jni_functions: 0,
            last_java_sp_offset: 0,
            code_cache: CODE,
            call_trace: no_call_trace,
            layout: Some(layout(&memory, moving)),
        };
        let (ring, mut walker) = (Ring::new(1 << 18).unwrap(), Walker::new(&settings).unwrap());
        let walk_context = WalkContext {
            settings: &settings,
            ring: &ring,
            debug_frames: &DebugFrames::default(),
            definition_epoch: 0,
            java_id: 0,
        };
        let top = Cursor { at: Registers { pc, sp, fp }, saved: Some(SavedRegisters(STACK.start)) };
        let start = match seed >> 6 & 7 {
            0 => WalkStart::Blocked { pc, sp },
            1 => WalkStart::LastJavaFrame,
            2 => WalkStart::Frozen(&[DATA.start, DATA.start + 64]),
            _ => WalkStart::Signal(top),
        };
        let walked =
            walker.walk_in(&memory, &walk_context, Some(&jvm), Some(JavaThread(THREAD)), start, |_| ());

        let mut defined = HashSet::new();
        ring.drain(ring.end(), |words| {
            let Some(Record::Definition(definition)) = Record::parse(words) else {
                panic!("a broken definition")
            };
            defined.insert(definition.key);
        });
        prop_assert!(walked.frames.len() <= depth + 1);
        let top_code = walked.frames.iter().find_map(|&frame| match RawFrame::unpack(frame) {
            RawFrame::Java { code, .. } if code != CodeKind::None => Some(code),
            _ => None,
        });
        if let Some((site, code)) = walked.site.zip(top_code) {
            prop_assert_eq!(matches!(site, RawSite::Interpreted { .. }), code == CodeKind::Interpreter);
        }
        for &frame in walked.frames {
            kinds_seen.set(kinds_seen.get() | 1 << (frame[0] as u8));
            if let RawFrame::Java { method: key, .. } | RawFrame::Class(key) = RawFrame::unpack(frame) {
                prop_assert!(defined.contains(&key));
            }
        }
        Ok(())
    });
    outcome.unwrap();

    // The garbage is good enough to lead the walker into each kind of frame.
    let java = |code| RawFrame::Java { method: 0, bci: 0, code };
    let compiled = java(CodeKind::Compiled { tier: 0, inlined: false });
    for frame in [
        RawFrame::Native(0),
        RawFrame::Generated(0),
        java(CodeKind::Interpreter),
        compiled,
        RawFrame::Gap(Gap::UnknownJava),
    ] {
        assert!(kinds_seen.get() >> frame.pack()[0] & 1 != 0, "no {frame:?}");
    }
}
