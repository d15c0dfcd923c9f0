//! Platform threads park in a native method, which we wrap. Virtual ones do not, and get probes.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jvmprof_jvm::hotspot::Library;
use jvmprof_jvm::jvmti::{Class, Jni, Local, ObjectField};
use jvmprof_jvm::sys::{JNIEnv, jboolean, jlong, jobject};
use jvmprof_options::{Methods, Options};
use jvmprof_sampler::clock;
use jvmprof_sampler::payload::{LockOwner, ParkLimit, Payload};

use super::waits::{Begun, Waits};
use crate::context::{Engine, RunContext};
use crate::current_run;
use crate::probes::{self, Callbacks, Purpose, Rule};
use crate::sync::catch_panic;
use crate::vm::Vm;

const PARK: (&str, &str) = ("park", "(ZJ)V");
/// `LockSupport` reaches virtual threads through an anonymous class of `System`'s, whose number varies.
const VIRTUAL_PARK: &str = "java.lang.System$*.parkVirtualThread";

type Park = unsafe extern "C" fn(*mut JNIEnv, jobject, jboolean, jlong);

struct Members {
    the_unsafe: Class,
    blocker: ObjectField,
    owner: ObjectField,
    virtual_thread: Option<Class>,
}

/// The function that `Unsafe.park` was bound to. This is a static because our wrapper may be called after its run.
static ORIGINAL: AtomicU64 = AtomicU64::new(0);

struct Parks {
    vm: &'static Vm,
    members: OnceLock<Option<Members>>,
    waits: Waits,
    is_wrapped: AtomicBool,
    /// Probes cost some compiled code, so only a program that has virtual threads gets them.
    awaits_virtual_threads: AtomicBool,
}

pub fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(threshold) = options.events.lock else { return Ok(None) };
    Ok(Some(Arc::new(Parks {
        vm,
        members: OnceLock::new(),
        waits: Waits::new(vm, threshold)?,
        is_wrapped: AtomicBool::new(false),
        awaits_virtual_threads: AtomicBool::new(false),
    })))
}

impl Members {
    fn find(vm: &Vm, jni: &Jni) -> Option<Self> {
        let class = |name| vm.boot_class(jni, name);
        let synchronizer = class(c"java/util/concurrent/locks/AbstractOwnableSynchronizer")?;
        Some(Self {
            the_unsafe: class(c"jdk/internal/misc/Unsafe").or_else(|| class(c"sun/misc/Unsafe"))?,
            blocker: jni.object_field(class(c"java/lang/Thread")?, c"parkBlocker", c"Ljava/lang/Object;")?,
            owner: jni.object_field(synchronizer, c"exclusiveOwnerThread", c"Ljava/lang/Thread;")?,
            virtual_thread: class(c"java/lang/VirtualThread"),
        })
    }
}

impl Parks {
    fn members(&self) -> Option<&Members> {
        self.members.get()?.as_ref()
    }

    /// Returns what `thread` is about to park for. A park without a blocker is a sleep.
    fn begin<'a>(&self, jni: &'a Jni, thread: Local) -> Option<(Local<'a>, Begun)> {
        let members = self.members()?;
        let (blocker, id) = (jni.get(thread, members.blocker)?, self.vm.live()?.thread_id);
        let owner = jni
            .get(blocker, members.owner)
            .map_or(LockOwner::Unknown, |owner| LockOwner::JavaThread(jni.read(owner, id)));
        Some((blocker, Begun { start: clock::now(), owner, address: self.waits.address_of(blocker) }))
    }

    fn wrap_park(&self, jni: &Jni) -> Result<()> {
        let vm = self.vm;
        let members = self.members.get_or_init(|| Members::find(vm, jni));
        let members = members.as_ref().context("the JDK's classes are not as expected")?;
        let bound = jni
            .method_id(members.the_unsafe, PARK)
            .and_then(|id| vm.hotspot.native_function(&self.waits.memory, id as u64));
        let bound = bound
            .filter(|&function| Library::holding(function as _).is_some())
            .context("cannot find Unsafe.park")?;
        // Another agent that has wrapped our wrapper may have put it back.
        if bound != park as *const () as u64 {
            ORIGINAL.store(bound, Ordering::Release);
        }
        // SAFETY: the function has the method's signature.
        unsafe { probes::bind_quietly(vm, jni, members.the_unsafe, PARK, park as *const ()) }?;
        self.is_wrapped.store(true, Ordering::Release);
        Ok(())
    }
}

