//! Everything that takes the stream of events: the profile in memory, and the JFR files.

use std::time::Duration;

use jvmprof_profile::{Event, Profile, Recording, Sink};

pub struct Outputs {
    pub profile: Profile,
    /// Each with the name of its file.
    recordings: Vec<(String, Recording)>,
    errors: Vec<String>,
}

impl Outputs {
    pub fn new(profile: Profile, recordings: Vec<(String, Recording)>) -> Self {
        Self { profile, recordings, errors: Vec::new() }
    }

    /// What has gone wrong since the last call.
    pub fn take_errors(&mut self) -> Vec<String> {
        std::mem::take(&mut self.errors)
    }

    pub fn restate(&mut self, name: &str, value: &str) {
        self.recordings.iter_mut().for_each(|(_, recording)| recording.restate(name, value));
    }

    /// A file that cannot be written is given up, with one error. The others go on.
    pub(crate) fn flush(&mut self, now: Duration) {
        self.recordings.retain_mut(|(name, recording)| {
            let outcome = recording.flush(now);
            if let Err(error) = &outcome {
                self.errors.push(format!(
                    "cannot write {name}: {error}; the recording ends here and stays readable"
                ));
            }
            outcome.is_ok()
        });
    }

    pub(crate) fn recordings(&self) -> impl Iterator<Item = &Recording> {
        self.recordings.iter().map(|(_, recording)| recording)
    }
}

impl Sink for Outputs {
    fn accept(&mut self, event: Event) {
        self.profile.accept(event);
        self.recordings.iter_mut().for_each(|(_, recording)| recording.accept(event));
    }
}
