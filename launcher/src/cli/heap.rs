//! The flags of `heap`.

use std::path::PathBuf;

use clap::Args;
use jvmprof_options::Format;

use super::flags::{APPLICATION, ViewFlags};

#[derive(Args)]
pub struct Heap {
    /// Show who holds the objects of this class, with or without its package; * stands for any text
    #[arg(long, value_name = "PATTERN")]
    pub class: Option<String>,
    /// Also write a report (.html) or the dominator tree (.collapsed, .pprof, .pb.gz), or keep a JVM's dump (.hprof);
    /// may be repeated
    #[arg(short, long, value_name = "FILE", value_parser = output)]
    pub file: Vec<(PathBuf, HeapOutput)>,
    /// Say where the suspects were allocated, by the live objects in this recording of the same JVM
    #[arg(long, value_name = "FILE")]
    pub recording: Option<PathBuf>,
    /// Show the values of the duplicate strings, which may be secrets
    #[arg(long, conflicts_with = "class")]
    pub values: bool,
    /// Have a running JVM write its dump in this folder of its own file system [default: /tmp or /var/tmp]
    #[arg(long, value_name = "DIR")]
    pub dump_dir: Option<String>,
    /// Print this many rows in each list
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub top: Option<u16>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub view: ViewFlags<APPLICATION>,
    /// A heap dump, or a running JVM by its pid or name; - is standard input. With two, shows what has grown
    #[arg(required = true, num_args = 1..=2, value_name = "DUMP|PID|NAME")]
    pub inputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HeapOutput {
    Dump,
    Report,
    Tree(Format),
}

fn output(name: &str) -> Result<(PathBuf, HeapOutput), &'static str> {
    let kind = match (name.to_lowercase().rsplit('.').next(), Format::of_extension(name)) {
        (Some("hprof"), _) => HeapOutput::Dump,
        (Some("html"), _) => HeapOutput::Report,
        (_, Some(format @ (Format::Collapsed | Format::Pprof))) => HeapOutput::Tree(format),
        _ => return Err("expected a name that ends in .html, .collapsed, .pprof, .pb.gz or .hprof"),
    };
    Ok((name.into(), kind))
}

/// Whether an input names a running JVM. A file of the same name comes first.
pub fn is_target(input: &std::path::Path) -> bool {
    let name = input.to_string_lossy().to_lowercase();
    let is_file_name = name == "-"
        || name.contains('/')
        || [".hprof", ".gz", ".bin", ".dump"].iter().any(|end| name.ends_with(end));
    !is_file_name && !input.exists()
}

impl Heap {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let kept = self.file.iter().filter(|(_, kind)| *kind == HeapOutput::Dump).count();
        let targets = self.inputs.iter().filter(|input| is_target(input)).count();
        match (kept, targets) {
            _ if self.inputs.len() > 2 => Err("heap takes one dump, or two to compare"),
            (2.., _) => Err("-f can keep the dump in only one .hprof file"),
            (1, 0) => {
                Err("-f with .hprof keeps the dump of a running JVM, and no input is one; leave it out")
            }
            (_, 0) if self.dump_dir.is_some() => {
                Err("--dump-dir is for a running JVM, and no input is one; leave it out")
            }
            _ if targets > 0 && self.inputs.len() == 2 && is_target(&self.inputs[0]) => {
                Err("the first of two inputs must be a dump; take one with jvmprof heap -f before.hprof PID")
            }
            _ => Ok(()),
        }
    }
}
