//! Wall-clock samples of unmounted virtual threads, which are those without a carrier.

use std::time::Duration;

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::{JMethodID, JObject};
use jni::signature::ReturnType;
use jvmprof_jvm::java::ClearException;
use jvmprof_sampler::clock;
use jvmprof_sampler::payload::Payload;
use jvmprof_sampler::record::SampleHeader;

use super::sampler_thread::{PeriodicSampler, SampleWriter};
use crate::virtual_threads::{Containers, NO_CARRIER, StackChunkReader, WalkedStack};
use crate::vm::Vm;

/// With more threads than this, each tick samples a random subset, in which each thread stands for several.
const MAX_SAMPLED: usize = 512;
const STATE: &str = "Ljava/lang/Thread$State;";

struct Readers {
    containers: Containers,
    stacks: StackChunkReader,
    get_state: JMethodID,
}

pub(super) struct UnmountedSampler {
    vm: &'static Vm,
    /// These are looked up once the program has made a virtual thread.
    readers: Option<Readers>,
}

impl UnmountedSampler {
    pub fn new(vm: &'static Vm) -> Self {
        Self { vm, readers: None }
    }

    fn sample_all(&mut self, env: &mut JNIEnv, writer: &mut SampleWriter, ticks: u32) -> Result<()> {
        let Readers { containers, stacks, get_state } = match &mut self.readers {
            Some(readers) => readers,
            none => none.insert(Readers {
                containers: Containers::find(self.vm, env)?,
                stacks: StackChunkReader::find(self.vm, env)?,
                get_state: env
                    .get_method_id("java/lang/Thread", "getState", format!("(){STATE}"))
                    .or_clear(env)?,
            }),
        };
        let runnable =
            env.get_static_field("java/lang/Thread$State", "RUNNABLE", STATE).or_clear(env)?.l()?;
        let mut sample = |env: &mut JNIEnv, thread: &JObject, represented: u32| {
            let count = ticks.saturating_mul(represented);
            let walked = stacks.read(env, thread, |id, chunks| {
                writer.with_room(count, |walker| walker.walk_frozen(id, chunks).map(WalkedStack::of))
            })?;
            // SAFETY: `thread` is a `Thread`, and the method takes nothing and returns an object.
            let state = unsafe { env.call_method_unchecked(thread, *get_state, ReturnType::Object, &[]) };
            let state = state.or_clear(env).ok()?.l().ok()?;
            let is_running = env.is_same_object(state, &runnable).ok()?;
            let payload = Payload::Wall { is_running, is_of_subset: represented > 1, span: Duration::ZERO };
            let weight = writer.run.session.wall_interval;
            writer.write(
                &SampleHeader { time: clock::now(), thread: NO_CARRIER, weight, count, payload },
                walked.body(),
            );
            Some(())
        };
        containers.draw(env, MAX_SAMPLED, |env, thread, represented| _ = sample(env, thread, represented))
    }
}

impl PeriodicSampler for UnmountedSampler {
    /// This limits the sampler thread to 4% of a processor.
    const BACKOFF_FACTOR: u32 = 24;

    fn sample(&mut self, writer: &mut SampleWriter, ticks: u32) {
        let vm = self.vm;
        vm.with_attached(|env| {
            if vm.virtual_threads_in_use().is_some()
                && let Err(error) = self.sample_all(env, writer, ticks)
            {
                writer.run.warnings.push(format!(
                    "parked virtual threads are missing from the wall-clock profile, because the JDK's thread containers cannot be read: {error:#}"
                ));
            }
        });
    }
}
