//! Everything that a run writes: JFR files, reports, rotation, retention, conditional dumps and push.
//!
//! [`Outputs`] takes the collector's batches and passes each one to writer threads, through bounded queues. One thread
//! adds the batches up into the profile in memory, and every [`OutputFile`] has a thread of its own, so a file that
//! stalls holds up nothing else. A caller never waits for a writer thread itself: it gets a [`Promise`], and waits for
//! that until a deadline. [`Export`] writes a [`Snapshot`] of a run to the further files that `dump` and `stop` name.
//! The agent supplies threads and a log through [`Host`], and [`Diagnostics`] collects what goes wrong.

#![forbid(unsafe_code)]

mod diagnostics;
mod dump_conditions;
mod dump_writer;
mod export;
mod feed;
mod file;
mod file_index;
mod host;
mod outputs;
mod patterns;
mod plan;
mod profile_writer;
mod promise;
mod pusher;
mod recording_writer;
mod report_writer;
mod retained;
mod rolling_file;
mod writer_thread;

pub use diagnostics::Diagnostics;
pub use dump_conditions::Capacity;
pub use dump_writer::Readings;
pub use export::{Export, Snapshot};
pub use file::{FileId, OutputFile, open_without_blocking};
pub use file_index::FileIndex;
pub use host::{Host, catch_panic, lock, panic_to_error, spawn_task};
pub use outputs::Outputs;
pub use plan::Plan;
pub use profile_writer::Counts;
pub use promise::{Completer, Failure, Promise, promise};
pub use recording_writer::ChunkSource;
pub use retained::{FileRange, RetainedChunks};
