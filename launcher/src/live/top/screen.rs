//! Draws the live view. Every name that comes from the JVM goes through `printable`.

use jvmprof_analysis::live;
use jvmprof_model::{SampleKind, printable};
use jvmprof_views::{amount, bytes, describe_application, describe_blocked, percent, time, without_package};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, Borders, Cell, Row, Table, TableState};

use super::app::App;
use super::histogram::Class;
use super::jvm_stats::JvmStats;

const KEYS: &str = "c CPU  a alloc  w wall  l locks  n native  o own/all code  t sort  Enter callers  Esc back  h heap  s save  q quit";
/// The keys for a terminal of 80 columns.
const SHORT_KEYS: &str = "c CPU a alloc w wall l locks n native o own t sort ↵ open h heap s save q quit";
const NUMBER_WIDTH: u16 = 9;
const WAITING_THREADS: usize = 2;

/// Shortens a name to `width` by cutting its start, because the end of a name says the most. A name with a remark
/// after it loses the remark's end instead.
fn truncate_start(name: &str, width: usize) -> String {
    let (name, count) = (printable(name), name.chars().count());
    if count <= width || name.contains(", mostly ") {
        name
    } else {
        ['…'].into_iter().chain(name.chars().skip(count + 1 - width)).collect()
    }
}

/// Draws a table with three columns of figures and then a name.
fn table(
    frame: &mut Frame,
    area: Rect,
    title: &str,
    head: [&str; 4],
    rows: impl Iterator<Item = [String; 4]>,
    selected: Option<usize>,
) {
    let name_width = usize::from(area.width.saturating_sub(3 * (NUMBER_WIDTH + 1)).max(1));
    let row = |[a, b, c, name]: [String; 4]| {
        let figures = [a, b, c].map(|figure| Cell::new(Line::from(figure).right_aligned()));
        Row::new(figures.into_iter().chain([Cell::new(truncate_start(&name, name_width))]))
    };
    let shown = rows.take(selected.unwrap_or(0) + usize::from(area.height)).map(row);
    let table =
        Table::new(shown, [Length(NUMBER_WIDTH), Length(NUMBER_WIDTH), Length(NUMBER_WIDTH), Fill(1)])
            .header(row(head.map(String::from)).bold())
            .block(Block::new().borders(Borders::TOP).title(format!("{} ", printable(title))))
            .row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}

fn stats_lines(stats: &JvmStats) -> [String; 2] {
    let Some([now, before]) = stats.counters else {
        return [
            "No heap, GC or JIT figures: this JVM publishes no performance counters".into(),
            String::new(),
        ];
    };
    let share = |now: f64, before: f64| format!("{:.1}%", 100.0 * (now - before) / stats.seconds);
    let [used, committed, limit] =
        [now.heap_used, now.heap_committed, now.heap_limit].map(|count| bytes(count as f64));
    // G1 updates its counters only when a region is full, and ZGC only at a collection.
    let heap =
        if now.heap_used == 0 { "use not yet reported".into() } else { format!("{used} of {committed}") };
    let rate = now.compilations.saturating_sub(before.compilations) as f64 / stats.seconds;
    [
        format!(
            "Heap {heap}, limit {limit}   GC {} pauses in {}, now {}",
            now.collections,
            time(now.collecting * 1e9),
            share(now.collecting, before.collecting)
        ),
        format!(
            "JIT {} compilations in {}, now {rate:.0}/s and {} of a core",
            now.compilations,
            time(now.compiling * 1e9),
            share(now.compiling, before.compiling)
        ),
    ]
}

fn describe_own_method(row: &live::Row) -> String {
    let line = row.line.map_or(String::new(), |line| format!(":{line}"));
    let callee =
        row.mostly_in.as_ref().map_or(String::new(), |name| format!(", mostly {}", without_package(name)));
    format!("{}{line}{callee}", without_package(&row.name))
}

