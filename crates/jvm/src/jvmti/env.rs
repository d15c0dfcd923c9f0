//! A JVMTI environment, and its functions.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use jni::JNIEnv;
use jni::objects::JObject;
use jni::sys::{jint, jmethodID, jobject};
use jvmprof_model::{Method, MethodKind};
use jvmti_sys::{jvmtiEnv, jvmtiEvent, jvmtiEventCallbacks, jvmtiPhase};

use super::declarations::{Callbacks, Capability, SET_HEAP_SAMPLING_INTERVAL};
use crate::java::{ClearException, JavaVm};
use crate::method::JavaMethod;
use crate::releases::Release;

/// A JVMTI error code.
#[derive(Clone, Copy, Debug)]
pub struct Error(u32);

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "JVMTI error {}", self.0)
    }
}

impl std::error::Error for Error {}

pub type Result<T> = std::result::Result<T, Error>;

/// Calls a JVMTI function, and takes its result as a number: the bindings' enum lacks newer error codes,
/// and receiving one as that enum would be undefined behaviour.
macro_rules! call {
    (@any $argument:expr) => { _ };
    ($jvmti:expr, $function:ident $(, $argument:expr)*) => {{
        let env = $jvmti.env;
        let function = (**env).$function.unwrap_unchecked();
        if false {
            // This call never runs. It has the compiler check the arguments' types.
            function(env $(, $argument)*);
        }
        let function: unsafe extern "C" fn(*mut jvmtiEnv $(, call!(@any $argument))*) -> u32 =
            std::mem::transmute_copy(&function);
        $crate::jvmti::env::outcome(function(env $(, $argument)*))
    }};
}

pub(super) use call;

pub(super) fn outcome(code: u32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error(code)) }
}

#[derive(Clone, Copy)]
pub struct Jvmti {
    pub(super) env: *mut jvmtiEnv,
    release: Release,
}

// SAFETY: a JVMTI environment may be used from any thread.
unsafe impl Send for Jvmti {}
// SAFETY: as above.
unsafe impl Sync for Jvmti {}

impl Jvmti {
    /// Creates an environment. The call must come from the JVM.
    pub fn new(java: &JavaVm) -> Option<Self> {
        let jvmti =
            Self { env: java.interface(jvmti_sys::JVMTI_VERSION_1_2 as i32)?.cast(), release: Release(0) };
        let mut version = 0;
        // SAFETY: `version` is valid for writing.
        _ = unsafe { call!(jvmti, GetVersionNumber, &raw mut version) };
        Some(Self { release: Release((version as u32 >> 16 & 0xfff).max(8)), ..jvmti })
    }

    pub(super) fn set_callbacks(self, callbacks: &Callbacks) -> Result<()> {
        // SAFETY: the structure is valid, and the JVM copies as much of it as it knows.
        unsafe {
            call!(
                self,
                SetEventCallbacks,
                std::ptr::from_ref(callbacks).cast::<jvmtiEventCallbacks>(),
                size_of_val(callbacks) as jint
            )
        }
    }

    pub fn add_capability(self, capability: Capability) -> Result<()> {
        // SAFETY: the JVM copies the set.
        unsafe { call!(self, AddCapabilities, std::ptr::from_ref(&capability.as_set())) }
    }

    pub fn relinquish_capability(self, capability: Capability) {
        // SAFETY: the JVM copies the set.
        _ = unsafe { call!(self, RelinquishCapabilities, std::ptr::from_ref(&capability.as_set())) };
    }

    pub fn set_events(self, events: &[jvmtiEvent], on: bool) -> Result<()> {
        events.iter().try_for_each(|&event| self.set_event(event as u32, None, on))
    }

    /// Enables or disables an event for `thread`, or globally if that is `None`.
    pub fn set_event(self, event: u32, thread: Option<&JObject>, on: bool) -> Result<()> {
        // SAFETY: the function takes a mode, an event's number and null or a live reference.
        outcome(unsafe {
            let function: unsafe extern "C" fn(*mut jvmtiEnv, u32, u32, jobject) -> u32 =
                std::mem::transmute_copy(&(**self.env).SetEventNotificationMode);
            function(self.env, on.into(), event, thread.map_or(null_mut(), |thread| thread.as_raw()))
        })
    }

    pub fn collect_garbage(self) -> Result<()> {
        // SAFETY: the call has no arguments.
        unsafe { call!(self, ForceGarbageCollection) }
    }

