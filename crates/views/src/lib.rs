//! A profile as text, or for other tools.

#![forbid(unsafe_code)]

mod collapsed;
mod diff;
pub mod jit;
mod live;
mod locations;
pub mod otlp;
mod pprof;
mod report;
mod shaped;
mod summary;
mod text;
mod units;

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use jvmprof_options::Format;

pub use collapsed::write_collapsed_pair;
pub use diff::{Change, Diff};
use jvmprof_analysis::Profile;
pub use live::busy_stacks;
pub use report::{write_comparison, write_jit_report};
pub use shaped::{Matcher, View};
pub use summary::Summary;
pub use units::{amount, bytes, percent, time};

/// As [`write`], and gzipped if the file's `name` says so.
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

fn write(profile: &Profile, format: Format, view: View, out: &mut impl Write) -> io::Result<()> {
    match format {
        Format::Collapsed => collapsed::write_collapsed(profile, view, out),
        Format::Text { traces, flat } => text::write_text(profile, view, traces, flat, out),
        Format::Summary => write!(out, "{}", Summary::of(profile, view)),
        Format::Report { as_tree } => report::write(profile, view, as_tree, out),
        Format::Pprof => out.write_all(&pprof::encode(profile, view)),
        Format::Otlp => out.write_all(&otlp::encode(profile, view, None)),
        Format::Jfr => Err(io::Error::other("JFR is written only while profiling runs")),
    }
}
