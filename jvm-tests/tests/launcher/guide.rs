//! The commands in the guides in `docs` work, and print what those guides show.

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::Program;
use jvm_tests::{Jdk, paths};

const SEPARATOR: &str = "=== next command";

/// Each command of the guide's `console` blocks, with the lines that are shown as its output.
fn commands(guide: &str) -> Vec<(&str, Vec<&str>)> {
    let blocks = guide.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut commands: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => commands.push((command, Vec::new())),
            None => commands.last_mut().into_iter().for_each(|command| command.1.push(line)),
        }
    }
    commands
}

/// The words of a line before its first figure. The rows of tables start with a figure, so they have none.
fn leading_words(line: &str) -> Vec<&str> {
    line.split_whitespace()
        .take_while(|word| !word.contains(|c: char| c.is_ascii_digit()) && *word != "...")
        .collect()
}

/// Runs a guide's commands, checks their output against the guide, and returns each command with its output.
fn follow(page: &str) -> Result<Vec<(String, String)>> {
    let guide = std::fs::read_to_string(paths::workspace().join(page))?;
    let commands = commands(&guide);
    // The guide's temporary folder goes inside the test's, and its background JVM ends even if a command fails.
    let mut script =
        r#"set -e; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT; export TMPDIR=$PWD; cd "$1"; exec 2>&1"#
            .to_owned();
    script.extend(commands.iter().map(|(command, _)| format!("\necho '{SEPARATOR}'\n{command}")));
    let path =
        format!("{}:{}:/usr/bin:/bin", paths::build().display(), Jdk::newest().home.join("bin").display());
    let run =
        Program::new("bash").args(["-c", &script, "bash"]).arg(paths::workspace()).env("PATH", path).run()?;

    let outputs: Vec<_> = run.stdout.split(SEPARATOR).skip(1).collect();
    ensure!(outputs.len() == commands.len(), "{run}");
    for ((command, shown), output) in commands.iter().zip(&outputs) {
        // Which engine starts, and so the first message, depends on the machine.
        for line in
            shown.iter().filter(|line| !line.contains("perf_events") && !leading_words(line).is_empty())
        {
            let is_printed = output.lines().any(|printed| leading_words(printed) == leading_words(line));
            ensure!(is_printed, "the guide shows `{line}` for `{command}`, which printed{output}");
        }
    }
    Ok(commands
        .iter()
        .zip(outputs)
        .map(|((command, _), output)| (command.to_string(), output.into()))
        .collect())
}

#[test]
fn the_guide_to_leaks_finds_both_leaks() -> Result<()> {
    let outputs = follow("docs/leaks.md")?;
    for (words, answer) in [
        (
            "-f before.hprof",
            "Logins$Session, held by static Logins.SESSIONS (a HashMap)\n      Allocated at: Logins",
        ),
        ("growth.html", "more Logins$Session"),
        (
            "--recording",
            "Logins$Session, held by static Logins.SESSIONS (a HashMap)\n      Allocated at: Logins",
        ),
        ("--leak", "Logins.logIn:38, mostly in Deflater.<init>"),
        ("--class", "Deflater, held by Logins$Session.deflater, under static Logins.SESSIONS"),
    ] {
        let (_, output) = outputs.iter().find(|(command, _)| command.contains(words)).context(words)?;
        ensure!(output.contains(answer), "{output}");
    }
    Ok(())
}

#[test]
fn the_guide_finds_and_fixes_its_problem() -> Result<()> {
    let outputs = follow("docs/guide.md")?;
    let output_of =
        |words: &str| outputs.iter().find(|(command, _)| command.contains(words)).map(|(_, output)| output);
    let summary = output_of("summary").context("the guide has no summary")?;
    let first_row =
        summary.lines().skip_while(|line| !line.contains("Application methods")).nth(1).unwrap_or_default();
    ensure!(
        first_row.contains("Invoices.isValid:41, mostly in Pattern") && first_row.contains("String.matches"),
        "{summary}"
    );
    let diff = output_of("diff").context("the guide has no diff")?;
    ensure!(diff.lines().any(|line| line.contains("Invoices.isValid") && line.contains('-')), "{diff}");
    Ok(())
}

#[test]
fn the_guide_to_slow_requests_finds_the_lock_and_its_holder() -> Result<()> {
    let outputs = follow("docs/slow.md")?;
    let (_, output) =
        outputs.iter().find(|(command, _)| command.starts_with("jvmprof slow")).context("no slow")?;
    let first_cause = output.trim_start().lines().nth(2).unwrap_or_default();
    ensure!(
        first_cause.contains("a lock in Orders.priceOf:")
            && first_cause.contains("holder was in Orders.fetchPrices:"),
        "{output}"
    );
    Ok(())
}

#[test]
fn the_guide_to_machine_code_finds_the_division() -> Result<()> {
    let outputs = follow("docs/annotate.md")?;
    let (_, output) =
        outputs.iter().find(|(command, _)| command.starts_with("jvmprof annotate")).context("no annotate")?;
    let first_line = output.trim_start().lines().next().unwrap_or_default();
    let has_division = output.lines().any(|line| line.contains("div ") && line.contains("@11 lrem"));
    ensure!(first_line.contains(" in Checksums.checksum:") && has_division, "{output}");
    ensure!(output.contains("return (sum * 65_599 + value) % modulus;"), "{output}");
    Ok(())
}
