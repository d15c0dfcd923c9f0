//! Native frames get the right names, wherever their symbols are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use jvm_tests::process::run_tool;
use jvm_tests::{Collapsed, Finished, FrameKind, Jdk, Jvm, compile, on_every_jdk, tolerance};
use nix::unistd::Uid;
use tempfile::TempDir;

use crate::support::{COLLAPSED, JFR, MILLISECOND, Showing, privileges, total_is_sampled};

on_every_jdk!(newest:
    native_frames_sit_on_the_java_frames_that_called_them,
    libraries_that_come_and_go_are_not_mistaken_for_each_other,
);

/// Spends 300 ms in a function of `library`.
fn call(jdk: &'static Jdk, options: &str, loading: &str, library: &Path, function: &str) -> Result<Finished> {
    Jvm::with_plugin(jdk, "NativeCall")?
        .agent(options)
        .arg(loading)
        .arg(library)
        .args([function, "300"])
        .run()
}

/// Checks that all of a call's time is under `frame`.
fn time_is_under(run: &Finished, frame: &str) -> Result<Collapsed> {
    let profile = run.collapsed("out.collapsed")?;
    tolerance::due_samples(profile.count_in(frame), run.cpu_time("total")?, MILLISECOND).showing(&profile)?;
    Ok(profile)
}

fn copy_of_symbols(folder: &TempDir, name: &str) -> Result<PathBuf> {
    let copy = folder.path().join(name);
    fs::copy(compile::native("symbols.cpp")?, &copy)?;
    Ok(copy)
}

fn objcopy(folder: &TempDir, args: &[&str]) -> Result<()> {
    run_tool(Command::new("objcopy").args(args).current_dir(folder)).map(drop)
}

fn native_frames_sit_on_the_java_frames_that_called_them(jdk: &'static Jdk) -> Result<()> {
    let run = call(jdk, JFR, "load", &compile::native("symbols.cpp")?, "call_private")?;
    let recording = total_is_sampled(&run, MILLISECOND, |sample| {
        let native = ["libplugin.so.Java_Plugin_call", "call_private", "libsymbols.so.private_work"];
        sample.stack.has_calls(&[&["NativeCall.main", "Plugin.call"], &native[..]].concat())
    })?;
    let mut frames = recording.samples.iter().filter_map(|sample| sample.stack.frame("private_work"));
    ensure!(frames.all(|frame| matches!(frame.kind, FrameKind::Native | FrameKind::Cpp)), "{recording}");
    Ok(())
}

#[test]
fn cpp_and_rust_names_are_demangled() -> Result<()> {
    let run = call(Jdk::newest(), COLLAPSED, "dlopen", &compile::native("symbols.cpp")?, "call_mangled")?;
    let profile = run.collapsed("out.collapsed")?;
    for name in ["geometry::Mesh<long>::refine", "shapes::area", "shapes::volume"] {
        let third = run.cpu_time("total")? / 3;
        tolerance::due_samples(profile.count_in(name), third, MILLISECOND).context(name).showing(&profile)?;
    }
    Ok(())
}

#[test]
fn a_stripped_library_takes_its_names_from_its_debug_file() -> Result<()> {
    let folder = TempDir::new()?;
    let library = copy_of_symbols(&folder, "libsplit.so")?;
    objcopy(&folder, &["--only-keep-debug", "libsplit.so", "split.debug"])?;
    objcopy(&folder, &["--strip-all", "--add-gnu-debuglink=split.debug", "libsplit.so"])?;
    time_is_under(&call(Jdk::newest(), COLLAPSED, "load", &library, "call_private")?, "private_work")
        .map(drop)
}

#[test]
fn code_without_a_symbol_is_named_after_its_library() -> Result<()> {
    let folder = TempDir::new()?;
    let library = copy_of_symbols(&folder, "libbare.so")?;
    objcopy(&folder, &["--strip-all", "libbare.so"])?;
    time_is_under(&call(Jdk::newest(), COLLAPSED, "load", &library, "call_private")?, "[libbare.so]")
        .map(drop)
}

#[test]
fn a_library_deleted_after_loading_keeps_its_names() -> Result<()> {
    let folder = TempDir::new()?;
    let library = copy_of_symbols(&folder, "libgone.so")?;
    let run = call(Jdk::newest(), COLLAPSED, "load-and-delete", &library, "public_work")?;
    ensure!(!library.exists(), "the library is still there");
    time_is_under(&run, "public_work").map(drop)
}

/// Root could read the file through `/proc/self/map_files`.
#[test]
fn a_deleted_library_keeps_the_names_of_its_static_functions_without_privileges() -> Result<()> {
    let folder = TempDir::new()?;
    let library = copy_of_symbols(&folder, "libgone.so")?;
    let jvm = Jvm::with_plugin(Jdk::newest(), "NativeCall")?.agent(&format!("{COLLAPSED},event=ctimer"));
    let jvm = if Uid::effective().is_root() { privileges::as_user(jvm, 61_001) } else { jvm };
    let run = jvm.arg("load-and-delete").arg(&library).args(["call_private", "300"]).run()?;
    ensure!(!library.exists(), "the library is still there");
    time_is_under(&run, "private_work").map(drop)
}

#[test]
fn lib_puts_the_library_before_a_native_name() -> Result<()> {
    let library = compile::native("symbols.cpp")?;
    let run = call(Jdk::newest(), &format!("{COLLAPSED},lib"), "load", &library, "public_work")?;
    time_is_under(&run, "libsymbols.so`public_work").map(drop)
}

#[test]
fn cstack_no_leaves_out_the_native_frames() -> Result<()> {
    let library = compile::native("symbols.cpp")?;
    for (mode, has_native_frames) in [("fp", true), ("no", false)] {
        let run =
            call(Jdk::newest(), &format!("{COLLAPSED},cstack={mode}"), "load", &library, "public_work")?;
        let profile = time_is_under(&run, "Plugin.call")?;
        ensure!((profile.count_in("public_work") > 0) == has_native_frames, "cstack={mode}\n{profile}");
    }
    Ok(())
}

fn libraries_that_come_and_go_are_not_mistaken_for_each_other(jdk: &'static Jdk) -> Result<()> {
    let folder = TempDir::new()?;
    let mut jvm = Jvm::with_plugin(jdk, "LibraryChurn")?.agent(JFR);
    for name in ["libstay.so", "libfirst.so", "libsecond.so"] {
        jvm = jvm.arg(copy_of_symbols(&folder, name)?);
    }
    let recording = jvm.run()?.recording("out.jfr")?;

    let named =
        recording.count(|sample| sample.stack.has("stay") && sample.stack.has("libstay.so.public_work"));
    tolerance::share_at_least(named, recording.count_in("stay"), 0.95).showing(&recording)?;
    for (caller, stranger) in [("first", "libsecond.so.public_work"), ("second", "libfirst.so.public_work")] {
        let mistaken = recording.count(|sample| sample.stack.has(caller) && sample.stack.has(stranger));
        ensure!(mistaken == 0, "{mistaken} samples of {caller} are in {stranger}\n{recording}");
    }
    Ok(())
}
