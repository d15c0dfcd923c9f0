//! Builds the stack walker's [`Layout`] from VMStructs. If a field is missing, the error names it.

use anyhow::{Context, Result, ensure};
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::arch::frames::{CALL_WRAPPER, MethodEntry};
use jvmprof_sampler::hotspot::code::{CodeCacheLayout, CodeHeap};
use jvmprof_sampler::hotspot::method::MethodLayout;
use jvmprof_sampler::hotspot::thread::ThreadLayout;
use jvmprof_sampler::hotspot::{BlobSection, Layout};
use jvmprof_sampler::memory::Memory;

use super::structs::VmStructs;
use crate::releases::{self, Section, SectionPlace};

const UNREADABLE: &str = "its interpreter cannot be read";

const CALL_STUB_RETURN: &str = "StubRoutines::_call_stub_return_address";

/// Checks that the tables have every entry that [`read`] needs. Unlike that, it works before the JVM has started.
pub(super) fn check_tables(structs: &VmStructs) -> Result<()> {
    code_cache(structs)?;
    methods(structs)?;
    threads(structs)?;
    CodeHeapFields::of(structs)?;
    interpreter_fields(structs)?;
    structs.required(CALL_STUB_RETURN).map(drop)
}

pub(super) fn read(structs: &VmStructs, memory: &impl Memory) -> Result<Layout> {
    let mut layout = Layout {
        code: code_cache(structs)?,
        methods: methods(structs)?,
        threads: threads(structs)?,
        interpreter: 0..0,
        method_entries: std::array::from_fn(|_| MethodEntry::default()),
        call_stub_return: pointer(structs, memory, 0, CALL_STUB_RETURN)?,
        heap: None,
        continuations: None,
    };
    let heaps = CodeHeapFields::of(structs)?.read(memory).context("its code heaps cannot be read")?;
    ensure!(heaps.len() <= layout.code.heaps.len(), "it has {} code heaps", heaps.len());
    layout.code.heaps[..heaps.len()].clone_from_slice(&heaps);
    add_interpreter(structs, memory, &mut layout)?;
    Ok(layout)
}

/// Reads the pointer in a field of `owner`, or in a static field if `owner` is 0.
pub(super) fn pointer(
    structs: &VmStructs,
    memory: &impl Memory,
    owner: u64,
    field: &'static str,
) -> Result<u64> {
    memory.pointer(owner + structs.required(field)?).with_context(|| format!("{field} is not set"))
}

/// Returns the elements of an `Array` of pointers, which has its length in its first word.
pub(super) fn metadata_array(memory: &impl Memory, array: u64) -> impl Iterator<Item = u64> {
    let len = memory.u16(array).unwrap_or(0);
    (1..=u64::from(len)).map_while(move |index| memory.pointer(array.wrapping_add(index * WORD)))
}

enum CodeHeapList {
    /// The address of the pointer to JDK 8's only heap.
    Single(u64),
    /// The address of the pointer to a `GrowableArray`, and the offsets of its length and its elements.
    Array([u64; 3]),
}

pub(super) struct CodeHeapFields {
    list: CodeHeapList,
    of_heap: [u64; 5],
}

impl CodeHeapFields {
    pub fn of(structs: &VmStructs) -> Result<Self> {
        let list = match structs.field("CodeCache::_heap") {
            Some(heap) => CodeHeapList::Single(heap),
            None => CodeHeapList::Array(structs.all([
                "CodeCache::_heaps",
                "GrowableArrayBase::_len",
                "GrowableArray<int>::_data",
            ])?),
        };
        let of_heap = structs.all([
            "CodeHeap::_memory",
            "CodeHeap::_segmap",
            "CodeHeap::_log2_segment_size",
            "VirtualSpace::_low_boundary",
            "VirtualSpace::_high_boundary",
        ])?;
        Ok(Self { list, of_heap })
    }

    pub fn read(&self, memory: &impl Memory) -> Option<Vec<CodeHeap>> {
        let (first, len) = match self.list {
            CodeHeapList::Single(pointer) => (pointer, 1),
            CodeHeapList::Array([array, len, elements]) => {
                let array = memory.pointer(array)?;
                (memory.pointer(array + elements)?, memory.u8(array + len)?.into())
            }
        };
        let [code, segment_map, shift, low, high] = self.of_heap;
        let heap = |index: u64| {
            let heap = memory.pointer(first + index * WORD)?;
            Some(CodeHeap {
                code: memory.pointer(heap + code + low)?..memory.pointer(heap + code + high)?,
                segment_map: memory.pointer(heap + segment_map + low)?,
                segment_shift: memory.i32(heap + shift).filter(|shift| (0..32).contains(shift))? as u32,
            })
        };
        (0..len).map(heap).collect()
    }
}

fn section(structs: &VmStructs, places: Section) -> Result<BlobSection> {
    let resolve = |place: &SectionPlace| {
        let pointer = place.base.map(|base| structs.required(base)).transpose()?;
        let mut section = BlobSection { pointer, offsets: [None; 2] };
        for (slot, name) in section.offsets.iter_mut().zip(place.offsets) {
            *slot = Some(structs.integer(name)?);
        }
        Ok(section)
    };
    let possible = places.iter().filter(|place| structs.release <= place.until);
    possible.map(resolve).reduce(Result::or).context("no field is known for a section of compiled methods")?
}

