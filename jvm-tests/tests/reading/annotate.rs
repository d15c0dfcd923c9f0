//! `annotate` on files: another processor's recording, the search for sources, and what it says of bad input.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use jvm_tests::annotation::{agrees_with_objdump, annotate, hottest_loop};
use jvm_tests::launcher::jvmprof;
use jvm_tests::process::run_tool;
use jvm_tests::{Jdk, Jvm, paths};

use crate::support::{record, shell};

fn recording_of(architecture: &str) -> PathBuf {
    paths::workspace().join(format!("jvm-tests/recordings/code/{architecture}.jfr.gz"))
}

#[test]
fn either_processors_recording_is_read_here() -> Result<()> {
    for architecture in ["x86_64", "aarch64"] {
        let annotation = annotate("", &recording_of(architecture))?;
        let (compilation, adding) = hottest_loop(&annotation, "HotLoops.calledAdd")?;
        ensure!(compilation["architecture"] == architecture && adding["vectorisation"] == "full", "{adding}");
        ensure!(hottest_loop(&annotation, "HotLoops.calledGather")?.1["range_checks"] != 0);
        ensure!(hottest_loop(&annotation, "HotLoops.calledAllocate")?.1["allocates"] == true);
        // An Arm machine has no objdump for x86-64.
        if architecture == "aarch64" || cfg!(target_arch = "x86_64") {
            ensure!(agrees_with_objdump(&annotation).context(architecture)? > 1000);
        }
    }
    Ok(())
}

#[test]
fn a_recording_without_code_and_a_pattern_without_a_match_are_explained() -> Result<()> {
    let run = record("Hello", &[], "cstack=vm")?;
    jvmprof("annotate")
        .arg(run.path("out.jfr"))
        .fails(1, &["has its machine code", "--code", "start,code"])?;
    let pattern = jvmprof("annotate --method NoSuchMethod").arg(recording_of("x86_64"));
    pattern.fails(1, &["no sampled method", "matches NoSuchMethod"]).map(drop)
}

#[test]
fn code_is_refused_where_it_cannot_be_saved() -> Result<()> {
    for (options, cause) in [
        ("file=out.html", "code is saved only in a JFR recording"),
        ("event=alloc,file=out.jfr", "code needs CPU samples"),
        ("cstack=fp,file=out.jfr", "code needs jvmprof's own stack walker"),
    ] {
        let run = Jvm::new(Jdk::newest(), "Hello").agent(&format!("start,code,{options}")).spawn()?.wait()?;
        ensure!(run.messages().iter().any(|line| line.contains(cause)), "{run}");
    }
    Ok(())
}

/// Writes a class whose method `run` spins, with a comment that names `marker` on its hot line.
fn write_spinner(folder: &Path, package: &str, class: &str, marker: &str) -> Result<PathBuf> {
    let source = format!(
        "package {package};\npublic class {class} {{\n  public static long run(long x) {{\n    for (int i = 0; i < 3000000; i++) {{ x = x * 31 + (x >>> 7); }} // {marker}\n    return x;\n  }}\n}}\n"
    );
    fs::create_dir_all(folder)?;
    let file = folder.join(format!("{class}.java"));
    fs::write(&file, source)?;
    Ok(file)
}

const MAIN: &str = "public class Main { public static void main(String[] args) { long x = 1; int[] numbers = new int[2000000];
    x += shop.Cart.run(x) + lib.Codec.run(x) + cached.Cache.run(x) + shop.tax.RatesKt.run(x);
    java.util.Arrays.fill(numbers, (int) x); } }";

#[test]
fn sources_are_found_without_configuration_and_a_flag_leaves_them_out() -> Result<()> {
    let (root, jdk) = (tempfile::tempdir()?, Jdk::newest());
    let at = |path: &str| root.path().join(path);
    let gradle = at("home/.gradle/caches/modules-2/files-2.1/org/cache/1.0");
    let sources = [
        write_spinner(&at("project/shop/src/main/java/shop"), "shop", "Cart", "in the module")?,
        write_spinner(&at("lib/lib"), "lib", "Codec", "beside the jar")?,
        write_spinner(&at("cached/cached"), "cached", "Cache", "in Gradle's cache")?,
        write_spinner(&at("kotlin"), "shop.tax", "RatesKt", "in another file")?,
    ];
    fs::write(at("Main.java"), MAIN)?;
    for folder in
        [at("classes"), at("home/.m2"), gradle.join("1a"), gradle.join("2b"), at("project/src/main/kotlin")]
    {
        fs::create_dir_all(folder)?;
    }
    run_tool(
        Command::new(jdk.tool("javac")).arg("-d").arg(at("classes")).args(&sources).arg(at("Main.java")),
    )?;
    // A Kotlin file has neither its class's name nor its package's folder. Both names are equally long.
    let class = fs::read(at("classes/shop/tax/RatesKt.class"))?;
    let name = class.windows(12).position(|bytes| bytes == b"RatesKt.java").context("no source file")?;
    fs::write(
        at("classes/shop/tax/RatesKt.class"),
        [&class[..name], b"tax_rules.kt", &class[name + 12..]].concat(),
    )?;
    fs::rename(&sources[3], at("project/src/main/kotlin/tax_rules.kt"))?;
    write_spinner(&at("project/a/src/main/kotlin"), "other", "Cart", "of another package")?;
    let jars = [at("home/.m2/lib-1.0.jar"), gradle.join("1a/cache-1.0.jar")];
    for (jar, folder, package) in [
        (jars[0].clone(), "classes", "lib"),
        (at("home/.m2/lib-1.0-sources.jar"), "lib", "lib"),
        (jars[1].clone(), "classes", "cached"),
        (gradle.join("2b/cache-1.0-sources.jar"), "cached", "cached"),
    ] {
        run_tool(Command::new(jdk.tool("jar")).arg("cf").arg(jar).arg("-C").arg(at(folder)).arg(package))?;
    }
    let jvm = jars.iter().fold(Jvm::new(jdk, "Main"), Jvm::class_path).class_path(at("classes"));
    let run = jvm.flag("-Xint").agent("start,interval=1ms,code,file=out.jfr").run()?;

    let list = |flags| {
        shell(&format!("cd {:?} && $P annotate --top 30 {flags} \"$1\"", at("project")), &run.path("out.jfr"))
            .run()
    };
    let (with, without) = (list("")?.stdout, list("--no-source")?.stdout);
    for text in
        ["// in the module", "// beside the jar", "// in Gradle's cache", "// in another file", "a[i] = val;"]
    {
        ensure!(with.contains(text) && !without.contains(text), "{text}:\n{with}\n{without}");
    }
    Ok(())
}
