//! Tells the application's own code from the JDK's and from libraries'.

mod guess;
mod known_packages;
#[cfg(test)]
mod tests;

pub(crate) use guess::is_generated;
pub use guess::{Application, Basis, CodeOwner};
