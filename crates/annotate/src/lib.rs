//! Disassembles the code in a profile, and joins it with its samples, its bytecode and its source.
//!
//! [`annotate`] takes a profile that has kept its code, and returns the `Annotation` of `jvmprof-analysis`. `decode`
//! turns either processor's bytes into instructions, `control_flow` finds the loops, `marks` recognises HotSpot's idioms,
//! and `compilation` makes one listing of those. `methods` and `regions` then regroup the listings' samples.
//!
//! Only the launcher has this crate, so that the agent carries no disassembler.

#![forbid(unsafe_code)]

mod annotation;
mod catalogue;
mod compilation;
mod control_flow;
mod decode;
mod inlining;
mod loops;
mod marks;
mod methods;
mod place;
mod regions;
#[cfg(test)]
mod tests;

pub use annotation::annotate;
