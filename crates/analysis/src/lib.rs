//! Aggregates the event stream, and computes every figure that jvmprof shows. It formats no output.
//!
//! [`Profile`] is a sink that adds samples up by stack within a memory limit, in one [`Account`] for each metric.
//! Its [`Detail`] says what it tells apart besides methods. A [`View`] holds the view options, under which
//! [`named_stacks`] names, filters and merges the profile's stacks. The other modules compute one result each from those:
//! the [`summary`], the [`diff`] of two accounts, the [`jit`] findings, the [`flat`] rankings, the report's
//! [`call_tree`], the [`live`] ranking, the causes of [`latency`] and the holders of [`locks`].
//! [`gc`] works on garbage collections alone, and [`application`] tells
//! the application's own methods from the JDK's and from libraries'. [`heap`] has the figures of a heap dump, and
//! [`code`] those of annotated code.

#![forbid(unsafe_code)]

pub mod application;
pub mod call_tree;
mod categories;
pub mod code;
pub mod diff;
pub mod flat;
pub mod gc;
pub mod heap;
pub mod jit;
pub mod latency;
pub mod live;
pub mod locks;
pub mod named_stacks;
mod profile;
mod roles;
mod sites;
pub mod summary;
mod tally;
mod tree;
mod view;

pub use profile::{Account, Amount, CodeLog, Detail, Profile, Timeline, Trace};
pub use sites::CallSite;
pub use tree::Tree;
pub use view::{Matcher, Sources, View};
