//! Classifies stacks by their frames: application, JIT, GC, other VM work, kernel, or idle.

use jvmprof_model::{Frame, Method, MethodKind, SampleKind, idle};

use crate::profile::{Account, Profile, Trace};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Application,
    Jit,
    Gc,
    OtherVm,
    Kernel,
}

pub(crate) const ACC_NATIVE: u16 = 0x100;

/// The prefixes of the HotSpot functions that identify compiler threads and, below, GC work.
const COMPILER_PREFIXES: [&str; 4] =
    ["CompileBroker::", "C2Compiler::", "Compiler::compile_method", "Compile::"];
const GC_PREFIXES: [&str; 17] = [
    "WorkerThread::run",
    "GangWorker::",
    "GCTaskThread::",
    "ConcurrentGCThread::",
    "ConcurrentMarkThread::",
    "ConcurrentG1RefineThread::",
    "ConcurrentMarkSweepThread::",
    "G1CollectedHeap::do_",
    "VM_G1",
    "VM_GC",
    "VM_Gen",
    "VM_Serial",
    "VM_Parallel",
    "VM_Z",
    "VM_X",
    "VM_Shenandoah",
    "VM_CGC",
];
/// The methods in which the JDK's service threads wait for work, and servers for clients. Classes are matched by
/// suffix.
const IDLE_SERVICE_METHODS: [(&str, &str); 6] = [
    ("/Reference", "waitForReferencePendingList"),
    ("/VirtualThread", "takeVirtualThreadListToUnblock"),
    ("/ForkJoinPool", "awaitWork"),
    ("/SelectorImpl", "lockAndDoSelect"),
    ("/ServerSocket", "accept"),
    ("/ServerSocketChannelImpl", "accept"),
];
/// Service loops that also run tasks. Their thread is idle only while the loop itself waits.
const SERVICE_LOOPS: [(&str, &str); 5] = [
    ("/Reference", "tryHandlePending"),
    ("/Finalizer$FinalizerThread", "run"),
    ("/CleanerImpl", "run"),
    ("java/util/TimerThread", "mainLoop"),
    ("/catalina/core/StandardServer", "await"),
];
/// The classes through which a thread goes to sleep.
const WAIT_CLASSES: [&str; 4] = [
    "java/lang/Object",
    "java/lang/Thread",
    "java/lang/ref/ReferenceQueue",
    "java/lang/ref/NativeReferenceQueue",
];
/// The native functions that only pass an allocation or a lock on, by the start of their names.
const NATIVE_WRAPPERS: [&str; 14] = [
    "operator new",
    "os::malloc",
    "os::realloc",
    "permit_forbidden_function::",
    "AllocateHeap",
    "ReallocateHeap",
    "Arena::grow",
    "Chunk",
    "std::",
    "__gnu_cxx::",
    "__gthread_",
    "Mutex::lock",
    "Monitor::lock",
    "PlatformMutex::",
];
const BOX_CLASSES: [&str; 8] =
    ["Integer", "Long", "Double", "Float", "Short", "Byte", "Character", "Boolean"];

/// Whether a native function belongs to the JVM or the agent. Collapsed stacks lack libraries, so there any C++
/// function counts.
pub(crate) fn is_vm_code(method: &Method) -> bool {
    ["libjvm.so", "libprofiler.so"].contains(&&*method.owner)
        || method.owner.is_empty() && method.kind == MethodKind::Mangled
}

