//! Parses the command line into an [`Invocation`].

mod error;
mod flags;
mod grammar;
pub mod heap;
pub mod offline;

use std::ffi::OsString;
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches, Subcommand};
use jvmprof_options::{Options, Value, ViewOptions, When, agent_options};

pub use error::Error;
use error::explain_unknown_flag;
use flags::{APPLICATION, ViewFlags};
pub use flags::{glob_as_regex, whole_frame_regex};
use grammar::{ATTACH_OPERATIONS, command, command_first, manual};
pub use grammar::{SERVE_COUNTERS, similar_command};

const DEFAULT_DURATION: Duration = Duration::from_secs(60);

/// The options for an agent, both as the items that are sent to it and in parsed form.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct Request {
    pub items: Vec<String>,
    pub options: Options,
    /// The path of the agent in the JVM's file system, if the launcher is not to deliver a copy.
    pub library: Option<String>,
}

/// A command that needs Linux, because it deals with running JVMs or with the agent.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub enum Live {
    Collect {
        target: String,
        request: Request,
        duration: Duration,
    },
    Control {
        target: String,
        request: Request,
    },
    Run {
        command: Vec<OsString>,
        request: Request,
    },
    Jcmd {
        target: String,
        words: Vec<String>,
    },
    /// An operation of HotSpot's attach protocol, and its arguments.
    Attach {
        target: String,
        words: Vec<String>,
    },
    /// Serves the counters of `fdtransfer` on standard input.
    ServeCounters {
        pid: i32,
        event: String,
    },
    Top {
        target: String,
        library: Option<String>,
        view_options: ViewOptions,
    },
    Ps {
        json: bool,
    },
    Doctor {
        target: Option<String>,
        json: bool,
    },
    AgentPath,
}

#[expect(clippy::large_enum_variant, reason = "a process has one invocation")]
pub enum Invocation {
    Live(Live),
    Offline(offline::Offline),
    Print(String),
}

/// Builds the options for an agent. A command that `ends_run` itself prints a summary if no output is named.
fn request(
    action: &str,
    matches: &ArgMatches,
    timeout: Option<&String>,
    ends_run: bool,
) -> Result<Request, Error> {
    let values = |id| matches.get_many::<String>(id).into_iter().flatten();
    let formats: Vec<_> = agent_options().filter(|spec| spec.is_format()).map(|spec| spec.key).collect();
    let mut items = vec![action.to_owned()];
    for format in values("output").flat_map(|list| list.split(',')) {
        if !formats
            .iter()
            .any(|name| format.split('=').next().is_some_and(|key| key.eq_ignore_ascii_case(name)))
        {
            return Err(Error::Options(format!(
                "bad format '{format}': expected one of {}",
                formats.join(", ")
            )));
        }
        items.push(format.into());
    }
    if ends_run && ["output", "file", "push"].iter().all(|id| !matches.contains_id(id)) {
        items.push("summary".into());
    }
    for spec in agent_options().filter(|spec| !spec.flags.is_empty()) {
        match spec.value {
            Value::No => items.extend((matches.get_count(spec.key) > 0).then(|| spec.key.into())),
            _ if spec.key == "jfrsync" => items.extend(values(spec.key).map(|value| {
                // The JVM reads the file, and its working directory differs from the launcher's.
                let path = std::path::absolute(value)
                    .ok()
                    .filter(|path| path.is_file() && value.contains(['/', '.']));
                format!("jfrsync={}", path.as_ref().and_then(|path| path.to_str()).unwrap_or(value))
            })),
            _ => items.extend(values(spec.key).map(|value| format!("{}={value}", spec.key))),
        }
    }
    items.extend(timeout.map(|time| format!("timeout={time}")));
    let options = Options::from_items(items.iter().map(String::as_str))?;
    Ok(Request { items, options, library: matches.try_get_one("libpath").ok().flatten().cloned() })
}

