//! Links the signal handlers on their own, to prove that they cannot allocate, lock or panic.

use std::env::consts::ARCH;
use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSymbol};

/// The functions that a handler may import. None of them locks, writes to the C library's state or is a cancellation
/// point. `errno` is only saved around `AsyncGetCallTrace`, and only the monotonic clock is read, through the vDSO.
/// `getauxval` gives the page size on aarch64.
const ALLOWED: &[&str] = &["__errno_location", "clock_gettime", "getauxval", "memcpy", "memmove", "memset"];

/// Builds the gate library for a processor, and returns its imports or the reason why it fails the check.
fn gate(processor: &str, planted_fault: &str) -> Result<Vec<String>, String> {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gate").join(format!("with-{planted_fault}"));
    let platform = format!("{processor}-unknown-linux-gnu");
    let build = Command::new(env!("CARGO"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/gate"))
        .args(["build", "--quiet", "--release", "--locked", "--features", planted_fault, "--target-dir"])
        .arg(&target)
        .args(["--target", &platform])
        .output()
        .unwrap();
    if !build.status.success() {
        return Err(String::from_utf8_lossy(&build.stderr).into());
    }
    let bytes = std::fs::read(target.join(platform).join("release/libgate.so")).unwrap();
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

fn assert_handlers_pass(processor: &str) {
    let imports = gate(processor, "").unwrap_or_else(|error| panic!("{error}"));
    // These come from deep inside the walker and the handler, so the optimiser has not emptied the library.
    for name in ["__errno_location", "clock_gettime"] {
        assert!(imports.iter().any(|import| import == name), "{name} is missing from {imports:?}");
    }
}

#[test]
fn the_handlers_pass_the_gate() {
    assert_handlers_pass(ARCH);
}

/// `scripts/test.sh` installs the target and names its linker.
#[test]
#[cfg(target_arch = "x86_64")]
fn the_handlers_for_aarch64_pass_the_gate() {
    use std::io::Write;

    if std::env::var_os("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER").is_some() {
        assert_handlers_pass("aarch64");
    } else {
        writeln!(std::io::stderr(), "skipped the gate for aarch64: Cargo has no linker for it").unwrap();
    }
}

#[test]
fn the_gate_rejects_an_allocation() {
    assert!(gate(ARCH, "allocates").unwrap_err().contains("no global memory allocator"));
    assert_eq!(gate(ARCH, "calls-malloc").unwrap_err(), "a handler imports malloc");
}

#[test]
fn the_gate_rejects_a_panic() {
    assert!(gate(ARCH, "panics").unwrap_err().contains("a_signal_handler_can_panic"));
}
