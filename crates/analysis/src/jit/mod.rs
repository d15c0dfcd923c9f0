//! What the JIT compilers did, and what that cost. [`Findings`] holds all figures of one run.

mod entries;
mod findings;
mod notes;
mod ranking;
mod succession;
mod tiers;
mod totals;

pub use entries::{CompilationEntry, DeoptEntry};
pub use findings::{Findings, History, Step, method_matcher, ranked_across};
pub use notes::Note;
pub use ranking::{Criterion, RankDetail, Ranked};
pub use tiers::{PART_COUNT, Parts};
pub use totals::{CodeCache, Queue, TierTotals};