/// The result has no code heaps yet.
fn code_cache(structs: &VmStructs) -> Result<CodeCacheLayout> {
    let (field, section) = (|name| structs.required(name), |places| section(structs, places));
    Ok(CodeCacheLayout {
        heaps: Default::default(),
        block_header: structs.required_size("HeapBlock")?,
        block_used: field("HeapBlock::Header::_used")?,
        name: field("CodeBlob::_name")?,
        size: field("CodeBlob::_size")?,
        header_size: structs.integer("CodeBlob::_header_size")?,
        frame_words: field("CodeBlob::_frame_size")?,
        frame_complete: field("CodeBlob::_frame_complete_offset")?,
        code: section(releases::CODE)?,
        compiled_header_size: structs.required_size("nmethod")?,
        method: field("nmethod::_method")?,
        compile_id: field("nmethod::_compile_id")?,
        tier: field("nmethod::_comp_level")?,
        pc_descs: [section(releases::PC_DESCS)?, section(releases::AFTER_PC_DESCS)?],
        pc_desc_size: structs.required_size("PcDesc")?,
        pc_desc_pc: field("PcDesc::_pc_offset")?,
        pc_desc_scope: field("PcDesc::_scope_decode_offset")?,
        scopes: section(releases::SCOPES)?,
        metadata: section(releases::METADATA)?,
        deopt_handlers: [
            Some(section(releases::DEOPT_HANDLER)?),
            section(releases::METHOD_HANDLE_DEOPT_HANDLER).ok(),
        ],
        original_pc: field("nmethod::_orig_pc_offset")?,
        streams_avoid_zero: structs.release.streams_avoid_zero(),
    })
}

pub(super) fn methods(structs: &VmStructs) -> Result<MethodLayout> {
    let field = |name| structs.required(name);
    Ok(MethodLayout {
        access_flags: field("Method::_access_flags")?,
        const_method: field("Method::_constMethod")?,
        bytecodes: structs.required_size("ConstMethod")?,
        code_size: field("ConstMethod::_code_size")?,
        flags: field("ConstMethod::_flags._flags")?,
        has_lines: structs.constant("ConstMethodFlags::_misc_has_linenumber_table")? as u16,
        name_index: field("ConstMethod::_name_index")?,
        descriptor_index: field("ConstMethod::_signature_index")?,
        pool: field("ConstMethod::_constants")?,
        pool_entries: structs.required_size("ConstantPool")?,
        pool_holder: field("ConstantPool::_pool_holder")?,
        class_name: field("Klass::_name")?,
        symbol_length: field("Symbol::_length")?,
        symbol_body: field("Symbol::_body")?,
        streams_avoid_zero: structs.release.streams_avoid_zero(),
    })
}

fn threads(structs: &VmStructs) -> Result<ThreadLayout> {
    let field = |name| structs.required(name);
    let path = |names: [&'static str; 3]| structs.all(names).ok();
    Ok(ThreadLayout {
        stack_base: field("JavaThread::_stack_base")?,
        stack_size: field("JavaThread::_stack_size")?,
        state: field("JavaThread::_thread_state")?,
        in_java: structs.constant("_thread_in_Java")? as i32,
        anchor: field("JavaThread::_anchor")?,
        anchor_sp: field("JavaFrameAnchor::_last_Java_sp")?,
        anchor_pc: field("JavaFrameAnchor::_last_Java_pc")?,
        anchor_fp: field("JavaFrameAnchor::_last_Java_fp")?,
        call_wrapper: structs
            .constant("frame::entry_frame_call_wrapper_offset")
            .map_or(-(CALL_WRAPPER as i64), |slot| slot * WORD as i64),
        call_wrapper_anchor: field("JavaCallWrapper::_anchor")?,
        deoptimization: path([
            "JavaThread::_vframe_array_head",
            "vframeArray::_original",
            "vframeArray::_caller",
        ]),
        compiled_method: path(["CompilerThread::_env", "ciEnv::_task", "CompileTask::_method"]),
    })
}

fn interpreter_fields(structs: &VmStructs) -> Result<[u64; 5]> {
    structs.all([
        "AbstractInterpreter::_code",
        "StubQueue::_stub_buffer",
        "StubQueue::_queue_end",
        "InterpreterCodelet::_size",
        "InterpreterCodelet::_description",
    ])
}

/// The interpreter is a queue of codelets, each with its size and a description in front.
fn add_interpreter(structs: &VmStructs, memory: &impl Memory, layout: &mut Layout) -> Result<()> {
    let [queue, buffer, queue_end, size, description] = interpreter_fields(structs)?;
    let queue = memory.pointer(queue).context(UNREADABLE)?;
    let mut codelet = memory.pointer(queue + buffer).context(UNREADABLE)?;
    layout.interpreter = codelet..codelet + memory.bytes(queue + queue_end, 4).context(UNREADABLE)?;
    let mut entries = layout.method_entries.iter_mut();
    while codelet < layout.interpreter.end {
        let end = codelet + memory.i32(codelet + size).filter(|&size| size > 0).context(UNREADABLE)? as u64;
        if memory.matches(memory.pointer(codelet + description).context(UNREADABLE)?, b"method entry") {
            *entries.next().context("its interpreter has too many entries")? =
                MethodEntry::new(memory, codelet..end);
        }
        codelet = end;
    }
    ensure!(entries.len() < 64, "its interpreter has no method entry");
    Ok(())
}
