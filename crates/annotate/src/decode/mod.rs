//! Decodes machine code into a form that is the same for both processors.

mod aarch64;
mod instruction;
mod x86_64;

use jvmprof_model::code::{Architecture, CodeContext, CompiledCode};

pub use instruction::{Decoded, Flow, Idiom, Vector};

/// The instructions cover the code without a gap. Bytes that are no instruction become data.
pub fn decode(code: &CompiledCode, context: &CodeContext) -> Vec<Decoded> {
    match context.architecture {
        Architecture::X86_64 => x86_64::decode(code, context.tlab_top_offset),
        Architecture::Aarch64 => aarch64::decode(code, context.tlab_top_offset),
    }
}
