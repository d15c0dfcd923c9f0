//! The agent's options and the launcher's commands and flags are still accepted.

use std::fs;
use std::net::TcpListener;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;

use crate::support::{recording, released_list, workload};

#[test]
fn the_agent_accepts_every_released_option() -> Result<()> {
    const UNKNOWN: &str = "no-such-option";
    let receiver = TcpListener::bind("127.0.0.1:0")?;
    let address = receiver.local_addr()?.to_string();
    let options = released_list("agent-options")?;
    let list = tempfile::NamedTempFile::new()?;
    fs::write(&list, format!("{}\n{UNKNOWN}", options.join("\n").replace("{receiver}", &address)))?;

    let jvm =
        workload("TryOptions")?.agent("").env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{address}"));
    let run = jvm.env("SERVICE", "shop").arg(list.path()).run()?;
    let refused: Vec<_> = run.stdout.lines().filter_map(|line| line.strip_prefix("refused ")).collect();
    ensure!(matches!(refused[..], [only] if only.starts_with(UNKNOWN)), "{refused:#?}");
    ensure!(
        run.stdout.lines().filter(|line| line.starts_with("accepted ")).count() == options.len(),
        "{run}"
    );
    Ok(())
}

/// The launcher parses from left to right, so it gets to `--help` only if it accepts every flag before that.
fn accepts(command: &str, flags: &[&str]) -> Result<bool> {
    let run = jvmprof(command).args(flags).arg("--help").spawn()?.wait()?;
    Ok(run.status.success() && run.stdout.contains(&format!("Usage: jvmprof {command}")))
}

#[test]
fn the_launcher_accepts_every_released_command_and_flag() -> Result<()> {
    ensure!(!accepts("no-such-command", &[])? && !accepts("summary", &["--no-such-flag"])?);
    let (mut commands, mut refused) = (Vec::new(), Vec::new());
    for line in &released_list("launcher-flags")? {
        if let Some(names) = line.strip_prefix('[') {
            commands = names.trim_end_matches(']').split(", ").map(str::to_owned).collect();
            continue;
        }
        let flags: Vec<&str> = line.split_whitespace().collect();
        for command in &commands {
            // One launch checks a whole line, unless two of its flags are the same one or one of them is gone.
            if accepts(command, &flags)? {
                continue;
            }
            for flag in &flags {
                if !accepts(command, &[flag])? {
                    refused.push(format!("{command} {flag}"));
                }
            }
        }
    }
    ensure!(refused.is_empty(), "{refused:#?}");
    Ok(())
}

#[test]
fn the_launcher_prints_its_version_and_completions_as_released() -> Result<()> {
    for command in ["-v", "-V", "--version", "version", "help"] {
        ensure!(jvmprof(command).run()?.stdout.contains("jvmprof "), "{command}");
    }
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        ensure!(jvmprof("completions").arg(shell).run()?.stdout.contains("agent-path"), "{shell}");
    }
    Ok(())
}

#[test]
fn convert_knows_every_released_format_by_name_and_by_extension() -> Result<()> {
    const GZIP: &[u8] = &[0x1f, 0x8b];
    let convert = |flags: &str, file: &str| -> Result<Vec<u8>> {
        let run = jvmprof(&format!("convert {flags}")).arg(recording("jdk8-faults")).arg(file).run()?;
        Ok(fs::read(run.path(file))?)
    };
    for format in ["tree", "flamegraph", "flat", "flat=5", "traces", "traces=5", "summary"] {
        ensure!(!convert(&format!("-o {format}"), "out")?.is_empty(), "{format}");
    }
    // An unknown extension gives text, so a format that differs from text has been recognised.
    let text = convert("-o text", "out")?;
    let extensions = [
        ("html", "html"),
        ("collapsed", "collapsed"),
        ("collapsed", "folded"),
        ("pprof", "pprof"),
        ("otlp", "otlp"),
    ];
    for (format, extension) in extensions {
        let (by_name, by_extension) =
            (convert(&format!("-o {format}"), "out")?, convert("", &format!("out.{extension}"))?);
        ensure!(by_name[..8] != text[..8] && by_extension[..8] != text[..8], "{format}, .{extension}");
    }
    ensure!(convert("-o pb.gz", "out")?.starts_with(GZIP) && convert("", "out.pb.gz")?.starts_with(GZIP));
    Ok(())
}
