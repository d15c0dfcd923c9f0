//! How JIT events name methods and places in them.

use std::fmt::Display;
use std::sync::Arc;

pub type Text = Arc<str>;

/// Formats a method as `java.lang.String.hashCode()I`, whichever form the source has for its class.
pub fn method_name(class: &str, name: &str, descriptor: &str) -> Text {
    format!("{}.{name}{descriptor}", class.replace('/', ".").replace("+0x", ".0x")).into()
}

/// Only this many opening brackets, from the end of a name, are tried as the start of its descriptor.
const MAX_BRACKETS: usize = 16;

/// The text after one type of a descriptor. Collapsed stacks have `|` for `;`, and `?` is a type that a log lacks.
fn after_type(text: &str) -> Option<&str> {
    let element = text.trim_start_matches('[');
    match element.strip_prefix('L') {
        Some(class) => class.split_once([';', '|']).map(|(_, rest)| rest),
        None => element.strip_prefix(['B', 'C', 'D', 'F', 'I', 'J', 'S', 'V', 'Z', '?']),
    }
}

fn is_descriptor(text: &str) -> bool {
    let mut after_parameters = std::iter::successors(text.strip_prefix('('), |rest| after_type(rest));
    after_parameters.find_map(|rest| rest.strip_prefix(')')).and_then(after_type) == Some("")
}

/// A method's name without its descriptor. In Kotlin and Scala the name itself may have spaces and brackets.
pub fn without_descriptor(method: &str) -> &str {
    let mut brackets = method.rmatch_indices('(').take(MAX_BRACKETS).map(|(at, _)| at);
    brackets.find(|&at| is_descriptor(&method[at..])).map_or(method, |at| &method[..at])
}

/// A deoptimisation's reason, with where it happened.
pub fn reason_at(reason: &str, method: &str, bci: impl Display) -> String {
    format!("{reason} in {} at bci {bci}", without_descriptor(method))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_descriptor_is_cut_off() {
        for name in ["a.B.c", "a.B.adds (two) items", "a.B.f(x)", "a.B$sorts (fast)$1.invoke", "a.B.("] {
            for descriptor in ["", "()V", "([[IJLa/B;)[La/B;", "(La/B$sorts (fast)$1;?)Z"] {
                assert_eq!(without_descriptor(&format!("{name}{descriptor}")), name);
            }
        }
    }
}
