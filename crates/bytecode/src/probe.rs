//! What is added to a method.

/// A method with a probe does this:
///
/// ```java
/// long start = calls_enter ? Probe.enter(id) : System.nanoTime();
/// try { /* its own code */ } finally { Probe.exit(start, id); }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub id: i32,
    pub calls_enter: bool,
}
