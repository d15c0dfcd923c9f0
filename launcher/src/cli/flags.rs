//! Turns rows of the option table into flags.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use jvmprof_options::{Offline, Spec, Value, ViewGroup, ViewOptions, offline_options};
use regex_lite::Regex;

pub const FILTER: u8 = ViewGroup::Filter as u8;
pub const APPLICATION: u8 = ViewGroup::Application as u8;
pub const STACKS: u8 = ViewGroup::Stacks as u8;
pub const REPORT: u8 = ViewGroup::Report as u8;

/// The argument for an option, under these short and long `flags`. Its id is the option's key.
pub fn flag(spec: &Spec, flags: &[&'static str]) -> Arg {
    let arg =
        flags.iter().fold(Arg::new(spec.key).help(spec.help), |arg, flag| match flag.strip_prefix("--") {
            Some(long) => arg.long(long),
            None => arg.short(flag.chars().last()),
        });
    match spec.value {
        Value::No => arg.action(ArgAction::Count),
        Value::Optional(name) | Value::Required(name) => arg.value_name(name).action(ArgAction::Append),
    }
}

/// Compiles a regular expression that must match a frame's whole name.
pub fn whole_frame_regex(text: &str) -> Result<Regex, regex_lite::Error> {
    Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")))
}

/// The regular expression that matches what `glob` does on a live JVM. A dot stays as it is, and matches itself too.
pub fn glob_as_regex(glob: &str) -> String {
    let escaped = |part: &str| regex_lite::escape(part).replace("\\.", ".");
    glob.replace(".*", "*").split('*').map(escaped).collect::<Vec<_>>().join(".*")
}

fn checked_regex(text: &str) -> Result<String, String> {
    let advice = |error| {
        format!(
            "{error}. Commands that read files take a regular expression, not a glob; try '{}'",
            glob_as_regex(text)
        )
    };
    whole_frame_regex(text).map(|_| text.to_owned()).map_err(advice)
}

/// The view options of a command that reads files. `GROUPS` has the bit of each [`ViewGroup`] that the command takes.
pub struct ViewFlags<const GROUPS: u8>(pub ViewOptions);

impl<const GROUPS: u8> ViewFlags<GROUPS> {
    fn options() -> impl Iterator<Item = (&'static Spec, Offline)> {
        offline_options().filter(|(_, offline)| GROUPS & offline.group as u8 != 0)
    }
}

impl<const GROUPS: u8> Args for ViewFlags<GROUPS> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::options().map(|(spec, offline)| {
            let arg = flag(spec, offline.flags.unwrap_or(spec.flags));
            // Values are checked while clap parses, so that its message names the flag.
            match offline.regex_help {
                Some(help) => arg.value_name("REGEX").help(help).value_parser(checked_regex),
                None if spec.value == Value::No => arg,
                None => arg.value_parser(|text: &str| {
                    spec.apply_to_view(ViewOptions::default(), text).map(|_| text.to_owned())
                }),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const GROUPS: u8> FromArgMatches for ViewFlags<GROUPS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let apply = |view_options, (spec, _): (&Spec, _)| match spec.value {
            Value::No if matches.get_count(spec.key) == 0 => Ok(view_options),
            Value::No => spec.apply_to_view(view_options, ""),
            _ => {
                let mut values = matches.get_many::<String>(spec.key).into_iter().flatten();
                values.try_fold(view_options, |view_options, value| spec.apply_to_view(view_options, value))
            }
        };
        let view_options = Self::options().try_fold(ViewOptions::default(), apply);
        view_options
            .map(Self)
            .map_err(|problem| clap::Error::raw(clap::error::ErrorKind::ValueValidation, problem))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
