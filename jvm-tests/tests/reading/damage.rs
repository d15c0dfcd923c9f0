//! A damaged recording yields its intact parts, and the message gives the offset of the damage.

use std::fs;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Collapsed, Finished, Jdk, Jvm};

use crate::support::{convert, record, sorted, with_recorder};

/// Reads the bytes, checks the offset in the first message, and has the JDK read their repaired form.
fn read_damaged(run: &Finished, bytes: &[u8], offsets: std::ops::RangeInclusive<usize>) -> Result<Collapsed> {
    fs::write(run.path("damaged.jfr"), bytes)?;
    let read = jvmprof("convert --cpu").arg(run.path("damaged.jfr")).arg("-").run()?;
    let offset =
        read.stderr.split("offset ").nth(1).and_then(|rest| rest.split([',', ':', ' ']).next()?.parse().ok());
    ensure!(offset.is_some_and(|offset| offsets.contains(&offset)), "expected {offsets:?}: {read}");

    let repair = jvmprof("jfr repair").arg(run.path("damaged.jfr")).arg("out.jfr").run()?;
    let by_jdk = crate::support::printed(
        Jdk::newest(),
        &["--events", "jdk.ExecutionSample"],
        &repair.path("out.jfr"),
    )?;
    ensure!(by_jdk.len() as u64 == read.stacks()?.total(), "the JDK reads {} samples: {read}", by_jdk.len());
    read.stacks()
}

/// Checks that nothing was invented: each stack is as in the undamaged recording, or has a placeholder for what it
/// lacks.
fn is_part_of(part: &Collapsed, whole: &Collapsed) -> Result<()> {
    let known = sorted(whole);
    for (stack, count) in sorted(part) {
        ensure!(
            stack.contains("[missing_") || known.get(&stack).is_some_and(|&all| count <= all),
            "{stack} {count}"
        );
    }
    Ok(())
}

#[test]
fn a_cut_recording_keeps_what_came_before_the_cut() -> Result<()> {
    let run = record("Split", &["1500"], "alluser")?;
    let (bytes, whole) = (fs::read(run.path("out.jfr"))?, convert("", &run.path("out.jfr"))?);
    for len in [bytes.len() - 1, bytes.len() - 3000] {
        let part = read_damaged(&run, &bytes[..len], len..=len)?;
        is_part_of(&part, &whole)?;
        // A sample takes ten bytes or more.
        ensure!(part.total() + 300 >= whole.total(), "{part} of {whole}");
    }
    fs::write(run.path("stub.jfr"), &bytes[..40])?;
    jvmprof("summary").arg(run.path("stub.jfr")).fails(1, &["cut short at offset 40"]).map(drop)
}

#[test]
fn a_zeroed_block_costs_only_what_was_in_it() -> Result<()> {
    let run = record("Split", &["2000"], "alluser")?;
    let (bytes, whole) = (fs::read(run.path("out.jfr"))?, convert("", &run.path("out.jfr"))?);
    // The first block lies among the last samples, and the second among the first constants.
    for start in [bytes.len() - 9000, bytes.len() / 3] {
        let mut damaged = bytes.clone();
        damaged[start..][..4096].fill(0);
        let part = read_damaged(&run, &damaged, start - 200..=start + 200)?;
        is_part_of(&part, &whole)?;
        ensure!(part.total() + 420 >= whole.total(), "{part} of {whole}");
    }
    Ok(())
}

#[test]
fn a_damaged_chunk_does_not_hide_the_next_recording() -> Result<()> {
    let run = with_recorder(Jvm::new(Jdk::newest(), "Split"))
        .agent("start,interval=1ms,file=out.jfr")
        .arg("500")
        .run()?;
    let (of_jdk, ours) = (fs::read(run.path("jdk.jfr"))?, fs::read(run.path("out.jfr"))?);
    let cut = of_jdk.len() / 2;
    fs::write(run.path("joined.jfr"), [&of_jdk[..cut], &ours].concat())?;
    let read = jvmprof("convert --cpu").arg(run.path("joined.jfr")).arg("-").run()?;
    ensure!(read.messages().first().context("no message")?.contains(&format!("offset {cut}")), "{read}");
    is_part_of(&convert("", &run.path("out.jfr"))?, &read.stacks()?)
}
