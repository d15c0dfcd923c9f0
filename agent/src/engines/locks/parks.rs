//! Samples parks. Platform threads park in `Unsafe.park`, a native method that this engine wraps. Virtual threads park
//! in Java code, which gets probes.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jni::JNIEnv;
use jni::objects::JObject;
use jni::sys::{self, jboolean, jlong, jobject};
use jvmprof_collector::Collector;
use jvmprof_jvm::java::{BootClass, ClearException, native_env};
use jvmprof_options::{Methods, Options};
use jvmprof_sampler::payload::ParkLimit;

use super::park_fields::ParkFields;
use super::unfinished;
use super::waits::{WaitKind, Waits};
use crate::context::{Engine, RunContext};
use crate::current_run;
use crate::probes::{self, Callbacks, ProbeAction, Rule};
use crate::support::Structures;
use crate::sync::{catch_panic, wait_until};
use crate::vm::Vm;

const PARK: (&str, &str) = ("park", "(ZJ)V");
/// `LockSupport` parks virtual threads through an anonymous class in `System`, whose number varies between JDKs.
const VIRTUAL_PARK: &str = "java.lang.System$*.parkVirtualThread";

/// How long a new carrier waits for another thread to insert the probes.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

type Park = unsafe extern "C" fn(*mut sys::JNIEnv, jobject, jboolean, jlong);

struct JavaHandles {
    the_unsafe: BootClass,
    fields: ParkFields,
    virtual_thread: Option<BootClass>,
}

/// The function that `Unsafe.park` was bound to. This is a static because our wrapper may be called after its run.
static ORIGINAL_PARK: AtomicU64 = AtomicU64::new(0);

pub(super) struct Parks {
    vm: &'static Vm,
    handles: OnceLock<Option<JavaHandles>>,
    pub waits: Arc<Waits>,
    is_wrapped: AtomicBool,
    /// Whether the probes are still to be inserted. They deoptimise code, so only a program that has virtual threads
    /// gets them.
    awaits_virtual_threads: AtomicBool,
    /// Whether a thread has begun to insert those probes.
    has_inserter: AtomicBool,
}

pub fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(threshold) = options.events.lock else { return Ok(None) };
    Ok(Some(Arc::new(Parks {
        vm,
        handles: OnceLock::new(),
        waits: Arc::new(Waits::new(vm, threshold)?),
        is_wrapped: AtomicBool::new(false),
        awaits_virtual_threads: AtomicBool::new(false),
        has_inserter: AtomicBool::new(false),
    })))
}

impl JavaHandles {
    fn find(vm: &Vm, env: &mut JNIEnv) -> Option<Self> {
        let class = |name| vm.boot_class(env, name);
        Some(Self {
            the_unsafe: class(c"jdk/internal/misc/Unsafe").or_else(|| class(c"sun/misc/Unsafe"))?,
            virtual_thread: class(c"java/lang/VirtualThread"),
            fields: ParkFields::find(vm, env)?,
        })
    }
}

impl Parks {
    fn handles(&self) -> Option<&JavaHandles> {
        self.handles.get()?.as_ref()
    }

    /// Returns `None` for a park without a blocker, which is a sleep, and for a thread of the `skipped` class.
    fn begin(
        &self,
        env: &mut JNIEnv,
        thread: &JObject,
        limit: ParkLimit,
        skipped: Option<BootClass>,
    ) -> Option<()> {
        let fields = &self.handles()?.fields;
        let blocker = fields.blocker(env, thread)?;
        if skipped.is_some_and(|class| env.is_instance_of(thread, class).unwrap_or(false)) {
            return None;
        }
        let owner = fields.owner(env, &blocker);
        self.waits.begin(env, thread, &blocker, WaitKind::Park(limit), owner)
    }

    fn end(&self, env: &mut JNIEnv, thread: &JObject, agent_frames: usize) -> Option<()> {
        let fields = &self.handles()?.fields;
        self.waits.end(env, thread, agent_frames, |env| {
            let blocker = fields.blocker(env, thread)?;
            fields.owner(env, &blocker)
        })
    }

    fn wrap_park(&self, env: &mut JNIEnv) -> Result<()> {
        let vm = self.vm;
        let handles = self.handles.get_or_init(|| JavaHandles::find(vm, env));
        let handles =
            handles.as_ref().context("this JDK's Thread, Unsafe or lock classes are not recognised")?;
        let bound =
            probes::bound_function(vm, env, handles.the_unsafe, PARK).context("cannot find Unsafe.park")?;
        // Another agent that has wrapped our wrapper may have put it back.
        if bound != park as *const () as u64 {
            ORIGINAL_PARK.store(bound, Ordering::Release);
        }
        // SAFETY: the function has the method's signature.
        unsafe { probes::rebind_native(vm, env, handles.the_unsafe, PARK, park as *const ()) }?;
        self.is_wrapped.store(true, Ordering::Release);
        Ok(())
    }
}

