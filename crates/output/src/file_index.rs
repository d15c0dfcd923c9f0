//! The files of a run: those that it is writing, and the finished ones that `loop` keeps for `maxage` and `maxsize`.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use jvmprof_options::{Format, Retention};

use crate::diagnostics::Diagnostics;
use crate::file::{FileId, OutputFile};
use crate::host::lock;
use crate::retained::{is_too_little, warn_of_excess};

#[derive(Clone)]
struct Entry {
    id: FileId,
    is_recording: bool,
    bytes: u64,
}

#[derive(Clone)]
struct Finished {
    file: Entry,
    path: Arc<Path>,
    ended: Instant,
}

#[derive(Default)]
struct Files {
    open: Vec<Entry>,
    /// The oldest comes first. The list stays empty without retention limits.
    finished: VecDeque<Finished>,
}

/// All writer threads share the index. None does I/O under its lock.
#[derive(Default)]
pub struct FileIndex {
    limits: Retention,
    files: Mutex<Files>,
}

impl FileIndex {
    /// `limits` apply to the finished files of `loop`.
    pub(crate) fn new(limits: Retention) -> Self {
        Self { limits, files: Mutex::default() }
    }

    pub(crate) fn add_open(&self, id: FileId, format: Format) {
        let mut files = lock(&self.files);
        files.finished.retain(|finished| finished.file.id != id);
        files.open.retain(|open| open.id != id);
        files.open.push(Entry { id, is_recording: format == Format::Jfr, bytes: 0 });
    }

    pub(crate) fn set_size(&self, id: FileId, bytes: u64) {
        lock(&self.files).open.iter_mut().filter(|open| open.id == id).for_each(|open| open.bytes = bytes);
    }

    pub(crate) fn remove_open(&self, id: FileId) -> bool {
        lock(&self.files).open.extract_if(.., |open| open.id == id).count() > 0
    }

    /// Notes that a period's file is complete, and that `next` has taken its place.
    pub(crate) fn rotate(&self, finished: &OutputFile, next: &OutputFile) {
        self.remove_open(finished.id);
        if self.limits.is_set() && finished.is_replaceable {
            let bytes = finished.file.metadata().map_or(0, |metadata| metadata.len());
            let file = Entry { id: finished.id, is_recording: finished.format == Format::Jfr, bytes };
            let entry = Finished { file, path: Path::new(&finished.name).into(), ended: Instant::now() };
            lock(&self.files).finished.push_back(entry);
        }
        self.add_open(next.id, next.format);
    }

    /// Whether the oldest finished file is due for deletion, and else whether it stays although it exceeds `maxsize`.
    fn judge_oldest(&self, files: &Files) -> (bool, bool) {
        let Some(oldest) = files.finished.front() else { return (false, false) };
        let all = files.open.iter().chain(files.finished.iter().map(|finished| &finished.file));
        let total: u64 = all.map(|file| file.bytes).sum();
        let limit = self.limits.size.filter(|&limit| total > limit);
        let is_needed = limit.is_some_and(|limit| is_too_little(total - oldest.file.bytes, limit));
        let is_old = self.limits.age.is_some_and(|age| oldest.ended.elapsed() > age);
        (is_old || limit.is_some() && !is_needed, is_needed)
    }

    pub(crate) fn has_expired_files(&self) -> bool {
        self.judge_oldest(&lock(&self.files)).0
    }

    /// Deletes the finished files that are past the limits. Open files count towards the size, and are never deleted.
    pub(crate) fn delete_expired(&self, diagnostics: &Diagnostics) -> Result<()> {
        loop {
            let mut files = lock(&self.files);
            let (has_expired, is_in_excess) = self.judge_oldest(&files);
            let expired = has_expired.then(|| files.finished.pop_front()).flatten();
            drop(files);
            let Some(Finished { file, path, .. }) = expired else {
                is_in_excess.then(|| warn_of_excess(diagnostics, "period"));
                return Ok(());
            };
            // Someone may have moved the file away, or put another in its place.
            if fs::metadata(&path).is_ok_and(|found| FileId::from(&found) == file.id) {
                fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
            }
        }
    }

    /// The JFR files of earlier periods, oldest first.
    pub(crate) fn finished_recordings(&self) -> Vec<PathBuf> {
        let finished = lock(&self.files).finished.clone();
        finished
            .iter()
            .filter(|entry| entry.file.is_recording)
            .map(|entry| entry.path.to_path_buf())
            .collect()
    }

    /// Whether a recording is being written to this very file.
    pub(crate) fn is_open_recording(&self, id: FileId) -> bool {
        lock(&self.files).open.iter().any(|open| open.id == id && open.is_recording)
    }

    /// Fails if writing to `output` would destroy a recording of this run, or a file of another run.
    pub fn check_writable(&self, output: &OutputFile) -> Result<()> {
        if !output.is_replaceable {
            return Ok(());
        }
        let (name, bytes) = (&output.name, output.file.metadata()?.len());
        let files = lock(&self.files);
        let open = files.open.iter().find(|open| open.id == output.id).cloned();
        // The inode of a file that someone has deleted may belong to a new file by now.
        let is_finished_recording = files
            .finished
            .iter()
            .any(|Finished { file, .. }| file.is_recording && (file.id, file.bytes) == (output.id, bytes));
        drop(files);
        let destroys_open =
            open.as_ref().is_some_and(|open| open.is_recording && output.format != Format::Jfr);
        ensure!(
            !destroys_open && !is_finished_recording,
            "cannot write {name}: it is one of the run's own files, and its recording would be destroyed; name another file"
        );
        ensure!(
            open.is_some() || jvmprof_control::claim(&output.file),
            "cannot write {name}: another profile is being written to it; name another file"
        );
        Ok(())
    }
}
