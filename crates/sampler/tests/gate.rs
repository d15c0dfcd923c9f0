//! Links the signal handlers on their own, to prove that they cannot allocate, lock or panic.

use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSymbol};

/// The functions that a handler may import. None of them locks, writes to the C library's state or is a cancellation
/// point. `errno` is only saved around `AsyncGetCallTrace`, and only the monotonic clock is read, through the vDSO.
const ALLOWED: &[&str] = &["__errno_location", "clock_gettime", "memcpy", "memmove", "memset"];

/// Builds the gate library, and returns its imports or the reason why it fails the check.
fn gate(planted_fault: &str) -> Result<Vec<String>, String> {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gate").join(format!("with-{planted_fault}"));
    let build = Command::new(env!("CARGO"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/gate"))
        .args(["build", "--quiet", "--release", "--locked", "--features", planted_fault, "--target-dir"])
        .arg(&target)
        .output()
        .unwrap();
    if !build.status.success() {
        return Err(String::from_utf8_lossy(&build.stderr).into());
    }
    let bytes = std::fs::read(target.join("release/libgate.so")).unwrap();
    let library = object::File::parse(&*bytes).unwrap();
    assert!(
        library.section_by_name(".tbss").or(library.section_by_name(".tdata")).is_none(),
        "a thread-local"
    );
    let imports = library.dynamic_symbols().filter(|symbol| symbol.is_undefined());
    let imports: Vec<String> = imports.map(|symbol| symbol.name().unwrap().into()).collect();
    match imports.iter().find(|name| !ALLOWED.contains(&name.as_str())) {
        Some(name) => Err(format!("a handler imports {name}")),
        None => Ok(imports),
    }
}

#[test]
fn the_handlers_pass_the_gate() {
    let imports = gate("").unwrap_or_else(|error| panic!("{error}"));
    // These come from deep inside the walker and the handler, so the optimiser has not emptied the library.
    for name in ["__errno_location", "clock_gettime"] {
        assert!(imports.iter().any(|import| import == name), "{name} is missing from {imports:?}");
    }
}

#[test]
fn the_gate_rejects_an_allocation() {
    assert!(gate("allocates").unwrap_err().contains("no global memory allocator"));
    assert_eq!(gate("calls-malloc").unwrap_err(), "a handler imports malloc");
}

#[test]
fn the_gate_rejects_a_panic() {
    assert!(gate("panics").unwrap_err().contains("a_signal_handler_can_panic"));
}