impl Role {
    /// Classifies a stack, whose `methods` are given leaf first.
    pub fn of<'a>(methods: impl Iterator<Item = &'a Method>) -> Self {
        let (mut role, mut is_on_top) = (Self::Application, true);
        for (depth, method) in methods.enumerate() {
            let has_prefix = |starts: &[&str]| starts.iter().any(|start| method.name.starts_with(start));
            match method.kind {
                MethodKind::Kernel if depth == 0 => return Self::Kernel,
                MethodKind::Java => is_on_top = false,
                _ if !is_vm_code(method) => {}
                _ if has_prefix(&COMPILER_PREFIXES) => return Self::Jit,
                _ if has_prefix(&GC_PREFIXES) => return Self::Gc,
                _ if is_on_top => role = Self::OtherVm,
                _ => {}
            }
        }
        role
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Application => "application",
            Self::Jit => "jit",
            Self::Gc => "gc",
            Self::OtherVm => "other_vm",
            Self::Kernel => "kernel",
        }
    }
}

/// The function that has asked for native memory or for a native lock. The leaf is always the profiler's hook.
pub(crate) fn native_site(profile: &Profile, trace: Trace) -> Option<Frame> {
    let is_wrapper =
        |frame: &Frame| NATIVE_WRAPPERS.iter().any(|start| profile.method(*frame).name.starts_with(start));
    profile.frames(trace).skip(1).find(|frame| !is_wrapper(frame)).or_else(|| profile.frames(trace).next())
}

/// The nearest frame of the application, or else of a library, or else of the JDK. `is_own` is indexed by method id.
pub(crate) fn application_frame(profile: &Profile, trace: Trace, is_own: &[bool]) -> Option<Frame> {
    let java = || profile.frames(trace).filter(|&frame| profile.method(frame).kind == MethodKind::Java);
    let own = java().find(|frame| is_own[frame.method.0 as usize]);
    own.or_else(|| java().find(|&frame| !profile.method(frame).is_in_jdk())).or_else(|| java().next())
}

fn is_box(class: &Method) -> bool {
    class.name.strip_prefix("java.lang.").is_some_and(|name| BOX_CLASSES.contains(&name))
}

/// Whether the sample is of an idle thread: one that waits for work, parks without a blocker, or has no Java frame.
pub(crate) fn is_idle_wait(profile: &Profile, account: &Account, trace: Trace) -> bool {
    if account.metric.kind != SampleKind::Lock && !trace.is_asleep {
        return false;
    }
    let lock = trace.class.map(|class| profile.method(Frame::of(class)));
    let methods = profile.frames(trace).map(|frame| profile.method(frame));
    let java: Vec<_> = methods.filter(|method| method.kind == MethodKind::Java).collect();
    let is_among = |method: &Method, methods: &[(&str, &str)]| {
        methods.iter().any(|&(class, name)| *method.name == *name && method.owner.ends_with(class))
    };
    let waiter = java.iter().find(|method| !WAIT_CLASSES.contains(&&*method.owner));
    let parks_in_pool =
        java.iter().take(3).any(|method| *method.owner == *idle::POOL && *method.name == *"runWorker");
    lock.is_some_and(|lock| *lock.signature == *idle::POOL || lock.kind == MethodKind::Label)
        || java.is_empty()
        || parks_in_pool
        || java.iter().any(|method| idle::waits_for_work(method) || is_among(method, &IDLE_SERVICE_METHODS))
        || waiter.is_some_and(|method| is_among(method, &SERVICE_LOOPS))
}

/// The key of the part of the summary's split that a trace belongs to.
pub(crate) fn part_of(profile: &Profile, account: &Account, trace: Trace) -> Option<&'static str> {
    let is_boxing = || trace.class.is_some_and(|class| is_box(profile.method(Frame::of(class))));
    let methods = profile.frames(Trace { class: None, ..trace }).map(|frame| profile.method(frame));
    match account.metric.kind {
        SampleKind::Execution => Some(Role::of(methods).name()),
        SampleKind::Allocation | SampleKind::Live => Some(if is_boxing() { "boxing" } else { "other" }),
        SampleKind::Wall if !trace.is_asleep => Some("running"),
        _ if is_idle_wait(profile, account, trace) => Some("idle"),
        SampleKind::Wall | SampleKind::Lock => Some("waiting"),
        _ => None,
    }
}
