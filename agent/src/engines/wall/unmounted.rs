//! Virtual threads that have no carrier. The JDK lists them in its thread containers, and their frames are in the heap.

use jvmprof_jvm::jvmti::{Class, Getter, Jni, Local, ObjectField, StaticMethod};
use jvmprof_sampler::clock;
use jvmprof_sampler::memory::Guarded;
use jvmprof_sampler::payload::Payload;
use jvmprof_sampler::record::{Body, Gap, Packed, RawFrame, RecordBuilder, SampleHeader};
use jvmprof_sampler::threads::{ThreadKey, Tid};

use super::ticker::{Out, Watcher};
use crate::vm::Vm;

/// Of more threads than this, a subset is looked at, and each of them stands for several.
const MAX_LOOKED_AT: usize = 512;
const MAX_CONTAINERS: usize = 100_000;
const MAX_CHUNKS: usize = 256;
const LONGEST_NAME: usize = 512;
/// How often a stack that moves or changes under our hands is tried again.
const ATTEMPTS: usize = 3;

struct Members {
    root: StaticMethod,
    threads: Getter,
    children: Getter,
    to_array: Getter,
    state: Getter,
    name_of_state: Getter,
    name: ObjectField,
    carrier: ObjectField,
    continuation: ObjectField,
    tail: ObjectField,
    parent: ObjectField,
    memory: Guarded,
}

impl Members {
    fn find(vm: &Vm, jni: &Jni, virtual_thread: Class) -> Option<Self> {
        let class = |name| vm.boot_class(jni, name);
        let (thread, container) = (class(c"java/lang/Thread")?, class(c"jdk/internal/vm/ThreadContainer")?);
        let (stream, chunk) = ("Ljava/util/stream/Stream;", c"Ljdk/internal/vm/StackChunk;");
        Some(Self {
            root: jni.static_method(
                class(c"jdk/internal/vm/ThreadContainers")?,
                ("root", "()Ljdk/internal/vm/ThreadContainer;"),
            )?,
            threads: jni.getter(container, "threads", stream)?,
            children: jni.getter(container, "children", stream)?,
            to_array: jni.getter(class(c"java/util/stream/Stream")?, "toArray", "[Ljava/lang/Object;")?,
            state: jni.getter(thread, "getState", "Ljava/lang/Thread$State;")?,
            name_of_state: jni.getter(class(c"java/lang/Enum")?, "name", "Ljava/lang/String;")?,
            name: jni.object_field(thread, c"name", c"Ljava/lang/String;")?,
            carrier: jni.object_field(virtual_thread, c"carrierThread", c"Ljava/lang/Thread;")?,
            continuation: jni.object_field(virtual_thread, c"cont", c"Ljdk/internal/vm/Continuation;")?,
            tail: jni.object_field(class(c"jdk/internal/vm/Continuation")?, c"tail", chunk)?,
            parent: jni.object_field(class(c"jdk/internal/vm/StackChunk")?, c"parent", chunk)?,
            memory: vm.guarded_memory().ok()?,
        })
    }

