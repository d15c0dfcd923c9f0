//! `doctor`: tries each thing that profiling needs, and says how to fix what fails.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use jvmprof_control::{Message, Request, Severity};
use jvmprof_jvm::releases::Release;
use jvmprof_sampler::Errno;
use jvmprof_sampler::threads::{ThreadSlot, Tid};
use jvmprof_sampler::trigger::{self, CounterScope, Denial, PerfEventSpec, SamplingPlan};
use jvmprof_symbols::KernelSymbols;
use perf_event_open_sys::bindings::{PERF_COUNT_HW_CPU_CYCLES, PERF_TYPE_HARDWARE};
use serde::Serialize;

use crate::console;
use crate::live::attach::{self, Delivery, DynamicLoading};
use crate::live::client::Client;
use crate::live::log::exit_code;
use crate::live::target::{self, AsUser, PerfData, Process};

/// Locked memory for this many threads' counters is enough for most JVMs.
const ENOUGH_THREADS: usize = 500;
const SETUP: &str = "run setup-kernel.sh as root, or sysctl";
const SECCOMP_FIX: &str = "let the seccomp profile allow perf_event_open (Docker: --cap-add SYS_ADMIN, or --security-opt seccomp=PROFILE; systemd: SystemCallFilter=perf_event_open)";

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
    fix: Option<String>,
    /// Whether the default profile is as good without what was checked.
    #[serde(skip)]
    is_optional: bool,
}

fn pass(name: &'static str, detail: impl Into<String>) -> Check {
    Check { name, ok: true, detail: detail.into(), fix: None, is_optional: false }
}

fn fail(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    Check { name, ok: false, detail: detail.into(), fix: Some(fix.into()), is_optional: false }
}

fn optional(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
    Check { is_optional: true, ..fail(name, detail, fix) }
}

fn cause(denial: Denial) -> String {
    match denial {
        Denial::Kernel(errno) => io::Error::from_raw_os_error(errno.0).to_string(),
        Denial::SeccompKills => "a seccomp filter kills a process that calls perf_event_open".into(),
        Denial::SeccompUnprobed => {
            "a seccomp filter could not be tested, and might kill on perf_event_open".into()
        }
        Denial::Descriptors => "too few file descriptors are free".into(),
        Denial::Mappings => "too few memory mappings are free".into(),
        Denial::SignalQueue => "the limit on pending signals is too low".into(),
    }
}

/// How many counters can be mapped at once, up to what is enough.
fn counters_that_fit() -> usize {
    // Their signal is one that is ignored, and they go when we exit.
    let plan = SamplingPlan {
        interval: Duration::from_secs(3600),
        signal: libc::SIGURG,
        counters: Some(CounterScope::User),
        event_sampling: None,
    };
    let slots: Vec<ThreadSlot> = (0..ENOUGH_THREADS).map(|_| ThreadSlot::default()).collect();
    slots
        .iter()
        .take_while(|slot| slot.try_with(|trigger| trigger.arm(Tid::current(), plan)) == Some(Ok(())))
        .count()
}

fn open_cycle_counter() -> Result<(), Denial> {
    let config = [PERF_COUNT_HW_CPU_CYCLES.into(), 0, 0];
    trigger::try_open(
        PerfEventSpec { kind: PERF_TYPE_HARDWARE, config, breakpoint_access: 0 },
        CounterScope::User,
    )
}

fn kernel_checks(is_filtered: bool) -> Vec<Check> {
    let user = trigger::try_open(PerfEventSpec::CPU_CLOCK, CounterScope::User);
    let is_blocked = match user {
        Err(Denial::SeccompKills | Denial::SeccompUnprobed) => true,
        // The kernel's own refusal is EACCES.
        Err(Denial::Kernel(Errno(libc::EPERM | libc::ENOSYS))) => is_filtered,
        _ => false,
    };
    let paranoid_fix =
        if is_blocked { SECCOMP_FIX.into() } else { format!("{SETUP} kernel.perf_event_paranoid=1") };
    let mut checks = vec![
        match user {
            Ok(()) => pass("perf_events", "CPU sampling with perf_events works"),
            Err(denial) => {
                fail("perf_events", format!("{}; CPU timers are used instead", cause(denial)), &paranoid_fix)
            }
        },
        match trigger::try_open(PerfEventSpec::CPU_CLOCK, CounterScope::UserAndKernel) {
            Ok(()) => pass("kernel stacks", "time in the kernel can be sampled"),
            Err(denial) => fail("kernel stacks", cause(denial), &paranoid_fix),
        },
        match KernelSymbols::are_visible() {
            true => pass("kernel symbols", "/proc/kallsyms shows addresses"),
            false => fail(
                "kernel symbols",
                "/proc/kallsyms hides addresses",
                format!("{SETUP} kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"),
            ),
        },
        match (is_blocked, is_filtered) {
            (true, _) => fail("seccomp", "a filter blocks perf_event_open", SECCOMP_FIX),
            (false, true) => pass("seccomp", "a filter is on, and does not block perf_event_open"),
            (false, false) => pass("seccomp", "no filter"),
        },
    ];
    if user.is_ok() {
        checks.push(match counters_that_fit() {
            ENOUGH_THREADS => {
                pass("locked memory", format!("enough for the counters of {ENOUGH_THREADS} threads or more"))
            }
            count => fail(
                "locked memory",
                format!(
                    "enough for the counters of {count} threads; further threads are sampled with CPU timers"
                ),
                "raise ulimit -l or kernel.perf_event_mlock_kb by 8 KiB for each thread",
            ),
        });
    }
    checks.push(match open_cycle_counter() {
        Ok(()) => pass("hardware counters", "CPU cycles can be sampled"),
        Err(denial) if user.is_err() => optional("hardware counters", cause(denial), paranoid_fix),
        Err(Denial::Kernel(Errno(libc::ENOENT | libc::EOPNOTSUPP))) => optional(
            "hardware counters",
            "this machine has none; only events such as cycles and cache-misses need them",
            "in a virtual machine, turn on its virtual PMU",
        ),
        Err(denial) => optional(
            "hardware counters",
            format!("{}; only events such as cycles and cache-misses need them", cause(denial)),
            "in a virtual machine, turn on its virtual PMU",
        ),
    });
    checks
}

