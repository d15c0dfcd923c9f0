//! Platform threads park in a native method, which we wrap. Virtual ones do not, and get probes.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jni::JNIEnv;
use jni::objects::JObject;
use jni::sys::{self, jboolean, jlong, jobject};
use jvmprof_jvm::hotspot::Library;
use jvmprof_jvm::java::{BootClass, ClearException, ObjectField, native_env};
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

type Park = unsafe extern "C" fn(*mut sys::JNIEnv, jobject, jboolean, jlong);

struct Members {
    the_unsafe: BootClass,
    blocker: ObjectField,
    owner: ObjectField,
    virtual_thread: Option<BootClass>,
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
    fn find(vm: &Vm, env: &mut JNIEnv) -> Option<Self> {
        let class = |name| vm.boot_class(env, name);
        let synchronizer = class(c"java/util/concurrent/locks/AbstractOwnableSynchronizer")?;
        let thread = class(c"java/lang/Thread")?;
        Some(Self {
            the_unsafe: class(c"jdk/internal/misc/Unsafe").or_else(|| class(c"sun/misc/Unsafe"))?,
            virtual_thread: class(c"java/lang/VirtualThread"),
            blocker: ObjectField::find(env, thread, "parkBlocker", "Ljava/lang/Object;").ok()?,
            owner: ObjectField::find(env, synchronizer, "exclusiveOwnerThread", "Ljava/lang/Thread;").ok()?,
        })
    }
}

impl Parks {
    fn members(&self) -> Option<&Members> {
        self.members.get()?.as_ref()
    }

    /// Returns what `thread` is about to park for. A park without a blocker is a sleep.
    fn begin<'a>(&self, env: &mut JNIEnv<'a>, thread: &JObject) -> Option<(JObject<'a>, Begun)> {
        let members = self.members()?;
        let (blocker, id) = (members.blocker.get(env, thread)?, self.vm.live()?.thread_id);
        let owner = members
            .owner
            .get(env, &blocker)
            .map_or(LockOwner::Unknown, |owner| LockOwner::JavaThread(id.get(env, &owner)));
        let address = self.waits.address_of(&blocker);
        Some((blocker, Begun { start: clock::now(), owner, address }))
    }

    fn wrap_park(&self, env: &mut JNIEnv) -> Result<()> {
        let vm = self.vm;
        let members = self.members.get_or_init(|| Members::find(vm, env));
        let members = members.as_ref().context("the JDK's classes are not as expected")?;
        let id = env.get_method_id(members.the_unsafe, PARK.0, PARK.1).or_clear(env).ok();
        let bound = id.and_then(|id| vm.hotspot.native_function(&self.waits.memory, id.into_raw() as u64));
        let bound = bound
            .filter(|&function| Library::holding(function as _).is_some())
            .context("cannot find Unsafe.park")?;
        // Another agent that has wrapped our wrapper may have put it back.
        if bound != park as *const () as u64 {
            ORIGINAL.store(bound, Ordering::Release);
        }
        // SAFETY: the function has the method's signature.
        unsafe { probes::bind_quietly(vm, env, members.the_unsafe, PARK, park as *const ()) }?;
        self.is_wrapped.store(true, Ordering::Release);
        Ok(())
    }
}

impl Engine for Parks {
    fn on_vm_init(&self, run: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()> {
        self.waits.open();
        self.wrap_park(env).context("cannot sample the locks of java.util.concurrent")?;
        self.awaits_virtual_threads.store(self.vm.may_have_virtual_threads(), Ordering::Release);
        self.on_thread_start(run, env);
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
            self.vm.with_attached(|env| unsafe {
                probes::bind_quietly(self.vm, env, members.the_unsafe, PARK, original)
            });
        }
    }

    /// The first carrier starts before any virtual thread runs.
    fn on_thread_start(&self, run: &RunContext, env: &mut JNIEnv) {
        if self.awaits_virtual_threads.load(Ordering::Acquire)
            && self.vm.virtual_threads_in_use().is_some()
            && self.awaits_virtual_threads.swap(false, Ordering::AcqRel)
        {
            let purpose =
                Purpose::Notify(&Callbacks { enter: before_virtual_park, exit: after_virtual_park });
            let methods = Methods::parse(VIRTUAL_PARK).map_err(|problem| anyhow!(problem));
            if let Err(error) =
                methods.and_then(|methods| run.probes.insert(env, &[Rule { methods, purpose }]))
            {
                run.warnings.push(format!("parks of virtual threads are not sampled: {error:#}"));
            }
        }
    }
}

fn with_engine<R>(work: impl FnOnce(&Parks) -> Option<R>) -> Option<R> {
    catch_panic(|| work(current_run::get()?.engine::<Parks>().filter(|parks| parks.waits.is_open())?))?
}

unsafe extern "C" fn park(raw_env: *mut sys::JNIEnv, this: jobject, is_absolute: jboolean, time: jlong) {
    // SAFETY: this is a native method's call, and the original was stored before it could be made.
    let (mut env, original) =
        unsafe { (native_env(raw_env), std::mem::transmute::<u64, Park>(ORIGINAL.load(Ordering::Acquire))) };
    let begun = with_engine(|parks| {
        // A virtual thread that is pinned parks its carrier here, within the probes.
        let thread = parks.vm.jvmti.current_thread(&env)?;
        let virtual_thread = parks.members()?.virtual_thread;
        let is_virtual =
            virtual_thread.is_some_and(|class| env.is_instance_of(&thread, class).unwrap_or(false));
        (!is_virtual).then(|| parks.begin(&mut env, &thread))?
    });
    // SAFETY: these are the JVM's arguments.
    unsafe { original(raw_env, this, is_absolute, time) };
    if let Some((blocker, begun)) = begun {
        let limit = match (is_absolute, time.max(0) as u64) {
            (_, 0) => ParkLimit::None,
            (0, nanos) => ParkLimit::After(Duration::from_nanos(nanos)),
            (_, millis) => ParkLimit::At(Duration::from_millis(millis)),
        };
        with_engine(|parks| {
            parks.waits.record(&mut env, begun, &blocker, 0, |wait| Payload::Park(wait, limit));
            Some(())
        });
    }
}

fn before_virtual_park(env: &mut JNIEnv) {
    with_engine(|parks| {
        let thread = &parks.vm.jvmti.current_thread(env)?;
        let (_, begun) = parks.begin(env, thread)?;
        parks.waits.begin(parks.vm.live()?.thread_id.get(env, thread), begun);
        Some(())
    });
}

fn after_virtual_park(env: &mut JNIEnv, own_frames: usize) {
    with_engine(|parks| {
        let thread = &parks.vm.jvmti.current_thread(env)?;
        let begun = parks.waits.end(parks.vm.live()?.thread_id.get(env, thread))?;
        let blocker = &parks.members()?.blocker.get(env, thread)?;
        parks.waits.record(env, begun, blocker, own_frames, |wait| Payload::Park(wait, ParkLimit::None));
        Some(())
    });
}