    /// An array of the threads of each container, platform threads included.
    fn all_threads<'a>(&self, jni: &'a Jni) -> Option<Vec<Local<'a>>> {
        let (mut containers, mut arrays) = (vec![jni.call_static(self.root)?], Vec::new());
        while let Some(container) = containers.pop().filter(|_| arrays.len() < MAX_CONTAINERS) {
            let list = |getter| jni.call(jni.call(container, getter)?, self.to_array);
            let children = list(self.children)?;
            jni.expect_references(jni.len(children));
            containers.extend((0..jni.len(children)).filter_map(|index| jni.element(children, index)));
            arrays.push(list(self.threads)?);
        }
        Some(arrays)
    }

    /// Its frames and labels. `None` if `thread` is no virtual thread, has a carrier or has no frames: its samples are taken elsewhere.
    fn frames(
        &self,
        jni: &Jni,
        out: &mut Out,
        thread: Local,
        id: u64,
        count: u32,
    ) -> Option<(Vec<Packed>, Vec<u64>)> {
        let continuation = jni.get(thread, self.continuation)?;
        let is_unmounted = || jni.get(thread, self.carrier).is_none().then_some(());
        for _ in 0..ATTEMPTS {
            is_unmounted()?;
            // JNI has the collector's barriers, which the walker lacks.
            let chunks =
                std::iter::successors(jni.get(continuation, self.tail), |&chunk| jni.get(chunk, self.parent));
            let chunks: Vec<Local> = chunks.take(MAX_CHUNKS).collect();
            let addresses =
                || chunks.iter().filter_map(|chunk| chunk.address(&self.memory)).collect::<Vec<_>>();
            let before = addresses();
            let mut walk = || {
                out.with_room(count, |observer| {
                    observer.walk_frozen(id, &before).map(|body| (body.user.to_vec(), body.labels.to_vec()))
                })
            };
            // While we are preempted, the thread may run and freeze into the same chunks again.
            let (walked, again) = (walk()?, walk()?);
            is_unmounted()?;
            if addresses() == before && walked == again {
                return Some(walked).filter(|(frames, _)| !frames.is_empty());
            }
        }
        Some((vec![RawFrame::Gap(Gap::UnknownJava).pack()], Vec::new()))
    }

    fn sample(
        &self,
        vm: &Vm,
        jni: &Jni,
        out: &mut Out,
        thread: Local,
        count: u32,
        is_of_subset: bool,
    ) -> Option<()> {
        let id = jni.read(thread, vm.live()?.thread_id);
        let (user, labels) = self.frames(jni, out, thread, id, count)?;
        let state = jni.call(jni.call(thread, self.state)?, self.name_of_state)?;
        let is_running = jni.units(state, 8).into_iter().eq("RUNNABLE".encode_utf16());
        let name: Vec<u8> = jni
            .units(jni.get(thread, self.name)?, LONGEST_NAME)
            .into_iter()
            .flat_map(u16::to_ne_bytes)
            .collect();
        let mut words = [0; 3 + LONGEST_NAME / 4];
        let mut mounted = RecordBuilder::new(&mut words);
        mounted.begin_mounted(id, true).and_then(|()| mounted.bytes(&name))?;

        let payload = Payload::Wall { is_running, is_of_subset, span: Default::default() };
        let (no_carrier, weight) = (ThreadKey { tid: Tid(0), serial: 0 }, out.run.session.wall_interval);
        let header = SampleHeader { time: clock::now(), thread: no_carrier, weight, count, payload };
        out.write(
            &header,
            Body { mounted: mounted.finish(), labels: &labels, user: &user, ..Body::default() },
        );
        Some(())
    }
}

pub(super) struct VirtualThreads {
    vm: &'static Vm,
    members: Option<Members>,
    random: fastrand::Rng,
}

impl VirtualThreads {
    pub fn new(vm: &'static Vm) -> Self {
        Self { vm, members: None, random: fastrand::Rng::with_seed(clock::nanos(clock::now())) }
    }

    fn look_with(&mut self, jni: &Jni, out: &mut Out, ticks: u32, class: Class) -> Option<()> {
        if self.members.is_none() {
            self.members = Members::find(self.vm, jni, class);
        }
        let members = self.members.as_ref()?;
        let arrays = members.all_threads(jni)?;
        let total: usize = arrays.iter().map(|&array| jni.len(array)).sum();
        // One thread is drawn from each stretch of this many.
        let stride = total.div_ceil(MAX_LOOKED_AT).max(1);
        let (mut stretch, mut first) = (0, 0);
        let mut next = self.random.usize(..stride);
        for array in arrays {
            let end = first + jni.len(array);
            while next < end {
                let count = ticks.saturating_mul(stride as u32);
                self.vm.java.with_jni(|jni| {
                    members.sample(self.vm, jni, out, jni.element(array, next - first)?, count, stride > 1)
                });
                stretch += stride;
                next = stretch + self.random.usize(..stride);
            }
            first = end;
        }
        Some(())
    }
}

impl Watcher for VirtualThreads {
    /// Listing them takes time in proportion to their number. This holds it to 4% of a processor.
    const REST: u32 = 24;

    fn look(&mut self, out: &mut Out, ticks: u32) {
        let vm = self.vm;
        vm.with_attached(|jni| {
            if vm.virtual_threads_in_use(jni).is_some_and(|class| self.look_with(jni, out, ticks, class).is_none()) {
                out.run.warnings.push("parked virtual threads are missing from the wall-clock profile, as the JDK does not list them".into());
            }
        });
    }
}
