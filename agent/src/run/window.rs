//! `maxage` and `maxsize` in one file. A shorter copy takes its place from time to time, so it is always valid.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jvmprof_jfr::Writer;
use jvmprof_jfr::read::Header;
use jvmprof_options::Retention;
use tempfile::TempPath;

use super::past::Stretch;
use crate::spawn::{self, Task};

/// The past is let go in about this many steps.
const STEPS: u32 = 8;
/// Reading the past back takes memory for one chunk.
const LARGEST_CHUNK: u64 = 8 << 20;
const SHORTEST_CHUNK: Duration = Duration::from_millis(250);

/// The copy of the bytes from `start` to `end`.
struct Shorter {
    file: File,
    path: Option<TempPath>,
    start: u64,
    end: u64,
}

pub struct Window {
    limits: Retention,
    /// `None` for a temporary file, which has no name.
    path: Option<PathBuf>,
    chunk_begun: Instant,
    copying: Option<Task<io::Result<Shorter>>>,
}

fn copy(stretch: Stretch, beside: Option<&Path>) -> io::Result<Shorter> {
    let (file, path) = match beside.and_then(Path::parent) {
        Some(folder) => {
            let (file, path) = tempfile::Builder::new().prefix(".jvmprof-").tempfile_in(folder)?.into_parts();
            file.set_permissions(stretch.0.metadata()?.permissions())?;
            jvmprof_control::claim(&file);
            (file, Some(path))
        }
        None => (tempfile::tempfile()?, None),
    };
    let (start, end) = (stretch.1.start, stretch.1.end);
    stretch.copy_to(&file).map(|()| Shorter { file, path, start, end })
}

impl Window {
    pub fn new(limits: Retention, path: Option<PathBuf>) -> Self {
        Self { limits, path, chunk_begun: Instant::now(), copying: None }
    }

    pub fn is_chunk_over(&self, writer: &Writer) -> bool {
        let Retention { age, size } = self.limits;
        age.is_some_and(|age| self.chunk_begun.elapsed() >= (age / STEPS).max(SHORTEST_CHUNK))
            || writer.chunk_len()
                >= size.map_or(LARGEST_CHUNK, |size| (size / u64::from(STEPS)).min(LARGEST_CHUNK))
    }

    /// What is within the limits, with room for `spare_steps`. The last chunk always is.
    pub fn kept(&self, file: &Arc<File>, spare_steps: u64) -> io::Result<Stretch> {
        let (chunks, len) = (Vec::from_iter(Header::all(file, 0)), file.metadata()?.len());
        let end = |chunk: &Header| chunk.start.saturating_add(chunk.duration);
        let (now, Retention { age, size }) = (chunks.iter().map(end).max().unwrap_or(0), self.limits);
        let is_kept = |chunk: &&Header| {
            age.is_none_or(|age| end(chunk) > now - age.as_nanos() as i64)
                && size.is_none_or(|size| len - chunk.offset <= size - size / u64::from(STEPS) * spare_steps)
        };
        Stretch::to_end(file, chunks.iter().find(is_kept).or(chunks.last()).map_or(0, |chunk| chunk.offset))
    }

    /// Begins a copy of what is kept, on another thread. Call it right after a chunk has ended.
    pub fn begin_trim(&mut self, file: &Arc<File>, spare_steps: u64) -> io::Result<()> {
        self.chunk_begun = Instant::now();
        let (kept, path) = (self.kept(file, spare_steps)?, self.path.clone());
        if kept.1.start > 0 && self.copying.is_none() {
            self.copying = Some(spawn::task("jvmprof-trim", move || copy(kept, path.as_deref()))?);
        }
        Ok(())
    }

    /// Puts the copy in the place of `file`, if it is done or if this `waits` for it.
    pub fn finish_trim(&mut self, file: &mut Arc<File>, writer: &mut Writer, waits: bool) -> io::Result<()> {
        let Some(copied) = self.copying.take_if(|task| waits || task.is_done()).and_then(Task::wait) else {
            return Ok(());
        };
        let Shorter { file: shorter, path, start, end } = copied?;
        let for_writer = shorter.try_clone()?;
        Stretch::to_end(file, end)?.copy_to(&shorter)?;
        path.zip(self.path.as_ref()).map(|(copy, path)| copy.persist(path)).transpose()?;
        writer.move_to(for_writer, writer.chunk_offset() - start);
        let longer = std::mem::replace(file, shorter.into());
        // Freeing the blocks of a large file takes a while.
        spawn::spawn("jvmprof-trim", move || drop(longer))
    }
}
