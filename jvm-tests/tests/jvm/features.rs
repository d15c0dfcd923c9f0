//! The options of `features=`.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use jvm_tests::collapsed::Line;
use jvm_tests::compile::{self, UnwindTable};
use jvm_tests::process::run_tool;
use jvm_tests::{Jdk, Jvm, on_every_jdk};

use crate::support::COLLAPSED;
use crate::support::census::{Census, all_of};
use crate::support::walking::compile_only;

on_every_jdk!(ends: vtable_names_the_receiver_of_a_dispatch);
on_every_jdk!(newest: comptask_names_the_method_being_compiled);

/// Kernel frames would only make the leaves vary.
const OPTIONS: &str = "start,interval=100us,alluser,file=out.collapsed";

/// The calls of `Receivers.java`: the caller, its stub and the receivers' classes.
const DISPATCHES: [(&str, &str, [&str; 3]); 2] = [
    ("Receivers.callVirtual", "vtable stub", ["java.lang.Integer", "java.lang.Long", "java.lang.Short"]),
    (
        "Receivers.callInterface",
        "itable stub",
        ["java.lang.String", "java.lang.StringBuilder", "java.nio.HeapCharBuffer"],
    ),
];

fn receivers_are_named(jvm: Jvm) -> Result<()> {
    let jvm = jvm.agent(&format!("{OPTIONS},features=vtable")).flag("-Xbatch").arg("400");
    let profile = jvm.run()?.collapsed("out.collapsed")?;
    let check = |caller, stub, classes: [&str; 3]| {
        let leaves = classes.map(|class| format!("{class}_[i]"));
        let lines = profile.lines.iter().filter(|line| line.has_calls(&[caller, stub]));
        Census::of_lines(lines.clone(), |line| leaves.iter().any(|leaf| leaf == line.leaf())).at_most(0.1)?;
        // A stub may go without a class, but never has a wrong one.
        Census::of_lines(lines, |line| line.leaf() == stub || leaves.iter().any(|leaf| leaf == line.leaf()))
            .none_among(100)?;
        for leaf in &leaves {
            ensure!(profile.count(|line| line.has_calls(&[caller, stub, leaf])) > 0, "no {leaf}\n{profile}");
        }
        Ok(())
    };
    all_of(DISPATCHES.map(|(caller, stub, classes)| (stub, check(caller, stub, classes))))
}

fn vtable_names_the_receiver_of_a_dispatch(jdk: &'static Jdk) -> Result<()> {
    receivers_are_named(Jvm::new(jdk, "Receivers"))
}

#[test]
fn vtable_reads_every_layout_of_an_objects_header() -> Result<()> {
    let (oldest, newest) = (&Jdk::all()[0], Jdk::newest());
    let mut layouts = vec![(oldest, "-XX:-UseCompressedClassPointers")];
    layouts.extend(newest.other_headers().map(|flag| (newest, flag)));
    all_of(
        layouts
            .into_iter()
            .map(|(jdk, flag)| (flag, receivers_are_named(Jvm::new(jdk, "Receivers").flag(flag)))),
    )
}

#[test]
fn vtable_names_the_receiver_in_a_recording_too() -> Result<()> {
    let jvm = Jvm::new(Jdk::newest(), "Receivers").agent("start,interval=200us,features=vtable,file=out.jfr");
    let recording = jvm.flag("-Xbatch").arg("200").run()?.recording("out.jfr")?;
    for (caller, stub, [class, ..]) in DISPATCHES {
        let named = recording.count(|sample| sample.stack.has_calls(&[caller, stub, class]));
        ensure!(named > 0, "no {class} above {stub}\n{recording}");
    }
    Ok(())
}

