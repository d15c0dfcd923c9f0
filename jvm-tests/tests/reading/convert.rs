//! `convert`: its filters, view options and formats.

use std::fs;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm};

use crate::support::{convert, printed, record, shell, sorted, with_recorder};

#[test]
fn a_recording_converts_to_what_the_agent_wrote_under_each_view_option() -> Result<()> {
    for flags in ["threads lines dot", "total simple norm reverse", "ann lib"] {
        let run = record("Shapes", &[], &format!("file=out.collapsed,{}", flags.replace(' ', ",")))?;
        let converted = convert(&format!("--{}", flags.replace(' ', " --")), &run.path("out.jfr"))?;
        let written = run.collapsed("out.collapsed")?;
        ensure!(
            written.total() > 0 && sorted(&converted) == sorted(&written),
            "{flags}: {converted}{written}"
        );
    }
    Ok(())
}

#[test]
fn each_event_converts_to_the_agents_own_totals() -> Result<()> {
    let options = "all,wall=5ms,alloc=1k,trace=Contention.pool,chunktime=100ms,total,file=out.collapsed";
    let run = record("Contention", &["3", "20000"], options)?;
    let written = sorted(&run.collapsed("out.collapsed")?);
    for event in ["cpu", "wall", "alloc", "live", "lock", "trace"] {
        let root = format!("[event={event}];");
        let of_event =
            written.iter().filter_map(|(stack, &count)| Some((stack.strip_prefix(&root)?.to_owned(), count)));
        let expected: Vec<_> = of_event.filter(|(stack, _)| stack != "[dropped]").collect();
        let converted = convert(&format!("--{event} --total"), &run.path("out.jfr"))?;
        ensure!(!expected.is_empty() && sorted(&converted).into_iter().eq(expected), "{event}: {converted}");
    }
    let unchosen = jvmprof("convert").arg(run.path("out.jfr")).arg("-").run()?;
    ensure!(unchosen.messages()[0].contains("showing cpu; to see wall, alloc"), "{unchosen}");

    let recording = run.recording("out.jfr")?;
    for (state, name) in [("sleeping", "STATE_SLEEPING"), ("R", "STATE_RUNNABLE")] {
        let expected =
            recording.amount(|seen| seen.kind == "profiler.WallClockSample" && seen.subject == name);
        ensure!(
            convert(&format!("--wall --state {state}"), &run.path("out.jfr"))?.total() == expected,
            "{state}"
        );
    }
    let in_slow_calls = convert("--lock --latency 1", &run.path("out.jfr"))?;
    ensure!(
        in_slow_calls.total() > 0 && in_slow_calls.total() == in_slow_calls.count_in("Contention.pool"),
        "{in_slow_calls}"
    );
    Ok(())
}

#[test]
fn filters_skip_and_indices_work_as_in_jfrconv() -> Result<()> {
    let run = record("Split", &["300"], "")?;
    let (file, recording) = (run.path("out.jfr"), run.recording("out.jfr")?);
    let [large, medium, small] =
        ["Split.large", "Split.medium", "Split.small"].map(|name| recording.count_in(name));
    ensure!(small > 0 && convert("-I Split.(large|small)", &file)?.total() == large + small);
    ensure!(
        convert("--include Split.main --exclude .*small -X Split.lar.*", &file)?.count_in("Cpu.burn")
            == recording.count(|sample| sample.stack.has("Split.medium") && sample.stack.has("Cpu.burn"))
    );
    ensure!(convert("-I Split.mediu", &file)?.total() == 0, "a pattern matches a whole frame");
    let skipped = convert("-I Split.medium --skip 1", &file)?;
    ensure!(skipped.count(|line| line.frames[0] == "Split.medium") == medium, "{skipped}");
    // `lconst`, `lload`, `lmul` and then the call.
    let with_indices = convert("--bci --sig", &file)?;
    ensure!(
        with_indices.count(|line| line.has("Split.large(J)J@5") && line.frames.len() > 2) > large / 2,
        "{with_indices}"
    );
    let refused = jvmprof("convert -I ( in -").spawn()?.wait()?;
    ensure!(refused.status.code() == Some(2), "{refused}");
    Ok(())
}

#[test]
fn windows_in_joined_recordings_of_two_producers_hold_only_their_own_samples() -> Result<()> {
    let first = with_recorder(Jvm::new(Jdk::newest(), "Split")).arg("500").run()?;
    let between = SystemTime::UNIX_EPOCH.elapsed()?.as_millis();
    let second = record("Release", &["300", "300", "0"], "")?;
    let joined = first.path("joined.jfr");
    fs::write(&joined, [fs::read(first.path("jdk.jfr"))?, fs::read(second.path("out.jfr"))?].concat())?;

    let of_first =
        printed(Jdk::newest(), &["--events", "jdk.ExecutionSample"], &first.path("jdk.jfr"))?.len() as u64;
    let of_second = second.recording("out.jfr")?;
    let early = convert(&format!("--cpu --to {between}"), &joined)?;
    ensure!(of_first > 0 && early.total() == of_first && early.count_in("Release.parse") == 0, "{early}");
    let date = jiff::Timestamp::from_millisecond(between as i64)?;
    let late = convert(&format!("--cpu --from {date}"), &joined)?;
    ensure!(sorted(&late) == sorted(&convert("", &second.path("out.jfr"))?), "{late}");

    let renders = of_second.samples.iter().filter(|sample| sample.stack.has("Release.render"));
    let turn = renders
        .map(|sample| sample.time)
        .min()
        .unwrap_or(SystemTime::UNIX_EPOCH)
        .duration_since(SystemTime::UNIX_EPOCH)?;
    let turn = jiff::Timestamp::from_nanosecond(turn.as_nanos() as i128)?;
    let parsing = convert(&format!("--cpu --from {between} --to {turn}"), &joined)?;
    ensure!(
        [parsing.count_in("Release.parse"), parsing.count_in("Release.render")]
            == [of_second.count_in("Release.parse"), 0],
        "{parsing}"
    );
    let halves = ["--to 200", "--from 0.2s", "--to -200", "--from -200"]
        .map(|flags| convert(flags, &second.path("out.jfr")).map_or(0, |half| half.total()));
    ensure!(
        !halves.contains(&0) && [halves[0] + halves[1], halves[2] + halves[3]] == [late.total(); 2],
        "{halves:?}"
    );
    Ok(())
}

