//! Reads the recording that the agent writes for the live view, while it grows.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result};
use jvmprof_analysis::application::Application;
use jvmprof_analysis::live::{Samples, samples_of};
use jvmprof_analysis::locks::BlockedThreads;
use jvmprof_analysis::{Detail, Profile};
use jvmprof_jfr::read::{Chunk, Header, Reader};
use jvmprof_model::{Event, Sink};
use jvmprof_options::{Format, ViewOptions};
use jvmprof_recording::import::Importer;
use jvmprof_views as views;
use nix::fcntl::{FallocateFlags, fallocate};

/// The tables cover this many of the latest refreshes.
const TICKS_SHOWN: usize = 10;
/// This many bytes of the recording are retained, which limits how far back a saved report goes.
const MAX_RETAINED_BYTES: u64 = 128 << 20;
const MAX_NAMED_THREADS: usize = 100_000;

pub struct Feed {
    pub file: File,
    /// The offsets of the retained chunks. The last chunk is still growing.
    chunks: VecDeque<u64>,
    events_seen: usize,
    pub ticks: VecDeque<Vec<Samples>>,
    /// Holds the packages that `--app` names.
    view_options: ViewOptions,
    /// The application's packages, as of the latest tick that had any.
    pub application: Option<Application>,
    /// The latest snapshot of the blocked threads.
    pub blocked: BlockedThreads,
    /// The threads' names, by their id in the JVM's pid namespace.
    pub thread_names: HashMap<u32, Box<str>>,
}

struct Tick<'a>(Profile, &'a mut HashMap<u32, Box<str>>);

impl Sink for Tick<'_> {
    fn accept(&mut self, event: Event) {
        if let Event::Thread(_, thread) = event {
            self.1.insert(thread.tid, thread.name.clone());
        }
        self.0.accept(event);
    }
}

/// Reads the chunk at `offset`. Returns `None` if the agent is changing its header at this moment.
fn read_chunk(mut file: &File, offset: u64) -> Option<Chunk> {
    let (size, mut bytes) = (Header::at(file, offset)?.size.min(MAX_RETAINED_BYTES), Vec::new());
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(size).read_to_end(&mut bytes)).ok()?;
    let mut reader = Reader::new(&bytes[..]);
    reader.next_chunk().ok()?.filter(|_| reader.flaws().1 == 0)
}

fn new_profile(detail: Detail) -> Profile {
    let mut profile = Profile::empty();
    profile.begin_run(detail, &[], usize::MAX);
    profile
}

impl Feed {
    pub fn new(view_options: &ViewOptions) -> Result<Self> {
        let file = tempfile::tempfile().context("cannot make a temporary file; name a folder in TMPDIR")?;
        Ok(Self {
            file,
            chunks: [0].into(),
            events_seen: 0,
            ticks: VecDeque::new(),
            view_options: view_options.clone(),
            application: None,
            blocked: BlockedThreads::default(),
            thread_names: HashMap::new(),
        })
    }

    /// Reads the samples that have been written since the last tick.
    pub fn tick(&mut self) {
        if self.thread_names.len() > MAX_NAMED_THREADS {
            self.thread_names.clear();
        }
        let (mut importer, mut tick) = (
            Importer::default(),
            Tick(
                new_profile(Detail { lines: true, lock_owners: true, ..Detail::default() }),
                &mut self.thread_names,
            ),
        );
        while let Some((&offset, chunk)) =
            self.chunks.back().and_then(|offset| Some((offset, read_chunk(&self.file, *offset)?)))
        {
            importer.selection.events_seen = std::mem::replace(&mut self.events_seen, chunk.events().count());
            importer.add(&chunk, &mut tick);
            let Some(next) = Header::at(&self.file, offset + chunk.header.size) else { break };
            self.chunks.push_back(next.offset);
            self.events_seen = 0;
        }
        let application = Application::of(&tick.0, &self.view_options);
        self.ticks.push_back(samples_of(&tick.0, &application));
        if let Some(blocked) = BlockedThreads::of(&tick.0, &application) {
            self.blocked = blocked;
        }
        if !application.packages.is_empty() {
            self.application = Some(application);
        }
        self.ticks.drain(..self.ticks.len().saturating_sub(TICKS_SHOWN));
        while self.chunks[self.chunks.len() - 1] - self.chunks[0] > MAX_RETAINED_BYTES {
            self.chunks.pop_front();
            let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            // If the file system cannot punch holes, the agent stops writing at its own size limit.
            _ = fallocate(&self.file, hole, 0, self.chunks[0] as i64);
        }
    }

    pub fn write_report(&self, title: String, out: impl Write) -> Result<()> {
        let view_options = ViewOptions { title: Some(title), ..self.view_options.clone() };
        let (mut profile, mut importer) =
            (new_profile(Detail::of(&view_options, [Format::FLAME_GRAPH])), Importer::default());
        (importer.selection.tiers, importer.selection.jit) = (true, true);
        for offset in Header::all(&self.file, self.chunks[0]).map(|header| header.offset) {
            let chunk = (0..3)
                .find_map(|_| read_chunk(&self.file, offset))
                .context("the samples cannot be read back")?;
            importer.add(&chunk, &mut profile);
        }
        importer.finish(&mut profile);
        profile.origin = importer.origin;
        profile.sort();
        Ok(views::write_file(&profile, Format::FLAME_GRAPH, (&view_options).into(), "", out)?)
    }
}
