//! The command line. Flags for agent options come from the table that the agent itself parses by.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use jvmprof_options::{Options, TABLE, Value};

const DEFAULT_DURATION: Duration = Duration::from_secs(60);
const TARGET_HELP: &str = "A process id, a main class or jar, or jps for the only JVM";
const FORMATS: [&str; 4] = ["jfr", "collapsed", "flat", "traces"];

/// Options for an agent, as it gets them and as they parse.
pub struct Request {
    pub items: Vec<String>,
    pub options: Options,
    /// Where the JVM finds the agent, if we are not to deliver it.
    pub library: Option<String>,
}

pub enum Invocation {
    Collect { target: String, request: Request, duration: Duration },
    Control { target: String, request: Request },
    Run { command: Vec<OsString>, request: Request },
    Jcmd { target: String, words: Vec<String> },
    Ps { json: bool },
    Doctor { target: Option<String>, json: bool },
    AgentPath,
    Print(String),
}

pub enum Error {
    Clap(clap::Error),
    Options(String),
}

impl From<jvmprof_options::Error> for Error {
    fn from(error: jvmprof_options::Error) -> Self {
        Self::Options(error.to_string())
    }
}

fn option_flags() -> Vec<Arg> {
    let from_table = TABLE.iter().filter(|spec| !spec.flags.is_empty()).map(|spec| {
        let arg = spec.flags.iter().fold(Arg::new(spec.key).help(spec.help), |arg, flag| {
            match flag.strip_prefix("--") {
                Some(long) => arg.long(long),
                None => arg.short(flag.chars().last()),
            }
        });
        match spec.value {
            Value::No => arg.action(ArgAction::Count),
            Value::Optional(name) | Value::Required(name) => {
                arg.value_name(name).action(ArgAction::Append).allow_negative_numbers(true)
            }
        }
    });
    let output = Arg::new("output").short('o').long("output").value_name("FORMAT").action(ArgAction::Append);
    let output =
        output.help("jfr, collapsed, flat[=N] or traces[=N]; by default the file's extension decides");
    [output].into_iter().chain(from_table).collect()
}

fn command() -> Command {
    let target = || Arg::new("target").value_name("PID|NAME|jps").help(TARGET_HELP);
    let json = || Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print JSON");
    let duration = |help| {
        Arg::new("duration")
            .short('d')
            .long("duration")
            .value_name("TIME")
            .allow_negative_numbers(true)
            .help(help)
    };
    let library = Arg::new("libpath")
        .long("libpath")
        .value_name("PATH")
        .help("Load the agent from this path in the target");
    let on_target = |name, help| {
        Command::new(name).about(help).args(option_flags()).args([library.clone(), target().required(true)])
    };
    let actions = TABLE
        .iter()
        .filter(|spec| Options::from_items([spec.key]).is_ok_and(|options| options.action.is_some()));
    Command::new("jvmprof")
        .about("A sampling profiler for the JVM")
        .version(env!("CARGO_PKG_VERSION"))
        .override_usage("jvmprof [COMMAND] [FLAGS] <PID|NAME|jps>")
        .after_help("Examples:\n  jvmprof -d 30 -f out.jfr 1234\n  jvmprof run -f out.jfr -- java -jar app.jar\n\nFor the flags: jvmprof collect --help")
        .arg_required_else_help(true)
        .subcommand_required(true)
        .subcommand(on_target("collect", "Profile for a while, then write the profile (default)").arg(duration("How long to profile (default 60s); Ctrl-C ends it early")))
        .subcommands(actions.map(|spec| on_target(spec.key, spec.help).arg(duration("With start or resume, as --timeout"))))
        .subcommand(
            Command::new("run").about("Profile the JVMs that a command starts").args(option_flags()).args([
                duration("Stop profiling each JVM after this long"),
                Arg::new("command").required(true).num_args(1..).trailing_var_arg(true).value_parser(value_parser!(OsString)),
            ]),
        )
        .subcommand(Command::new("jcmd").about("Send a diagnostic command, as the JDK's jcmd does").args([
            target().required(true),
            Arg::new("words").value_name("COMMAND").num_args(1..).trailing_var_arg(true).allow_hyphen_values(true).default_value("help"),
        ]))
        .subcommand(Command::new("ps").about("List JVMs, those in containers too").arg(json()))
        .subcommand(Command::new("doctor").about("Say what works here, and how to fix the rest").args([json(), target()]))
        .subcommand(Command::new("agent-path").about("Unpack libprofiler.so and print its path, for -agentpath"))
        .subcommand(
            Command::new("completions")
                .about("Print a shell's completion script")
                .arg(Arg::new("shell").required(true).value_parser(value_parser!(clap_complete::Shell))),
        )
        .subcommand(Command::new("man").about("Print the manual page"))
}

/// Moves the command to the front: as with asprof, it may follow flags or be left out.
fn command_first(mut args: Vec<OsString>, root: &Command) -> Vec<OsString> {
    let flags: Vec<_> =
        root.find_subcommand("collect").into_iter().flat_map(Command::get_arguments).collect();
    let (mut index, mut asks_version) = (1, false);
    while let Some(arg) =
        args.get(index).and_then(|arg| arg.to_str()).filter(|arg| arg.starts_with('-') && *arg != "--")
    {
        if ["-v", "-V", "--version"].contains(&arg) {
            asks_version = true;
            args.remove(index);
            continue;
        }
        let spells = |flag: &&&Arg| match arg.strip_prefix("--") {
            Some(long) => flag.get_long() == Some(long),
            None => arg.len() == 2 && flag.get_short() == arg.chars().last(),
        };
        index +=
            1 + usize::from(flags.iter().find(spells).is_some_and(|flag| flag.get_value_names().is_some()));
    }
    let name = match args.get(index) {
        None if asks_version => "--version".into(),
        None if args[1..].iter().all(|arg| arg == "-h" || arg == "--help") => return args,
        Some(word) if word == "help" || root.find_subcommand(word).is_some() => args.remove(index),
        _ if asks_version => "version".into(),
        _ => "collect".into(),
    };
    args.insert(1, if name == "version" && args.len() == 1 { "--version".into() } else { name });
    args
}

