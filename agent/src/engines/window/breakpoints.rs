//! Finds windows with a breakpoint on their `begin` and `end` functions.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvmprof_options::Window;
use jvmprof_sampler::arch::page_size;
use jvmprof_sampler::trap;
use jvmprof_sampler::window::{self, WindowPlan};
use jvmprof_symbols::loaded;

use crate::context::{Engine, RunContext};
use crate::hooks::engine_hooks::definition;
use crate::process::{self, os_error};
use crate::sync::wait_until;

/// A handler that takes this long to move a breakpoint is stuck, and the code then stays writable for it.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Breakpoints {
    window: Window,
    plan: WindowPlan,
}

/// Returns the address of a function, whose library is then never unloaded.
fn pin_function(name: &str) -> Result<u64> {
    let exported = CString::new(name).ok().and_then(|name| definition(&name));
    let address = exported.or_else(|| jvmprof_symbols::find_function(name).map(|(address, _)| address));
    let is_code =
        |address| Some((address, loaded::identities().into_iter().find(|it| it.code.contains(&address))?));
    let (address, library) = address.and_then(is_code).with_context(|| {
        format!("no loaded library has the function {name}; a stripped library needs its debug package")
    })?;
    let path = CString::new(library.path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string, and the call only finds a library that is already loaded.
    unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    Ok(address)
}

impl Breakpoints {
    pub fn find(window: &Window) -> Result<Self> {
        let [begin, end] =
            [&window.begin, &window.end].map(|name| name.as_deref().map(pin_function).transpose());
        let functions = [begin?, end?];
        ensure!(functions[0] != functions[1], "begin and end are the same function; name two different ones");
        let (moves_gate, is_safepoint) = (!window.samples_outside, window.is_time_to_safepoint());
        Ok(Self { window: window.clone(), plan: WindowPlan { functions, moves_gate, is_safepoint } })
    }

    fn protect(&self, extra: i32) -> std::io::Result<()> {
        self.plan.functions.into_iter().flatten().try_for_each(|address| {
            let page = (address & !(page_size() as u64 - 1)) as *mut libc::c_void;
            // SAFETY: the page holds a library's code, and stays readable and executable.
            let result =
                unsafe { libc::mprotect(page, page_size(), libc::PROT_READ | libc::PROT_EXEC | extra) };
            if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
        })
    }
}

impl Engine for Breakpoints {
    fn describe(&self) -> Option<String> {
        self.window.describe()
    }

    fn start(&self, run: &Arc<RunContext>) -> Result<()> {
        /// This is a static because a fork handler cannot be removed.
        static FORK_HANDLER: Once = Once::new();
        trap::install(process::sigaction()).map_err(os_error)?;
        self.protect(libc::PROT_WRITE).context("cannot set a breakpoint for begin or end")?;
        // SAFETY: the handler only writes the two instructions, and the library is never unloaded.
        let register = || _ = unsafe { libc::pthread_atfork(None, None, Some(window::remove_in_child)) };
        FORK_HANDLER.call_once(register);
        // SAFETY: only one run is on at a time. The functions differ, and `stop` keeps them writable for long enough.
        unsafe { window::insert(&run.session, self.plan) };
        Ok(())
    }

    fn stop(&self, _: &RunContext) {
        if wait_until(REMOVAL_TIMEOUT, Duration::from_micros(50), window::try_remove) {
            _ = self.protect(0);
        }
    }
}
