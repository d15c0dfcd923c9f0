//! Which of this JVM's structures the agent does not understand, and what that means for each feature.
//!
//! The engines, `list`, `doctor` and the summary all take their answer from here, so they agree.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};

use jvmprof_jvm::hotspot::compilers::Compilers;
use jvmprof_jvm::hotspot::nmethods::NmethodReader;
use jvmprof_jvm::hotspot::{HotSpot, Monitors, NativeMethods};
use jvmprof_jvm::releases::Release;

use crate::sync::lock;

/// A group of HotSpot's structures.
#[derive(Clone, Copy)]
pub enum Structures {
    /// Without these, a signal handler cannot even call `AsyncGetCallTrace`.
    Threads,
    /// All that our own walker reads.
    Stacks,
    Continuations,
    Compilers,
    NativeMethods,
    Monitors,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    /// Every event that is sampled in a signal handler.
    Cpu,
    Wall,
    Alloc,
    Lock,
    Trace,
    Jit,
    VirtualThreads,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Works,
    /// The text says what is missing.
    Limited(&'static str),
    Fails,
}

const FEATURES: [(Feature, &str); 7] = [
    (Feature::Cpu, "cpu"),
    (Feature::Wall, "wall"),
    (Feature::Alloc, "alloc"),
    (Feature::Lock, "lock"),
    (Feature::Trace, "trace"),
    (Feature::Jit, "jit"),
    (Feature::VirtualThreads, "the names and whole stacks of virtual threads"),
];

/// Structures are only ever added to those that are not understood.
pub struct Support {
    release: Release,
    /// One bit for each of [`Structures`].
    lacking: AtomicU8,
    causes: Mutex<Vec<String>>,
}

impl Support {
    /// Looks for missing entries in the JVM's tables, which works before the JVM has started. The self-check finds
    /// wrong entries later.
    pub fn from_tables(hotspot: &HotSpot, release: Release) -> Self {
        let support = Self { release, lacking: AtomicU8::new(0), causes: Mutex::default() };
        support.check(Structures::Threads, hotspot.check_thread_tables());
        support.check(Structures::Stacks, hotspot.check_walker_tables());
        support.check(Structures::Continuations, hotspot.check_continuation_tables());
        support.check(Structures::Compilers, Compilers::of(hotspot).and(NmethodReader::of(hotspot)));
        support.check(Structures::NativeMethods, NativeMethods::of(hotspot));
        support.check(Structures::Monitors, Monitors::of(hotspot));
        support
    }

    /// Notes an error as the reason why `structures` are not understood.
    pub fn check<T>(&self, structures: Structures, outcome: anyhow::Result<T>) -> Option<T> {
        let note = |error: anyhow::Error| {
            let (mut causes, cause) = (lock(&self.causes), format!("{error:#}"));
            if !self.lacks(structures) && !causes.contains(&cause) {
                causes.push(cause);
            }
            let implied = u8::from(matches!(structures, Structures::Threads)) << Structures::Stacks as u8;
            self.lacking.fetch_or(1 << structures as u8 | implied, Ordering::Release);
        };
        outcome.map_err(note).ok()
    }

    pub fn lacks(&self, structures: Structures) -> bool {
        self.lacking.load(Ordering::Acquire) & 1 << structures as u8 != 0
    }

    pub fn status(&self, feature: Feature) -> Status {
        use Structures::*;
        let lacks = |structures| self.lacks(structures);
        match feature {
            Feature::Cpu if lacks(Threads) => Status::Limited("without Java frames"),
            Feature::Cpu if lacks(Stacks) => Status::Limited(
                "with AsyncGetCallTrace, which fails in stubs and reports no compilation tiers",
            ),
            Feature::Wall | Feature::Jit | Feature::VirtualThreads if lacks(Stacks) => Status::Fails,
            Feature::Alloc if lacks(Stacks) && !self.release.has_heap_sampler() => Status::Fails,
            Feature::Jit if lacks(Compilers) => Status::Fails,
            Feature::VirtualThreads if lacks(Continuations) => Status::Fails,
            Feature::Lock if lacks(NativeMethods) => {
                Status::Limited("without the locks of java.util.concurrent")
            }
            Feature::Lock if lacks(Monitors) => Status::Limited("without the owners of monitors"),
            _ => Status::Works,
        }
    }

    pub fn fails(&self, feature: Feature) -> bool {
        self.status(feature) == Status::Fails
    }

    /// Returns the one line that says what works and what does not, or `None` if everything works.
    pub fn limitations(&self) -> Option<String> {
        let causes = Some(lock(&self.causes).join(", and ")).filter(|causes| !causes.is_empty())?;
        let (mut working, mut failing) = (Vec::new(), Vec::new());
        for (feature, name) in FEATURES {
            match self.status(feature) {
                _ if feature == Feature::VirtualThreads && !self.release.has_virtual_threads() => {}
                Status::Works => working.push(name.to_owned()),
                Status::Limited(limit) => working.push(format!("{name} ({limit})")),
                Status::Fails => failing.push(name),
            }
        }
        let failing =
            if failing.is_empty() { String::new() } else { format!(" Not working: {}.", failing.join(", ")) };
        Some(format!(
            "jvmprof does not fully understand this {}, because {causes}. Working: {}.{failing} A newer jvmprof may understand it",
            self.release,
            working.join(", ")
        ))
    }
}
