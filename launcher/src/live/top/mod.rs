//! `top`: a live view of a JVM.

mod app;
mod feed;
mod histogram;
mod jvm_stats;
mod screen;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jvmprof_control::{self as control, Severity};
use jvmprof_options::{LogLevel, ViewOptions};
use nix::sys::signal::{SigSet, Signal};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use crate::live::client::Client;
use crate::live::log::Log;
use crate::live::signals::{Signals, WakeReason};
use crate::live::target::{self, Process};
use app::{App, KeyAction};
use feed::Feed;

const TICK: Duration = Duration::from_secs(1);
const KEY_POLL_TIMEOUT: Duration = Duration::from_millis(100);
/// The events that `top` samples if it starts a run itself. The last ones are left out if the JVM lacks them.
const EVENTS: &[&str] = &["cpu", "wall", "alloc"];
/// Lock profiling may retransform a class of the JDK, so `top` turns it on only when asked to.
const EVENTS_WITH_LOCKS: &[&str] = &["cpu", "lock", "wall", "alloc"];

/// Why the view has closed.
#[derive(PartialEq)]
enum Closing {
    Quit,
    AddLocks,
}

/// Asks the agent to write samples to the feed, from the active run or else from a run that is started for this view.
fn connect(
    process: &Process,
    library: Option<&str>,
    events: &[&str],
    feed: &Feed,
    log: Log,
) -> Result<Option<Client>> {
    for count in (1..=events.len()).rev() {
        let mut client = Client::find_or_load(process, library, log)?;
        let options =
            ["start", "file=top.jfr"].iter().chain(&events[..count]).map(|&item| item.into()).collect();
        let request = control::Request {
            options,
            file_names: vec!["the live view's file".into()],
            ends_on_disconnect: true,
            is_live_view: true,
            ..control::Request::default()
        };
        let messages = client.request(&request, &[&control::spool()?, &feed.file])?;
        if count == 1 || messages.iter().all(|message| message.severity != Severity::Error) {
            return Ok(log.relay(&messages).then_some(client));
        }
    }
    Ok(None)
}

fn show(
    terminal: &mut DefaultTerminal,
    app: &mut App,
    client: &Client,
    signals: &Signals,
) -> Result<Closing> {
    let (mut next_tick, mut is_stale) = (Instant::now(), true);
    loop {
        let socket = client.pending().filter(|_| !app.has_ended);
        match signals.wait(socket, Duration::ZERO)? {
            WakeReason::Signal(_) => return Ok(Closing::Quit),
            WakeReason::Timeout if socket.is_some() || app.has_ended => {}
            _ => (app.has_ended, is_stale) = (true, true),
        }
        if !app.has_ended && Instant::now() >= next_tick {
            (next_tick, is_stale) = (Instant::now() + TICK, true);
            app.tick();
        }
        if std::mem::take(&mut is_stale) {
            terminal.draw(|frame| screen::draw(frame, app))?;
        }
        if event::poll(KEY_POLL_TIMEOUT)? {
            is_stale = true;
            let Event::Key(key) = event::read()? else { continue };
            match (key.kind == KeyEventKind::Press).then(|| app.press(key)) {
                Some(KeyAction::Quit) => return Ok(Closing::Quit),
                Some(KeyAction::AddLocks) => return Ok(Closing::AddLocks),
                Some(KeyAction::Deferred(work)) => {
                    terminal.draw(|frame| screen::draw(frame, app))?;
                    app.notice = work(app).unwrap_or_else(|error| format!("{error:#}"));
                }
                Some(KeyAction::Done) | None => {}
            }
        }
    }
}

/// Shows the view until the user closes it, and then lets go of the run.
fn watch(app: &mut App, mut client: Client, log: Log) -> Result<Closing> {
    let signals = Signals::hold(&[])?;
    // SIGHUP stays fatal: a closed terminal needs no restoring, and crossterm would read from it for ever.
    SigSet::from(Signal::SIGHUP).thread_unblock()?;
    let outcome = ratatui::try_init()
        .map_err(Into::into)
        .and_then(|mut terminal| show(&mut terminal, app, &client, &signals));
    _ = ratatui::try_restore();
    drop(signals);
    app.saved.drain(..).for_each(|name| Log(LogLevel::Info).write(Severity::Info, &format!("wrote {name}")));
    client.disconnect();
    log.relay(&client.reply()?.unwrap_or_default());
    outcome
}

pub fn run(target: &str, library: Option<&str>, view_options: &ViewOptions) -> Result<ExitCode> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "top needs a terminal; for text, use jvmprof -d 10 {target}"
    );
    let (process, log, feed) = (target::choose(target)?, Log(LogLevel::Warn), Feed::new(view_options)?);
    let Some(client) = connect(&process, library, EVENTS, &feed, log)? else { return Ok(ExitCode::FAILURE) };
    let mut app = App::new(process, feed, !client.running);
    if watch(&mut app, client, log)? == Closing::AddLocks {
        app.feed = Feed::new(view_options)?;
        app.notice = "Profiling has restarted with locks".into();
        let client = connect(&app.process, library, EVENTS_WITH_LOCKS, &app.feed, log)?;
        let Some(client) = client else { return Ok(ExitCode::FAILURE) };
        watch(&mut app, client, log)?;
    }
    Ok(ExitCode::SUCCESS)
}
