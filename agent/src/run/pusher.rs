//! `push`: a thread that sends each period's profile.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jvmprof_analysis::Profile;
use jvmprof_options::{Options, Receiver, Shape};
use jvmprof_push::{Backlog, Client, Counts, Settings};
use jvmprof_views::otlp::{self, Resource};

use crate::vm::Vm;
use crate::{spawn, sync};

pub const USUAL_PERIOD: Duration = Duration::from_secs(60);
/// How long the last profile may take to arrive: when the JVM exits, and else.
const PATIENCE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

pub struct Pusher {
    client: Arc<Client>,
    backlog: Arc<Backlog>,
    resource: Resource,
}

/// A signal would end a wait for the answer as an error, and the profile would be sent twice.
fn without_signals(signals: [i32; 2], work: impl FnOnce()) {
    // SAFETY: the sets are valid for reading and writing.
    unsafe {
        let [mut set, mut earlier]: [libc::sigset_t; 2] = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut earlier);
        work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &earlier, std::ptr::null_mut());
    }
}

impl Pusher {
    pub fn start(receiver: &Receiver, options: &Options) -> Result<Self> {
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
        };
        let send = move || {
            while backlog.await_turn() {
                without_signals(signals, || _ = sync::catch_panic(|| backlog.send_oldest(&client)));
            }
        };
        spawn::spawn("jvmprof-push", send).context("cannot start the thread for push").map(|()| pusher)
    }

    pub fn receiver(&self) -> String {
        self.client.settings.receiver()
    }

    pub fn add(&self, profile: &Profile, shape: &Shape) -> Result<()> {
        let accountings = profile.accounts().iter().map(|account| account.accounting());
        if let samples @ 1.. = accountings.map(|accounting| accounting.recorded + accounting.dropped).sum() {
            self.backlog
                .add(self.client.body(otlp::encode(profile, shape.into(), Some(&self.resource)))?, samples);
        }
        Ok(())
    }

    pub fn counts(&self) -> Counts {
        self.backlog.counts()
    }

    pub fn take_problems(&self) -> Vec<String> {
        let problems = self.backlog.take_problems().into_iter();
        problems.map(|problem| format!("pushing to {}: {problem}", self.receiver())).collect()
    }

    /// Says what never arrived, if anything.
    pub fn end(&self) -> Option<String> {
        self.backlog.end(PATIENCE[usize::from(!Vm::get().is_some_and(Vm::is_ending))]);
        let Counts { sent, partly_rejected, dropped, dropped_samples, .. } = self.counts();
        (dropped + partly_rejected > 0).then(|| {
            let receiver = self.receiver();
            format!("pushing to {receiver}: {sent} profiles sent, {partly_rejected} partly rejected, {dropped} dropped with {dropped_samples} samples")
        })
    }
}

impl Drop for Pusher {
    fn drop(&mut self) {
        self.backlog.end(Duration::ZERO);
    }
}
