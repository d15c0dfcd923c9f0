//! Makes a JVM that the process creates later load the agent, as if it had been given `-agentpath`.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jvmprof_jvm::hotspot::Library;
use jvmprof_jvm::sys::{JNI_ERR, JavaVMInitArgs, JavaVMOption, jint};
use jvmprof_sampler::fault;
use jvmprof_symbols::loaded;

use super::imports::ImportHook;
use crate::process;
use crate::sync::catch_panic;

pub const NAME: &CStr = c"JNI_CreateJavaVM";
/// The agent string with which the JVM is made to load the agent. It changes no setting.
pub const AGENT_STRING: &str = "@already-loaded";

type CreateJavaVm = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut JavaVMInitArgs) -> jint;

/// The address of the real function. This is a static because the hook gets only that function's arguments.
static ORIGINAL: AtomicU64 = AtomicU64::new(0);

pub fn hook(original: u64) -> ImportHook {
    ORIGINAL.store(original, Ordering::Release);
    ImportHook { name: NAME, from: original, to: create_java_vm as *const () as u64 }
}

/// The address of a function that a loaded `libjvm.so` exports.
pub fn jvm_function(name: &CStr) -> Option<u64> {
    let library = loaded::identities().into_iter().find(|library| library.path.ends_with("libjvm.so"))?;
    Library::containing(library.code.start)?.symbol(name.to_str().ok()?)
}

fn agent_flag() -> Option<CString> {
    let own_code = agent_flag as *const () as u64;
    let own = loaded::identities().into_iter().find(|library| library.code.contains(&own_code))?;
    CString::new([b"-agentpath:", own.path.as_os_str().as_bytes(), b"=", AGENT_STRING.as_bytes()].concat())
        .ok()
}

unsafe extern "C" fn create_java_vm(
    vm: *mut c_void,
    env: *mut c_void,
    arguments: *mut JavaVMInitArgs,
) -> jint {
    let original = ORIGINAL.load(Ordering::Acquire);
    // SAFETY: the static holds zero, or the address of a function with this signature.
    let Some(create) = (unsafe { std::mem::transmute::<u64, Option<CreateJavaVm>>(original) }) else {
        return JNI_ERR;
    };
    let prepare = || {
        let flag = agent_flag()?;
        // SAFETY: the caller passes valid arguments, with as many options as they say.
        let given = unsafe { arguments.as_ref() }?;
        // SAFETY: as above.
        let copy = |index| unsafe { given.options.add(index).read() };
        let ours = JavaVMOption { optionString: flag.into_raw(), extraInfo: std::ptr::null_mut() };
        let options: Vec<_> =
            [ours].into_iter().chain((0..given.nOptions.max(0) as usize).map(copy)).collect();
        fault::suspend(process::sigaction(), || std::thread::sleep(Duration::from_millis(1)));
        Some(JavaVMInitArgs {
            nOptions: options.len() as jint,
            options: options.leak().as_mut_ptr(),
            ..*given
        })
    };
    let mut extended = crate::vm::Vm::get().is_none().then(|| catch_panic(prepare)).flatten().flatten();
    // SAFETY: these are the caller's arguments, with one more option.
    unsafe { create(vm, env, extended.as_mut().map_or(arguments, std::ptr::from_mut)) }
}
