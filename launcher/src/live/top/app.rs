//! The state of the live view, and what each key does to it.

use std::fs::File;
use std::rc::Rc;

use anyhow::{Context, Result};
use jvmprof_analysis::live::{Charged, Ranking};
use jvmprof_model::SampleKind;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::feed::Feed;
use super::histogram::{self, Class};
use super::jvm_stats::JvmStats;
use crate::live::target::Process;

const PAGE: isize = 10;

pub struct App {
    pub process: Process,
    pub title: String,
    pub feed: Feed,
    pub stats: JvmStats,
    pub kind: SampleKind,
    pub by_total: bool,
    /// Whether the user wants the application's methods, with their library calls, in place of all methods.
    wants_own_code: bool,
    /// Whether the ranking has the application's methods. Without samples in them, it falls back to all methods.
    pub shows_own_code: bool,
    /// Whether the run is the view's own and lacks locks, so that `l` can restart it with them.
    pub can_add_locks: bool,
    /// The methods that the user has drilled into. The table shows the callers of the last one.
    pub opened: Vec<Rc<str>>,
    pub ranking: Ranking,
    pub histogram: Option<Vec<Class>>,
    pub selected: usize,
    pub notice: String,
    pub saved: Vec<String>,
    pub has_ended: bool,
}

pub enum KeyAction {
    Done,
    /// Slow work, which runs once the current notice has been drawn, and returns the next notice.
    Deferred(fn(&mut App) -> Result<String>),
    AddLocks,
    Quit,
}

impl App {
    pub fn new(process: Process, feed: Feed, can_add_locks: bool) -> Self {
        Self {
            title: format!("JVM {} {}", process.pid, crate::live::target::main_of(&process)),
            stats: JvmStats::read(&process, None),
            process,
            feed,
            kind: SampleKind::Execution,
            by_total: false,
            wants_own_code: true,
            shows_own_code: false,
            can_add_locks,
            opened: Vec::new(),
            ranking: Ranking::default(),
            histogram: None,
            selected: 0,
            notice: String::new(),
            saved: Vec::new(),
            has_ended: false,
        }
    }

    pub fn tick(&mut self) {
        self.feed.tick();
        self.stats = JvmStats::read(&self.process, Some(&self.stats));
        // Once the user has moved the selection, it follows its method when the ranking changes.
        self.rank(self.selected_name().filter(|_| self.selected > 0));
    }

    fn selected_name(&self) -> Option<Rc<str>> {
        self.ranking.rows.get(self.selected).map(|row| row.name.clone())
    }

    fn rank(&mut self, selected: Option<Rc<str>>) {
        let rank = |charged| Ranking::of(self.feed.ticks.iter().flatten(), self.kind, charged, self.by_total);
        let own_code =
            (self.wants_own_code && self.opened.is_empty()).then(|| rank(Charged::NearestApplicationFrame));
        let own_code = own_code.filter(|ranking| !ranking.rows.is_empty());
        self.shows_own_code = own_code.is_some();
        self.ranking = own_code.unwrap_or_else(|| {
            rank(self.opened.last().map_or(Charged::Leaf, |name| Charged::CallerOf(name)))
        });
        if self.histogram.is_none() {
            self.selected =
                self.ranking.rows.iter().position(|row| Some(&row.name) == selected.as_ref()).unwrap_or(0);
        }
    }

    fn switch(&mut self, kind: SampleKind) {
        (self.kind, self.opened, self.histogram) = (kind, Vec::new(), None);
        self.rank(None);
    }

    fn move_by(&mut self, rows: isize) {
        let count = self.histogram.as_ref().map_or(self.ranking.rows.len(), Vec::len);
        self.selected = self.selected.saturating_add_signed(rows).min(count.saturating_sub(1));
    }

    pub fn press(&mut self, key: KeyEvent) -> KeyAction {
        self.notice.clear();
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return KeyAction::Quit,
            KeyCode::Char('q') => return KeyAction::Quit,
            KeyCode::Char('c') => self.switch(SampleKind::Execution),
            KeyCode::Char('a') => self.switch(SampleKind::Allocation),
            KeyCode::Char('w') => self.switch(SampleKind::Wall),
            KeyCode::Char('n') if self.kind == SampleKind::NativeMemory => {
                self.switch(SampleKind::NativeLock)
            }
            KeyCode::Char('n') => self.switch(SampleKind::NativeMemory),
            KeyCode::Char('l') => {
                self.switch(SampleKind::Lock);
                if std::mem::take(&mut self.can_add_locks) && !self.has_ended {
                    return KeyAction::AddLocks;
                }
            }
            KeyCode::Char('o') => {
                (self.wants_own_code, self.opened) = (!self.wants_own_code, Vec::new());
                self.rank(None);
            }
            KeyCode::Char('t') => {
                self.by_total = !self.by_total;
                self.rank(None);
            }
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::PageUp => self.move_by(-PAGE),
            KeyCode::PageDown => self.move_by(PAGE),
            KeyCode::Enter | KeyCode::Right if self.histogram.is_none() => {
                self.opened.extend(self.selected_name());
                self.rank(None);
            }
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace => {
                let closed = if self.histogram.take().is_some() { None } else { self.opened.pop() };
                self.rank(closed);
            }
            KeyCode::Char('h') => {
                self.notice = "The application pauses while the JVM counts its objects...".into();
                return KeyAction::Deferred(Self::count_objects);
            }
            KeyCode::Char('s') => {
                self.notice = "Saving...".into();
                return KeyAction::Deferred(Self::save);
            }
            _ => {}
        }
        KeyAction::Done
    }

    fn count_objects(&mut self) -> Result<String> {
        (self.histogram, self.selected) = (Some(histogram::take(&self.process)?), 0);
        Ok(String::new())
    }

    fn save(&mut self) -> Result<String> {
        let name =
            format!("jvmprof-{}-{}.html", self.process.pid, jiff::Zoned::now().strftime("%Y%m%d-%H%M%S"));
        let file = File::create_new(&name).map_err(Into::into);
        file.and_then(|file| self.feed.write_report(self.title.clone(), file))
            .with_context(|| format!("cannot write {name}"))?;
        self.saved.push(name.clone());
        Ok(format!("Saved {name}"))
    }
}
