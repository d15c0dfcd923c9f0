//! What a run says about itself: in its recordings, in `status`, and in the warnings at its start.

use jvmprof_control::{Message, Severity};
use jvmprof_model::{Metric, SampleKind};
use jvmprof_options::Options;
use jvmprof_output::Outputs;
use jvmprof_recording::Description;

use super::jvm::Sampler;

/// The setting that holds the stack mode.
pub const STACK_MODE: &str = "cstack";

pub fn stack_mode(sampler: &dyn Sampler) -> &'static str {
    sampler.stack_mode().name()
}

/// Passes the JVM's limitations to the outputs, and returns a warning unless the outputs already had the same line.
pub fn new_limitations(sampler: &dyn Sampler, outputs: &Outputs) -> Option<Message> {
    let text = sampler.limitations().filter(|line| outputs.state_limitations(line))?;
    Some(Message { severity: Severity::Warning, text })
}

pub fn describe(options: &Options, sampler: &dyn Sampler) -> Description {
    let mut settings = vec![
        ("enabled", "true".into()),
        (STACK_MODE, stack_mode(sampler).into()),
        ("jstackdepth", options.depth.to_string()),
        ("version", env!("CARGO_PKG_VERSION").into()),
    ];
    settings.extend(sampler.execution_engine().map(|engine| ("engine", engine.into())));
    settings.extend(options.events.execution.as_ref().map(|event| ("requestedEvent", event.name().into())));
    // Pyroscope weighs samples by the interval only if the event is called cpu or wall.
    if let Some(first) = sampler.metrics().first() {
        settings.extend([("event", first.name.to_string()), ("interval", first.interval.to_string())]);
    }
    settings.extend(sampler.metrics().iter().filter_map(|metric| match metric.kind {
        SampleKind::Execution | SampleKind::Trace | SampleKind::NativeLeak | SampleKind::LockHolder => None,
        SampleKind::Live => Some((metric.kind.name(), "true".into())),
        kind => Some((kind.name(), metric.interval.to_string())),
    }));
    let traces = options.events.traces.iter();
    settings.extend(
        traces.map(|trace| ("trace", format!("{}:{}", trace.methods.text, trace.threshold.as_nanos()))),
    );
    let window = [("begin", &options.window.begin), ("end", &options.window.end)];
    settings.extend(window.into_iter().filter_map(|(name, function)| Some((name, function.clone()?))));
    settings.extend(options.events.leak_tail.map(|tail| ("tail", tail.to_string())));
    settings.extend(options.code.then(|| ("code", "true".into())));
    settings.extend(options.jdk_recorder.as_ref().map(|_| ("jfrsync", "true".into())));
    settings.extend(sampler.has_approximate_lines().then(|| ("approximateLines", "true".into())));
    Description {
        settings,
        metrics: sampler.metrics().into(),
        unbatched: options.unbatched,
        has_code: options.code,
        ..Description::default()
    }
}

/// The metrics that reports show. Whoever asks for live objects by name does not want all allocations beside them.
pub fn reported_metrics(options: &Options, sampler: &dyn Sampler) -> Vec<Metric> {
    let hides_allocations = options.events.live && !options.events.is_all;
    let is_hidden = |metric: &&Metric| hides_allocations && metric.kind == SampleKind::Allocation;
    sampler.metrics().iter().filter(|metric| !is_hidden(metric)).cloned().collect()
}

pub fn producer(sampler: &dyn Sampler) -> String {
    let engine = sampler.execution_engine().map_or(String::new(), |engine| format!(" with {engine}"));
    format!("jvmprof {}{engine}", env!("CARGO_PKG_VERSION"))
}

/// The list of engines that `status` shows.
pub fn engine_names(sampler: &dyn Sampler) -> String {
    let metrics = sampler.metrics().iter().filter(|metric| metric.kind != SampleKind::LockHolder);
    let names = metrics.map(|metric| match sampler.execution_engine() {
        Some(engine) if metric.is_cpu_time() => engine,
        _ => &metric.name,
    });
    names.collect::<Vec<_>>().join(", ")
}

/// Warns of options that are valid, but probably not what the user meant.
pub fn option_warnings(options: &Options, has_counter_source: bool) -> impl Iterator<Item = Message> {
    let fixed_names =
        options.files.iter().filter(|name| !name.varies() && !name.as_typed().starts_with("/dev/"));
    let overwritten = fixed_names.filter(|_| options.rotation.is_some()).map(|name| {
        format!(
            "each loop period overwrites {}; put %t or %n in the file name to keep every period",
            name.as_typed()
        )
    });
    let without_launcher = (options.fdtransfer && !has_counter_source)
        .then(|| "fdtransfer has no effect, because it needs a launcher that attaches to the JVM".into());
    let texts = options.warnings.iter().cloned().chain(overwritten).chain(without_launcher);
    texts.map(|text| Message { severity: Severity::Warning, text })
}
