//! The instructions of the workloads' methods, as `javap` lists them.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use anyhow::Result;
use jvm_tests::process::run_tool;
use jvm_tests::{Frame, Jdk, compile};

/// By class, method name and bytecode index: the name of the method that the instruction calls, if any.
pub struct Bytecode(HashMap<(String, String, i64), Option<String>>);

impl Bytecode {
    /// Lists a class and those nested in it. Their methods must not be overloaded.
    pub fn of(class: &str) -> Result<Self> {
        let mut files: Vec<_> = fs::read_dir(compile::workloads()?)?.flatten().collect();
        files.retain(|file| file.file_name().to_string_lossy().split(['$', '.']).next() == Some(class));
        let mut javap = Command::new(Jdk::all()[0].tool("javap"));
        let output = run_tool(javap.args(["-c", "-p"]).args(files.iter().map(fs::DirEntry::path)))?;

        let (mut class, mut method, mut instructions) = ("", "", HashMap::new());
        for line in str::from_utf8(&output.stdout)?.lines() {
            let instruction =
                line.split_once(": ").and_then(|(bci, rest)| Some((bci.trim().parse().ok()?, rest)));
            if let Some((bci, text)) = instruction {
                instructions.insert((class.to_owned(), method.to_owned(), bci), callee(text));
            } else if line.ends_with('{') {
                class = line
                    .split(' ')
                    .skip_while(|word| !["class", "interface"].contains(word))
                    .nth(1)
                    .unwrap_or("");
            } else if line.ends_with(';') {
                method =
                    line.split_once('(').and_then(|(head, _)| head.rsplit(' ').next()).unwrap_or("<clinit>");
            }
        }
        Ok(Self(instructions))
    }

    /// Whether an instruction starts at the frame's bytecode index.
    pub fn has_instruction(&self, frame: &Frame) -> bool {
        self.0.contains_key(&key(frame))
    }

    /// The name of the method that is called at the frame's bytecode index.
    pub fn called_at(&self, frame: &Frame) -> Option<&str> {
        self.0.get(&key(frame))?.as_deref()
    }
}

fn key(frame: &Frame) -> (String, String, i64) {
    (frame.class.clone(), frame.method.clone(), frame.bci)
}

/// `visit` for `invokevirtual #7 // Method CallGraph$Node.visit:(J)J`.
fn callee(instruction: &str) -> Option<String> {
    let (target, _descriptor) = instruction.split_once("Method ")?.1.split_once(':')?;
    target.rsplit('.').next().map(str::to_owned)
}
