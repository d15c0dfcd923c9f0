//! The bytecode that the option `code` saves is what `javap` lists, and a large program's code is decoded rightly and stays
//! within its budget.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use jvm_tests::annotation::{agrees_with_objdump, annotate, items, samples_of, text};
use jvm_tests::launcher::jvmprof;
use jvm_tests::paths::marked_line;
use jvm_tests::{Jdk, Jvm, on_every_jdk};
use serde_json::Value;

use crate::support::bytecode::{Listing, javap};
use crate::support::walking::javac;

on_every_jdk!(the_bytecode_of_javac_is_what_javap_lists);
on_every_jdk!(ends: the_machine_code_of_javac_is_decoded_as_by_objdump);

/// An instruction of `javap` in our form, which has the constant in place of its index.
fn in_our_form(class: &str, instruction: &str) -> String {
    let (code, comment) = instruction.split_once("// ").unwrap_or((instruction, ""));
    let mut words = code.split_whitespace();
    let mnemonic = words.next().unwrap_or_default();
    let Some((kind, constant)) = comment.split_once(' ').or((comment == "String").then_some((comment, "")))
    else {
        return [mnemonic].into_iter().chain(words).collect::<Vec<_>>().join(" ");
    };
    let unquoted = constant.replace('"', "");
    let constant = match kind {
        "String" => format!("\"{constant}"),
        "InvokeDynamic" | "Dynamic" => unquoted.split_once(':').map_or("", |(_, rest)| rest).into(),
        "Field" | "Method" | "InterfaceMethod"
            if !unquoted.split(':').next().unwrap_or_default().contains('.') =>
        {
            format!("{}.{unquoted}", class.replace('.', "/"))
        }
        _ if mnemonic == "multianewarray" => format!("{unquoted}, {}", words.last().unwrap_or_default()),
        _ => unquoted.trim().into(),
    };
    format!("{mnemonic} {constant}")
}

/// The two listings escape strings and round numbers differently, and `javap` trims strings.
fn is_same(ours: &str, theirs: &str) -> bool {
    let plain_start = |text: &str| {
        text.splitn(2, '"')
            .map(|part| {
                part.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .next()
                    .unwrap_or_default()
                    .chars()
                    .take(100)
                    .collect()
            })
            .collect::<Vec<String>>()
    };
    let number = |text: &str| {
        text.rsplit(' ')
            .next()?
            .strip_suffix(['f', 'd'])?
            .replace("Infinity", "inf")
            .parse::<f32>()
            .ok()
            .map(f32::to_bits)
    };
    ours == theirs
        || ours.contains('"') && plain_start(ours) == plain_start(theirs)
        || ours.starts_with("ldc") && number(ours).is_some() && number(ours) == number(theirs)
}

fn check_method(method: &Value, class: &str, listed: &Listing) -> Result<()> {
    let ours = items(&method["bytecode"]);
    ensure!(ours.len() == listed.len(), "{} instructions, and javap has {}", ours.len(), listed.len());
    for (ours, (bci, theirs)) in ours.iter().zip(listed) {
        let theirs = in_our_form(class, theirs);
        ensure!(
            ours["bci"] == *bci && is_same(text(&ours["text"]), &theirs),
            "{ours} is not {bci}: {theirs}"
        );
    }
    Ok(())
}

fn the_bytecode_of_javac_is_what_javap_lists(jdk: &'static Jdk) -> Result<()> {
    let run = javac(jdk, 600)?.flag("-Xint").agent("start,interval=1ms,code,file=out.jfr").run()?;
    let annotation = annotate("", &run.path("out.jfr"))?;
    // The JVM generates the classes of lambdas and method handles, and instruments those of its recorder.
    let methods = items(&annotation["methods"]).iter().filter_map(|method| {
        let (class, name) = text(&method["method"]).rsplit_once('.')?;
        let is_generated =
            class.contains("$$Lambda") || class.contains("LambdaForm$") || class.ends_with("$Holder");
        (!is_generated).then_some((class, name, method))
    });
    let methods: Vec<_> = methods.collect();
    let listings = javap(jdk, methods.iter().map(|&(class, ..)| class))?;
    let mut mnemonics = HashMap::<&str, u32>::new();
    for &(class, name, method) in &methods {
        let key = (class.into(), name.into(), text(&method["descriptor"]).into());
        let Some(listed) = listings.get(&key) else { continue };
        check_method(method, class, listed).with_context(|| format!("{key:?}"))?;
        let used = items(&method["bytecode"]).iter().filter_map(|it| text(&it["text"]).split(' ').next());
        used.for_each(|mnemonic| *mnemonics.entry(mnemonic).or_default() += 1);
    }
    // HotSpot rewrites each of these in a way of its own. The javac of JDK 8 has no lambdas.
    let rewritten = [
        "getfield",
        "putfield",
        "getstatic",
        "invokevirtual",
        "invokeinterface",
        "ldc",
        "aload_0",
        "lookupswitch",
    ];
    for mnemonic in rewritten.into_iter().chain((jdk.version > 8).then_some("invokedynamic")) {
        ensure!(mnemonics.contains_key(mnemonic), "no {mnemonic} was compared, among {mnemonics:?}");
    }
    ensure!(mnemonics.values().sum::<u32>() > 5000, "too little was compared: {mnemonics:?}");
    Ok(())
}

