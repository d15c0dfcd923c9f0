//! Samples the allocations of native memory, and reports which of the sampled blocks have not been freed.

mod hooks;
mod sampling;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use jvmprof_collector::Collector;
use jvmprof_model::{Metric, SampleKind};
use jvmprof_options::{DEFAULT_LEAK_TAIL, Options};
use jvmprof_sampler::clock;

use crate::context::{Engine, FlushReason, RunContext};
use crate::hooks::engine_hooks::HookSet;
use crate::native_blocks::BLOCKS;
use crate::sync::lock;

struct NativeMemory {
    interval: u64,
    tracks_frees: bool,
    tail: f64,
    hooks: HookSet,
    is_installed: AtomicBool,
    /// When the run or its current `loop` period began.
    period_start: Mutex<Duration>,
}

pub(super) fn prepare(options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(interval) = options.events.native_memory else { return Ok(None) };
    Ok(Some(Arc::new(NativeMemory {
        interval,
        tracks_frees: options.events.tracks_frees,
        tail: options.events.leak_tail.unwrap_or(DEFAULT_LEAK_TAIL),
        hooks: hooks::find().context("cannot sample native memory, because malloc was not found")?,
        is_installed: AtomicBool::new(false),
        period_start: Mutex::new(clock::now()),
    })))
}

impl Engine for NativeMemory {
    fn describe(&self) -> Option<String> {
        Some(match self.interval {
            0 | 1 => "every native allocation".into(),
            bytes => format!("native allocations every {bytes} bytes"),
        })
    }

    fn metrics(&self) -> Vec<Metric> {
        let kinds =
            [SampleKind::NativeMemory].into_iter().chain(self.tracks_frees.then_some(SampleKind::NativeLeak));
        kinds.map(|kind| Metric::of(kind, self.interval)).collect()
    }

    fn start(&self, _: &Arc<RunContext>) -> Result<()> {
        self.is_installed.store(true, Ordering::Relaxed);
        sampling::enable(self.interval, self.tracks_frees);
        self.hooks.install();
        Ok(())
    }

    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {
        if !self.tracks_frees || reason == FlushReason::Poll {
            return;
        }
        collector.drain(&run.session);
        let (now, mut start) = (clock::now(), lock(&self.period_start));
        let tail_start = now - (now - *start).mul_f64(self.tail);
        if reason == FlushReason::Rotation {
            *start = now;
        }
        drop(start);
        collector.report_native_leaks(tail_start);
    }

    /// The hooks on `free` stay until the last snapshot, which would otherwise count the blocks freed meanwhile.
    fn stop(&self, _: &RunContext) {
        sampling::disable();
    }

    fn release(&self) {
        // `list` prepares an engine too, perhaps while another one runs.
        if self.is_installed.load(Ordering::Relaxed) {
            self.hooks.remove();
            BLOCKS.clear();
        }
    }
}
