//! Builds the stack walker's [`Layout`] from VMStructs. If a field is missing, the error names it.

use anyhow::{Context, Result, ensure};
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::arch::frames::MethodEntry;
use jvmprof_sampler::hotspot::code::{CodeCacheLayout, CodeHeap};
use jvmprof_sampler::hotspot::method::MethodLayout;
use jvmprof_sampler::hotspot::thread::ThreadLayout;
use jvmprof_sampler::hotspot::{BlobSection, Layout};
use jvmprof_sampler::memory::Memory;

use super::structs::VmStructs;

/// Since this release, compressed streams contain no zero byte (JDK-8292758). VMStructs does not show that.
const FIRST_RELEASE_WITHOUT_ZERO_BYTES: u32 = 20;
const UNREADABLE: &str = "its VMStructs tables point to unmapped memory";

pub(super) fn read(structs: &VmStructs, memory: &impl Memory, release: u32) -> Result<Layout> {
    let streams_avoid_zero = release >= FIRST_RELEASE_WITHOUT_ZERO_BYTES;
    let mut layout = Layout {
        code: code_cache(structs, memory, streams_avoid_zero)?,
        methods: methods(structs, streams_avoid_zero)?,
        threads: threads(structs)?,
        interpreter: 0..0,
        method_entries: std::array::from_fn(|_| MethodEntry::default()),
        call_stub_return: pointer(structs, memory, 0, "StubRoutines::_call_stub_return_address")?,
        heap: None,
        continuations: None,
    };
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

pub(super) fn code_heaps(structs: &VmStructs, memory: &impl Memory) -> Result<Vec<CodeHeap>> {
    let addresses = match structs.field("CodeCache::_heap") {
        Some(_) => vec![pointer(structs, memory, 0, "CodeCache::_heap")?],
        None => {
            let list = pointer(structs, memory, 0, "CodeCache::_heaps")?;
            let len =
                memory.i32(list + structs.required("GrowableArrayBase::_len|GenericGrowableArray::_len")?);
            let first = pointer(structs, memory, list, "GrowableArray<int>::_data")?;
            let heaps =
                (0..len.context(UNREADABLE)? as u64).map(|index| memory.pointer(first + index * WORD));
            heaps.collect::<Option<_>>().context(UNREADABLE)?
        }
    };
    let heap = |heap: u64| {
        let bound = |space, end| pointer(structs, memory, heap + structs.required(space)?, end);
        let (low, high) = ("VirtualSpace::_low_boundary", "VirtualSpace::_high_boundary");
        Ok(CodeHeap {
            code: bound("CodeHeap::_memory", low)?..bound("CodeHeap::_memory", high)?,
            segment_map: bound("CodeHeap::_segmap", low)?,
            segment_shift: memory
                .i32(heap + structs.required("CodeHeap::_log2_segment_size")?)
                .context(UNREADABLE)? as u32,
        })
    };
    addresses.into_iter().map(heap).collect()
}

/// Returns the first of `alternatives` whose fields all exist. Each has a base pointer, or "" for the blob itself, and
/// the offsets to add.
fn place(structs: &VmStructs, alternatives: &[(&'static str, &[&'static str])]) -> Result<BlobSection> {
    let resolve = |&(pointer, offsets): &(&'static str, &[&'static str])| {
        let mut place = BlobSection { pointer: None, offsets: [None; 2] };
        if !pointer.is_empty() {
            place.pointer = Some(structs.required(pointer)?);
        }
        for (slot, name) in place.offsets.iter_mut().zip(offsets) {
            *slot = Some(structs.integer(name)?);
        }
        Ok(place)
    };
    alternatives
        .iter()
        .map(resolve)
        .reduce(Result::or)
        .context("no field is known for a section of compiled methods")?
}

