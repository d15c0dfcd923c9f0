//! Sends encoded profiles to a receiver of OTLP over HTTP. Whoever hands one over never waits for the network.

#![forbid(unsafe_code)]

mod backlog;
mod client;
mod settings;

pub use backlog::{Backlog, Counts};
pub use client::Client;
pub use settings::Settings;