#[test]
fn an_event_that_is_not_there_gets_a_list_of_those_that_are() -> Result<()> {
    let run = record("Split", &["100"], "event=cpu,alloc=1k")?;
    let count = format!("cpu ({})", run.recording("out.jfr")?.samples.len());
    let failed = jvmprof("convert --wall")
        .arg(run.path("out.jfr"))
        .arg("out.txt")
        .fails(1, &["no wall samples", "alloc (", &count])?;
    ensure!(failed.files()?.len() == 2, "{:?}", failed.files());
    Ok(())
}

#[test]
fn many_inputs_merge() -> Result<()> {
    let runs = [
        record("Split", &["200"], "file=out.collapsed")?,
        record("Release", &["100", "100", "0"], "file=out.collapsed")?,
    ];
    let mut expected = sorted(&runs[0].collapsed("out.collapsed")?);
    for (stack, count) in sorted(&runs[1].collapsed("out.collapsed")?) {
        *expected.entry(stack).or_default() += count;
    }
    for file in ["out.jfr", "out.collapsed"] {
        let merged =
            jvmprof("convert").args(runs.each_ref().map(|run| run.path(file))).arg("-").run()?.stacks()?;
        ensure!(sorted(&merged) == expected, "{file}: {merged}");
    }
    jvmprof("convert")
        .arg(runs[0].path("out.jfr"))
        .arg(runs[1].path("out.collapsed"))
        .arg("-")
        .fails(1, &["different units"])
        .map(drop)
}

#[test]
fn text_is_what_the_agent_writes() -> Result<()> {
    let run = record("Split", &["200"], "file=out.txt,flat=3")?;
    let converted = jvmprof("convert -o flat=3").arg(run.path("out.jfr")).arg("-").run()?;
    ensure!(converted.stdout == run.text("out.txt")? && converted.stdout.contains("Cpu.spin"), "{converted}");
    Ok(())
}

#[test]
fn no_input_is_written_over() -> Result<()> {
    let run = record("Split", &["100"], "file=out.collapsed")?;
    let before = [fs::read(run.path("out.jfr"))?, fs::read(run.path("out.collapsed"))?];
    shell(r#"$P convert "$1/out.collapsed" "$1/out.jfr""#, &run.path("")).fails(2, &["is a recording"])?;
    shell(r#"$P convert "$1/out.collapsed" "$1/out.collapsed""#, &run.path(""))
        .fails(1, &["also an input"])?;
    shell(r#"$P convert missing "$1/out.collapsed""#, &run.path("")).fails(1, &["missing"])?;
    shell(r#"$P jfr repair "$1/out.jfr" "$1/out.jfr""#, &run.path("")).fails(1, &["also an input"])?;
    ensure!(before == [fs::read(run.path("out.jfr"))?, fs::read(run.path("out.collapsed"))?]);
    Ok(())
}

#[test]
fn classify_groups_stacks_by_their_kind_of_code() -> Result<()> {
    let run = record("Syscalls", &["300"], "")?;
    let (all, classified) =
        (convert("", &run.path("out.jfr"))?, convert("--classify", &run.path("out.jfr"))?);
    ensure!(classified.total() == all.total(), "{classified}");
    let under = |roots: &[&str], frame: &str| {
        classified.count(|line| roots.contains(&&*line.frames[0]) && line.has(frame))
    };
    ensure!(under(&["[c1_comp]", "[c2_comp]"], "Cpu.spin") * 2 > all.count_in("Cpu.spin"), "{classified}");
    ensure!(
        under(&["[native]"], "Syscalls.readZeros") * 2 > all.count_in("Syscalls.readZeros"),
        "{classified}"
    );
    ensure!(under(&["[jit]"], "CompileBroker::invoke_compiler_on_method") > 0, "{classified}");
    Ok(())
}

#[test]
fn grain_leaves_out_small_stacks_and_keeps_the_total() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(
        &file,
        (0..1000).map(|index| format!("main;small{index} 1\n")).collect::<String>() + "main;large 500\n",
    )?;
    let coarse = convert("--grain 10", file.path())?;
    ensure!((coarse.total(), coarse.count_in("large"), coarse.lines.len()) == (1500, 500, 101), "{coarse}");
    Ok(())
}
