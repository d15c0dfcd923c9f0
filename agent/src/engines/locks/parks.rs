//! Platform threads park in a native method, which we wrap. Virtual ones do not, and get probes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jni_sys::{JNIEnv, jboolean, jlong, jobject};
use jvmprof_options::Methods;
use jvmprof_sampler::clock;
use jvmprof_sampler::payload::{LockOwner, ParkLimit, Payload};

use super::address_of;
use super::waits::{self, Begun, Kind};
use crate::hotspot::Library;
use crate::jvmti::{Class, Jni, Local, ObjectField};
use crate::probes::{self, Purpose, Rule};
use crate::sync::catch_panic;
use crate::vm::{self, Vm};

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

static MEMBERS: OnceLock<Option<Members>> = OnceLock::new();
/// What `Unsafe.park` was bound to. It stays set for the threads that are still parked in ours.
static ORIGINAL: AtomicU64 = AtomicU64::new(0);
static IS_WRAPPED: AtomicBool = AtomicBool::new(false);
/// Probes cost some compiled code, so only a program that has virtual threads gets them.
static AWAITS_VIRTUAL_THREADS: AtomicBool = AtomicBool::new(false);

impl Members {
    fn find(vm: &Vm, jni: &Jni) -> Option<Self> {
        let class = |name| vm.hotspot.boot_class(jni, name);
        let synchronizer = class(c"java/util/concurrent/locks/AbstractOwnableSynchronizer")?;
        Some(Self {
            the_unsafe: class(c"jdk/internal/misc/Unsafe").or_else(|| class(c"sun/misc/Unsafe"))?,
            blocker: jni.object_field(class(c"java/lang/Thread")?, c"parkBlocker", c"Ljava/lang/Object;")?,
            owner: jni.object_field(synchronizer, c"exclusiveOwnerThread", c"Ljava/lang/Thread;")?,
            virtual_thread: class(c"java/lang/VirtualThread"),
        })
    }

    fn get() -> Option<&'static Self> {
        MEMBERS.get()?.as_ref()
    }

    /// What `thread` is about to park for. A park for nothing is a sleep.
    fn begin<'a>(&self, vm: &Vm, jni: &'a Jni, thread: Local) -> Option<(Local<'a>, Begun)> {
        let (blocker, id) = (jni.get(thread, self.blocker)?, vm.live()?.thread_id);
        let owner = jni
            .get(blocker, self.owner)
            .map_or(LockOwner::Unknown, |owner| LockOwner::JavaThread(jni.read(owner, id)));
        Some((blocker, Begun { start: clock::now(), owner, address: address_of(blocker) }))
    }
}

pub fn start(vm: &Vm, jni: &Jni) -> Result<()> {
    let members = MEMBERS
        .get_or_init(|| Members::find(vm, jni))
        .as_ref()
        .context("the JDK's classes are not as expected")?;
    let memory = vm.guarded_memory()?;
    let bound =
        jni.method_id(members.the_unsafe, PARK).and_then(|id| vm.hotspot.native_function(&memory, id as u64));
    let bound = bound
        .filter(|&function| Library::holding(function as _).is_some())
        .context("cannot find Unsafe.park")?;
    // Another agent that has wrapped our wrapper may have put it back.
    if bound != park as *const () as u64 {
        ORIGINAL.store(bound, Ordering::Release);
    }
    // SAFETY: the function has the method's signature.
    unsafe { probes::bind_quietly(vm, jni, members.the_unsafe, PARK, park as *const ()) }?;
    IS_WRAPPED.store(true, Ordering::Release);
    AWAITS_VIRTUAL_THREADS.store(vm.may_have_virtual_threads(), Ordering::Release);
    on_thread_start(vm, jni);
    Ok(())
}

pub fn stop(vm: &Vm, jni: &Jni) {
    AWAITS_VIRTUAL_THREADS.store(false, Ordering::Release);
    if let Some(members) =
        Members::get().filter(|_| IS_WRAPPED.swap(false, Ordering::AcqRel) && !vm::is_ending())
    {
        // SAFETY: it is the function that the method had.
        _ = unsafe {
            probes::bind_quietly(
                vm,
                jni,
                members.the_unsafe,
                PARK,
                ORIGINAL.load(Ordering::Acquire) as *const (),
            )
        };
    }
    probes::remove(vm, jni, |purpose| purpose == Purpose::VirtualPark);
}

/// The first carrier starts before any virtual thread runs.
pub fn on_thread_start(vm: &Vm, jni: &Jni) {
    if AWAITS_VIRTUAL_THREADS.load(Ordering::Acquire)
        && vm.virtual_threads_in_use(jni).is_some()
        && AWAITS_VIRTUAL_THREADS.swap(false, Ordering::AcqRel)
    {
        let rule =
            Methods::parse(VIRTUAL_PARK).map(|methods| Rule { methods, purpose: Purpose::VirtualPark });
        if let Err(error) =
            rule.map_err(|problem| anyhow!(problem)).and_then(|rule| probes::insert(vm, jni, vec![rule]))
        {
            crate::engines::warn(format!("parks of virtual threads are not sampled: {error:#}"));
        }
        // The run may have ended meanwhile.
        if !waits::is_open() {
            probes::remove(vm, jni, |purpose| purpose == Purpose::VirtualPark);
        }
    }
}

unsafe extern "C" fn park(env: *mut JNIEnv, this: jobject, is_absolute: jboolean, time: jlong) {
    // SAFETY: this is a native method's call, and the original was stored before it could be made.
    let (jni, original) =
        unsafe { (Jni::of_call(env), std::mem::transmute::<u64, Park>(ORIGINAL.load(Ordering::Acquire))) };
    let begun = catch_panic(|| {
        let (vm, members) = Vm::get().zip(Members::get()).filter(|_| waits::is_open())?;
        // A virtual thread that is pinned parks its carrier here, within the probes.
        let is_virtual =
            |thread: &Local| members.virtual_thread.is_some_and(|class| jni.is_a(*thread, class));
        let thread = vm.jvmti.current_thread(&jni).filter(|thread| !is_virtual(thread))?;
        Some((vm, members.begin(vm, &jni, thread)?))
    });
    // SAFETY: these are the JVM's arguments.
    unsafe { original(env, this, is_absolute, time) };
    if let Some((vm, (blocker, begun))) = begun.flatten() {
        let limit = match (is_absolute, time.max(0) as u64) {
            (_, 0) => ParkLimit::None,
            (0, nanos) => ParkLimit::After(Duration::from_nanos(nanos)),
            (_, millis) => ParkLimit::At(Duration::from_millis(millis)),
        };
        catch_panic(|| begun.record(vm, &jni, blocker, 0, |wait| Payload::Park(wait, limit)));
    }
}

pub fn before_virtual_park(vm: &Vm, jni: &Jni) -> Option<()> {
    let thread = vm.jvmti.current_thread(jni)?;
    let (_, begun) = Members::get()?.begin(vm, jni, thread)?;
    waits::begin(jni.read(thread, vm.live()?.thread_id), Kind::Park, begun);
    Some(())
}

/// `own_frames` are those of the probe.
pub fn after_virtual_park(vm: &Vm, jni: &Jni, own_frames: usize) -> Option<()> {
    let thread = vm.jvmti.current_thread(jni)?;
    let begun = waits::end(jni.read(thread, vm.live()?.thread_id), Kind::Park)?;
    begun.record(vm, jni, jni.get(thread, Members::get()?.blocker)?, own_frames, |wait| {
        Payload::Park(wait, ParkLimit::None)
    })
}
