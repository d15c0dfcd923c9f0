//! Everything that takes the stream of events: the profile in memory, and the JFR files.

use std::time::Duration;

use jvmprof_analysis::Profile;
use jvmprof_model::{Event, Sink};
use jvmprof_recording::Recording;

pub struct Outputs {
    pub profile: Profile,
    /// A second one, for a receiver that gets each period while `profile` adds them up.
    pub pushed: Option<Profile>,
    /// Each with the name of its file.
    pub files: Vec<(String, Recording)>,
    /// Those that a live view reads as they grow, each with its number.
    pub watched: Vec<(usize, Recording)>,
    errors: Vec<String>,
}

impl Outputs {
    pub fn new(profile: Profile, files: Vec<(String, Recording)>) -> Self {
        Self { profile, pushed: None, files, watched: Vec::new(), errors: Vec::new() }
    }

    /// What has gone wrong since the last call.
    pub fn take_errors(&mut self) -> Vec<String> {
        std::mem::take(&mut self.errors)
    }

    pub fn restate(&mut self, name: &str, value: &str) {
        self.recordings().for_each(|recording| recording.restate(name, value));
    }

    /// A file that cannot be written is given up, with one error. The others go on.
    pub(crate) fn flush(&mut self, now: Duration) {
        self.watched.retain_mut(|(_, recording)| recording.flush(now).is_ok());
        self.files.retain_mut(|(name, recording)| {
            let outcome = recording.flush(now);
            if let Err(error) = &outcome {
                self.errors.push(format!(
                    "cannot write {name}: {error}; the recording ends here and stays readable"
                ));
            }
            outcome.is_ok()
        });
    }

    pub(crate) fn recordings(&mut self) -> impl Iterator<Item = &mut Recording> {
        let files = self.files.iter_mut().map(|(_, recording)| recording);
        files.chain(self.watched.iter_mut().map(|(_, recording)| recording))
    }

    pub(crate) fn profiles(&mut self) -> impl Iterator<Item = &mut Profile> {
        [&mut self.profile].into_iter().chain(&mut self.pushed)
    }
}

impl Sink for Outputs {
    fn accept(&mut self, event: Event) {
        self.profiles().for_each(|profile| profile.accept(event));
        self.recordings().for_each(|recording| recording.accept(event));
    }
}
