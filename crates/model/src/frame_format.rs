//! Formats frames and threads as text.

use std::fmt::Write;

use jvmprof_options::ViewOptions;

use crate::labels::Labels;
use crate::method::{Method, MethodKind};
use crate::stack::{Execution, Frame};
use crate::thread::Thread;

/// Replaces the characters that would move a terminal's cursor, end a line, or reverse the direction of the text.
pub fn printable(text: &str) -> String {
    let is_harmful =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(is_harmful, "\u{fffd}")
}

/// Escapes a name so that it is a single frame in a line of collapsed stacks.
pub fn escape(name: &str) -> String {
    printable(name).replace(';', "|")
}

/// The pseudo-frames of a thread, root first: the carrier and then the virtual thread.
pub fn thread(thread: &Thread) -> impl DoubleEndedIterator<Item = String> {
    let frame =
        |name: &str, id: String| escape(&format!("[{name}{}{id}]", if name.is_empty() { "" } else { " " }));
    let carried =
        thread.carried.as_ref().map(|carried| frame(&carried.name, format!("vthread={}", carried.id)));
    (thread.tid != 0 || thread.carried.is_none())
        .then(|| frame(&thread.name, format!("tid={}", thread.tid)))
        .into_iter()
        .chain(carried)
}

/// The pseudo-frame that shows the values which `labels` has for `keys`.
pub fn group(labels: Option<&Labels>, keys: &[String]) -> String {
    let pair = |key: &String| {
        labels
            .and_then(|labels| labels.get(key))
            .map_or(format!("no {key}"), |value| format!("{key}={value}"))
    };
    escape(&format!("[{}]", keys.iter().map(pair).collect::<Vec<_>>().join(", ")))
}

/// The name of a frame under the view options.
pub fn frame(method: &Method, frame: Frame, view_options: &ViewOptions) -> String {
    let mut text = String::new();
    match method.kind {
        MethodKind::Java => {
            text = format!("{}.{}", class(&method.owner, view_options), method.name);
            if view_options.signatures {
                text += &method.signature;
            }
            if view_options.lines && frame.line != 0 {
                _ = write!(text, ":{}", frame.line);
            }
            if view_options.bcis {
                _ = write!(text, "@{}", frame.bci);
            }
            if view_options.annotate {
                text += annotation(frame.execution);
            }
        }
        MethodKind::Native | MethodKind::Mangled => {
            if view_options.libraries && !method.owner.is_empty() {
                text = format!("{}`", method.owner);
            }
            text += if view_options.signatures && !method.signature.is_empty() {
                &method.signature
            } else {
                &method.name
            };
        }
        MethodKind::Kernel => text = format!("{}_[k]", method.name),
        MethodKind::Class => {
            text = class(
                &method.name,
                &ViewOptions { normalize: view_options.normalize, ..ViewOptions::default() },
            );
            text += if view_options.dotted { "" } else { "_[i]" };
        }
        MethodKind::Stub | MethodKind::Label => text += &method.name,
    }
    escape(&text)
}

fn annotation(execution: Execution) -> &'static str {
    match execution {
        Execution::Unknown => "",
        Execution::Interpreted => "_[0]",
        Execution::Compiled { tier: 1..=3 } | Execution::CompiledByC1 => "_[1]",
        Execution::Compiled { .. } | Execution::CompiledAtAnyTier => "_[j]",
        Execution::Inlined { .. } | Execution::InlinedAtAnyTier => "_[i]",
    }
}

/// Splits off the address or number that the JVM adds to the name of a hidden class.
pub fn split_hidden(class: &str) -> (&str, &str) {
    let is_number = |suffix: &str| suffix.starts_with(|c: char| c.is_ascii_digit());
    class
        .rfind(['/', '.', '+'])
        .filter(|&at| is_number(&class[at + 1..]))
        .map_or((class, ""), |at| class.split_at(at))
}

fn class(name: &str, view_options: &ViewOptions) -> String {
    let (mut name, mut suffix) = split_hidden(name);
    if view_options.normalize {
        suffix = "";
        // Before JDK 21 a lambda's class also has a count of the lambdas that came before it.
        let without_count = name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('$');
        name = without_count.filter(|name| name.ends_with("$$Lambda")).unwrap_or(name);
    }
    if view_options.simple {
        name = name.rsplit('/').next().unwrap_or(name);
    }
    if view_options.dotted { name.replace('/', ".") + suffix } else { [name, suffix].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_classes_of_every_jdk_normalise_alike() {
        let view_options = ViewOptions { normalize: true, ..ViewOptions::default() };
        for name in [
            "p/A$$Lambda$12",
            "p/A$$Lambda$12/791452441",
            "p/A$$Lambda$3.0x0000000800c01000",
            "p/A$$Lambda.0x00007f2c0c000a08",
        ] {
            assert_eq!(class(name, &view_options), "p/A$$Lambda");
        }
        assert_eq!(class("p2/A$1", &view_options), "p2/A$1");
    }

    #[test]
    fn a_simple_name_keeps_its_hidden_suffix() {
        let view_options = ViewOptions { simple: true, ..ViewOptions::default() };
        assert_eq!(class("p/A$$Lambda$1/791452441", &view_options), "A$$Lambda$1/791452441");
    }
}