/// Says "not supported" of asprof's flags that we lack, where clap would look for a misspelling.
fn refine(error: clap::Error) -> Error {
    let unknown =
        error.get(clap::error::ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let key = unknown.trim_start_matches('-').split('=').next().unwrap_or_default();
    match Options::from_items([key]) {
        Err(unsupported @ jvmprof_options::Error::Unsupported(_)) => unsupported.into(),
        _ => Error::Clap(error),
    }
}

fn request(action: &str, matches: &ArgMatches, timeout: Option<&String>) -> Result<Request, Error> {
    let values = |id| matches.get_many::<String>(id).into_iter().flatten();
    let mut items = vec![action.to_owned()];
    for format in values("output").flat_map(|list| list.split(',')) {
        if let Err(unsupported @ jvmprof_options::Error::Unsupported(_)) = Options::from_items([format]) {
            return Err(unsupported.into());
        }
        if !FORMATS
            .iter()
            .any(|name| format.split('=').next().is_some_and(|key| key.eq_ignore_ascii_case(name)))
        {
            return Err(Error::Options(format!(
                "bad format '{format}': expected one of {}",
                FORMATS.join(", ")
            )));
        }
        items.push(format.into());
    }
    for spec in TABLE.iter().filter(|spec| !spec.flags.is_empty()) {
        match spec.value {
            Value::No => items.extend((matches.get_count(spec.key) > 0).then(|| spec.key.into())),
            _ => items.extend(values(spec.key).map(|value| format!("{}={value}", spec.key))),
        }
    }
    items.extend(timeout.map(|time| format!("timeout={time}")));
    let options = Options::from_items(items.iter().map(String::as_str))?;
    Ok(Request { items, options, library: matches.try_get_one("libpath").ok().flatten().cloned() })
}

pub fn parse(args: Vec<OsString>) -> Result<Invocation, Error> {
    let mut root = command();
    let matches = root.clone().try_get_matches_from(command_first(args, &root)).map_err(refine)?;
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
    Ok(match name {
        "collect" => {
            let request = request("start", matches, None)?;
            let duration =
                [duration, request.options.timeout].into_iter().flatten().min().unwrap_or(DEFAULT_DURATION);
            Invocation::Collect { target: target(), request, duration }
        }
        "run" => {
            let command = matches.get_many("command").into_iter().flatten().cloned().collect();
            Invocation::Run { command, request: request("start", matches, one("duration"))? }
        }
        "jcmd" => Invocation::Jcmd {
            target: target(),
            words: matches.get_many("words").into_iter().flatten().cloned().collect(),
        },
        "ps" => Invocation::Ps { json: matches.get_flag("json") },
        "doctor" => Invocation::Doctor { target: one("target").cloned(), json: matches.get_flag("json") },
        "agent-path" => Invocation::AgentPath,
        "completions" | "man" => {
            let mut text = Vec::new();
            match matches.try_get_one::<clap_complete::Shell>("shell").ok().flatten() {
                Some(&shell) => clap_complete::generate(shell, &mut root, "jvmprof", &mut text),
                None => manual(root, &mut text).map_err(|error| Error::Options(error.to_string()))?,
            }
            Invocation::Print(String::from_utf8_lossy(&text).into())
        }
        action => {
            Invocation::Control { target: target(), request: request(action, matches, one("duration"))? }
        }
    })
}

/// One page, with the commands and the flags that they share.
fn manual(root: Command, out: &mut Vec<u8>) -> std::io::Result<()> {
    let flags: Vec<_> =
        root.find_subcommand("collect").into_iter().flat_map(Command::get_arguments).cloned().collect();
    let commands = root
        .get_subcommands()
        .map(|command| format!("{}: {}", command.get_name(), command.get_about().unwrap_or_default()));
    let about = format!(
        "A sampling profiler for the JVM. The commands:\n\n{}",
        commands.collect::<Vec<_>>().join("\n\n")
    );
    let page = Command::new("jvmprof")
        .version(env!("CARGO_PKG_VERSION"))
        .about(root.get_about().cloned().unwrap_or_default());
    clap_mangen::Man::new(
        page.long_about(about)
            .arg(Arg::new("COMMAND").help("By default, collect"))
            .args(flags)
            .allow_missing_positional(true),
    )
    .render(out)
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
            let Ok(Invocation::Control { target, request }) = parsed(line) else { panic!("{line}") };
            assert_eq!(
                (target.as_str(), request.items.join(" ").as_str()),
                ("12", "stop file=start threads")
            );
        }
        let Ok(Invocation::Collect { duration, request, .. }) =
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
    fn flags_of_asprof_that_we_lack_are_called_unsupported() {
        for line in ["jvmprof --nativemem 1k 12", "jvmprof start --ttsp 12"] {
            assert!(
                matches!(parsed(line), Err(Error::Options(problem)) if problem.ends_with("is not supported")),
                "{line}"
            );
        }
    }
}