fn draw_methods(frame: &mut Frame, area: Rect, app: &App) {
    let (ranking, accounting) = (&app.ranking, app.ranking.accounting);
    let event = match (app.kind, &ranking.metric) {
        (SampleKind::Wall, _) => "Wall clock without idle threads",
        (SampleKind::Execution, Some(metric)) if !metric.is_cpu_time() => &metric.name,
        (kind, _) => kind.title(),
    };
    let title = match (&ranking.metric, app.opened.last()) {
        (None, _) if app.feed.ticks.iter().all(Vec::is_empty) => "Waiting for samples".into(),
        (None, _) if app.kind == SampleKind::Lock => {
            "Locks: no contention has been recorded, or the run lacks -e lock".into()
        }
        (None, _) => format!("{event}: the run does not sample this event"),
        (_, Some(callee)) => format!("{event}: callers of {callee}"),
        _ => format!(
            "{event}, last {} s: {} samples, {} dropped",
            app.feed.ticks.len(),
            accounting.recorded,
            accounting.dropped
        ),
    };
    let rows = ranking.rows.iter().filter_map(|row| {
        let self_weight = amount(row.self_weight as f64, ranking.metric.as_ref()?.unit);
        Some([
            percent(row.self_weight, ranking.total_weight),
            self_weight,
            percent(row.total, ranking.total_weight),
            if app.shows_own_code { describe_own_method(row) } else { row.name.to_string() },
        ])
    });
    let head = match (app.opened.is_empty(), app.shows_own_code) {
        (false, _) => ["through", "", "total", "caller"],
        (true, false) => ["self", "", "total", "method"],
        (true, true) => ["share", "", "total", "application method, with library calls"],
    };
    table(frame, area, &title, head, rows, Some(app.selected));
}

fn draw_histogram(frame: &mut Frame, area: Rect, classes: &[Class], selected: usize) {
    let total_weight = classes.iter().map(|class| class.bytes).fold(0, u64::saturating_add);
    let row = |class: &Class| {
        [
            percent(class.bytes, total_weight),
            bytes(class.bytes as f64),
            class.objects.to_string(),
            class.name.to_string(),
        ]
    };
    let title = format!("Heap by class, garbage included: {}", bytes(total_weight as f64));
    table(
        frame,
        area,
        &title,
        ["share", "size", "objects", "class"],
        classes.iter().map(row),
        Some(selected),
    );
}

fn draw_threads(frame: &mut Frame, area: Rect, app: &App) {
    let mut threads: Vec<_> = app.stats.threads.values().collect();
    threads.sort_by(|a, b| b.cpu_share.total_cmp(&a.cpu_share).then(a.tid.cmp(&b.tid)));
    let rows = threads.iter().map(|thread| {
        let name = app.feed.thread_names.get(&thread.tid).map_or(&*thread.name, |name| name);
        [
            format!("{:.0}%", 100.0 * thread.cpu_share),
            thread.state.into(),
            thread.tid.to_string(),
            name.into(),
        ]
    });
    table(frame, area, &format!("{} threads", threads.len()), ["CPU", "state", "id", "thread"], rows, None);
}

pub fn draw(frame: &mut Frame, app: &App) {
    let blocked = describe_blocked(&app.feed.blocked, Some(WAITING_THREADS));
    let blocked_height = blocked.len().min(usize::from(frame.area().height / 3)) as u16;
    let [head, warning, main, threads, foot] =
        Layout::vertical([Length(4), Length(blocked_height), Fill(2), Fill(1), Length(1)])
            .areas(frame.area());
    frame.render_widget(Text::from_iter(blocked).bold(), warning);
    let cpu: f64 = app.stats.threads.values().map(|thread| thread.cpu_share).sum();
    let state = if app.has_ended { "Profiling has ended".into() } else { format!("CPU {:.0}%", 100.0 * cpu) };
    let application = app.feed.application.as_ref().map(describe_application);
    let keys = if usize::from(foot.width) < KEYS.len() { SHORT_KEYS } else { KEYS };
    let title = Line::from(format!("{:.55}   {state}", printable(&app.title))).bold();
    frame.render_widget(
        Text::from_iter(
            [title].into_iter().chain(stats_lines(&app.stats).into_iter().chain(application).map(Line::from)),
        ),
        head,
    );
    match &app.histogram {
        Some(classes) => draw_histogram(frame, main, classes, app.selected),
        None => draw_methods(frame, main, app),
    }
    draw_threads(frame, threads, app);
    frame.render_widget(
        Line::from(printable(if app.notice.is_empty() { keys } else { &app.notice })).reversed(),
        foot,
    );
}
