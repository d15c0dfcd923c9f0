//! The JFR file format: it writes version 2.0, and reads 1.0 to 2.1. This crate knows nothing of profiling.

#![forbid(unsafe_code)]

mod encoder;
mod metadata;
pub mod read;
mod writer;

pub use encoder::Encoder;
pub use metadata::{Annotation, Field, Kind, Type, TypeId};
pub use writer::{Clock, Writer};
