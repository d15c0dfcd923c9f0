//! The instructions of methods, as `javap` lists them.

use std::collections::{BTreeSet, HashMap};
use std::process::Command;

use anyhow::Result;
use jvm_tests::{Frame, Jdk, compile};

/// A class, and a method's name and descriptor.
type MethodName = (String, String, String);
/// A method's instructions with their bytecode indices. A switch is one line, as in `tableswitch { 1: 28, default: 30 }`.
pub type Listing = Vec<(i64, String)>;

/// Lists the methods of these classes, from the workloads or `jdk`. Generated classes are left out.
pub fn javap<'a>(
    jdk: &Jdk,
    classes: impl IntoIterator<Item = &'a str>,
) -> Result<HashMap<MethodName, Listing>> {
    let classes = BTreeSet::from_iter(classes);
    let path = [compile::workloads()?, compile::bench_workloads()?, jdk.home.join("lib/tools.jar")];
    let mut javap = Command::new(jdk.tool("javap"));
    let output =
        javap.args(["-c", "-p", "-s", "-cp"]).arg(std::env::join_paths(path)?).args(classes).output()?;

    let (mut class, mut method, mut descriptor) = ("", "", "");
    let (text, mut listings) = (String::from_utf8_lossy(&output.stdout), HashMap::<_, Listing>::new());
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let instruction =
            line.split_once(": ").and_then(|(bci, rest)| Some((bci.trim().parse().ok()?, rest)));
        if let Some((bci, text)) = instruction {
            let text = match text.split_once("switch ").filter(|(kind, _)| ["table", "lookup"].contains(kind))
            {
                Some((kind, _)) => {
                    let cases: Vec<_> =
                        lines.by_ref().map(str::trim).take_while(|&case| case != "}").collect();
                    format!("{kind}switch {{ {} }}", cases.join(", "))
                }
                None => text.into(),
            };
            listings.entry((class.into(), method.into(), descriptor.into())).or_default().push((bci, text));
        } else if let Some(text) = line.strip_prefix("    descriptor: ") {
            descriptor = text;
        } else if line.ends_with('{') {
            let mut words = line.split([' ', '<']).skip_while(|word| !["class", "interface"].contains(word));
            class = words.nth(1).unwrap_or("");
        } else if line.ends_with(';') {
            let name = line.split_once('(').and_then(|(head, _)| head.rsplit(' ').next());
            method = name.map_or("<clinit>", |name| if name == class { "<init>" } else { name });
        }
    }
    Ok(listings)
}

/// For each instruction, the name of the method that it calls, if any.
pub struct Bytecode(HashMap<(MethodName, i64), Option<String>>);

impl Bytecode {
    /// Lists the classes of these frames.
    pub fn of<'a>(jdk: &Jdk, frames: impl IntoIterator<Item = &'a Frame>) -> Result<Self> {
        let listings = javap(jdk, frames.into_iter().map(|frame| &*frame.class))?;
        let instructions = listings.iter().flat_map(|(method, listing)| {
            listing.iter().map(|(bci, text)| ((method.clone(), *bci), callee(text)))
        });
        Ok(Self(instructions.collect()))
    }

    pub fn has_class(&self, frame: &Frame) -> bool {
        self.0.keys().any(|place| place.0.0 == frame.class)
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

fn place(frame: &Frame) -> (MethodName, i64) {
    ((frame.class.clone(), frame.method.clone(), frame.descriptor.clone()), frame.bci)
}

/// `visit` for `invokevirtual #7 // Method CallGraph$Node.visit:(J)J`.
fn callee(instruction: &str) -> Option<String> {
    let (target, _descriptor) = instruction.split_once("Method ")?.1.split_once(':')?;
    target.rsplit('.').next().map(|name| name.trim_matches('"').to_owned())
}
