//! The finished chunks of a run on disk, which any thread may copy or read while the run goes on.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_jfr::read::Reader;
use jvmprof_recording::import::Importer;

use crate::diagnostics::Diagnostics;

/// Whether `remaining` bytes would be too little of `maxsize`. Retention exceeds the limit rather than keep so little,
/// because one chunk or period may be larger than the whole limit.
pub(crate) fn is_too_little(remaining: u64, max_size: u64) -> bool {
    remaining < max_size / 4
}

pub(crate) fn warn_of_excess(diagnostics: &Diagnostics, unit: &str) {
    diagnostics.warn(format!(
        "one {unit} of the recording takes most of maxsize, so the limit is exceeded for a while to keep it; raise maxsize="
    ));
}

/// A range of bytes in a file. Reading it does not move the file's position, which other threads share.
#[derive(Clone)]
pub struct FileRange(pub Arc<File>, pub Range<u64>);

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min((self.1.end - self.1.start) as usize);
        self.0.read_at(&mut buffer[..len], self.1.start).inspect(|&len| self.1.start += len as u64)
    }
}

impl FileRange {
    pub(crate) fn to_end(file: &Arc<File>, start: u64) -> io::Result<Self> {
        Ok(Self(file.clone(), start..file.metadata()?.len().max(start)))
    }

    pub(crate) fn copy_to(self, mut out: impl Write) -> io::Result<()> {
        io::copy(&mut io::BufReader::with_capacity(1 << 16, self), &mut out).map(drop)
    }
}

#[derive(Clone)]
pub struct RetainedChunks {
    /// The files of earlier periods, oldest first.
    pub(crate) earlier: Vec<PathBuf>,
    pub(crate) latest: FileRange,
}

impl RetainedChunks {
    /// A file that retention has deleted meanwhile is skipped.
    fn ranges(&self) -> impl Iterator<Item = io::Result<FileRange>> {
        let earlier = self.earlier.iter().filter_map(|path| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(file.and_then(|file| FileRange::to_end(&file.into(), 0))),
        });
        earlier.chain([Ok(self.latest.clone())])
    }

    pub(crate) fn copy_to(&self, out: &File) -> io::Result<()> {
        self.ranges().try_for_each(|range| range?.copy_to(out))
    }

    pub(crate) fn read_profile(&self, detail: Detail, memory_limit: usize) -> Result<Profile> {
        let (mut profile, mut importer) = (Profile::empty(), Importer::default());
        (importer.selection.tiers, importer.selection.jit) = (detail.tiers, detail.times);
        profile.begin_run(detail, &[], memory_limit);
        let read = |range: io::Result<FileRange>| {
            let mut reader =
                Reader::new(Some(range?).filter(|range| !range.1.is_empty()).context("it is empty")?);
            while let Some(chunk) = reader.next_chunk()? {
                importer.add(&chunk, &mut profile);
            }
            anyhow::Ok(())
        };
        self.ranges().try_for_each(read).context("cannot read the recording back")?;
        importer.finish(&mut profile);
        profile.origin = importer.origin;
        profile.sort();
        Ok(profile)
    }
}