    pub fn current_thread<'local>(self, _frame: &JNIEnv<'local>) -> Option<JObject<'local>> {
        let mut thread: jobject = null_mut();
        // SAFETY: the function stores null or a local reference.
        unsafe {
            call!(self, GetCurrentThread, &raw mut thread).ok()?;
            (!thread.is_null()).then(|| JObject::from_raw(thread))
        }
    }

    /// Has the JVM report the stubs that it has generated so far.
    pub fn replay_stubs(self) -> Result<()> {
        // SAFETY: the argument is a plain value.
        unsafe { call!(self, GenerateEvents, jvmtiEvent::JVMTI_EVENT_DYNAMIC_CODE_GENERATED) }
    }

    /// Returns the JDK's feature release. Since JDK 9 that is JVMTI's major version.
    pub fn release(self) -> Release {
        self.release
    }

    /// The environment must have [`Capability::GenerateSampledObjectAllocEvents`].
    pub fn set_heap_sampling_interval(self, bytes: jint) -> Result<()> {
        assert!(self.release.has_heap_sampler());
        // SAFETY: the table of these releases has the function there.
        outcome(unsafe {
            let table = (*self.env).cast::<unsafe extern "C" fn(*mut jvmtiEnv, jint) -> u32>();
            (*table.add(SET_HEAP_SAMPLING_INTERVAL - 1))(self.env, bytes)
        })
    }

    /// Whether the JVM has started and not yet died.
    pub fn is_live(self) -> bool {
        let mut phase = jvmtiPhase::JVMTI_PHASE_DEAD;
        // SAFETY: `phase` is valid for writing.
        unsafe { call!(self, GetPhase, &raw mut phase) }.is_ok()
            && matches!(phase, jvmtiPhase::JVMTI_PHASE_LIVE)
    }

    pub fn system_property(self, name: &CStr) -> Result<String> {
        let mut value = null_mut::<c_char>();
        // SAFETY: the name is a C string, and the function stores another in memory of JVMTI's.
        unsafe { call!(self, GetSystemProperty, name.as_ptr(), &raw mut value).map(|()| self.string(value)) }
    }

    /// Copies and frees an array that `get` has the JVM allocate.
    unsafe fn array<T: Copy>(self, get: impl FnOnce(*mut jint, *mut *mut T) -> Result<()>) -> Result<Vec<T>> {
        let (mut count, mut start) = (0, null_mut());
        get(&raw mut count, &raw mut start)?;
        // SAFETY: the caller promises that `get` has stored that many elements, in memory of JVMTI's.
        unsafe {
            let elements = (0..count as usize).map(|index| *start.add(index)).collect();
            call!(self, Deallocate, start.cast::<u8>()).map(|()| elements)
        }
    }

    /// Copies and frees a string that the JVM allocated.
    unsafe fn string(self, text: *mut c_char) -> String {
        if text.is_null() {
            return String::new();
        }
        // SAFETY: the caller promises a C string in memory of JVMTI's.
        unsafe {
            let string = simd_cesu8::mutf8::decode_lossy(CStr::from_ptr(text).to_bytes()).into_owned();
            _ = call!(self, Deallocate, text.cast::<u8>());
            string
        }
    }

    /// # Safety
    /// `get` must have the JVM allocate an array of local references.
    unsafe fn objects<'local>(
        self,
        env: &JNIEnv<'local>,
        get: impl FnOnce(*mut jint, *mut *mut jobject) -> Result<()>,
    ) -> Result<Vec<JObject<'local>>> {
        // SAFETY: promised by the caller.
        let objects: Vec<_> =
            unsafe { self.array(get)?.into_iter().map(|raw| JObject::from_raw(raw)).collect() };
        // This tells `-Xcheck:jni` that so many references are intended. A refusal throws nothing.
        _ = env.ensure_local_capacity(objects.len() as jint + 32);
        Ok(objects)
    }

    pub fn loaded_classes<'local>(self, env: &JNIEnv<'local>) -> Result<Vec<JObject<'local>>> {
        // SAFETY: the function returns an array of local references.
        unsafe { self.objects(env, |count, start| call!(self, GetLoadedClasses, count, start)) }
    }

    pub fn all_threads<'local>(self, env: &JNIEnv<'local>) -> Result<Vec<JObject<'local>>> {
        // SAFETY: the function returns an array of local references.
        unsafe { self.objects(env, |count, start| call!(self, GetAllThreads, count, start)) }
    }

    pub fn top_thread_groups<'local>(self, env: &JNIEnv<'local>) -> Result<Vec<JObject<'local>>> {
        // SAFETY: the function returns an array of local references.
        unsafe { self.objects(env, |count, start| call!(self, GetTopThreadGroups, count, start)) }
    }

    /// Returns the ids of a class's methods, and creates the missing ones, which `AsyncGetCallTrace` cannot do. A class
    /// that is not yet prepared has none.
    pub fn method_ids(self, class: &JObject) -> Vec<jmethodID> {
        // SAFETY: `class` is a live reference.
        unsafe { self.array(|count, start| call!(self, GetClassMethods, class.as_raw(), count, start)) }
            .unwrap_or_default()
    }

    pub fn methods_of_object(self, env: &mut JNIEnv) -> Result<Vec<JavaMethod>> {
        let ids = env
            .find_class("java/lang/Object")
            .or_clear(env)
            .map(|class| self.method_ids(&class))
            .unwrap_or_default();
        _ = env.ensure_local_capacity(ids.len() as jint + 32);
        // SAFETY: the JVM has just given out the ids.
        ids.into_iter().map(|id| unsafe { self.method(env, id) }).collect()
    }

    /// Returns the method id and the bytecode index of the calling thread's frames, leaf first.
    pub fn own_stack(self, max_frames: usize) -> Result<impl Iterator<Item = (u64, i32)>> {
        let (mut frames, mut count) = (Vec::<jvmti_sys::jvmtiFrameInfo>::with_capacity(max_frames), 0);
        let current: jobject = null_mut();
        // SAFETY: the vector has room for that many frames, and the JVM fills `count` of them.
        unsafe {
            call!(self, GetStackTrace, current, 0, max_frames as jint, frames.as_mut_ptr(), &raw mut count)?;
            frames.set_len(count as usize);
        }
        Ok(frames.into_iter().map(|frame| (frame.method as u64, frame.location as i32)))
    }

    /// Returns the classes of the calling thread's frames, leaf first.
    pub fn classes_on_own_stack<'local>(
        self,
        _frame: &JNIEnv<'local>,
        max_frames: usize,
    ) -> Vec<JObject<'local>> {
        let class_of = |(method, _)| {
            let mut class = null_mut();
            // SAFETY: the method is on the stack, so its class is loaded. The reference goes with the caller's frame.
            unsafe {
                call!(self, GetMethodDeclaringClass, method as jmethodID, &raw mut class)
                    .map(|()| JObject::from_raw(class))
                    .ok()
            }
        };
        self.own_stack(max_frames).into_iter().flatten().filter_map(class_of).collect()
    }

    pub fn thread_name(self, thread: &JObject) -> Result<String> {
        let mut info = jvmti_sys::jvmtiThreadInfo::default();
        // SAFETY: `thread` is a live reference; the local references in `info` go with its frame.
        unsafe { call!(self, GetThreadInfo, thread.as_raw(), &raw mut info).map(|()| self.string(info.name)) }
    }

    pub fn is_blocked_on_monitor(self, thread: &JObject) -> bool {
        const BLOCKED_ON_MONITOR_ENTER: jint = 0x400;
        let mut state = 0;
        // SAFETY: `thread` is a live reference, and `state` is valid for writing.
        let outcome = unsafe { call!(self, GetThreadState, thread.as_raw(), &raw mut state) };
        outcome.is_ok() && state & BLOCKED_ON_MONITOR_ENTER != 0
    }

    /// # Safety
    /// `method` must be an id that the JVM gave out.
    pub unsafe fn method(self, _frame: &JNIEnv, method: jmethodID) -> Result<JavaMethod> {
        let (mut class, mut modifiers): (jobject, jint) = (null_mut(), 0);
        let [mut class_name, mut name, mut descriptor] = [null_mut::<c_char>(); 3];
        let unwanted = null_mut::<*mut c_char>();
        // SAFETY: all pointers are valid for writing. The reference to the class comes first, as it keeps
        // the class from being unloaded during the other calls.
        unsafe {
            call!(self, GetMethodDeclaringClass, method, &raw mut class)?;
            call!(self, GetMethodModifiers, method, &raw mut modifiers)?;
            call!(self, GetClassSignature, class, &raw mut class_name, unwanted)?;
            let signature = self.string(class_name);
            let owner = signature
                .strip_prefix('L')
                .and_then(|rest| rest.strip_suffix(';'))
                .unwrap_or(&signature)
                .into();
            call!(self, GetMethodName, method, &raw mut name, &raw mut descriptor, unwanted)?;
            let (name, signature) = (self.string(name).into(), self.string(descriptor).into());
            Ok(JavaMethod {
                method: Method {
                    kind: MethodKind::Java,
                    owner,
                    name,
                    signature,
                    modifiers: modifiers as u16,
                },
                lines: self.lines(method).unwrap_or_default(),
            })
        }
    }

    /// The bytecode index at which each line starts, and the line.
    ///
    /// # Safety
    /// `method` must be an id that the JVM gave out, of a class that is loaded.
    unsafe fn lines(self, method: jmethodID) -> Result<Box<[(u16, u16)]>> {
        // SAFETY: the function returns an array of entries.
        let table =
            unsafe { self.array(|count, start| call!(self, GetLineNumberTable, method, count, start)) }?;
        let pair =
            |entry: &jvmti_sys::jvmtiLineNumberEntry| (entry.start_location as u16, entry.line_number as u16);
        Ok(table.iter().map(pair).collect())
    }
}
