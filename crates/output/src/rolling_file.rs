//! `maxage` and `maxsize` in one JFR file. A shorter copy replaces the file from time to time, so it is always valid.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jvmprof_jfr::Writer;
use jvmprof_jfr::read::Header;
use jvmprof_options::Retention;
use tempfile::TempPath;

use crate::diagnostics::Diagnostics;
use crate::host::spawn_task;
use crate::promise::{Failure, Promise};
use crate::retained::{FileRange, is_too_little, warn_of_excess};

/// The rolling buffer is made of about this many chunks.
const CHUNKS: u32 = 8;
/// Trimming leaves room for this many chunks: the one that is being written, and one for the time that a copy takes.
const SPARE_CHUNKS: u64 = 2;
/// Reading the buffer back takes memory for one chunk.
const MAX_CHUNK_SIZE: u64 = 8 << 20;
const MIN_CHUNK_TIME: Duration = Duration::from_millis(250);
/// How long the end of a run waits for a copy that is under way.
const COPY_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) fn chunk_time(limits: Retention) -> Duration {
    limits.age.map_or(Duration::MAX, |age| (age / CHUNKS).max(MIN_CHUNK_TIME))
}

pub(crate) fn chunk_size(limits: Retention) -> u64 {
    limits.size.map_or(MAX_CHUNK_SIZE, |size| (size / u64::from(CHUNKS)).min(MAX_CHUNK_SIZE))
}

/// A copy of the bytes from `start` to `end` of the rolling file.
struct TrimmedCopy {
    file: File,
    path: Option<TempPath>,
    start: u64,
    end: u64,
}

impl TrimmedCopy {
    fn make(range: FileRange, beside: Option<&Path>) -> io::Result<Self> {
        let (file, path) = match beside.and_then(Path::parent) {
            Some(folder) => {
                let (file, path) =
                    tempfile::Builder::new().prefix(".jvmprof-").tempfile_in(folder)?.into_parts();
                file.set_permissions(range.0.metadata()?.permissions())?;
                jvmprof_control::claim(&file);
                (file, Some(path))
            }
            None => (tempfile::tempfile()?, None),
        };
        let (start, end) = (range.1.start, range.1.end);
        range.copy_to(&file).map(|()| Self { file, path, start, end })
    }
}

pub(crate) struct RollingFile {
    limits: Retention,
    /// `None` for a temporary file, which has no name.
    path: Option<PathBuf>,
    /// Copying a large buffer takes longer than the writer's queue lasts, so another thread does it.
    copying: Option<Promise<TrimmedCopy>>,
    diagnostics: Arc<Diagnostics>,
}

impl RollingFile {
    pub fn new(limits: Retention, path: Option<PathBuf>, diagnostics: Arc<Diagnostics>) -> Self {
        Self { limits, path, copying: None, diagnostics }
    }

    /// The chunks that are within the limits, and at least the last one.
    pub fn retained(&self, file: &Arc<File>, spare_chunks: u64) -> io::Result<FileRange> {
        let (chunks, len) = (Vec::from_iter(Header::all(file, 0)), file.metadata()?.len());
        let end = |chunk: &Header| chunk.start.saturating_add(chunk.duration);
        let (now, Retention { age, size }) = (chunks.iter().map(end).max().unwrap_or(0), self.limits);
        let is_recent = |chunk: &&Header| age.is_none_or(|age| end(chunk) > now - age.as_nanos() as i64);
        let fits = |chunk: &&Header| {
            size.is_none_or(|size| {
                len - chunk.offset <= size - size / u64::from(CHUNKS) * spare_chunks
                    || is_too_little(len.saturating_sub(chunk.offset + chunk.size), size)
            })
        };
        let start =
            chunks.iter().filter(is_recent).find(fits).or(chunks.last()).map_or(0, |chunk| chunk.offset);
        if size.is_some_and(|size| len - start > size) {
            warn_of_excess(&self.diagnostics, "chunk");
        }
        FileRange::to_end(file, start)
    }

    /// Starts to copy the retained chunks. Call it right after a chunk has ended.
    pub fn begin_trim(&mut self, file: &Arc<File>) -> io::Result<()> {
        let (kept, path) = (self.retained(file, SPARE_CHUNKS)?, self.path.clone());
        if kept.1.start > 0 && self.copying.is_none() {
            let copy = move || Ok(TrimmedCopy::make(kept, path.as_deref())?);
            self.copying = Some(spawn_task(&*self.diagnostics.host, "jvmprof-trim", copy));
        }
        Ok(())
    }

    /// Replaces `file` with the copy, if the copy is complete within `timeout`.
    pub fn finish_trim(
        &mut self,
        file: &mut Arc<File>,
        writer: &mut Writer,
        timeout: Duration,
    ) -> Result<()> {
        let copied = self.copying.as_ref().map(|copying| copying.take(Instant::now() + timeout));
        let Some(copied) = copied.filter(|copied| !matches!(copied, Err(Failure::TimedOut))) else {
            return Ok(());
        };
        self.copying = None;
        self.replace(file, writer, copied?)
    }

    /// Trims the file to the limits at the end of a run.
    pub fn trim_now(&mut self, file: &mut Arc<File>, writer: &mut Writer) -> Result<()> {
        self.finish_trim(file, writer, COPY_TIMEOUT)?;
        let kept = self.retained(file, 0)?;
        if kept.1.start == 0 {
            return Ok(());
        }
        self.replace(file, writer, TrimmedCopy::make(kept, self.path.as_deref())?)
    }

    fn replace(&self, file: &mut Arc<File>, writer: &mut Writer, copy: TrimmedCopy) -> Result<()> {
        let for_writer = copy.file.try_clone()?;
        FileRange::to_end(file, copy.end)?.copy_to(&copy.file)?;
        copy.path.zip(self.path.as_ref()).map(|(copy, path)| copy.persist(path)).transpose()?;
        writer.move_to(for_writer, writer.chunk_offset() - copy.start);
        *file = copy.file.into();
        Ok(())
    }
}
