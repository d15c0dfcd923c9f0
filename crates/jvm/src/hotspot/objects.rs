//! The part of the walker's layout that is about Java objects, and so needs a JVM that has started.

use std::ffi::CStr;

use anyhow::{Context, Result, ensure};
use jni::JNIEnv;
use jni::objects::{JClass, JObject};
use jvmprof_sampler::arch::frames::continuation_entry_offset;
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::hotspot::heap::{ChunkBottom, Compression, ContinuationLayout, HeapLayout, Relocation};
use jvmprof_sampler::memory::Memory;

use super::flags::Flag;
use super::structs::VmStructs;
use crate::java::ClearException;
use crate::releases::RETURN_BARRIER_STUBS;
use crate::stubs::Stubs;

fn is_on(structs: &VmStructs, flag: &str) -> Option<bool> {
    Flag::find(structs, flag).map(|flag| flag.is_on())
}

pub(super) fn heap(structs: &VmStructs, memory: &impl Memory) -> Option<HeapLayout> {
    let compression = |flag, base, shift| {
        if is_on(structs, flag) == Some(false) {
            return Some(None);
        }
        let (base, shift) = (memory.word(structs.field(base)?)?, memory.i32(structs.field(shift)?)?);
        Some(Some(Compression { base, shift: shift as u32 }))
    };
    let moving = if is_on(structs, "UseShenandoahGC") == Some(true) {
        Relocation::ForwardingPointer
    } else if is_on(structs, "UseZGC") == Some(true)
        && structs.field("ZGlobalsForVMStructs::_ZPointerLoadShift").is_some()
        && is_on(structs, "ZGenerational") != Some(false)
    {
        Relocation::ColouredPointer
    } else {
        Relocation::Direct
    };
    let has_compact_headers = is_on(structs, "UseCompactObjectHeaders") == Some(true);
    Some(HeapLayout {
        references: compression("UseCompressedOops", "CompressedOops::_base", "CompressedOops::_shift")?,
        classes: compression(
            "UseCompressedClassPointers",
            "CompressedKlassPointers::_base",
            "CompressedKlassPointers::_shift",
        )?,
        class_in_header: if has_compact_headers {
            Some(structs.constant("markWord::klass_shift").ok()? as u32)
        } else {
            None
        },
        moving,
    })
}

/// The offsets of a `JavaThread`'s two thread objects, and of the size of a class's instances.
pub(super) fn continuation_fields(structs: &VmStructs) -> Result<[u64; 3]> {
    structs.all(["JavaThread::_threadObj", "JavaThread::_vthread", "Klass::_layout_helper"])
}

/// Returns `None` if this JVM has no continuations. The JVM must have reported its stubs.
pub(super) fn continuations<'local>(
    structs: &VmStructs,
    find_class: impl Fn(&JNIEnv<'local>, &CStr) -> Option<JObject<'local>>,
    memory: &impl Memory,
    layout: &Layout,
    env: &mut JNIEnv<'local>,
    stubs: &Stubs,
) -> Result<Option<ContinuationLayout>> {
    if is_on(structs, "VMContinuations") != Some(true) {
        return Ok(None);
    }
    ensure!(layout.heap.is_some(), "its VMStructs tables do not say how references are compressed");
    let [carrier, current, instance_size] = continuation_fields(structs)?;
    let exported = |field| memory.pointer(structs.field(field)?);
    let return_barrier =
        exported("StubRoutines::_cont_returnBarrier").or_else(|| stubs.start_of(RETURN_BARRIER_STUBS));
    let return_barrier = return_barrier.context("it reports no return barrier")?;
    env.ensure_local_capacity(64)?;
    let class = JClass::from(find_class(env, c"jdk/internal/misc/Unsafe").context("it has no Unsafe")?);
    let the_unsafe = env
        .get_static_field(class, "theUnsafe", "Ljdk/internal/misc/Unsafe;")
        .or_clear(env)
        .context("it has no Unsafe")?
        .l()?;
    let bytes = env.find_class("[B").or_clear(env)?;
    let array_bytes =
        env.call_method(&the_unsafe, "arrayBaseOffset0", "(Ljava/lang/Class;)I", &[(&bytes).into()]);
    let array_bytes = array_bytes.or_clear(env).context("cannot find the base offset of arrays")?.i()? as u64;
    let mut field = |class: &CStr, name: &str| {
        let missing = || format!("{class:?} has no field {name:?}");
        let (class, name) =
            (find_class(env, class).with_context(missing)?, env.new_string(name).or_clear(env)?);
        let descriptor = "(Ljava/lang/Class;Ljava/lang/String;)J";
        let offset =
            env.call_method(&the_unsafe, "objectFieldOffset", descriptor, &[(&class).into(), (&name).into()]);
        anyhow::Ok(offset.or_clear(env).with_context(missing)?.j()? as u64)
    };
    let (thread, string, chunk) = (c"java/lang/Thread", c"java/lang/String", c"jdk/internal/vm/StackChunk");
    Ok(Some(ContinuationLayout {
        return_barrier,
        stubs: layout
            .code
            .blob_at(memory, return_barrier)
            .context("the return barrier is outside the code cache")?
            .address,
        entry: structs
            .field("JavaThread::_cont_entry")
            .or_else(|| continuation_entry_offset(memory, return_barrier))
            .context("the code of the return barrier is not recognised")?,
        carrier,
        current,
        current_for_jvmti: structs.field("JavaThread::_jvmti_vthread"),
        instance_size,
        thread_id: field(thread, "tid")?,
        thread_name: field(thread, "name")?,
        string_bytes: field(string, "value")?,
        string_coder: field(string, "coder")?,
        array_bytes,
        continuation_of_thread: field(c"java/lang/VirtualThread", "cont")?,
        target: field(c"jdk/internal/vm/Continuation", "target")?,
        tail: field(c"jdk/internal/vm/Continuation", "tail")?,
        chunk_parent: field(chunk, "parent")?,
        chunk_size: field(chunk, "size")?,
        chunk_sp: field(chunk, "sp")?,
        chunk_bottom: field(chunk, "bottom")
            .map(ChunkBottom::Field)
            .or_else(|_| field(chunk, "argsize").map(ChunkBottom::BeforeArguments))?,
    }))
}
