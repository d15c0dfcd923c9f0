//! `push`: a thread that sends each period's profile.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jvmprof_analysis::Profile;
use jvmprof_options::{Options, Receiver, ViewOptions};
use jvmprof_push::{Backlog, Client, Counts, Settings};
use jvmprof_views::otlp::{self, Resource};

use crate::diagnostics::Diagnostics;
use crate::host::panic_to_error;

/// The period of a run that pushes and has no `loop`.
pub(crate) const DEFAULT_PERIOD: Duration = Duration::from_secs(60);

pub(crate) struct Pusher {
    client: Arc<Client>,
    backlog: Arc<Backlog>,
    resource: Resource,
    diagnostics: Arc<Diagnostics>,
}

impl Pusher {
    pub fn start(receiver: &Receiver, options: &Options, diagnostics: &Arc<Diagnostics>) -> Result<Self> {
        let url = if let Receiver::Url(url) = receiver { Some(url.as_str()) } else { None };
        let resource = BTreeMap::from([
            ("service.name".into(), "unknown_service:java".into()),
            ("host.name".into(), nix::unistd::gethostname()?.to_string_lossy().into()),
            ("process.pid".into(), std::process::id().to_string()),
        ]);
        let client = Arc::new(Client::new(Settings::new(url, resource, &|name| std::env::var(name).ok())?)?);
        let (backlog, signals) = (Arc::new(Backlog::default()), [options.signal, options.wall_signal]);
        let pusher = Self {
            resource: Resource::new(client.settings.resource.clone()),
            client: client.clone(),
            backlog: backlog.clone(),
            diagnostics: diagnostics.clone(),
        };
        let errors = diagnostics.clone();
        let send = move || {
            while backlog.await_turn() {
                // A signal would end the wait for the answer with an error, and the profile would be sent twice.
                errors.host.without_signals(signals, &mut || {
                    errors.check(
                        panic_to_error(|| backlog.send_oldest(&client)).context("cannot push a profile"),
                    );
                });
            }
        };
        let spawned = diagnostics.host.spawn("jvmprof-push", Box::new(send));
        spawned.context("cannot start the thread for push").map(|()| pusher)
    }

    /// The receiver's address, without what may be secret.
    pub fn receiver(&self) -> String {
        self.client.settings.receiver()
    }

    pub fn add(&self, profile: &Profile, view_options: &ViewOptions) -> Result<()> {
        let accountings = profile.accounts().iter().map(|account| account.accounting());
        if let samples @ 1.. = accountings.map(|accounting| accounting.recorded + accounting.dropped).sum() {
            let encoded = otlp::encode(profile, view_options.into(), Some(&self.resource));
            self.backlog.add(self.client.body(encoded)?, samples);
        }
        Ok(())
    }

    pub fn counts(&self) -> Counts {
        self.backlog.counts()
    }

    pub fn report_problems(&self) {
        for problem in self.backlog.take_problems() {
            self.diagnostics.warn(format!("pushing to {}: {problem}", self.receiver()));
        }
    }

    /// Gives the backlog one more try, and warns of the profiles that never arrived.
    pub fn finish(&self, timeout: Duration) {
        self.backlog.end(timeout);
        self.report_problems();
        let Counts { sent, partly_rejected, dropped, dropped_samples, .. } = self.counts();
        if dropped + partly_rejected > 0 {
            let receiver = self.receiver();
            self.diagnostics.warn(format!(
                "pushing to {receiver}: {sent} profiles sent, {partly_rejected} partly rejected, {dropped} dropped with {dropped_samples} samples"
            ));
        }
    }
}

impl Drop for Pusher {
    fn drop(&mut self) {
        self.backlog.end(Duration::ZERO);
    }
}
