//! How JIT events name methods and places in them.

use std::fmt::Display;
use std::sync::Arc;

pub type Text = Arc<str>;

/// Formats a method as `java.lang.String.hashCode()I`, whichever form the source has for its class.
pub fn method_name(class: &str, name: &str, descriptor: &str) -> Text {
    format!("{}.{name}{descriptor}", class.replace('/', ".").replace("+0x", ".0x")).into()
}

pub fn without_descriptor(method: &str) -> &str {
    method.split('(').next().unwrap_or(method)
}

/// A deoptimisation's reason, with where it happened.
pub fn reason_at(reason: &str, method: &str, bci: impl Display) -> String {
    format!("{reason} in {} at bci {bci}", without_descriptor(method))
}
