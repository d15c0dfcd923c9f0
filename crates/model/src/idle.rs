//! Telling a worker that waits for a task from a thread that waits for a lock.

use crate::method::Method;

/// The ends of class names, so that copies in other packages count too, and their methods.
const IDLE_WORKER_METHODS: [(&str, &str); 6] = [
    ("/ThreadPoolExecutor", "getTask"),
    ("/DelayScheduler", "loop"),
    ("java/lang/ref/ReferenceQueue", "remove"),
    ("/QueuedThreadPool$Runner", "idleJobPoll"),
    ("/ReservedThreadExecutor$ReservedThread", "waitForTask"),
    ("/SingleThreadEventExecutor", "takeTask"),
];

/// Workers of this pool park for it, on some JDKs in no method of their own.
pub const POOL: &str = "java/util/concurrent/ForkJoinPool";

pub fn waits_for_work(method: &Method) -> bool {
    IDLE_WORKER_METHODS.iter().any(|&(class, name)| *method.name == *name && method.owner.ends_with(class))
}