impl Engine for Parks {
    fn on_vm_init(&self, run: &Arc<RunContext>, jni: &Jni) -> Result<()> {
        self.waits.open();
        self.wrap_park(jni).context("cannot sample the locks of java.util.concurrent")?;
        self.awaits_virtual_threads.store(self.vm.may_have_virtual_threads(), Ordering::Release);
        self.on_thread_start(run, jni);
        Ok(())
    }

    fn stop(&self, _: &RunContext) {
        self.awaits_virtual_threads.store(false, Ordering::Release);
        self.waits.close();
        if self.is_wrapped.swap(false, Ordering::AcqRel)
            && !self.vm.is_ending()
            && let Some(members) = self.members()
        {
            let original = ORIGINAL.load(Ordering::Acquire) as *const ();
            // SAFETY: this is the function that the method had.
            self.vm.with_attached(|jni| unsafe {
                probes::bind_quietly(self.vm, jni, members.the_unsafe, PARK, original)
            });
        }
    }

    /// The first carrier starts before any virtual thread runs.
    fn on_thread_start(&self, run: &RunContext, jni: &Jni) {
        if self.awaits_virtual_threads.load(Ordering::Acquire)
            && self.vm.virtual_threads_in_use(jni).is_some()
            && self.awaits_virtual_threads.swap(false, Ordering::AcqRel)
        {
            let purpose =
                Purpose::Notify(&Callbacks { enter: before_virtual_park, exit: after_virtual_park });
            let methods = Methods::parse(VIRTUAL_PARK).map_err(|problem| anyhow!(problem));
            if let Err(error) =
                methods.and_then(|methods| run.probes.insert(jni, &[Rule { methods, purpose }]))
            {
                run.warnings.push(format!("parks of virtual threads are not sampled: {error:#}"));
            }
        }
    }
}

fn with_engine<R>(work: impl FnOnce(&Parks) -> Option<R>) -> Option<R> {
    catch_panic(|| work(current_run::get()?.engine::<Parks>().filter(|parks| parks.waits.is_open())?))?
}

unsafe extern "C" fn park(env: *mut JNIEnv, this: jobject, is_absolute: jboolean, time: jlong) {
    // SAFETY: this is a native method's call, and the original was stored before it could be made.
    let (jni, original) =
        unsafe { (Jni::of_call(env), std::mem::transmute::<u64, Park>(ORIGINAL.load(Ordering::Acquire))) };
    let begun = with_engine(|parks| {
        // A virtual thread that is pinned parks its carrier here, within the probes.
        let virtual_thread = parks.members()?.virtual_thread;
        let is_virtual = |thread: &Local| virtual_thread.is_some_and(|class| jni.is_a(*thread, class));
        parks.begin(&jni, parks.vm.jvmti.current_thread(&jni).filter(|thread| !is_virtual(thread))?)
    });
    // SAFETY: these are the JVM's arguments.
    unsafe { original(env, this, is_absolute, time) };
    if let Some((blocker, begun)) = begun {
        let limit = match (is_absolute, time.max(0) as u64) {
            (_, 0) => ParkLimit::None,
            (0, nanos) => ParkLimit::After(Duration::from_nanos(nanos)),
            (_, millis) => ParkLimit::At(Duration::from_millis(millis)),
        };
        with_engine(|parks| {
            parks.waits.record(&jni, begun, blocker, 0, |wait| Payload::Park(wait, limit));
            Some(())
        });
    }
}

fn before_virtual_park(jni: &Jni) {
    with_engine(|parks| {
        let thread = parks.vm.jvmti.current_thread(jni)?;
        let (_, begun) = parks.begin(jni, thread)?;
        parks.waits.begin(jni.read(thread, parks.vm.live()?.thread_id), begun);
        Some(())
    });
}

fn after_virtual_park(jni: &Jni, own_frames: usize) {
    with_engine(|parks| {
        let thread = parks.vm.jvmti.current_thread(jni)?;
        let begun = parks.waits.end(jni.read(thread, parks.vm.live()?.thread_id))?;
        let blocker = jni.get(thread, parks.members()?.blocker)?;
        parks.waits.record(jni, begun, blocker, own_frames, |wait| Payload::Park(wait, ParkLimit::None));
        Some(())
    });
}
