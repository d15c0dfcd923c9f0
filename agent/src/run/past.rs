//! Finished chunks on disk, which any thread may copy or read while the run goes on.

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

use crate::outputs::{Output, identity};

/// A part of a file. Reading it moves no position that others share.
#[derive(Clone)]
pub struct Stretch(pub Arc<File>, pub Range<u64>);

impl Read for Stretch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min((self.1.end - self.1.start) as usize);
        self.0.read_at(&mut buffer[..most], self.1.start).inspect(|&len| self.1.start += len as u64)
    }
}

impl Stretch {
    pub fn to_end(file: &Arc<File>, start: u64) -> io::Result<Self> {
        Ok(Self(file.clone(), start..file.metadata()?.len().max(start)))
    }

    pub fn copy_to(self, mut out: impl Write) -> io::Result<()> {
        io::copy(&mut io::BufReader::with_capacity(1 << 16, self), &mut out).map(drop)
    }
}

#[derive(Clone)]
pub struct Past {
    /// The files of earlier periods, oldest first.
    pub earlier: Vec<PathBuf>,
    pub latest: Stretch,
    /// Whether it is all that counts, and the profile in memory is not.
    pub is_retained: bool,
}

impl Past {
    /// A file that has been deleted meanwhile is no longer a part of it.
    fn stretches(&self) -> impl Iterator<Item = io::Result<Stretch>> {
        let earlier = self.earlier.iter().filter_map(|path| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(file.and_then(|file| Stretch::to_end(&file.into(), 0))),
        });
        earlier.chain([Ok(self.latest.clone())])
    }

    /// Does nothing if `output` is the run's own file.
    pub fn copy_to(&self, output: &Output) -> Result<()> {
        let is_it =
            |path: &PathBuf| File::open(path).is_ok_and(|file| identity(&file) == identity(&output.file));
        let copy = || {
            if identity(&output.file) != identity(&self.latest.0) {
                anyhow::ensure!(!self.earlier.iter().any(is_it), "it is one of the run's own files");
                let out = output.emptied()?;
                self.stretches().try_for_each(|stretch| stretch?.copy_to(out))?;
            }
            Ok(())
        };
        copy().with_context(|| format!("cannot write {}", output.name))
    }

    pub fn profile(&self, detail: Detail, memory_limit: usize) -> Result<Profile> {
        let (mut profile, mut importer) = (Profile::empty(), Importer::default());
        (importer.selection.tiers, importer.selection.jit) = (detail.tiers, detail.times);
        profile.begin_run(detail, &[], memory_limit);
        let read = |stretch: io::Result<Stretch>| {
            let mut reader =
                Reader::new(Some(stretch?).filter(|stretch| !stretch.1.is_empty()).context("it is empty")?);
            while let Some(chunk) = reader.next_chunk()? {
                importer.add(&chunk, &mut profile);
            }
            anyhow::Ok(())
        };
        self.stretches().try_for_each(read).context("cannot read the recording back")?;
        importer.finish(&mut profile);
        profile.origin = importer.origin;
        profile.sort();
        Ok(profile)
    }
}
