//! Compares the unwinder with gimli, and runs it on damaged tables.

use std::sync::LazyLock;

use gimli::{
    BaseAddresses, CallFrameInstruction, CfaRule, CieOrFde, EhFrame, RegisterRule, UnwindContext,
    UnwindSection,
};
use object::{Object, ObjectSection};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::entries::{self, Section};
use super::program;
use super::rule::{Cfa, FrameRule, Location, Rule};
use crate::arch::{HAS_LINK_REGISTER, Register};
use crate::memory::Image;

/// The `.eh_frame` of the C library, which has hand-written entries besides the compiler's.
static SECTION: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let path =
        maps.split_whitespace().find(|word| word.contains("/libc.so") || word.contains("/libc-")).unwrap();
    let bytes = std::fs::read(path).unwrap();
    object::File::parse(&*bytes).unwrap().section_by_name(".eh_frame").unwrap().data().unwrap().to_vec()
});

#[test]
fn every_row_of_the_c_library_is_read_as_gimli_reads_it() {
    let (image, mut section) = (Image::of_bytes(&SECTION), EhFrame::new(&SECTION, gimli::LittleEndian));
    section.set_vendor(gimli::Vendor::AArch64);
    let (bases, mut context, mut compared) =
        (BaseAddresses::default().set_eh_frame(0), UnwindContext::new(), 0);
    let fp_number = (0..32).find(|&number| Register::in_dwarf(number.into()) == Some(Register::FP)).unwrap();
    let return_number = Register::DWARF_RETURN as u16;
    let mut entries = section.entries(&bases);
    while let Some(entry) = entries.next().unwrap() {
        let CieOrFde::Fde(fde) = entry else { continue };
        let fde = fde.parse(EhFrame::cie_from_offset).unwrap();
        let function = Section::EhFrame.function(&image, fde.offset() as u64).unwrap();
        assert_eq!(function.code, fde.initial_address()..fde.end_address());
        // A row has no rule both for a register that is undefined and for one that is unchanged.
        let mut instructions = fde.instructions(&section, &bases);
        let (mut address, mut undefined_from) = (fde.initial_address(), u64::MAX);
        while let Some(instruction) = instructions.next().unwrap() {
            match instruction {
                CallFrameInstruction::AdvanceLoc { delta } => {
                    address += u64::from(delta) * fde.cie().code_alignment_factor()
                }
                CallFrameInstruction::Undefined { register } if register.0 == return_number => {
                    undefined_from = address
                }
                _ => {}
            }
        }
        let mut rows = fde.rows(&section, &bases, &mut context).unwrap();
        while let Some(row) = rows.next_row().unwrap() {
            let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { continue };
            let rule_of =
                |wanted| row.registers().find(|(register, _)| *register == wanted).map(|(_, rule)| rule);
            let location_of = |register| match rule_of(gimli::Register(register)) {
                Some(&RegisterRule::Offset(offset)) => Some(Location::AtCfa(offset as i32)),
                None => Some(Location::Unchanged),
                Some(_) => None,
            };
            let Some(fp) = location_of(fp_number) else { continue };
            let cfa = Cfa::sum(register.0.into(), offset).unwrap();
            let expected = match (rule_of(gimli::Register(return_number)), location_of(return_number)) {
                (None, _) if row.start_address() >= undefined_from || !HAS_LINK_REGISTER => Rule::Root,
                (_, Some(return_address)) if HAS_LINK_REGISTER => {
                    Rule::Frame(FrameRule { cfa, fp, return_address })
                }
                _ if HAS_LINK_REGISTER => continue,
                _ => Rule::Frame(FrameRule { cfa, fp, return_address: Location::AtCfa(-8) }),
            };
            for pc in (row.start_address()..row.end_address())
                .take(1)
                .chain((row.start_address()..row.end_address()).last())
            {
                assert_eq!(program::rule(&image, &function, pc), Some(expected), "at {pc:#x}");
                assert_eq!(Rule::unpack(expected.pack()), expected);
                compared += 1;
            }
        }
    }
    assert!(compared > 10_000, "only {compared} rows");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damage_spoils_no_entry_that_comes_before_it(damage in prop::collection::vec((512..4096usize, any::<u8>()), 1..200)) {
        let rules = |bytes: &[u8]| {
            let image = Image::of_bytes(bytes);
            let all = std::iter::successors(Some(0), |&entry| Some(entries::contents(&image, entry)?.end));
            let functions = all.filter_map(|entry| Some((entry, Section::EhFrame.function(&image, entry)?)));
            let rules = functions.map(|(entry, function)| (entry, program::rule(&image, &function, function.code.end - 1)));
            rules.filter(|&(entry, _)| entry < 256).collect::<Vec<_>>()
        };
        let mut bytes = SECTION[..4096].to_vec();
        damage.iter().for_each(|&(at, byte)| bytes[at] = byte);
        prop_assert_eq!(rules(&bytes), rules(&SECTION[..4096]));
    }
}
