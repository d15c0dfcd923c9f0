//! async-profiler's C API, which `api/include/asprof.h` declares, and its start through `LD_PRELOAD`.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result, ensure};
use jvmprof_options::Options;
use jvmprof_sampler::record::MarkerKind;
use jvmprof_sampler::{clock, sync_sample};

use super::execute::execute;
use crate::engines::async_profiler_spans;
use crate::entry::{self, Failure};
use crate::sync::{catch_panic, lock};

const COMMAND_VARIABLE: &str = "ASPROF_COMMAND";
const MAX_EVENT_BYTES: usize = 2048;
const MAX_EVENT_TYPES: usize = 4096;
const MAX_NAME_BYTES: usize = 1024;
const MAX_ERRORS: usize = 1000;

// These are statics because callers keep the keys and the errors for as long as they like.
static EVENT_TYPES: Mutex<Vec<&'static [u8]>> = Mutex::new(Vec::new());
static ERRORS: Mutex<Vec<&'static CStr>> = Mutex::new(Vec::new());

/// An error is its own text, which is never freed.
fn error_code(work: impl FnOnce() -> Result<()>) -> *const c_char {
    let Some(outcome) = catch_panic(work) else {
        return c"an internal error occurred in the profiler".as_ptr();
    };
    let Err(error) = outcome else { return null() };
    let (text, mut errors) = (CString::new(format!("{error:#}")).unwrap_or_default(), lock(&ERRORS));
    let index = errors.iter().position(|known| **known == *text).unwrap_or(errors.len());
    if index == errors.len() && index < MAX_ERRORS {
        errors.push(Box::leak(text.into_boxed_c_str()));
    }
    errors.get(index).copied().unwrap_or(c"the command failed").as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn asprof_init() {
    _ = entry::with_log(|log| {
        entry::init_embedded(log).map(drop).map_err(|error| entry::report(log, &error, Failure::Other))
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn asprof_error_str(error: *const c_char) -> *const c_char {
    error
}

/// # Safety
/// `command` must be null or a C string, and `writer` null or a function that takes a buffer and its size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn asprof_execute(
    command: *const c_char,
    writer: Option<unsafe extern "C" fn(*const c_char, usize)>,
) -> *const c_char {
    // A JVM may have been created since the last call.
    asprof_init();
    error_code(|| {
        ensure!(!command.is_null(), "the command is a null pointer");
        // SAFETY: promised by the caller.
        let command = unsafe { CStr::from_ptr(command) }.to_str().context("the options are not UTF-8")?;
        let output = execute(Options::parse_api_command(command)?)?;
        // SAFETY: promised by the caller.
        writer
            .filter(|_| !output.is_empty())
            .inspect(|write| unsafe { write(output.as_ptr().cast(), output.len()) });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn asprof_get_thread_local_data() -> Option<&'static AtomicU64> {
    catch_panic(async_profiler_spans::last_sample_time).flatten()
}

/// # Safety
/// `name` must be null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn asprof_register_jfr_event(name: *const c_char) -> c_int {
    let register = || {
        // SAFETY: promised by the caller.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes())?;
        let mut types = lock(&EVENT_TYPES);
        let index = types.iter().position(|known| *known == name).unwrap_or(types.len());
        (name.len() <= MAX_NAME_BYTES && index < MAX_EVENT_TYPES).then_some(())?;
        if index == types.len() {
            types.push(name.to_vec().leak());
        }
        Some(index as c_int)
    };
    catch_panic(register).flatten().unwrap_or(-1)
}

/// # Safety
/// `data` must point to `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn asprof_emit_jfr_event(key: c_int, data: *const u8, len: usize) -> *const c_char {
    error_code(|| {
        ensure!(len <= MAX_EVENT_BYTES, "an event may have at most {MAX_EVENT_BYTES} bytes of data");
        let name = lock(&EVENT_TYPES)
            .get(key as usize)
            .copied()
            .context("the key is not from asprof_register_jfr_event")?;
        // SAFETY: promised by the caller.
        let data = if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, len) } };
        sync_sample::mark(MarkerKind::User, clock::now(), name.len() as u64, &[name, data].concat());
        Ok(())
    })
}

/// Whether the library was there when the program started. The program's own scope then has its symbols, while a library
/// that `dlopen` is still loading is in no scope but its own.
fn is_preloaded() -> bool {
    // SAFETY: a null path stands for the program, and the name is a C string.
    let found = unsafe { libc::dlsym(libc::dlopen(null(), libc::RTLD_LAZY), c"asprof_init".as_ptr()) } as u64;
    let own_code = is_preloaded as *const () as u64;
    jvmprof_symbols::loaded::find_map(|image| image.code().filter(|code| code.contains(&own_code)))
        .is_some_and(|code| code.contains(&found))
}

extern "C" fn on_load() {
    // SAFETY: the name is a C string. Nothing may allocate before this check, which is all that most loads get to.
    if unsafe { libc::getenv(c"ASPROF_COMMAND".as_ptr()) }.is_null() {
        return;
    }
    _ = entry::with_log(|log| {
        let start = || {
            let command = std::env::var(COMMAND_VARIABLE).context(COMMAND_VARIABLE)?;
            let options = Options::parse(&command).context(COMMAND_VARIABLE)?;
            let level = options.embedded_log_level();
            entry::execute_at_load(entry::init_embedded(log)?, options, level, false)
        };
        if is_preloaded() { entry::log_outcome(log, start()) } else { Ok(()) }
    });
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;
