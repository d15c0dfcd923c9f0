//! What differs between the JDK's releases. Support for a new release starts here.
//!
//! The readers in [`crate::hotspot`] know each VMStructs entry by one name, and each section of a compiled method by
//! one constant. If a release lacks an entry, the agent's warning names it: add its new name to `OTHER_NAMES`.

use std::fmt;

/// A feature release of the JDK, such as 8 or 27.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32);

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "JDK {}", self.0)
    }
}

/// The facts that no table of the JVM shows.
impl Release {
    /// The newest release that the tests run on.
    pub const NEWEST_TESTED: Self = Self(27);

    /// Whether JVMTI can sample allocations (JEP 331).
    pub fn has_heap_sampler(self) -> bool {
        self.0 >= 11
    }

    /// Whether the Flight Recorder's `jdk.ActiveSetting` has a duration, a thread and a stack.
    pub fn has_long_settings(self) -> bool {
        self.0 < 22
    }

    pub fn has_virtual_threads(self) -> bool {
        self.0 >= 21
    }

    /// Whether the Flight Recorder has a CPU time sampler of its own (JEP 509).
    pub fn has_cpu_time_sampler(self) -> bool {
        self.0 >= 25
    }

    /// Whether compressed streams contain no zero byte (JDK-8292758).
    pub(crate) fn streams_avoid_zero(self) -> bool {
        self.0 >= 20
    }

    /// The number of words before the length in a `CompileQueue`: the name, a lock until JDK 8, and the first, last and
    /// first stale task.
    pub(crate) fn words_before_queue_length(self) -> u64 {
        if self.0 <= 8 { 5 } else { 4 }
    }

    /// The method of `Class` that returns the protection domain. Until JDK 24 the public one asks the security
    /// manager, which may be the application's code.
    pub(crate) fn protection_domain_getter(self) -> &'static str {
        if self.0 < 24 { "getProtectionDomain0" } else { "getProtectionDomain" }
    }
}

/// The names under which JVMTI reports the continuations' return barrier. From JDK 27, VMStructs has its address.
pub(crate) const RETURN_BARRIER_STUBS: &[&str] = &[
    "Cont thaw return barrier",
    "cont return barrier",
    "cont_returnBarrier",
    "Stub Generator cont_returnBarrier_stub",
];

pub(crate) const OBJECT_CLASS: &str = "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]";

/// Each row has the name by which the readers know a VMStructs field, type or constant, and then one of its other
/// names. The comments give the releases that use the other name.
#[rustfmt::skip]
pub(crate) const OTHER_NAMES: &[(&str, &str)] = &[
    // JDK 8
    ("JVMFlag", "Flag"),
    ("JVMFlag::_addr", "Flag::_addr"),
    ("JVMFlag::_flags", "Flag::_flags"),
    ("JVMFlag::_name", "Flag::_name"),
    ("JVMFlag::flags", "Flag::flags"),
    ("JVMFlag::numFlags", "Flag::numFlags"),
    ("JavaThread::_stack_base", "Thread::_stack_base"),
    ("JavaThread::_stack_size", "Thread::_stack_size"),
    ("TenuredGeneration::_the_space", "OneContigSpaceCardGeneration::_the_space"),
    ("nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset"),
    ("nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset"),
    // JDK 8 and 11
    (OBJECT_CLASS, "SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]"),
    ("CompressedKlassPointers::_base", "Universe::_narrow_klass._base"),
    ("CompressedKlassPointers::_shift", "Universe::_narrow_klass._shift"),
    ("CompressedOops::_base", "Universe::_narrow_oop._base"),
    ("CompressedOops::_shift", "Universe::_narrow_oop._shift"),
    ("GrowableArrayBase::_len", "GenericGrowableArray::_len"),
    ("JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"),
    ("MutableSpace::_bottom", "ImmutableSpace::_bottom"),
    // JDK 8 to 17
    ("ConstMethod::_flags._flags", "ConstMethod::_flags"),
    ("ConstMethodFlags::_misc_has_linenumber_table", "ConstMethod::_has_linenumber_table"),
    // JDK 17 to 21
    ("CompressedKlassPointers::_base", "CompressedKlassPointers::_narrow_klass._base"),
    ("CompressedKlassPointers::_shift", "CompressedKlassPointers::_narrow_klass._shift"),
    // Until JDK 22
    ("ContiguousSpace::_bottom", "Space::_bottom"),
    ("SerialHeap::_old_gen", "GenCollectedHeap::_old_gen"),
    ("SerialHeap::_young_gen", "GenCollectedHeap::_young_gen"),
    ("nmethod::_method", "CompiledMethod::_method"),
    // Until JDK 23
    ("CompressedOops::_base", "CompressedOops::_narrow_oop._base"),
    ("CompressedOops::_shift", "CompressedOops::_narrow_oop._shift"),
    ("Thread::_osthread", "JavaThread::_osthread"),
    // From JDK 26
    ("nmethod::_deopt_handler_offset", "nmethod::_deopt_handler_entry_offset"),
];

