//! Black-box tests that what has been released keeps working: old recordings, and the names that users depend on.

mod recordings;
