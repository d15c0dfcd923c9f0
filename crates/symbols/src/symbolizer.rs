//! Tracks which library held an address at the time of a sample.

use std::sync::Arc;
use std::time::Duration;

use jvmprof_model::{Method, MethodKind};
use jvmprof_sampler::unwind::debug_frames::DebugFrames;

use crate::debug_frame::DebugFrame;
use crate::identity::Identity;
use crate::kernel::KernelSymbols;
use crate::library::Library;
use crate::loaded::{self, Generation};

/// A library that was unloaded, and when.
pub struct Departure {
    pub library: Identity,
    pub time: Duration,
}

#[derive(Default)]
pub struct Symbols {
    kernel: KernelSymbols,
    generation: Generation,
    libraries: Vec<Arc<Library>>,
    /// Those whose samples may still be in the rings, in the order in which they left.
    unloaded: Vec<(Duration, Arc<Library>)>,
    /// How many of those had left at the time of the sample that is being named.
    unloads_before_sample: usize,
    refreshed: Duration,
}

impl Symbols {
    pub fn new(kernel: KernelSymbols) -> Self {
        Self { kernel, ..Self::default() }
    }

    /// The library that we already know under `identity`, with its symbols, or a new one.
    fn library(&self, identity: Identity) -> Arc<Library> {
        let mut known = self.libraries.iter().chain(self.unloaded.iter().map(|(_, library)| library));
        let known = known.find(|library| library.identity == identity).cloned();
        known.unwrap_or_else(|| Arc::new(Library::new(identity)))
    }

    /// Catches up with the loader, and says whether an address may now have another name.
    pub fn refresh(&mut self, now: Duration, departures: impl FnOnce() -> Vec<Departure>) -> bool {
        let generation = loaded::generation();
        let (expiry, earlier) = (std::mem::replace(&mut self.refreshed, now), self.unloaded.len());
        if generation == self.generation && earlier == 0 {
            return false;
        }
        self.generation = generation;
        // Listing first, a library that leaves meanwhile is in both lists rather than in neither.
        let current: Vec<_> =
            loaded::identities().into_iter().map(|identity| self.library(identity)).collect();
        for Departure { library, time } in departures() {
            self.unloaded.push((time, self.library(library)));
        }
        self.unloaded.retain(|&(time, _)| time >= expiry);
        for library in std::mem::replace(&mut self.libraries, current) {
            let mut accounted = self.libraries.iter().chain(self.unloaded.iter().map(|(_, library)| library));
            if !accounted.any(|other| Arc::ptr_eq(other, &library)) {
                self.unloaded.push((now, library));
            }
        }
        self.unloaded.sort_by_key(|&(time, _)| time);
        true
    }

    /// Reads the `.debug_frame` that handlers have missed, once for each library.
    pub fn supply(&self, handlers: &DebugFrames) -> Option<()> {
        let address = handlers.take_wanted()?;
        let library = self.libraries.iter().find(|library| library.identity.code.contains(&address))?;
        library
            .debug_frame
            .get_or_init(|| DebugFrame::read(&library.identity).inspect(|read| handlers.supply(&read.table)));
        Some(())
    }

    /// Goes to the time of a sample, and says whether an address may have another name there.
    pub fn travel(&mut self, time: Duration) -> bool {
        let unloads_before_sample = self.unloaded.partition_point(|&(left, _)| left < time);
        std::mem::replace(&mut self.unloads_before_sample, unloads_before_sample) != unloads_before_sample
    }

    /// `None` if no library held `address`. Of those that held it in turn, it is the next one to leave.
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
            // While another thread reads them, we get on with the table that will be needed next.
            self.libraries
                .iter()
                .find(|library| library.identity.path.ends_with("libjvm.so"))
                .map(|jvm| jvm.symbols());
        }
        let name = self.kernel.table().name_at(address);
        Method::bare(MethodKind::Kernel, name.as_deref().unwrap_or("[kernel]"))
    }
}
