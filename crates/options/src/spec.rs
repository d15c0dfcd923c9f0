//! What one row of the option table says.

use crate::values::Parsed;
use crate::{Options, ViewOptions};

/// Whether an option takes a value, and what the help calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    No,
    Optional(&'static str),
    Required(&'static str),
}

/// The declaration of one option.
pub struct Spec {
    /// The option's key in the agent string.
    pub key: &'static str,
    /// The launcher's flags. Actions and formats have none: they are commands, and values of `-o`.
    pub flags: &'static [&'static str],
    pub value: Value,
    pub help: &'static str,
    /// Set for a view option that the commands which read files take.
    pub offline: Option<Offline>,
    /// Applies the option's value, which is the empty string if none was given.
    pub(crate) apply: fn(&mut Options, &str) -> Parsed<()>,
}

impl Spec {
    fn applied_to(&self, mut options: Options, value: &str) -> Parsed<Options> {
        (self.apply)(&mut options, value).map(|()| options)
    }

    /// Whether the option is an action, such as `start`.
    pub fn is_action(&self) -> bool {
        self.applied_to(Options::default(), "").is_ok_and(|options| options.action.is_some())
    }

    /// Whether the option selects an output format, such as `collapsed`.
    pub fn is_format(&self) -> bool {
        self.applied_to(Options::default(), "").is_ok_and(|options| !options.formats.is_empty())
    }

    /// Applies a view option to `view_options`. The error says what value is expected.
    pub fn apply_to_view(&self, view_options: ViewOptions, value: &str) -> Result<ViewOptions, String> {
        self.applied_to(Options { view: view_options, ..Options::default() }, value)
            .map(|options| options.view)
    }
}

/// The view options come in groups, and each command that reads files takes some of the groups. A group is one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ViewGroup {
    /// Which stacks count, and how they are grouped.
    Filter = 1,
    /// How stacks are named and counted.
    Stacks = 2,
    /// What only the HTML report has.
    Report = 4,
    /// Which code is the application's own.
    Application = 8,
}

/// How the commands that read files take a view option.
#[derive(Clone, Copy)]
pub struct Offline {
    pub group: ViewGroup,
    /// The flags, where they differ from those of the live commands. `convert` follows `jfrconv`, and they `asprof`.
    pub flags: Option<&'static [&'static str]>,
    /// The help for an option that is a glob in the agent and a regular expression in these commands.
    pub regex_help: Option<&'static str>,
    /// Whether the agent and the live commands lack the option.
    pub is_exclusive: bool,
}

impl Offline {
    pub(crate) const fn of(group: ViewGroup) -> Self {
        Self { group, flags: None, regex_help: None, is_exclusive: false }
    }

    pub(crate) const fn flags(self, flags: &'static [&'static str]) -> Self {
        Self { flags: Some(flags), ..self }
    }

    pub(crate) const fn regex(self, help: &'static str) -> Self {
        Self { regex_help: Some(help), ..self }
    }

    pub(crate) const fn only(self) -> Self {
        Self { is_exclusive: true, ..self }
    }
}
