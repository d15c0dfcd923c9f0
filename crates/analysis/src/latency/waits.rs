//! Tells from a waiting thread's stack what it waits for.

use jvmprof_model::{Method, MethodKind};

use crate::profile::Profile;
use crate::roles::{self, ACC_NATIVE};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitFor {
    Io,
    Sleep,
    Lock,
    /// The result of a task. If other threads work for the same call meanwhile, their work is the cause.
    Task,
    Pool,
    /// The JVM itself, as at a safepoint. Pauses and stalls explain that better than the stack does.
    Jvm,
}

/// The prefixes of the JDK's classes, or of their methods, through which threads wait. The first row that matches any
/// frame decides, because a virtual thread's I/O or sleep is a park too.
const WAYS: [(WaitFor, &[(&str, &str)]); 5] = [
    (WaitFor::Io, &[("sun/nio/", ""), ("java/net/", ""), ("jdk/internal/net/", "")]),
    (WaitFor::Sleep, &[("java/lang/Thread", "sleep")]),
    (
        WaitFor::Lock,
        &[("java/util/concurrent/locks/Reentrant", ""), ("java/util/concurrent/locks/StampedLock", "")],
    ),
    (
        WaitFor::Task,
        &[
            ("java/util/concurrent/CompletableFuture", ""),
            ("java/util/concurrent/FutureTask", ""),
            ("java/util/concurrent/ForkJoinTask", ""),
            ("java/util/concurrent/CountDownLatch", ""),
            ("jdk/internal/misc/ThreadFlock", ""),
            ("java/lang/Thread", "join"),
        ],
    ),
    (WaitFor::Pool, &[("java/util/concurrent/", ""), ("java/lang/Object", "wait")]),
];

fn is_monitor_entry(method: &Method) -> bool {
    ["ObjectMonitor::", "monitorenter", "complete_monitor_locking"]
        .iter()
        .any(|part| method.name.contains(part))
}

/// `is_unmounted` says whether the stack is that of a virtual thread without a carrier.
pub(super) fn classify(profile: &Profile, leaf: u32, is_unmounted: bool) -> WaitFor {
    let methods = || profile.frames_from(leaf).map(|frame| profile.method(frame));
    let java = || methods().filter(|method| method.kind == MethodKind::Java);
    let in_jdk: Vec<_> = java().take_while(|method| method.is_in_jdk()).collect();
    let has = |&(class, name): &(&str, &str)| {
        in_jdk.iter().any(|method| method.owner.starts_with(class) && method.name.starts_with(name))
    };
    let mut natives = methods().take_while(|method| method.kind != MethodKind::Java);
    let is_in_native_method = java().next().is_some_and(|top| top.modifiers & ACC_NATIVE != 0);
    let parks_itself =
        in_jdk.last().is_some_and(|it| it.owner.ends_with("/LockSupport") && *it.name == *"parkNanos");
    let way = WAYS.iter().find(|(_, ways)| ways.iter().any(has)).map(|&(way, _)| way);
    match way.filter(|_| is_in_native_method || is_unmounted) {
        Some(_) if parks_itself => WaitFor::Sleep,
        Some(way) => way,
        None if is_in_native_method && !natives.any(roles::is_vm_code) => WaitFor::Io,
        None if is_in_native_method => WaitFor::Jvm,
        None if is_unmounted || natives.any(is_monitor_entry) => WaitFor::Lock,
        None => WaitFor::Jvm,
    }
}
