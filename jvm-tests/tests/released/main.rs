//! Black-box tests that what has been released keeps working: old recordings, and the names that users depend on.
//!
//! The lists in `version-1` are those of commit 4b9d091. No line may leave them; additions to the product pass.

mod inputs;
mod outputs;
mod recordings;
mod support;
