//! The JFR file format, version 2.0. This crate knows nothing of profiling.

#![forbid(unsafe_code)]

mod encoder;
mod metadata;
mod writer;

pub use encoder::Encoder;
pub use metadata::{Annotation, Field, Kind, Type, TypeId};
pub use writer::{Clock, Writer};
