//! Verifies the layout of compiled methods against the invariants of those in the code cache.
//!
//! JVMTI's description of compiled code could serve as the truth, but asking for it can crash the JVM (JDK-8173361).
//! A compiled method is redundant enough without it. For example, each chain of inlined scopes ends in the compiled
//! method, and each caller in that chain stands at an invoke bytecode.
//!
//! The JVM changes the code cache during the check, so only an invariant that fails again and again counts as broken.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Result, bail};
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::hotspot::code::{Blob, CodeHeap, FREE};
use jvmprof_sampler::memory::Memory;

use super::compilers::NO_OSR;
use super::libjvm::HotSpot;
use super::nmethods::NmethodReader;

/// The limits on the check's work.
const MAX_STEPS_PER_HEAP: usize = 20_000;
const MAX_METHODS_PER_HEAP: usize = 32;
const MAX_PC_DESCS: u64 = 48;
/// An invariant is broken if it fails this often, and in over a third of the cases.
const MIN_FAILURES: u32 = 3;
/// The layout is verified by this many methods, if they have this many inlined calls.
const MIN_METHODS: u32 = 8;
const MIN_INLINED_CALLS: u32 = 4;
/// C1 keeps the original pc of a deoptimised frame within this many bytes of the frame's end.
const MAX_BYTES_AFTER_ORIGINAL_PC: u64 = 64;

const HEADERS: &str = "headers";
const INLINED_CALLS: &str = "inlined calls";

/// The name of each invariant that was tried, and whether it held.
type Outcomes = Vec<(&'static str, bool)>;

struct CompiledCheck<'a, M> {
    memory: &'a M,
    layout: &'a Layout,
    reader: Option<NmethodReader>,
    /// Whether tier 4 may be a JVMCI compiler, whose frames and scopes follow other rules.
    has_jvmci: bool,
}

/// Returns whether the JVM has compiled enough to verify the layout. An error says what does not match.
pub fn check_compiled_code(hotspot: &HotSpot, memory: &impl Memory, layout: &Layout) -> Result<bool> {
    let (reader, has_jvmci) = (NmethodReader::of(hotspot).ok(), hotspot.is_on("EnableJVMCI"));
    Ok(CompiledCheck { memory, layout, reader, has_jvmci }.run()? || !hotspot.is_on("UseCompiler"))
}

/// `invokevirtual` to `invokedynamic`. HotSpot rewrites some calls to bytecodes of its own, which start at `breakpoint`.
fn may_be_invoke(bytecode: u8) -> bool {
    matches!(bytecode, 0xb6..=0xba | 0xca..)
}

