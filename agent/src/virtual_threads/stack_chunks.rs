//! Reads the stack of an unmounted virtual thread, which the JVM has frozen into stack chunks on the heap.

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::objects::{JObject, JString};
use jvmprof_jvm::hotspot::object_address;
use jvmprof_jvm::java::{LongField, ObjectField};
use jvmprof_sampler::memory::GuardedMemory;
use jvmprof_sampler::record::{Gap, PackedFrame, RawFrame, RecordBuilder, SampleBody, SampleHeader};
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::threads::{ThreadKey, Tid};

use crate::process;
use crate::vm::Vm;

/// The platform thread in the samples of a virtual thread that has no carrier.
pub const NO_CARRIER: ThreadKey = ThreadKey { tid: Tid(0), serial: 0 };
const MAX_CHUNKS: usize = 256;
/// Thread names are cut to this many UTF-16 units.
const MAX_NAME_LEN: usize = 512;
/// The number of walks to try when the stack moves or changes during them.
const MAX_ATTEMPTS: usize = 3;

/// An owned copy of the result of a stack walk.
#[derive(Default, PartialEq)]
pub struct WalkedStack {
    frames: Vec<PackedFrame>,
    labels: Vec<u64>,
    /// The description of the virtual thread, if the frames belong to one.
    mounted: Vec<u64>,
}

impl WalkedStack {
    pub fn of(body: SampleBody) -> Self {
        Self { frames: body.user.into(), labels: body.labels.into(), mounted: body.mounted.into() }
    }

    pub fn body(&self) -> SampleBody<'_> {
        SampleBody {
            mounted: &self.mounted,
            labels: &self.labels,
            user: &self.frames,
            ..SampleBody::default()
        }
    }

    /// Writes a sample with this stack and the name of a `class`, and returns whether the ring had room.
    pub fn write_with_class(&self, walker: &RemoteWalker, header: &SampleHeader, class: &[u8]) -> bool {
        let mut words = vec![0; 1 + class.len().div_ceil(8)];
        RecordBuilder::new(&mut words).bytes(class);
        walker.write(header, SampleBody { class: &words, ..self.body() })
    }
}

pub struct StackChunkReader {
    id: LongField,
    name: ObjectField,
    carrier: ObjectField,
    continuation: ObjectField,
    tail: ObjectField,
    parent: ObjectField,
    memory: GuardedMemory,
}

impl StackChunkReader {
    pub fn find(vm: &Vm, env: &mut JNIEnv) -> Result<Self> {
        let mut field = |class, name, descriptor| {
            let class = vm.boot_class(env, class).with_context(|| format!("there is no class {class:?}"))?;
            ObjectField::find(env, class, name, descriptor)
        };
        let (virtual_thread, chunk) = (c"java/lang/VirtualThread", "Ljdk/internal/vm/StackChunk;");
        Ok(Self {
            id: vm.live().context("the JVM has not started")?.thread_id,
            name: field(c"java/lang/Thread", "name", "Ljava/lang/String;")?,
            carrier: field(virtual_thread, "carrierThread", "Ljava/lang/Thread;")?,
            continuation: field(virtual_thread, "cont", "Ljdk/internal/vm/Continuation;")?,
            tail: field(c"jdk/internal/vm/Continuation", "tail", chunk)?,
            parent: field(c"jdk/internal/vm/StackChunk", "parent", chunk)?,
            memory: process::guarded_memory()?,
        })
    }

    pub fn carrier<'local>(&self, env: &mut JNIEnv<'local>, thread: &JObject) -> Option<JObject<'local>> {
        self.carrier.get(env, thread)
    }

    /// Returns `None` if `thread` is not virtual, has a carrier or has no frames. `walk` takes the thread's id and the
    /// addresses of its chunks.
    pub fn read(
        &self,
        env: &mut JNIEnv,
        thread: &JObject,
        walk: impl FnMut(u64, &[u64]) -> Option<WalkedStack>,
    ) -> Option<WalkedStack> {
        let id = self.id.get(env, thread);
        let walked = self.walk_chunks(env, thread, id, walk)?;
        let name = JString::from(self.name.get(env, thread)?);
        // SAFETY: the field holds a `String`.
        let name = String::from(unsafe { env.get_string_unchecked(&name) }.ok()?);
        let name: Vec<u8> = name.encode_utf16().take(MAX_NAME_LEN).flat_map(u16::to_ne_bytes).collect();
        let mut words = [0; 3 + MAX_NAME_LEN / 4];
        let mut mounted = RecordBuilder::new(&mut words);
        mounted.begin_mounted(id, true).and_then(|()| mounted.bytes(&name))?;
        Some(WalkedStack { mounted: mounted.finish().into(), ..walked })
    }

    fn walk_chunks(
        &self,
        env: &mut JNIEnv,
        thread: &JObject,
        id: u64,
        mut walk: impl FnMut(u64, &[u64]) -> Option<WalkedStack>,
    ) -> Option<WalkedStack> {
        let continuation = self.continuation.get(env, thread)?;
        for _ in 0..MAX_ATTEMPTS {
            self.carrier(env, thread).is_none().then_some(())?;
            env.ensure_local_capacity(MAX_CHUNKS as i32 + 16).ok()?;
            // JNI has the garbage collector's barriers, which the walker lacks.
            let chunks =
                std::iter::successors(self.tail.get(env, &continuation), |chunk| self.parent.get(env, chunk));
            let chunks: Vec<_> = chunks.take(MAX_CHUNKS).collect();
            let addresses =
                || chunks.iter().filter_map(|chunk| object_address(&self.memory, chunk)).collect::<Vec<_>>();
            let before = addresses();
            // While this thread is preempted, the virtual thread may run and freeze into the same chunks again. So two
            // walks must agree.
            let (walked, again) = (walk(id, &before)?, walk(id, &before)?);
            self.carrier(env, thread).is_none().then_some(())?;
            if addresses() == before && walked == again {
                return Some(walked).filter(|walked| !walked.frames.is_empty());
            }
        }
        Some(WalkedStack { frames: vec![RawFrame::Gap(Gap::UnknownJava).pack()], ..WalkedStack::default() })
    }
}
