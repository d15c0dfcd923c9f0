//! Lock waits: one engine for monitors, and one for the parks that `java.util.concurrent` is built on.

pub mod monitors;
pub mod parks;
mod unfinished;
mod waits;
