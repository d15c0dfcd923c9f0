//! Distinguishes an idle worker, which waits for a task, from a thread that waits for a contended lock.

use crate::method::Method;

/// The methods in which workers wait for tasks. Classes are matched by suffix, so that shaded copies match too.
const IDLE_WORKER_METHODS: [(&str, &str); 6] = [
    ("/ThreadPoolExecutor", "getTask"),
    ("/DelayScheduler", "loop"),
    ("java/lang/ref/ReferenceQueue", "remove"),
    ("/QueuedThreadPool$Runner", "idleJobPoll"),
    ("/ReservedThreadExecutor$ReservedThread", "waitForTask"),
    ("/SingleThreadEventExecutor", "takeTask"),
];

/// Idle workers of this pool park with the pool as their blocker, and on some JDKs no method identifies that wait.
pub const POOL: &str = "java/util/concurrent/ForkJoinPool";

pub fn waits_for_work(method: &Method) -> bool {
    IDLE_WORKER_METHODS.iter().any(|&(class, name)| *method.name == *name && method.owner.ends_with(class))
}
