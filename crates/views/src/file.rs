//! Writes a profile in any of the output formats.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use jvmprof_analysis::heap::HeapSummary;
use jvmprof_analysis::summary::Summary;
use jvmprof_analysis::{Profile, View};
use jvmprof_options::{Format, ViewOptions};

use crate::summary::SummaryText;
use crate::{collapsed, heap, otlp, pprof, report, text};

/// Writes a profile in `format`, gzipped if the file's `name` ends in `.gz`.
pub fn write_file(
    profile: &Profile,
    format: Format,
    view: View,
    name: &str,
    file: impl Write,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    if name.to_lowercase().ends_with(".gz") {
        let mut gzip = GzEncoder::new(&mut out, Compression::fast());
        write(profile, format, view, &mut gzip).and_then(|()| gzip.try_finish())?;
    } else {
        write(profile, format, view, &mut out)?;
    }
    out.flush()
}

/// Writes a heap's dominator tree as collapsed stacks, which count bytes, or for pprof.
pub fn write_heap_tree(
    summary: &HeapSummary,
    format: Format,
    name: &str,
    file: impl Write,
) -> io::Result<()> {
    let view = View::from(&ViewOptions { total: true, ..ViewOptions::default() });
    write_file(&heap::profile::of(summary, usize::MAX), format, view, name, file)
}

fn write(profile: &Profile, format: Format, view: View, out: &mut impl Write) -> io::Result<()> {
    match format {
        Format::Collapsed => collapsed::write_collapsed(profile, view, out),
        Format::Text { traces, flat } => text::write_text(profile, view, traces, flat, out),
        Format::Summary => write!(out, "{}", SummaryText(&Summary::of(profile, view))),
        Format::Report { as_tree } => report::write(profile, view, as_tree, out),
        Format::Pprof => out.write_all(&pprof::encode(profile, view)),
        Format::Otlp => out.write_all(&otlp::encode(profile, view, None)),
        Format::Jfr => Err(io::Error::other("JFR is written only while profiling runs")),
    }
}
