//! Lock waits: one engine for monitors, one for the parks that `java.util.concurrent` is built on, one for the holders
//! of both, and one that scans for blocked threads.

pub mod blocked;
mod holder_engine;
mod holders;
pub mod monitors;
mod park_fields;
pub mod parks;
mod unfinished;
mod waits;

pub use holder_engine::prepare as prepare_holders;