fn the_machine_code_of_javac_is_decoded_as_by_objdump(jdk: &'static Jdk) -> Result<()> {
    let run = javac(jdk, 600)?.agent("start,interval=2ms,code,file=out.jfr").run()?;
    let count = agrees_with_objdump(&annotate("--method java.", &run.path("out.jfr"))?)?;
    ensure!(count > 2000, "only {count} instructions were compared");
    Ok(())
}

#[test]
fn an_interpreted_method_has_its_samples_at_its_bytecodes() -> Result<()> {
    let jvm = Jvm::new(Jdk::newest(), "HotLoops").flag("-Xint").args(["300", "divide"]);
    let run = jvm.agent("start,interval=1ms,code,file=out.jfr").run()?;
    let annotation = annotate("--method calledDivide", &run.path("out.jfr"))?;
    let mut by_bci = HashMap::<i64, u64>::new();
    for sample in run.recording("out.jfr")?.samples {
        let top = sample.stack.frames.iter().find(|frame| frame.is_java());
        top.filter(|frame| frame.is("calledDivide"))
            .into_iter()
            .for_each(|frame| *by_bci.entry(frame.bci).or_default() += 1);
    }
    let sampled = items(&annotation["methods"][0]["bytecode"]).iter().filter(|it| it["samples"] != 0);
    let ours: HashMap<_, _> =
        sampled.filter_map(|it| it["bci"].as_i64().zip(it["interpreted_samples"].as_u64())).collect();
    ensure!(ours == by_bci && ours.values().sum::<u64>() > 200, "{ours:?}, and the JDK reads {by_bci:?}");
    let output = jvmprof("annotate").arg(run.path("out.jfr")).run()?.stdout;
    let line = format!("; line {}", marked_line("HotLoops", "divides")?);
    ensure!(
        output
            .lines()
            .next()
            .is_some_and(|it| it.contains("HotLoops.calledDivide:") && it.ends_with(", interpreted")),
        "{output}"
    );
    ensure!(output.contains(&line) && output.contains(": ldiv"), "{output}");
    Ok(())
}

#[test]
fn a_small_memlimit_keeps_the_hottest_code_and_says_what_it_left_out() -> Result<()> {
    let run = javac(Jdk::newest(), 800)?.agent("start,interval=2ms,code,memlimit=10m,file=out.jfr").run()?;
    let annotation = annotate("", &run.path("out.jfr"))?;
    let omitted: Vec<_> =
        items(&annotation["omitted"]).iter().filter(|it| it["reason"] == "memlimit").collect();
    let warning = format!(
        "the code of the {} coldest methods and compilations, which have {} samples",
        omitted.len(),
        samples_of(omitted.iter().copied())
    );
    ensure!(omitted.len() > 20 && run.stderr.contains(&warning), "{} were left out\n{run}", omitted.len());
    let hottest = items(&annotation["methods"])
        .iter()
        .flat_map(|it| items(&it["versions"]))
        .filter_map(|it| it["samples"].as_u64())
        .max();
    ensure!(
        omitted[0]["samples"].as_u64() < hottest && omitted[0]["method"].is_string(),
        "{} was left out",
        omitted[0]
    );
    let output = jvmprof("annotate").arg(run.path("out.jfr")).run()?.stdout;
    ensure!(
        output.contains("was not saved, because hotter code took the room that memlimit leaves"),
        "{output}"
    );
    Ok(())
}
