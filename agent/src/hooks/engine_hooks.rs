//! The import hooks that an engine installs for the length of its run, such as those on `malloc`.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use jvmprof_symbols::loaded::{self, Image};

use super::imports::{self, ImportHook};
use crate::sync::lock;

/// Hooks that go into a library together or not at all.
#[derive(Clone)]
pub struct HookSet {
    pub hooks: Vec<ImportHook>,
    /// The libraries that hold these addresses are not hooked.
    pub exempt: Vec<u64>,
}

/// This is a static because libraries are patched in the hook on `dlsym`. The loader's lock comes before this one.
static INSTALLED: Mutex<Vec<HookSet>> = Mutex::new(Vec::new());

/// Returns the address of the function that the loader binds `name` to.
pub fn definition(name: &CStr) -> Option<u64> {
    let find = |handle: *mut c_void| {
        // SAFETY: the name is a C string, and `handle` is one of the loader's.
        Some(unsafe { libc::dlsym(handle, name.as_ptr()) } as u64).filter(|&it| it != 0)
    };
    let global = find(libc::RTLD_DEFAULT)?;
    // A program that is not position-independent may export the stub through which it calls the function. A hook that
    // called that stub would call itself.
    let is_stub =
        |program: &Image| program.code().is_some_and(|code| code.contains(&global)) && program.lacks(name);
    if loaded::find_map(|program| Some(is_stub(program))) != Some(true) {
        return Some(global);
    }
    loaded::identities().into_iter().skip(1).find_map(|library| {
        let path = CString::new(library.path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the path is a C string, and the call only finds a library that is already loaded.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut() }?;
        find(handle).filter(|address| library.code.contains(address))
    })
}

impl HookSet {
    fn patch(&self, image: &Image) -> bool {
        let is_exempt =
            image.code().is_some_and(|code| self.exempt.iter().any(|address| code.contains(address)));
        // A library with an allocator of its own must not get another's `malloc` beside its own `free`.
        is_exempt
            || imports::binds_elsewhere(image, &self.hooks)
            || imports::patch_imports(image, &self.hooks)
    }

    /// Hooks every library, and those that are loaded later. A call can reach the hooks at any time from now on.
    pub fn install(&self) {
        lock(&INSTALLED).push(self.clone());
        loaded::for_each(|image| _ = self.patch(image));
    }

    pub fn remove(&self) {
        lock(&INSTALLED).retain(|set| set.hooks != self.hooks);
        loaded::for_each(|image| imports::restore_imports(image, &self.hooks));
    }
}

/// Returns false if the library needs another try.
pub(super) fn patch(image: &Image) -> bool {
    lock(&INSTALLED).iter().filter(|set| !set.patch(image)).count() == 0
}

pub(super) fn find(name: &CStr) -> Option<ImportHook> {
    lock(&INSTALLED).iter().flat_map(|set| &set.hooks).find(|hook| hook.name == name).copied()
}
