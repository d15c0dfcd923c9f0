//! Tracks which library held an address at the time of a sample.

use std::sync::Arc;
use std::time::Duration;

use jvmprof_model::{Method, MethodKind};
use jvmprof_sampler::unwind::debug_frames::DebugFrames;

use crate::debug_frame::DebugFrame;
use crate::identity::Identity;
use crate::kept_files;
use crate::kernel::KernelSymbols;
use crate::library::Library;
use crate::loaded::{self, Generation};

/// A library that was unloaded, and when.
pub struct LibraryUnload {
    pub library: Identity,
    pub time: Duration,
}

/// Names addresses by the libraries that are loaded, or that were unloaded recently.
#[derive(Default)]
pub struct Symbols {
    kernel: KernelSymbols,
    generation: Generation,
    libraries: Vec<Arc<Library>>,
    /// The unloaded libraries whose samples may still be in the ring buffers, in the order of their unloading.
    unloaded: Vec<(Duration, Arc<Library>)>,
    /// How many of those libraries had been unloaded at the time of the sample that is being named.
    unloads_before_sample: usize,
    refreshed: Duration,
}

impl Symbols {
    pub fn new(kernel: KernelSymbols) -> Self {
        Self { kernel, ..Self::default() }
    }

    /// Returns the known library with this identity, which keeps its symbols, or else a new one.
    fn library(&self, identity: Identity) -> Arc<Library> {
        let mut known = self.libraries.iter().chain(self.unloaded.iter().map(|(_, library)| library));
        let known = known.find(|library| library.identity == identity).cloned();
        known.unwrap_or_else(|| Arc::new(Library::new(identity)))
    }

    /// Updates the list of libraries from the loader, and returns whether an address may now have another name.
    pub fn refresh(&mut self, now: Duration, take_unloads: impl FnOnce() -> Vec<LibraryUnload>) -> bool {
        let generation = loaded::generation();
        let (expiry, earlier) = (std::mem::replace(&mut self.refreshed, now), self.unloaded.len());
        if generation == self.generation && earlier == 0 {
            return false;
        }
        self.generation = generation;
        // The loaded libraries are listed first, so that one that is unloaded meanwhile is in both lists rather than in
        // neither.
        let current: Vec<_> =
            loaded::identities().into_iter().map(|identity| self.library(identity)).collect();
        for LibraryUnload { library, time } in take_unloads() {
            self.unloaded.push((time, self.library(library)));
        }
        for (_, library) in self.unloaded.extract_if(.., |&mut (time, _)| time < expiry) {
            kept_files::release_file(&library.identity);
        }
        for library in std::mem::replace(&mut self.libraries, current) {
            let mut accounted = self.libraries.iter().chain(self.unloaded.iter().map(|(_, library)| library));
            if !accounted.any(|other| Arc::ptr_eq(other, &library)) {
                self.unloaded.push((now, library));
            }
        }
        self.unloaded.sort_by_key(|&(time, _)| time);
        true
    }

    /// Reads the `.debug_frame` of a library that a signal handler could not unwind, at most once for each library.
    pub fn supply(&self, handlers: &DebugFrames) -> Option<()> {
        let address = handlers.take_request()?;
        let library = self.libraries.iter().find(|library| library.identity.code.contains(&address))?;
        library.debug_frame.get_or_init(|| {
            DebugFrame::read(&library.identity).inspect(|read| handlers.add_table(&read.table))
        });
        Some(())
    }

    /// Selects the libraries that were loaded at the `time` of a sample, and returns whether an address may have
    /// another name than before.
    pub fn travel(&mut self, time: Duration) -> bool {
        let unloads_before_sample = self.unloaded.partition_point(|&(left, _)| left < time);
        std::mem::replace(&mut self.unloads_before_sample, unloads_before_sample) != unloads_before_sample
    }

    /// The library that held `address` at the selected time. If several held it in turn, that is the first one to be
    /// unloaded after that time.
    pub fn library_at(&self, address: u64) -> Option<&Library> {
        let mut candidates = self
            .unloaded
            .iter()
            .skip(self.unloads_before_sample)
            .map(|(_, library)| library)
            .chain(&self.libraries);
        candidates.find(|library| library.identity.code.contains(&address)).map(|library| &**library)
    }

    pub fn kernel(&self, address: u64) -> Method {
        if !self.kernel.is_loaded() {
            // While another thread reads the kernel's symbols, this one reads libjvm's, which are needed next.
            self.libraries
                .iter()
                .find(|library| library.identity.path.ends_with("libjvm.so"))
                .map(|jvm| jvm.symbols());
        }
        let name = self.kernel.table().name_at(address);
        Method::bare(MethodKind::Kernel, name.as_deref().unwrap_or("[kernel]"))
    }
}
