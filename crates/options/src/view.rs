//! The view options.

use crate::Pattern;

/// How stacks are named, filtered and counted in every output but JFR. Each field has one row in the option table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ViewOptions {
    pub threads: bool,
    pub simple: bool,
    pub dotted: bool,
    pub normalize: bool,
    pub signatures: bool,
    pub annotate: bool,
    pub libraries: bool,
    pub lines: bool,
    pub bcis: bool,
    /// How many frames are left out at the root of each stack.
    pub skip: u16,
    /// Whether weights are counted instead of samples.
    pub total: bool,
    /// Whether native memory that has not been freed is shown in place of all native allocations.
    pub leaks: bool,
    /// Whether each stack gets a root frame for the kind of code that it ends in.
    pub classify: bool,
    pub reverse: bool,
    pub inverted: bool,
    pub title: Option<String>,
    /// The flame graph leaves out frames with a smaller share of the total than this, where 1 is all of it.
    pub min_width: f64,
    /// What the HTML report searches for when it opens.
    pub highlight: Option<String>,
    /// The agent takes `include` and `exclude` as globs, and the commands that read files as regular expressions.
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    /// The keys of the labels that stacks are grouped by.
    pub groups: Vec<String>,
    /// The application's packages or classes, with dots. If there are none, they are guessed.
    pub application: Vec<String>,
    /// How many rows each table of the summary has, if not the default.
    pub top: Option<u16>,
}
