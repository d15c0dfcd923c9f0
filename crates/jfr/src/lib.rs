//! Writes the JFR file format in version 2.0, and reads versions 1.0 to 2.1. This crate knows nothing of profiling.
//!
//! A [`Writer`] appends events and constants of the declared [`Type`]s to a file, and an [`Encoder`] writes their
//! fields. A [`read::Reader`] splits its input into [`read::Chunk`]s, whose events and constants are decoded on demand
//! as [`read::Value`]s. It continues after damage, and reports each gap as a [`read::Flaw`].

#![forbid(unsafe_code)]

mod encoder;
mod metadata;
pub mod read;
mod writer;

pub use encoder::Encoder;
pub use metadata::{Annotation, Field, Kind, Type, TypeId};
pub use writer::{Clock, Writer};
