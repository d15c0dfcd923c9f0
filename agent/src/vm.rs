//! The JVM that the agent is loaded into.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jni_sys::JavaVM;
use jvmprof_sampler::memory::Guarded;
use jvmprof_sampler::signal::Sigaction;
use jvmprof_sampler::{Errno, fault};

use jvmti_sys::jvmtiEvent;

use crate::hotspot::{HotSpot, Library};
use crate::jvmti::{Class, JavaVm, Jni, Jvmti, ThreadField, Weak, events};
use crate::{log, server};

pub struct Vm {
    pub java: JavaVm,
    pub jvmti: Jvmti,
    pub hotspot: HotSpot,
    pub sigaction: Sigaction,
    live: OnceLock<Live>,
}

/// What can be had only from a JVM that has started.
pub struct Live {
    /// `Thread.tid`, which `getId` returns.
    pub thread_id: ThreadField,
    /// `Thread.eetop`: the address of its `JavaThread`.
    pub java_thread: ThreadField,
    /// `java.lang.VirtualThread`, if the JVM has it.
    virtual_thread: Option<Class>,
    system_group: Weak,
}

/// How many threads of ours are attached.
static ATTACHED: AtomicUsize = AtomicUsize::new(0);
pub static IS_ENDING: AtomicBool = AtomicBool::new(false);

pub fn is_ending() -> bool {
    IS_ENDING.load(Ordering::Acquire)
}

/// An exiting JVM waits 300 ms for attached threads that are in native code, as ours are. Detaching runs
/// Java code, which the exiting thread may be holding up, so this wait is short.
pub fn await_detached() {
    let deadline = Instant::now() + Duration::from_millis(100);
    while ATTACHED.load(Ordering::Acquire) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_micros(100));
    }
}

static VM: OnceLock<Vm> = OnceLock::new();

pub fn os_error(errno: Errno) -> std::io::Error {
    std::io::Error::from_raw_os_error(errno.0)
}

impl Vm {
    pub fn get() -> Option<&'static Self> {
        VM.get()
    }

    /// # Safety
    /// `raw` must be the process's JVM. The JVM makes the calls that lead here one at a time.
    pub unsafe fn get_or_init(raw: *mut JavaVM) -> Result<&'static Self> {
        if let Some(vm) = VM.get() {
            return Ok(vm);
        }
        // SAFETY: promised by the caller. The invocation table lies in the JVM's library.
        let (java, table) = unsafe { (JavaVm::new(raw), *raw) };
        let hotspot = HotSpot::find(table.cast())
            .context("this JVM is not HotSpot, the only one that jvmprof supports")?;
        let libc = Library::holding(libc::getpid as *const _).and_then(|libc| libc.symbol("sigaction"));
        // SAFETY: that is the function's signature.
        let sigaction = libc.map_or(libc::sigaction as Sigaction, |address| unsafe {
            std::mem::transmute::<u64, Sigaction>(address)
        });
        let jvmti = java.new_jvmti().context("this JVM has no JVMTI 1.2")?;
        events::subscribe(jvmti).context("cannot subscribe to the JVM's events")?;
        hotspot.describe_all_compiled_code();
        let vm = VM.get_or_init(|| Self { java, jvmti, hotspot, sigaction, live: OnceLock::new() });
        if jvmti.is_live() {
            java.with_jni(|jni| vm.on_live(jni));
        }
        if let Err(error) = server::start(vm).context("launchers cannot reach this JVM") {
            log::write(&log::failure(&error));
        }
        Ok(vm)
    }

    pub fn on_live(&self, jni: &Jni) {
        let find = || {
            let system_group = jni.downgrade(self.java, *self.jvmti.top_thread_groups(jni).ok()?.first()?)?;
            Some(Live {
                thread_id: jni.thread_field(c"tid")?,
                java_thread: jni.thread_field(c"eetop")?,
                virtual_thread: self.hotspot.boot_class(jni, c"java/lang/VirtualThread"),
                system_group,
            })
        };
        if let Some(live) = find() {
            self.live.get_or_init(|| live);
        }
    }

    pub fn live(&self) -> Option<&Live> {
        self.live.get()
    }

    pub fn may_have_virtual_threads(&self) -> bool {
        self.jvmti.release() >= 21
    }

    /// Their class, once the program has made one.
    pub fn virtual_threads_in_use(&self, jni: &Jni) -> Option<Class> {
        self.live()?.virtual_thread.filter(|class| self.jvmti.is_initialized(class.local(jni)))
    }

    /// Undoes [`Self::with_attached`], on a thread of ours.
    pub fn detach(&self) {
        if self.java.is_attached() {
            self.java.detach();
            ATTACHED.fetch_sub(1, Ordering::AcqRel);
        }
    }

    /// Memory in which bad addresses do no harm.
    pub fn guarded_memory(&self) -> Result<Guarded> {
        fault::install(self.sigaction)
            .map_err(|errno| anyhow!("cannot handle faults: {}", os_error(errno)))?;
        // SAFETY: just installed; the JVM's threads, and so those that they start, do not block faults.
        Ok(unsafe { Guarded::new() })
    }

    /// Runs `work` on a thread of ours, which stays attached. `None` before the JVM has started.
    ///
    /// The thread joins the system group: programs wait for `Thread.activeCount()` of their own to fall.
    pub fn with_attached<R>(&self, work: impl FnOnce(&Jni) -> R) -> Option<R> {
        if !self.java.is_attached() && self.java.attach(c"jvmprof", &self.live()?.system_group) {
            ATTACHED.fetch_add(1, Ordering::AcqRel);
        }
        self.java.with_jni(work)
    }

    /// Once the JVM has started, it takes such calls only from attached threads.
    pub fn set_events(&self, events: &[jvmtiEvent], on: bool) -> Result<()> {
        self.with_attached(|_| ());
        self.jvmti.set_events(events, on).context("cannot switch the JVM's events")
    }

    pub fn create_all_method_ids(&self, jni: &Jni) {
        let classes = self.jvmti.loaded_classes(jni).unwrap_or_default();
        jni.expect_references(classes.len());
        classes.into_iter().for_each(|class| drop(self.jvmti.method_ids(class)));
    }
}
