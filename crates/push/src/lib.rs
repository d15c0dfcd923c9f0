//! Sends encoded profiles to an OTLP receiver over HTTP.
//!
//! [`Settings`] holds the address and what the `OTEL_*` variables say, and a [`Client`] makes one request with them. A
//! [`Backlog`] queues profiles in bounded memory and schedules retries for a sending thread, so that whoever adds a
//! profile never waits for the network. Its [`Counts`] account for every profile.

#![forbid(unsafe_code)]

mod backlog;
mod client;
mod settings;

pub use backlog::{Backlog, Counts};
pub use client::Client;
pub use settings::Settings;
