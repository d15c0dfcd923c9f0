//! The instructions of methods, as `javap` lists them.

use std::collections::HashMap;
use std::process::Command;

use anyhow::Result;
use jvm_tests::{Frame, Jdk, compile};

/// A class, a method's name and descriptor, and a bytecode index.
type Place = (String, String, String, i64);

/// For each instruction, the name of the method that it calls, if any.
pub struct Bytecode(HashMap<Place, Option<String>>);

impl Bytecode {
    /// Lists the classes of these frames, from the workloads or `jdk`. Generated classes are left out.
    pub fn of<'a>(jdk: &Jdk, frames: impl IntoIterator<Item = &'a Frame>) -> Result<Self> {
        let mut classes: Vec<&str> = frames.into_iter().map(|frame| &*frame.class).collect();
        classes.sort_unstable();
        classes.dedup();
        let path = [compile::workloads()?, compile::bench_workloads()?, jdk.home.join("lib/tools.jar")];
        let mut javap = Command::new(jdk.tool("javap"));
        let output =
            javap.args(["-c", "-p", "-s", "-cp"]).arg(std::env::join_paths(path)?).args(classes).output()?;

        let (mut class, mut method, mut descriptor, mut instructions) = ("", "", "", HashMap::new());
        let listing = String::from_utf8_lossy(&output.stdout);
        for line in listing.lines() {
            let instruction =
                line.split_once(": ").and_then(|(bci, rest)| Some((bci.trim().parse().ok()?, rest)));
            if let Some((bci, text)) = instruction {
                // The cases of a switch look alike, but lead to a number.
                if text.starts_with(char::is_alphabetic) {
                    instructions.insert((class.into(), method.into(), descriptor.into(), bci), callee(text));
                }
            } else if let Some(text) = line.strip_prefix("    descriptor: ") {
                descriptor = text;
            } else if line.ends_with('{') {
                let mut words =
                    line.split([' ', '<']).skip_while(|word| !["class", "interface"].contains(word));
                class = words.nth(1).unwrap_or("");
            } else if line.ends_with(';') {
                let name = line.split_once('(').and_then(|(head, _)| head.rsplit(' ').next());
                method = name.map_or("<clinit>", |name| if name == class { "<init>" } else { name });
            }
        }
        Ok(Self(instructions))
    }

    pub fn has_class(&self, frame: &Frame) -> bool {
        self.0.keys().any(|place| place.0 == frame.class)
    }

    /// Whether an instruction starts at the frame's bytecode index.
    pub fn has_instruction(&self, frame: &Frame) -> bool {
        self.0.contains_key(&place(frame))
    }

    /// The name of the method that is called at the frame's bytecode index.
    pub fn called_at(&self, frame: &Frame) -> Option<&str> {
        self.0.get(&place(frame))?.as_deref()
    }
}

fn place(frame: &Frame) -> Place {
    (frame.class.clone(), frame.method.clone(), frame.descriptor.clone(), frame.bci)
}

/// `visit` for `invokevirtual #7 // Method CallGraph$Node.visit:(J)J`.
fn callee(instruction: &str) -> Option<String> {
    let (target, _descriptor) = instruction.split_once("Method ")?.1.split_once(':')?;
    target.rsplit('.').next().map(|name| name.trim_matches('"').to_owned())
}
