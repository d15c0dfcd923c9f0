//! The figures of a heap dump, which `jvmprof-heap` computes, and their join with allocation stacks.

mod allocation;
mod figures;
mod path;

pub use figures::*;
pub use path::{Link, Path, Step, Target};
