//! The view options, with the parts of a view that only the launcher supplies.

use jvmprof_model::SampleKind;
use jvmprof_options::ViewOptions;

use crate::code::Annotation;
use crate::profile::{Account, Profile};

/// Says whether a frame's name matches an include pattern, and whether it matches an exclude pattern.
pub type Matcher<'a> = &'a dyn Fn(&str) -> (bool, bool);

/// Returns the source file of a class, whose name is in the JVM's internal form.
pub type Sources<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The view options under which a profile is analysed and written.
#[derive(Clone)]
pub struct View<'a> {
    pub options: ViewOptions,
    /// Replaces the matching of the options' glob patterns, which then only say whether there is a filter.
    pub matcher: Option<Matcher<'a>>,
    pub sources: Option<Sources<'a>>,
    pub code: Option<&'a Annotation>,
    /// Whether a view may start a second thread. In the agent, that would take a processor from the application.
    pub is_parallel: bool,
}

impl View<'_> {
    /// The accounts to show. Whoever asks for leaks does not want all native allocations beside them. The holders of
    /// locks are a part of the lock event, and count as an event only where they stand alone.
    pub fn accounts<'p>(&self, profile: &'p Profile) -> Vec<&'p Account> {
        let is_hidden = |account: &&Account| match account.metric.kind {
            SampleKind::NativeMemory => self.options.leaks,
            SampleKind::LockHolder => profile.accounts().len() > 1,
            _ => false,
        };
        profile.accounts().iter().filter(|account| !is_hidden(account)).collect()
    }

    /// As [`Self::accounts`], for the formats that scripts read. These have native allocations or leaks, never both.
    pub fn accounts_for_scripts<'p>(&self, profile: &'p Profile) -> Vec<&'p Account> {
        let mut accounts = self.accounts(profile);
        if accounts.iter().any(|account| account.metric.kind == SampleKind::NativeMemory) {
            accounts.retain(|account| account.metric.kind != SampleKind::NativeLeak);
        }
        accounts
    }
}

impl From<&ViewOptions> for View<'_> {
    fn from(view_options: &ViewOptions) -> Self {
        Self { options: view_options.clone(), matcher: None, sources: None, code: None, is_parallel: false }
    }
}
