//! Decodes known instructions, and takes random code through all of the analysis.

use jvmprof_analysis::code::{Mark, Vectorisation};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_model::code::*;
use jvmprof_model::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::annotate;
use crate::control_flow::{Successors, find_loops};

const START: u64 = 0x10_0000;

fn plain_code(instructions: Vec<u8>) -> CompiledCode {
    let (osr_bci, prologue_end, scopes, pc_descs, targets) = Default::default();
    let (compile_id, method, tier, address) = (1, MethodKey(1), 4, START);
    CompiledCode {
        compile_id,
        method,
        tier,
        osr_bci,
        address,
        instructions,
        prologue_end,
        scopes,
        pc_descs,
        targets,
    }
}

/// A profile with one sample at each of these offsets in the code.
fn profile_of(architecture: Architecture, code: CompiledCode, offsets: &[u64]) -> Profile {
    let mut profile = Profile::empty();
    profile.begin_run(
        Detail { code: true, ..Detail::default() },
        &[Metric::of(SampleKind::Execution, 1)],
        usize::MAX,
    );
    let (tlab_top_offset, trap_reasons, java_home, class_path) = Default::default();
    let context = CodeContext { architecture, tlab_top_offset, trap_reasons, java_home, class_path };
    [CodeEvent::Context(context), CodeEvent::Compiled(code)]
        .iter()
        .for_each(|it| profile.accept(Event::Code(it)));
    for offset in offsets {
        let site = Some(CodeSite { code: CodeId::Compilation(1), position: START + offset });
        let (time, thread, stack, payload) =
            (Default::default(), ThreadId(1), StackId(1), Payload::EXECUTION);
        profile.accept(Event::Sample(Sample {
            time,
            thread,
            stack,
            labels: None,
            weight: 1,
            count: 1,
            payload,
            site,
        }));
    }
    profile
}

/// The text of an instruction, and its width if it is a vector instruction.
type Row = (String, Option<Option<u16>>);

/// The instructions, and the verdict on the only loop.
fn list(architecture: Architecture, bytes: &[u8]) -> (Vec<Row>, Vectorisation) {
    let profile = profile_of(architecture, plain_code(bytes.into()), &[0]);
    let listing = annotate(&profile, None, None).unwrap().compilations.remove(0);
    let width = |mark| if let Some(Mark::Vector { bits }) = mark { Some(bits) } else { None };
    (
        listing.instructions.into_iter().map(|it| (it.text, width(it.mark))).collect(),
        listing.loops[0].vectorisation,
    )
}

#[test]
fn avx_512_is_decoded_with_its_masks_and_its_width() {
    let (instructions, verdict) = list(
        Architecture::X86_64,
        b"\x62\xf1\x7e\xc9\x6f\x46\x01\x62\xf1\x7d\x48\xfe\x04\x87\xc5\xf8\x92\xc8\xeb\xec",
    );
    let expected = [
        ("vmovdqu32 zmm0{k1}{z}, [rsi+0x40]", Some(Some(512))),
        ("vpaddd zmm0, zmm0, [rdi+rax*4]", Some(Some(512))),
        ("kmovw k1, eax", None),
        ("jmp L1", None),
    ];
    assert_eq!(
        (instructions, verdict),
        (expected.map(|(text, bits)| (text.into(), bits)).into(), Vectorisation::Full)
    );
}

#[test]
fn scalar_floating_point_code_is_not_taken_for_vector_code() {
    let code: [&[u8]; 8] = [
        b"\xc5\xf8\x57\xc0",                 // vxorps xmm0, xmm0, xmm0
        b"\xc5\xf9\x28\xc8",                 // vmovapd xmm1, xmm0
        b"\xc5\xfb\x58\x46\x10",             // vaddsd xmm0, xmm0, [rsi+0x10]
        b"\xc5\xf9\x54\x05\x00\x01\x00\x00", // vandpd xmm0, xmm0, [rip+0x100]
        b"\xc5\xfa\xe6\xc0",                 // vcvtdq2pd xmm0, xmm0
        b"\xc4\xe1\xf9\x7e\xc5",             // vmovq rbp, xmm0
        b"\xc5\xfe\x7f\x04\x24",             // vmovdqu [rsp], ymm0
        b"\xeb\xdb",
    ];
    assert_eq!(list(Architecture::X86_64, &code.concat()).1, Vectorisation::None);
}