/// Does all that an attach does, short of loading the agent.
fn attach_check(process: &Process) -> Check {
    let attempt = || -> Result<String> {
        if Client::find(process)?.is_some() {
            return Ok("the agent is already loaded, and answers".into());
        }
        let loading = attach::dynamic_loading(process)?;
        attach::check_loading(process, loading)?;
        Delivery::to(process)?;
        let warning = if loading == DynamicLoading::Warns {
            ", with a warning that -XX:+EnableDynamicAgentLoading hides"
        } else {
            ""
        };
        Ok(format!("the JVM answers, and can load the agent{warning}"))
    };
    match attempt() {
        Ok(detail) => pass("attach", detail),
        Err(error) => {
            // Our errors end with their fix.
            let text = format!("{error:#}");
            let (detail, fix) =
                text.rsplit_once("; ").unwrap_or((&text, "check that the JVM is running, and try again"));
            fail("attach", detail, fix)
        }
    }
}

/// Asks the agent how far it understands the JVM. Without an agent, only the JDK's release can be judged.
fn jvm_check(process: &Process) -> Result<Check> {
    const NAME: &str = "JVM support";
    const FIX: &str = "use a newer jvmprof, or keep to the events that work";
    if let Some(mut client) = Client::find(process)? {
        let request = Request { options: vec!["list".into()], ..Request::default() };
        let messages = client.request(&request, &[&tempfile::tempfile()?])?;
        return Ok(match messages.into_iter().max_by_key(|message| message.severity) {
            Some(Message { severity: Severity::Warning, text }) => fail(NAME, text, FIX),
            Some(Message { severity: Severity::Error, text }) => bail!(text),
            _ => pass(NAME, "the agent understands this JVM's structures"),
        });
    }
    let version =
        PerfData::of(process).and_then(|all| all.text("java.property.java.vm.specification.version"));
    let release = version.and_then(|version| version.trim_start_matches("1.").parse().ok()).map(Release);
    let how = format!("jvmprof list {} loads the agent, which checks the JVM's structures", process.pid);
    Ok(match release {
        Some(release) if release > Release::NEWEST_TESTED => fail(
            NAME,
            format!(
                "{release} is newer than {}, the newest that jvmprof is tested on",
                Release::NEWEST_TESTED
            ),
            how,
        ),
        Some(release) => pass(NAME, format!("{release} is a supported release; {how}")),
        None => optional(NAME, "the JVM does not publish its version", how),
    })
}

/// Fails only if a JVM was named and cannot be attached to: whatever else fails, profiling still works.
pub fn doctor(target: Option<&str>, json: bool) -> Result<ExitCode> {
    let process = target.map(target::choose).transpose()?;
    let is_filtered = Process::open(std::process::id() as i32)?.status_field("Seccomp")? == "2";
    let attach = process.as_ref().map(attach_check);
    let support = process
        .as_ref()
        .filter(|_| attach.as_ref().is_some_and(|check| check.ok))
        .map(jvm_check)
        .transpose()?;
    let _rights = process.as_ref().map(AsUser::with_limits_of).transpose()?;
    let mut checks = kernel_checks(is_filtered);
    if let Some(process) = process
        .as_ref()
        .filter(|process| !is_filtered && process.status_field("Seccomp").is_ok_and(|mode| mode == "2"))
    {
        let detail = format!(
            "the JVM has a filter of its own; jvmprof list {} tries perf_events inside it",
            process.pid
        );
        checks
            .iter_mut()
            .filter(|check| check.name == "seccomp")
            .for_each(|check| check.detail.clone_from(&detail));
    }
    checks.extend(support.into_iter().chain(attach));

    if json {
        console::print_json(&checks)?;
    } else {
        let rows = checks.iter().flat_map(|check| {
            let verdict = match check {
                Check { ok: true, .. } => "ok",
                Check { is_optional: true, .. } => "optional",
                _ => "FAILED",
            };
            let finding = [verdict.into(), check.name.into(), check.detail.clone()];
            [finding]
                .into_iter()
                .chain(check.fix.iter().map(|fix| [String::new(), String::new(), format!("fix: {fix}")]))
        });
        console::print(&jvmprof_views::table(&rows.collect::<Vec<_>>()))?;
    }
    Ok(exit_code(checks.iter().all(|check| check.ok || check.name != "attach")))
}
