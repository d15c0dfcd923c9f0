//! The JVM that the agent is loaded into.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::objects::GlobalRef;
use jvmprof_jvm::hotspot::HotSpot;
use jvmprof_jvm::java::{BootClass, JavaVm, LongField};
use jvmprof_jvm::jvmti::events::{self, Listener};
use jvmprof_jvm::jvmti::{self, Event, Jvmti};
use jvmprof_jvm::sys::JavaVM;

use crate::support::Support;
use crate::sync::{lock, wait_until};

/// The JVM, and the facts about it that outlive a run.
pub struct Vm {
    pub java: JavaVm,
    /// JVMTI callbacks use this field directly. Other code goes through [`Self::with_attached`] or
    /// [`Self::with_jvmti`].
    pub jvmti: Jvmti,
    pub hotspot: HotSpot,
    /// Whether some code has been or will be compiled without `DebugNonSafepoints`.
    pub has_approximate_lines: bool,
    pub support: Support,
    /// The first run that sees the JVM in its live phase sets this, when it has checked and published the layout.
    pub has_final_layout: AtomicBool,
    pub has_verified_compiled_code: AtomicBool,
    /// Whether the agent was attached to a running JVM. The Java API may then have concluded that there is no agent.
    pub was_attached_late: AtomicBool,
    /// How many prepared engines need the heap sampler, which the JVM gives to only one agent.
    pub heap_sampler_users: Mutex<usize>,
    /// Whether an `OutOfMemoryError` is being recorded. No thread attaches meanwhile, since that allocates on the heap.
    pub is_heap_exhausted: AtomicBool,
    live: OnceLock<LivePhase>,
    boot_classes: Mutex<BTreeMap<&'static CStr, BootClass>>,
    attached_threads: AtomicUsize,
    is_exiting: AtomicBool,
}

/// The fields and classes that can be looked up only in JVMTI's live phase.
pub struct LivePhase {
    /// `Thread.tid`, which `getId` returns.
    pub thread_id: LongField,
    /// `Thread.eetop`: the address of its `JavaThread`.
    pub java_thread: LongField,
    /// `java.lang.VirtualThread`, if the JVM has it.
    virtual_thread: Option<BootClass>,
    system_group: GlobalRef,
}

/// This is a static because the JVM's entry points and callbacks take no argument of ours.
static VM: OnceLock<Vm> = OnceLock::new();