fn code_cache(
    structs: &VmStructs,
    memory: &impl Memory,
    streams_avoid_zero: bool,
) -> Result<CodeCacheLayout> {
    const IMMUTABLE: &str = "nmethod::_immutable_data";
    let (field, place) = (|name| structs.required(name), |alternatives| place(structs, alternatives));
    let mut heaps: [CodeHeap; 4] = Default::default();
    let found = code_heaps(structs, memory)?;
    ensure!(found.len() <= heaps.len(), "it has {} code heaps", found.len());
    heaps[..found.len()].clone_from_slice(&found);

    let scopes = place(&[
        (IMMUTABLE, &["nmethod::_scopes_data_offset"]),
        ("CompiledMethod::_scopes_data_begin", &[]),
        ("", &["nmethod::_scopes_data_offset"]),
    ])?;
    // The `PcDesc` array ends where the next section begins.
    let (pc_descs, metadata) = if structs.field(IMMUTABLE).is_some() {
        let metadata = place(&[
            ("CodeBlob::_mutable_data", &["CodeBlob::_relocation_size"]),
            ("", &["CodeBlob::_data_offset", "nmethod::_metadata_offset"]),
        ]);
        ([place(&[(IMMUTABLE, &["nmethod::_scopes_pcs_offset"])])?, scopes], metadata?)
    } else {
        let end = place(&[("", &["nmethod::_dependencies_offset"])])?;
        (
            [place(&[("", &["nmethod::_scopes_pcs_offset"])])?, end],
            place(&[("", &["nmethod::_metadata_offset"])])?,
        )
    };
    let deopt_handler = place(&[
        ("CompiledMethod::_deopt_handler_begin", &[]),
        ("", &["nmethod::_deopt_handler_offset|nmethod::_deoptimize_offset"]),
    ]);
    let for_method_handles = place(&[
        ("CompiledMethod::_deopt_mh_handler_begin", &[]),
        ("", &["nmethod::_deopt_mh_handler_offset|nmethod::_deoptimize_mh_offset"]),
    ]);
    Ok(CodeCacheLayout {
        heaps,
        block_header: structs.required_size("HeapBlock")?,
        block_used: field("HeapBlock::Header::_used")?,
        name: field("CodeBlob::_name")?,
        size: field("CodeBlob::_size")?,
        header_size: structs.integer("CodeBlob::_header_size")?,
        frame_words: field("CodeBlob::_frame_size")?,
        frame_complete: field("CodeBlob::_frame_complete_offset")?,
        code: place(&[("CodeBlob::_code_begin", &[]), ("", &["CodeBlob::_code_offset"])])?,
        compiled_header_size: structs.required_size("nmethod")?,
        method: field("nmethod::_method|CompiledMethod::_method")?,
        compile_id: field("nmethod::_compile_id")?,
        tier: field("nmethod::_comp_level")?,
        pc_descs,
        pc_desc_size: structs.required_size("PcDesc")?,
        pc_desc_pc: field("PcDesc::_pc_offset")?,
        pc_desc_scope: field("PcDesc::_scope_decode_offset")?,
        scopes,
        metadata,
        deopt_handlers: [Some(deopt_handler?), for_method_handles.ok()],
        original_pc: field("nmethod::_orig_pc_offset")?,
        streams_avoid_zero,
    })
}

fn methods(structs: &VmStructs, streams_avoid_zero: bool) -> Result<MethodLayout> {
    let field = |name| structs.required(name);
    let has_lines = "ConstMethod::_has_linenumber_table|ConstMethodFlags::_misc_has_linenumber_table";
    Ok(MethodLayout {
        access_flags: field("Method::_access_flags")?,
        const_method: field("Method::_constMethod")?,
        bytecodes: structs.required_size("ConstMethod")?,
        code_size: field("ConstMethod::_code_size")?,
        flags: field("ConstMethod::_flags|ConstMethod::_flags._flags")?,
        has_lines: structs.constant(has_lines)? as u16,
        name_index: field("ConstMethod::_name_index")?,
        descriptor_index: field("ConstMethod::_signature_index")?,
        pool: field("ConstMethod::_constants")?,
        pool_entries: structs.required_size("ConstantPool")?,
        pool_holder: field("ConstantPool::_pool_holder")?,
        class_name: field("Klass::_name")?,
        symbol_length: field("Symbol::_length")?,
        symbol_body: field("Symbol::_body")?,
        streams_avoid_zero,
    })
}

fn threads(structs: &VmStructs) -> Result<ThreadLayout> {
    let field = |name| structs.required(name);
    let path = |names: [&'static str; 3]| {
        let [first, second, third] = names.map(|name| structs.field(name));
        Some([first?, second?, third?])
    };
    Ok(ThreadLayout {
        stack_base: field("JavaThread::_stack_base|Thread::_stack_base")?,
        stack_size: field("JavaThread::_stack_size|Thread::_stack_size")?,
        state: field("JavaThread::_thread_state")?,
        in_java: structs.constant("_thread_in_Java")? as i32,
        anchor: field("JavaThread::_anchor")?,
        anchor_sp: field("JavaFrameAnchor::_last_Java_sp")?,
        anchor_pc: field("JavaFrameAnchor::_last_Java_pc")?,
        anchor_fp: field("JavaFrameAnchor::_last_Java_fp")?,
        call_wrapper: structs.constant("frame::entry_frame_call_wrapper_offset")? * WORD as i64,
        call_wrapper_anchor: field("JavaCallWrapper::_anchor")?,
        deoptimization: path([
            "JavaThread::_vframe_array_head",
            "vframeArray::_original",
            "vframeArray::_caller",
        ]),
        compiled_method: path(["CompilerThread::_env", "ciEnv::_task", "CompileTask::_method"]),
    })
}

/// The interpreter is a queue of codelets, each with its size and a description in front.
fn add_interpreter(structs: &VmStructs, memory: &impl Memory, layout: &mut Layout) -> Result<()> {
    let queue = pointer(structs, memory, 0, "AbstractInterpreter::_code")?;
    let mut codelet = pointer(structs, memory, queue, "StubQueue::_stub_buffer")?;
    let len = memory.i32(queue + structs.required("StubQueue::_queue_end")?).context(UNREADABLE)?;
    layout.interpreter = codelet..codelet + len as u64;
    let mut entries = layout.method_entries.iter_mut();
    while codelet < layout.interpreter.end {
        let size =
            memory.i32(codelet + structs.required("InterpreterCodelet::_size")?).filter(|&size| size > 0);
        let end = codelet + size.context("its interpreter cannot be read")? as u64;
        if memory
            .matches(pointer(structs, memory, codelet, "InterpreterCodelet::_description")?, b"method entry")
        {
            *entries.next().context("its interpreter has too many entries")? =
                MethodEntry::new(memory, codelet..end);
        }
        codelet = end;
    }
    ensure!(entries.len() < 64, "its interpreter has no method entry");
    Ok(())
}
