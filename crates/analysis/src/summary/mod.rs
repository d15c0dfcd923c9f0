//! The figures of the one-screen summary. The text, the JSON and the HTML report all show these.

mod attribution;
mod compute;
mod figures;
mod hot_methods;
mod labels;
mod markers;

pub use figures::{
    Attribution, EventSummary, HotMethod, LabelSummary, LabelValue, PauseSummary, Site, Summary, TimedMethod,
};
pub use markers::{DurationSummary, ProcessSummary, SafepointSummary, SpanSummary, TimeToSafepoint};
