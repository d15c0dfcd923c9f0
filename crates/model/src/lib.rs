//! The event stream that the agent produces and that every output is made from.
//!
//! The agent and the readers of files both produce one stream of `Event`s, and a `Sink` consumes it. The stream
//! defines each `Method`, `Stack`, `Thread` and set of `Labels` once under an id, and a `Sample` refers to those ids.
//! A sample's [`SampleKind`] says what it measures, and its [`Payload`] holds what only some kinds have.

#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "std"), no_std)]

#[cfg(feature = "std")]
mod application;
#[cfg(feature = "std")]
mod batch;
#[cfg(feature = "std")]
pub mod code;
#[cfg(feature = "std")]
mod event;
#[cfg(feature = "std")]
pub mod footprint;
#[cfg(feature = "std")]
pub mod frame_format;
#[cfg(feature = "std")]
mod gc;
#[cfg(feature = "std")]
mod histogram;
#[cfg(feature = "std")]
pub mod idle;
#[cfg(feature = "std")]
mod ids;
#[cfg(feature = "std")]
pub mod jit;
mod kind;
#[cfg(feature = "std")]
mod labels;
#[cfg(feature = "std")]
mod marker;
#[cfg(feature = "std")]
mod method;
#[cfg(feature = "std")]
mod operation;
#[cfg(feature = "std")]
mod process;
#[cfg(feature = "std")]
mod sample;
#[cfg(feature = "std")]
mod stack;
#[cfg(feature = "std")]
mod thread;

pub use kind::*;

#[cfg(feature = "std")]
pub use {
    application::*, batch::*, event::*, frame_format::printable, gc::*, histogram::*, ids::*, labels::*,
    marker::*, method::*, operation::*, process::*, sample::*, stack::*, thread::*,
};