impl Vm {
    /// Returns `None` in a process that has no JVM, or whose JVM has yet to load the agent.
    pub fn get() -> Option<&'static Self> {
        VM.get()
    }

    pub fn require() -> Result<&'static Self> {
        VM.get().context("this process has no JVM")
    }

    /// # Safety
    /// `raw` must be the process's JVM. The JVM makes the calls that lead here one at a time.
    pub unsafe fn get_or_init(raw: *mut JavaVM, listener: &'static dyn Listener) -> Result<&'static Self> {
        if let Some(vm) = VM.get() {
            return Ok(vm);
        }
        // SAFETY: promised by the caller. The invocation table lies in the JVM's library.
        let (java, table) = unsafe { (JavaVm::new(raw)?, *raw) };
        let jvmti = Jvmti::new(&java).context("this JVM has no JVMTI 1.2")?;
        let hotspot = HotSpot::find(table as u64, jvmti.release())
            .context("this JVM is not HotSpot, the only one that jvmprof supports")?;
        events::subscribe(jvmti, listener).context("cannot register JVMTI callbacks")?;
        let has_approximate_lines = !hotspot.enable_debug_non_safepoints(jvmti.is_live());
        let vm = VM.get_or_init(|| Self {
            java,
            jvmti,
            support: Support::from_tables(&hotspot, jvmti.release()),
            hotspot,
            has_approximate_lines,
            has_final_layout: AtomicBool::new(false),
            has_verified_compiled_code: AtomicBool::new(false),
            was_attached_late: AtomicBool::new(false),
            heap_sampler_users: Mutex::new(0),
            is_heap_exhausted: AtomicBool::new(false),
            live: OnceLock::new(),
            boot_classes: Mutex::default(),
            attached_threads: AtomicUsize::new(0),
            is_exiting: AtomicBool::new(false),
        });
        if jvmti.is_live() {
            vm.java.with_env(|env| vm.on_vm_init(env));
        }
        Ok(vm)
    }

    pub fn on_vm_init(&self, env: &mut JNIEnv) {
        let mut find = || {
            let system_group = env.new_global_ref(self.jvmti.top_thread_groups(env).ok()?.first()?).ok()?;
            let thread = self.boot_class(env, c"java/lang/Thread")?;
            Some(LivePhase {
                thread_id: LongField::find(env, thread, "tid").ok()?,
                java_thread: LongField::find(env, thread, "eetop").ok()?,
                virtual_thread: self.boot_class(env, c"java/lang/VirtualThread"),
                system_group,
            })
        };
        if let Some(live) = find() {
            self.live.get_or_init(|| live);
        }
    }

    pub fn live(&self) -> Option<&LivePhase> {
        self.live.get()
    }

    /// Records that the JVM has sent VMDeath.
    pub fn on_vm_death(&self) {
        self.is_exiting.store(true, Ordering::Release);
    }

    /// Notes that the process is ending without VMDeath. The JVM may be stuck at a safepoint, so from now on our
    /// threads make no JNI or JVMTI call, not even to detach.
    pub fn forbid_calls(&self) {
        self.java.forbid_calls();
        self.on_vm_death();
    }

    pub fn is_exiting(&self) -> bool {
        self.is_exiting.load(Ordering::Acquire)
    }

    /// Waits briefly for the agent's threads to detach, since an exiting JVM waits 300 ms for attached threads that are
    /// in native code. The wait is short because detaching runs Java code, which the exiting thread may be blocking.
    pub fn await_detached(&self) {
        let are_detached = || self.attached_threads.load(Ordering::Acquire) == 0;
        wait_until(Duration::from_millis(100), Duration::from_micros(100), are_detached);
    }

    /// Finds a class of the boot loader's without initialising it. All runs share its global reference.
    pub fn boot_class(&self, env: &JNIEnv, name: &'static CStr) -> Option<BootClass> {
        let known = lock(&self.boot_classes).get(name).copied();
        known.or_else(|| {
            let class = self.hotspot.boot_class(env, name)?;
            lock(&self.boot_classes).insert(name, class);
            Some(class)
        })
    }

    pub fn may_have_virtual_threads(&self) -> bool {
        self.jvmti.release().has_virtual_threads()
    }

    /// Returns the class `VirtualThread` once the program has created a virtual thread.
    pub fn virtual_threads_in_use(&self) -> Option<BootClass> {
        self.live()?.virtual_thread.filter(|class| self.jvmti.is_initialized(class))
    }

    /// Detaches the calling agent thread, which [`Self::with_attached`] may have attached.
    pub fn detach(&self) {
        if self.java.detach() {
            self.attached_threads.fetch_sub(1, Ordering::AcqRel);
        }
    }

    /// Attaches the calling agent thread if necessary, and runs `work`. The thread stays attached. Returns `None`
    /// before the JVM has started, and after [`Self::forbid_calls`].
    ///
    /// The thread joins the system group, because some programs wait for `Thread.activeCount()` of their own group to
    /// fall.
    pub fn with_attached<R>(&self, work: impl FnOnce(&mut JNIEnv) -> R) -> Option<R> {
        let may_attach = self.java.env().is_none() && !self.is_heap_exhausted.load(Ordering::Acquire);
        if may_attach && self.java.attach(c"jvmprof", &self.live()?.system_group) {
            self.attached_threads.fetch_add(1, Ordering::AcqRel);
        }
        self.java.with_env(work)
    }

    /// Makes JVMTI calls in any phase. A JVM that has started accepts them only from attached threads. After
    /// [`Self::forbid_calls`] this fails without calling.
    pub fn with_jvmti<R>(&self, calls: impl FnOnce(Jvmti) -> Result<R, jvmti::Error>) -> Result<R> {
        self.with_attached(|_| ());
        anyhow::ensure!(self.java.allows_calls(), "the JVM is exiting");
        Ok(calls(self.jvmti)?)
    }

    pub fn set_events(&self, events: &[Event], on: bool) -> Result<()> {
        self.with_jvmti(|jvmti| jvmti.set_events(events, on)).context("cannot turn JVMTI events on or off")
    }

    pub fn create_all_method_ids(&self, env: &mut JNIEnv) {
        let classes = self.jvmti.loaded_classes(env).unwrap_or_default();
        classes.iter().for_each(|class| drop(self.jvmti.method_ids(class)));
    }
}
