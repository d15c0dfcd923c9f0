//! Samples allocations: with JVMTI's heap sampler since JDK 11, and with hooks in the allocator before.

mod heap_sampler;
mod live;
mod tlab;

use std::sync::Arc;

use anyhow::{Result, ensure};
use jvmprof_options::Options;

use crate::context::Engine;
use crate::vm::Vm;

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(interval) = options.events.allocation else { return Ok(None) };
    if vm.jvmti.release().has_heap_sampler() {
        return Ok(Some(Arc::new(heap_sampler::HeapSampler::new(vm, interval, options.events.live)?)));
    }
    ensure!(
        !options.events.live || options.events.is_all,
        "cannot track live objects, because that needs the heap sampler of JDK 11 or later; leave out live"
    );
    Ok(Some(Arc::new(tlab::TlabSampler::new(vm, interval)?)))
}
