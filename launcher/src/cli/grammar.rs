//! The commands and their flags. The flags for agent options come from the table that the agent itself parses with.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Args, Command, Subcommand, value_parser};
use jvmprof_options::{Value, agent_options};

use super::flags::{APPLICATION, ViewFlags, flag};

const TARGET_HELP: &str = "The JVM: its pid, its main class or jar, or jps if only one JVM is running";

/// The commands that pass an operation of HotSpot's attach protocol on, as asprof's do.
pub const ATTACH_OPERATIONS: [(&str, &str); 4] = [
    ("threaddump", "Print the stacks of all threads, as jstack does"),
    ("dumpheap", "Write a heap dump to a path in the JVM's file system"),
    ("inspectheap", "Print a histogram of the heap, as jmap -histo does"),
    ("load", "Load any agent library: its name or path, true for a path, and its options"),
];
/// The command of the process that a launcher starts for `fdtransfer`.
pub const SERVE_COUNTERS: &str = "serve-counters";

fn option_flags() -> Vec<Arg> {
    let from_table = agent_options().filter(|spec| !spec.flags.is_empty());
    let from_table =
        from_table.map(|spec| flag(spec, spec.flags).allow_negative_numbers(spec.value != Value::No));
    let output = Arg::new("output").short('o').long("output").value_name("FORMAT").action(ArgAction::Append);
    let output =
        output.help("Output format: jfr, flamegraph, tree, collapsed, summary, flat[=N], traces[=N], pprof or otlp; by default the file's extension decides");
    let from_table = from_table.map(|arg| if arg.get_id() == "loglevel" { arg.alias("log") } else { arg });
    [output].into_iter().chain(from_table).collect()
}

pub fn command() -> Command {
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
        .help("Load the agent from this path in the JVM's file system, instead of copying it there");
    let on_target = |name, help| {
        Command::new(name).about(help).args(option_flags()).args([library.clone(), target().required(true)])
    };
    let actions = agent_options().filter(|spec| spec.is_action());
    let live = Command::new("jvmprof")
        .version(env!("CARGO_PKG_VERSION"))
        .override_usage("jvmprof [COMMAND] [FLAGS] <PID|NAME|jps>")
        .after_help("Examples:\n  jvmprof -d 30 -f out.jfr 1234\n  jvmprof run -f out.jfr -- java -jar app.jar\n  jvmprof summary out.jfr\n\nFor the flags: jvmprof collect --help")
        .arg_required_else_help(true)
        .subcommand_required(true)
        .subcommand(on_target("collect", "Profile a running JVM for a fixed time, then write the profile (default)").arg(duration("How long to profile (default 60s); Ctrl-C ends it early")))
        .subcommands(actions.map(|spec| on_target(spec.key, spec.help).arg(duration("With start or resume, stop after this long"))))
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
        .subcommands(ATTACH_OPERATIONS.map(|(name, help)| Command::new(name).about(help).args([
            target().required(true),
            Arg::new("words").value_name("ARGUMENT").num_args(1..=3).trailing_var_arg(true).allow_hyphen_values(true),
        ])))
        .subcommand(Command::new(SERVE_COUNTERS).hide(true).args([
            Arg::new("pid").required(true).value_parser(value_parser!(i32)),
            Arg::new("event").required(true),
        ]))
        .subcommand(ViewFlags::<APPLICATION>::augment_args(Command::new("top")).about("Watch hot methods, threads, heap, GC and JIT as they change").args([library.clone(), target().required(true)]))
        .subcommand(Command::new("ps").about("List JVMs, those in containers too").arg(json()))
        .subcommand(Command::new("doctor").about("Check what profiling needs on this machine, and show how to fix what is missing").args([json(), target()]))
        .subcommand(Command::new("agent-path").about("Unpack libprofiler.so and print its path, for -agentpath"))
        .subcommand(
            Command::new("completions")
                .about("Print a shell's completion script")
                .arg(Arg::new("shell").required(true).value_parser(value_parser!(clap_complete::Shell))),
        )
        .subcommand(Command::new("man").about("Print the manual page"));
    super::offline::Offline::augment_subcommands(live).about("A sampling profiler for the JVM")
}

/// The command that `word` may be a misspelling of.
pub fn similar_command(word: &str) -> Option<String> {
    let root = command();
    let names = root.get_subcommands().map(Command::get_name).chain(["help"]);
    let distances = names.map(|name| (strsim::damerau_levenshtein(&word.to_lowercase(), name), name));
    distances
        .min()
        .filter(|&(distance, name)| distance <= name.len().div_ceil(4))
        .map(|(_, name)| name.into())
}

/// Moves the command to the front: as with asprof, it may follow flags or be left out.
pub fn command_first(mut args: Vec<OsString>, root: &Command) -> Vec<OsString> {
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
        let is_flag = |flag: &&&Arg| match arg.strip_prefix("--") {
            Some(long) => {
                flag.get_long() == Some(long) || flag.get_all_aliases().is_some_and(|all| all.contains(&long))
            }
            None => arg.len() == 2 && flag.get_short() == arg.chars().last(),
        };
        index +=
            1 + usize::from(flags.iter().find(is_flag).is_some_and(|flag| flag.get_value_names().is_some()));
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

/// Renders the manual page, with the commands and the flags that they share.
pub fn manual(root: Command, out: &mut Vec<u8>) -> std::io::Result<()> {
    let flags: Vec<_> =
        root.find_subcommand("collect").into_iter().flat_map(Command::get_arguments).cloned().collect();
    let commands = root
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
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
