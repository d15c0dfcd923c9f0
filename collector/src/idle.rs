//! Telling a worker that waits for a task from a thread that waits for a lock.

use jvmprof_profile::Method;

/// The ends of class names, so that copies in other packages count too, and their methods.
const WAITING_FOR_WORK: [(&str, &str); 7] = [
    ("/ThreadPoolExecutor", "getTask"),
    ("/ForkJoinPool", "awaitWork"),
    ("/DelayScheduler", "loop"),
    ("java/lang/ref/ReferenceQueue", "remove"),
    ("/QueuedThreadPool$Runner", "idleJobPoll"),
    ("/ReservedThreadExecutor$ReservedThread", "waitForTask"),
    ("/SingleThreadEventExecutor", "takeTask"),
];

pub(crate) fn waits_for_work(method: &Method) -> bool {
    WAITING_FOR_WORK.iter().any(|&(class, name)| *method.name == *name && method.owner.ends_with(class))
}