#[test]
fn a_loop_of_sve_instructions_is_vectorised() {
    // ld1w {z16.s}, p7/z, [x12]; add z16.s, z16.s, z17.s; b .-8
    let words: [u32; 3] = [0xa540_bd90, 0x04b1_0210, 0x17ff_fffe];
    let (instructions, verdict) = list(Architecture::Aarch64, words.map(u32::to_le_bytes).as_flattened());
    assert_eq!(Vec::from_iter(instructions.iter().map(|it| it.1)), [Some(None), Some(None), None]);
    assert_eq!(verdict, Vectorisation::Full);
}

#[test]
fn padding_before_a_strip_mined_loop_does_not_turn_it_inside_out() {
    // The method jumps to the outer loop's head at 5, which jumps into the inner loop at 3. Padding lies at 1.
    let successors = [
        [None, Some(5)],
        [Some(2), None],
        [Some(3), None],
        [Some(4), Some(2)],
        [Some(5), None],
        [None, Some(3)],
    ];
    assert_eq!(find_loops(&successors).innermost, [None, None, Some(1), Some(1), Some(0), Some(0)]);
}

fn returns_to_itself(successors: &[Successors], start: usize) -> bool {
    let (mut seen, mut next) = (vec![false; successors.len()], vec![start]);
    while let Some(from) = next.pop() {
        next.extend(
            successors[from].into_iter().flatten().filter(|&to| !std::mem::replace(&mut seen[to], true)),
        );
    }
    seen[start]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_instruction_is_in_a_loop_if_and_only_if_control_can_return_to_it(
        edges in vec((any::<bool>(), prop::option::weighted(0.3, 0..40usize)), 40),
    ) {
        let successors: Vec<Successors> =
            (1..).zip(edges).map(|(next, (falls, target))| [Some(next).filter(|_| falls && next < 40), target]).collect();
        let nest = find_loops(&successors);
        for (index, cycle) in nest.innermost.iter().enumerate() {
            prop_assert_eq!(cycle.is_some(), returns_to_itself(&successors, index));
        }
        prop_assert!((0..nest.cycles.len()).all(|cycle| nest.innermost.contains(&Some(cycle))));
    }

    #[test]
    fn any_bytes_are_listed_whole_with_all_their_samples(
        bytes in vec(any::<u8>(), 1..300),
        is_arm: bool,
        prologue_end in 0..40u32,
        offsets in vec(any::<prop::sample::Index>(), 1..20),
        targets in prop::collection::btree_map(0..300u32, prop::sample::select(vec!["UncommonTrapBlob", "new_array", "x"]), 0..60),
    ) {
        let architecture = if is_arm { Architecture::Aarch64 } else { Architecture::X86_64 };
        let offsets: Vec<_> = offsets.iter().map(|offset| offset.index(bytes.len()) as u64).collect();
        let targets = targets.into_iter().map(|(end, name)| BranchTarget { end, name: name.into(), is_java: false });
        let code = CompiledCode {
            prologue_end,
            scopes: vec![Scope { caller: None, method: MethodKey(1), bci: 3 }, Scope { caller: Some(0), method: MethodKey(2), bci: 0 }],
            pc_descs: vec![PcDesc { end: 50, scope: 1 }, PcDesc { end: 120, scope: 0 }],
            targets: targets.collect(),
            ..plain_code(bytes.clone())
        };
        let annotation = annotate(&profile_of(architecture, code, &offsets), None, None).unwrap();
        let instructions = &annotation.compilations[0].instructions;
        prop_assert_eq!(instructions.iter().flat_map(|it| it.bytes.to_vec()).collect::<Vec<_>>(), bytes);
        prop_assert_eq!(instructions.iter().map(|it| it.samples).sum::<u64>(), offsets.len() as u64);
        prop_assert_eq!(annotation.regions.iter().map(|it| it.samples).sum::<u64>(), offsets.len() as u64);
    }
}