pub fn parse(args: Vec<OsString>) -> Result<Invocation, Error> {
    let mut root = command();
    let first_word = args.get(1).and_then(|word| word.to_str()).map(String::from);
    let args = command_first(args, &root);
    let unknown_command =
        first_word.filter(|word| !word.starts_with('-') && args.get(1).is_some_and(|name| name != &**word));
    let named = args.get(1).and_then(|name| root.find_subcommand(name));
    let named = named.map(|outer| args.get(2).and_then(|name| outer.find_subcommand(name)).unwrap_or(outer));
    let matches = root.clone().try_get_matches_from(args).map_err(|error| {
        let misspelt = unknown_command.and_then(|word| Some((similar_command(&word)?, word)));
        match misspelt.filter(|_| error.kind() != clap::error::ErrorKind::DisplayVersion) {
            Some((nearest, word)) => {
                Error::Options(format!("unknown command '{word}'; the nearest is '{nearest}'"))
            }
            None => explain_unknown_flag(error, named),
        }
    })?;
    if matches.subcommand_name().is_some_and(offline::Offline::has_subcommand) {
        return Ok(Invocation::Offline(
            offline::Offline::from_arg_matches(&matches).map_err(Error::Clap)?.checked()?,
        ));
    }
    let Some((name, matches)) = matches.subcommand() else {
        return Ok(Invocation::Print(root.render_help().to_string()));
    };
    let one = |id| matches.try_get_one::<String>(id).ok().flatten();
    let target = || one("target").cloned().unwrap_or_default();
    let duration = one("duration").map(|text| {
        jvmprof_options::seconds(text)
            .map_err(|problem| Error::Options(format!("bad option '-d {text}': {problem}")))
    });
    let duration = duration.transpose()?;
    Ok(Invocation::Live(match name {
        // As with asprof, a looping run without a duration continues after the launcher exits.
        "collect" if duration.is_none() && one("loop").is_some() => {
            Live::Control { target: target(), request: request("start", matches, None, false)? }
        }
        "top" => Live::Top {
            target: target(),
            library: one("libpath").cloned(),
            view_options: ViewFlags::<APPLICATION>::from_arg_matches(matches).map_err(Error::Clap)?.0,
        },
        "collect" => {
            let request = request("start", matches, None, true)?;
            let duration = [duration, request.options.timeout.map(When::left)]
                .into_iter()
                .flatten()
                .min()
                .unwrap_or(DEFAULT_DURATION);
            Live::Collect { target: target(), request, duration }
        }
        "run" => {
            let command = matches.get_many("command").into_iter().flatten().cloned().collect();
            Live::Run { command, request: request("start", matches, one("duration"), true)? }
        }
        "jcmd" => Live::Jcmd {
            target: target(),
            words: matches.get_many("words").into_iter().flatten().cloned().collect(),
        },
        operation if ATTACH_OPERATIONS.iter().any(|(name, _)| *name == operation) => {
            let arguments = matches.get_many::<String>("words").into_iter().flatten().cloned();
            Live::Attach {
                target: target(),
                words: [operation.to_owned()].into_iter().chain(arguments).collect(),
            }
        }
        SERVE_COUNTERS => Live::ServeCounters {
            pid: matches.get_one("pid").copied().unwrap_or_default(),
            event: one("event").cloned().unwrap_or_default(),
        },
        "ps" => Live::Ps { json: matches.get_flag("json") },
        "doctor" => Live::Doctor { target: one("target").cloned(), json: matches.get_flag("json") },
        "agent-path" => Live::AgentPath,
        "completions" | "man" => {
            let mut text = Vec::new();
            match matches.try_get_one::<clap_complete::Shell>("shell").ok().flatten() {
                Some(&shell) => clap_complete::generate(shell, &mut root, "jvmprof", &mut text),
                None => manual(root, &mut text).map_err(|error| Error::Options(error.to_string()))?,
            }
            return Ok(Invocation::Print(String::from_utf8_lossy(&text).into()));
        }
        action => {
            Live::Control { target: target(), request: request(action, matches, one("duration"), false)? }
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Invocation, Error> {
        parse(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn the_action_may_come_after_flags_or_not_at_all() {
        for line in ["jvmprof stop -t -f start 12", "jvmprof -t -f start stop 12"] {
            let Ok(Invocation::Live(Live::Control { target, request })) = parsed(line) else {
                panic!("{line}")
            };
            assert_eq!(
                (target.as_str(), request.items.join(" ").as_str()),
                ("12", "stop file=start threads")
            );
        }
        let Ok(Invocation::Live(Live::Collect { duration, request, .. })) =
            parsed("jvmprof -d 1.5 -o flat=3,traces -I a,b App")
        else {
            panic!()
        };
        assert_eq!(
            (duration.as_millis(), request.items.join(" ").as_str()),
            (1500, "start flat=3 traces include=a,b")
        );
    }

    #[test]
    fn a_view_option_means_the_same_to_the_agent_and_to_convert() {
        for (spec, offline) in jvmprof_options::offline_options() {
            let value = if spec.value == Value::No { "" } else { "=7" };
            let line = format!("jvmprof convert --{}{value} in.jfr out.txt", spec.key);
            let Ok(Invocation::Offline(offline::Offline::Convert(convert))) = parsed(&line) else {
                panic!("{line}")
            };
            assert_ne!(convert.view.0, Default::default(), "{line}");
            let in_agent = Options::parse(&format!("{}{value}", spec.key)).ok().map(|options| options.view);
            assert_eq!(in_agent, (!offline.is_exclusive).then_some(convert.view.0), "{line}");
        }
    }
}
