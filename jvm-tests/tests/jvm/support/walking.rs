//! What the tests of the stack walkers share: their workloads, and what makes a stack whole.

use anyhow::Result;
use jvm_tests::collapsed::Line;
use jvm_tests::compile::{self, UnwindTable};
use jvm_tests::{Collapsed, Jdk, Jvm, Stack};

/// Whether a frame's name stands for something that a walk could not get.
pub fn is_failure(name: &str) -> bool {
    ["[unknown_Java]", "[unknown_native]", "[unknown_method]", "[unknown]", "[signal_blocked]"]
        .contains(&name)
}

pub fn has_failure(line: &Line) -> bool {
    line.frames.iter().any(|frame| is_failure(frame))
}

/// Whether a stack has no failure, and `entry` as its root.
pub fn is_whole(stack: &Stack, entry: &str) -> bool {
    stack.frames.last().is_some_and(|root| root.is(entry))
        && !stack.frames.iter().any(|frame| is_failure(&frame.method))
}

/// HotSpot's function that starts and ends a thread. A walk reaches it only while the thread has no Java frame.
pub const THREAD_FUNCTIONS: [&str; 2] = ["thread_native_entry", "java_start"];

/// The lines of one thread, in a profile made with `threads`.
pub fn lines_of<'a>(profile: &'a Collapsed, thread: &'a str) -> impl Iterator<Item = &'a Line> {
    profile.lines.iter().filter(move |line| line.thread() == Some(thread))
}

/// A JVM whose workload uses `Upcall.java`.
pub fn with_upcall(jdk: &'static Jdk, main_class: &str) -> Result<Jvm> {
    let library = compile::frameless("upcall.c", UnwindTable::EhFrame)?;
    Ok(Jvm::new(jdk, main_class).flag(format!("-Dupcall={}", library.display())).flags(jdk.native_access()))
}

/// Runs `CallGraph.java` on a thread named "graph". `-Xbatch` keeps the machine's load from delaying compilation.
pub fn call_graph(jdk: &'static Jdk, millis: u32) -> Result<Jvm> {
    let flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,CallGraph::called*"];
    Ok(with_upcall(jdk, "CallGraph")?.flags(flags).arg(millis.to_string()))
}

/// Compiles a package of javac's own sources on a thread named "javac", for this much of its CPU time.
pub fn javac(jdk: &'static Jdk, millis: u32) -> Result<Jvm> {
    let jvm = Jvm::new(jdk, "JavacThread").class_path(compile::bench_workloads()?);
    Ok(jvm.args([".", "/javac/util/", &millis.to_string()]))
}

/// Flags that leave all but the matching methods to the interpreter.
pub fn compile_only(methods: &str) -> [String; 2] {
    ["-XX:CompileCommand=quiet".to_owned(), format!("-XX:CompileCommand=compileonly,{methods}")]
}