/// One way to find a section of a compiled method.
pub(crate) struct SectionPlace {
    /// The last release in which the section may be here. In later ones these fields can have another meaning.
    pub until: Release,
    /// The field that points to the base, or `None` if the base is the blob itself.
    pub base: Option<&'static str>,
    /// The fields whose values are added to the base.
    pub offsets: &'static [&'static str],
}

/// The places of a section. The first place whose fields all exist applies.
pub(crate) type Section = &'static [SectionPlace];

const fn place(until: u32, base: Option<&'static str>, offsets: &'static [&'static str]) -> SectionPlace {
    SectionPlace { until: Release(until), base, offsets }
}

const CURRENT: u32 = u32::MAX;
const IMMUTABLE_DATA: Option<&str> = Some("nmethod::_immutable_data");

pub(crate) const CODE: Section =
    &[place(22, Some("CodeBlob::_code_begin"), &[]), place(CURRENT, None, &["CodeBlob::_code_offset"])];

pub(crate) const SCOPES: Section = &[
    place(CURRENT, IMMUTABLE_DATA, &["nmethod::_scopes_data_offset"]),
    place(22, Some("CompiledMethod::_scopes_data_begin"), &[]),
    place(8, None, &["nmethod::_scopes_data_offset"]),
];

pub(crate) const PC_DESCS: Section = &[
    place(CURRENT, IMMUTABLE_DATA, &["nmethod::_scopes_pcs_offset"]),
    place(22, None, &["nmethod::_scopes_pcs_offset"]),
];

/// The section that follows the `PcDesc` array.
pub(crate) const AFTER_PC_DESCS: Section = &[
    place(CURRENT, IMMUTABLE_DATA, &["nmethod::_scopes_data_offset"]),
    place(22, None, &["nmethod::_dependencies_offset"]),
];

pub(crate) const METADATA: Section = &[
    place(22, None, &["nmethod::_metadata_offset"]),
    place(24, None, &["CodeBlob::_data_offset", "nmethod::_metadata_offset"]),
    place(CURRENT, Some("CodeBlob::_mutable_data"), &["CodeBlob::_relocation_size"]),
];

/// The address with which deoptimisation replaces a return address.
pub(crate) const DEOPT_HANDLER: Section = &[
    place(22, Some("CompiledMethod::_deopt_handler_begin"), &[]),
    place(CURRENT, None, &["nmethod::_deopt_handler_offset"]),
];

/// The same for calls of method handles, which have a handler of their own until JDK 25.
pub(crate) const METHOD_HANDLE_DEOPT_HANDLER: Section = &[
    place(22, Some("CompiledMethod::_deopt_mh_handler_begin"), &[]),
    place(25, None, &["nmethod::_deopt_mh_handler_offset"]),
];

/// The ways from Shenandoah's heap to its count of used bytes: a pointer to follow, if any, and the field.
pub(crate) const SHENANDOAH_USED: &[(Option<&str>, &str)] = &[
    // Until JDK 23
    (None, "ShenandoahHeap::_used"),
    // JDK 24 and 25
    (Some("ShenandoahHeap::_global_generation"), "ShenandoahGeneration::_used"),
    // From JDK 26
    (Some("ShenandoahHeap::_free_set"), "ShenandoahFreeSet::_total_global_used"),
];