impl Engine for Parks {
    fn on_vm_init(&self, run: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()> {
        if self.vm.support.lacks(Structures::NativeMethods) {
            return Ok(());
        }
        self.wrap_park(env).context("cannot sample the locks of java.util.concurrent")?;
        self.awaits_virtual_threads.store(self.vm.may_have_virtual_threads(), Ordering::Release);
        self.on_thread_start(run, env);
        Ok(())
    }

    fn finish_pending(&self, run: &RunContext, collector: &mut Collector) {
        unfinished::record_all(&self.waits, run, collector);
    }

    fn stop(&self, _: &RunContext) {
        self.awaits_virtual_threads.store(false, Ordering::Release);
        self.waits.clear();
        if self.is_wrapped.swap(false, Ordering::AcqRel)
            && !self.vm.is_exiting()
            && let Some(handles) = self.handles()
        {
            let original = ORIGINAL_PARK.load(Ordering::Acquire) as *const ();
            // SAFETY: this is the function that the method had.
            self.vm.with_attached(|env| unsafe {
                probes::rebind_native(self.vm, env, handles.the_unsafe, PARK, original)
            });
        }
    }

    /// Carriers start before they run a virtual thread, which is the time to insert the probes.
    fn on_thread_start(&self, run: &RunContext, env: &mut JNIEnv) {
        let is_due = || self.awaits_virtual_threads.load(Ordering::Acquire);
        if !is_due() || self.vm.virtual_threads_in_use().is_none() {
            return;
        }
        if !self.has_inserter.swap(true, Ordering::AcqRel) {
            let outcome = catch_panic(|| probe_virtual_parks(run, env));
            self.awaits_virtual_threads.store(false, Ordering::Release);
            if let Err(error) = outcome.context("an internal error occurred").and_then(|outcome| outcome) {
                run.warnings.push(format!("parks of virtual threads are not sampled: {error:#}"));
            }
        } else if is_carrier(self.vm, env) == Some(true) {
            // The threads that this carrier parked meanwhile would be missed, however long they wait.
            wait_until(PROBE_TIMEOUT, Duration::from_micros(200), || !is_due());
        }
    }
}

fn is_carrier(vm: &Vm, env: &mut JNIEnv) -> Option<bool> {
    let class = vm.boot_class(env, c"jdk/internal/misc/CarrierThread")?;
    env.is_instance_of(vm.jvmti.current_thread(env)?, class).ok()
}

/// This runs on an application thread, so it names the one class to retransform instead of searching all of them.
fn probe_virtual_parks(run: &RunContext, env: &mut JNIEnv) -> Result<()> {
    let secrets = Vm::require()?
        .boot_class(env, c"jdk/internal/access/SharedSecrets")
        .context("there is no SharedSecrets")?;
    let access = env.get_static_field(secrets, "javaLangAccess", "Ljdk/internal/access/JavaLangAccess;");
    let access = access.or_clear(env)?.l()?;
    let rule = Rule {
        methods: Methods::parse(VIRTUAL_PARK).map_err(|problem| anyhow!(problem))?,
        action: ProbeAction::Notify(&Callbacks { enter: before_virtual_park, exit: after_virtual_park }),
    };
    run.probes.insert(env, &[rule], Some(env.get_object_class(access)?.into()))
}

fn with_engine<R>(work: impl FnOnce(&Parks) -> Option<R>) -> Option<R> {
    catch_panic(|| work(current_run::get()?.engine::<Parks>()?))?
}

unsafe extern "C" fn park(raw_env: *mut sys::JNIEnv, this: jobject, is_absolute: jboolean, time: jlong) {
    // SAFETY: this is a native method's call, and the original was stored before it could be made.
    let (mut env, original) = unsafe {
        (native_env(raw_env), std::mem::transmute::<u64, Park>(ORIGINAL_PARK.load(Ordering::Acquire)))
    };
    let limit = match (is_absolute, time.max(0) as u64) {
        (_, 0) => ParkLimit::None,
        (0, nanos) => ParkLimit::After(Duration::from_nanos(nanos)),
        (_, millis) => ParkLimit::At(Duration::from_millis(millis)),
    };
    let waiter = with_engine(|parks| {
        // A virtual thread that is pinned parks its carrier here, within the probes.
        let thread = parks.vm.jvmti.current_thread(&env)?;
        parks.begin(&mut env, &thread, limit, parks.handles()?.virtual_thread)?;
        Some(thread)
    });
    // SAFETY: these are the JVM's arguments.
    unsafe { original(raw_env, this, is_absolute, time) };
    if let Some(thread) = waiter {
        with_engine(|parks| parks.end(&mut env, &thread, 0));
    }
}

fn before_virtual_park(env: &mut JNIEnv) {
    with_engine(|parks| parks.begin(env, &parks.vm.jvmti.current_thread(env)?, ParkLimit::None, None));
}

fn after_virtual_park(env: &mut JNIEnv, agent_frames: usize) {
    with_engine(|parks| parks.end(env, &parks.vm.jvmti.current_thread(env)?, agent_frames));
}
