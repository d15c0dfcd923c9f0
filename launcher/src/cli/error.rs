//! Why a command line is refused.

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, Command};

pub enum Error {
    Clap(clap::Error),
    Options(String),
}

impl From<jvmprof_options::Error> for Error {
    fn from(error: jvmprof_options::Error) -> Self {
        Self::Options(error.to_string())
    }
}

/// Replaces clap's error for an unknown flag with one line that names the nearest flag, as the agent does for options.
pub(super) fn explain_unknown_flag(error: clap::Error, command: Option<&Command>) -> Error {
    let typed = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if error.kind() != ErrorKind::UnknownArgument || !typed.starts_with('-') {
        return Error::Clap(error);
    }
    let flag = typed.split('=').next().unwrap_or_default();
    let key = flag.trim_start_matches('-');
    let similarity = |long: &&str| strsim::normalized_damerau_levenshtein(&key.to_lowercase(), long);
    let known = command.into_iter().flat_map(Command::get_arguments).filter_map(Arg::get_long);
    let nearest = known.max_by(|a, b| similarity(a).total_cmp(&similarity(b))).unwrap_or("help");
    Error::Options(format!("unknown option '{flag}'; the nearest is '--{nearest}'"))
}