fn comptask_names_the_method_being_compiled(jdk: &'static Jdk) -> Result<()> {
    const COMPILING: &str = "CompileBroker::invoke_compiler_on_method";
    let jvm = Jvm::new(jdk, "Kinds").agent(&format!("{OPTIONS},features=comptask"));
    let run = jvm.flag("-Xcomp").flags(compile_only("Kinds::*")).arg("1").run()?;
    let profile = run.collapsed("out.collapsed")?;

    let lines = profile.lines.iter().filter(|line| line.has(COMPILING));
    let is_named = |line: &Line| {
        line.frames.windows(2).any(|pair| pair[0] == COMPILING && pair[1].starts_with("Kinds."))
    };
    Census::of_lines(lines, is_named).at_most(0.1)?;
    for method in ["Kinds.phases", "Kinds.handles", "Kinds.compress"] {
        ensure!(profile.count(|line| line.has_calls(&[COMPILING, method])) > 0, "no {method}\n{profile}");
    }
    Ok(())
}

#[test]
fn pcaddr_gives_the_interrupted_address() -> Result<()> {
    const PAGE: u64 = 4096;
    let library = compile::frameless("frameless.c", UnwindTable::EhFrame)?;
    let symbols = String::from_utf8(run_tool(Command::new("nm").arg("-S").arg(&library))?.stdout)?;
    let place = symbols.lines().find_map(|line| line.strip_suffix(" t leaf")?.split_once(' '));
    let (start, size) = place.with_context(|| format!("no leaf in {symbols}"))?;
    let (start, size) = (u64::from_str_radix(start, 16)?, u64::from_str_radix(size, 16)?);

    let jvm = Jvm::with_plugin(Jdk::newest(), "NativeCall")?.agent(&format!("{OPTIONS},features=pcaddr"));
    let profile = jvm.arg("load").arg(library).args(["chain", "200"]).run()?.collapsed("out.collapsed")?;
    // A library is loaded at a multiple of the page size.
    let is_in_leaf = |line: &Line| {
        let digits = line.leaf().strip_prefix("0x").filter(|digits| digits.len() == 16);
        let address = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        address.is_some_and(|address| address > start + size && (address - start) % PAGE < size)
    };
    let lines = profile.lines.iter().filter(|line| line.has("leaf"));
    Census::of_lines(lines.clone(), is_in_leaf).none_among(500)?;
    ensure!(lines.count() > 1, "every sample has the same address\n{profile}");
    Ok(())
}

#[test]
fn stats_counts_and_times_the_walks() -> Result<()> {
    let run =
        Jvm::new(Jdk::newest(), "Inlining").agent(&format!("{COLLAPSED},features=stats")).arg("200").run()?;
    let messages = run.messages().into_iter().filter(|message| message.starts_with("walked "));
    let words: Vec<&str> = messages.flat_map(|message| message.split(' ')).collect();
    let ["walked", stacks, "stacks,", nanos, "ns", "each"] = words[..] else {
        bail!("expected one message of the walks\n{run}")
    };
    let (stacks, nanos): (u64, u64) = (stacks.parse()?, nanos.parse()?);

    let profile = run.collapsed("out.collapsed")?;
    let walked = profile.count(|line| !line.has("[signal_blocked]"));
    // One walk stands for several samples when a thread has missed signals.
    ensure!((walked * 9 / 10..=profile.total() + profile.dropped).contains(&stacks), "{run}\n{profile}");
    ensure!(nanos > 0, "{run}");
    Ok(())
}

#[test]
fn features_combine_and_are_off_by_default() -> Result<()> {
    for (features, are_on) in [(",features=vtable+pcaddr+stats", true), ("", false)] {
        let jvm = Jvm::new(Jdk::newest(), "Receivers").agent(&format!("{OPTIONS}{features}"));
        let run = jvm.flag("-Xbatch").arg("100").run()?;
        let profile = run.collapsed("out.collapsed")?;
        let seen = [
            profile.count_in("java.lang.String_[i]") > 0,
            profile.count(|line| line.leaf().starts_with("0x")) > 0,
            run.messages().iter().any(|message| message.starts_with("walked ")),
        ];
        ensure!(seen == [are_on; 3], "with `{features}`, vtable, pcaddr and stats are {seen:?}\n{profile}");
    }
    Ok(())
}