impl<M: Memory> CompiledCheck<'_, M> {
    fn run(&self) -> Result<bool> {
        let (cache, mut ids) = (&self.layout.code, BTreeSet::new());
        let mut counts: BTreeMap<&str, (u32, u32)> = BTreeMap::new();
        let heaps = cache.heaps.iter().filter(|heap| !heap.code.is_empty());
        for blob in heaps.flat_map(|heap| self.compiled_methods(heap)) {
            let Some(id) = cache.compile_id_of(self.memory, blob.address) else { continue };
            let mut outcomes = Outcomes::new();
            let is_readable = self.examine(blob, &mut outcomes).is_some();
            if !outcomes.is_empty() && cache.compile_id_of(self.memory, blob.address) == Some(id) {
                outcomes.extend([("sections", is_readable), ("ids", id as i32 > 0 && ids.insert(id))]);
                for (invariant, has_held) in outcomes {
                    let (tried, failed) = counts.entry(invariant).or_default();
                    (*tried, *failed) = (*tried + 1, *failed + u32::from(!has_held));
                }
            }
        }
        let is_doubtful = |&(tried, failed): &(u32, u32)| 3 * failed > tried;
        let broken = counts.iter().filter(|(_, count)| count.1 >= MIN_FAILURES && is_doubtful(count));
        let broken: Vec<&str> = broken.map(|(&invariant, _)| invariant).collect();
        if !broken.is_empty() {
            bail!("the {} of its compiled methods do not match its VMStructs tables", broken.join(" and "));
        }
        let tried = |invariant| counts.get(invariant).map_or(0, |count| count.0);
        Ok(!counts.values().any(is_doubtful)
            && tried(HEADERS) >= MIN_METHODS
            && (tried(INLINED_CALLS) >= MIN_INLINED_CALLS || tried(HEADERS) as usize >= MAX_METHODS_PER_HEAP))
    }

    /// Finds compiled methods by the name of their blob, which the walker does not rely on.
    fn compiled_methods(&self, heap: &CodeHeap) -> Vec<Blob> {
        let (memory, cache) = (self.memory, &self.layout.code);
        let (mut found, mut segment) = (Vec::new(), 0);
        for _ in 0..MAX_STEPS_PER_HEAP {
            let hop = memory.u8(heap.segment_map + segment).unwrap_or(FREE);
            if hop == FREE || found.len() == MAX_METHODS_PER_HEAP {
                break;
            }
            let address = heap.code.start + (segment << heap.segment_shift) + cache.block_header;
            let blob = (hop == 0).then(|| cache.blob_at(memory, address)).flatten();
            found.extend(blob.filter(|&blob| cache.name_starts_with(memory, blob, b"nmethod\0")));
            let size = blob.and_then(|_| memory.bytes(address + cache.size, 4)).unwrap_or(0);
            segment += (size >> heap.segment_shift).max(1);
        }
        found
    }

    /// Adds no outcome for a method that is not in use, whose sections may be unfinished or freed.
    fn examine(&self, blob: Blob, outcomes: &mut Outcomes) -> Option<()> {
        let (memory, cache, at) = (self.memory, &self.layout.code, blob.address);
        let state = self.reader.as_ref().map_or(Some(0), |reader| reader.state(memory, at))?;
        let tier = memory.u8(at + cache.tier)?;
        if matches!(state, -1 | 1..=5) || tier == 4 && self.has_jvmci {
            return Some(());
        }
        let bytecodes = memory.pointer(at + cache.method).and_then(|method| self.bytecodes(method));
        outcomes.extend([
            (HEADERS, blob.is_compiled_method),
            ("states", state == 0),
            ("tiers", (1..=4).contains(&tier)),
            ("methods", bytecodes.is_some()),
        ]);

        let original_pc = memory.bytes(at + cache.original_pc, 4)?;
        let max_after = if tier < 4 { MAX_BYTES_AFTER_ORIGINAL_PC } else { blob.frame_size };
        let has_frame = blob.frame_size.is_multiple_of(2 * WORD)
            && blob
                .frame_size
                .checked_sub(original_pc)
                .is_some_and(|after| (2 * WORD..=max_after).contains(&after));
        outcomes.push(("frame sizes", has_frame));

        let (code, end) = (cache.code.find(memory, at)?, at + memory.bytes(at + cache.size, 4)?);
        let handler = cache.deopt_handlers[0]?.find(memory, at)?;
        let is_in_order = [at + cache.compiled_header_size, code, handler, end].is_sorted();
        let has_prologue = [code, handler].map(|pc| cache.is_past_prologue(memory, blob, pc));
        outcomes.push(("code offsets", is_in_order && has_prologue == [Some(false), Some(true)]));

        if let Some(reader) = &self.reader {
            let (entry, stubs) = (reader.entry_bci(memory, at)?, reader.stubs(memory, at)?);
            let is_entry =
                entry == NO_OSR || bytecodes.is_none_or(|code| (entry as u64) < code.end - code.start);
            outcomes.push(("entries and stubs", is_entry && (code..=handler).contains(&stubs)));
        }
        self.examine_pc_descs(blob, tier, code..end, outcomes)
    }

    /// The array is sorted, and has a sentinel at each end. The check takes the last entries, because calls to the
    /// runtime are at the end of a method's code.
    fn examine_pc_descs(
        &self,
        blob: Blob,
        tier: u8,
        code: Range<u64>,
        outcomes: &mut Outcomes,
    ) -> Option<()> {
        let (memory, cache) = (self.memory, &self.layout.code);
        let [first, end] = cache.pc_descs.each_ref().map(|section| section.find(memory, blob.address));
        let (first, count) = (first?, end?.checked_sub(first?)?.checked_div(cache.pc_desc_size)?);
        let read = |index: u64| {
            let field = |offset| memory.i32(first + index * cache.pc_desc_size + offset);
            Some((field(cache.pc_desc_pc)?, field(cache.pc_desc_scope)?))
        };
        let descs: Vec<_> =
            (count.saturating_sub(MAX_PC_DESCS).max(1)..count).map(read).collect::<Option<_>>()?;
        // The last sentinel is the size of the code and its constants, so the bound is the size of the whole blob.
        let is_in_blob =
            |&(pc, _): &(i32, i32)| u64::try_from(pc).is_ok_and(|pc| pc <= code.end - blob.address);
        let is_valid = read(0)? == (-1, 0)
            && descs.last().is_some_and(|&(_, scope)| scope == 0)
            && descs.is_sorted_by_key(|&(pc, _)| pc)
            && descs.iter().all(is_in_blob);
        outcomes.push(("PcDescs", is_valid));
        if !is_valid {
            return Some(());
        }
        let described = descs.iter().filter(|&&(_, scope)| scope != 0);
        // Code of tier 3 always has a call, with which it reports that its counters have overflowed.
        if tier == 3 {
            let has_call =
                described.clone().any(|&(pc, _)| cache.follows_call(memory, code.start + pc as u64));
            outcomes.push(("call sites", has_call));
        }
        let scopes: BTreeSet<i32> = described.map(|&(_, scope)| scope).collect();
        // Only a few scopes count, so that one odd method cannot outweigh the others.
        let stride = scopes.len().div_ceil(4).max(1);
        scopes.into_iter().step_by(stride).for_each(|scope| self.examine_scope(blob, scope as u64, outcomes));
        Some(())
    }

    fn examine_scope(&self, blob: Blob, scope: u64, outcomes: &mut Outcomes) {
        let (mut is_caller, mut are_invokes) = (false, None);
        let chain = self.layout.code.for_each_scope(self.memory, blob, scope, |method, bci, _| {
            let bytecodes = self.bytecodes(method)?;
            let at = Some(bytecodes.start + u64::from(bci)).filter(|at| bytecodes.contains(at))?;
            if std::mem::replace(&mut is_caller, true) {
                are_invokes = Some(are_invokes != Some(false) && may_be_invoke(self.memory.u8(at)?));
            }
            Some(())
        });
        outcomes.push(("scopes", chain.is_some()));
        outcomes.extend(are_invokes.map(|are_invokes| (INLINED_CALLS, are_invokes)));
    }

    /// Returns `None` unless `address` is that of a method.
    fn bytecodes(&self, address: u64) -> Option<Range<u64>> {
        let methods = &self.layout.methods;
        let method = methods.at(self.memory, address)?;
        methods.names(self.memory, &method).and(methods.bytecodes(self.memory, &method))
    }
}
