//! What is added to a method.

/// A method with a probe does this:
///
/// ```java
/// long start = Probe.enter(id);
/// try { /* its own code */ } finally { Probe.exit(start, id); }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub id: i32,
}
