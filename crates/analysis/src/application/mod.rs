//! Tells the application's own code from the JDK's and from libraries'.

mod callees;
mod guess;
mod known_packages;
#[cfg(test)]
mod tests;

pub use callees::{CalleeRole, callee_roles};
pub use guess::{Application, Basis, CodeOwner};
