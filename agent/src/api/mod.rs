//! The commands that the application gives itself: through our Java API, or through async-profiler's Java and C APIs.

pub mod async_profiler_java;
mod c;
mod execute;
mod own_java;
