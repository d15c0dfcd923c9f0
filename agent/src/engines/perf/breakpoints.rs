//! Hardware breakpoints: `target[+offset][/length][:rwx][{argument}]`.

use std::ffi::CString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use jvmprof_perf_events::{ParsedEvent, number, sysfs};
use jvmprof_symbols as symbols;
use perf_event_open_sys::bindings::{
    HW_BREAKPOINT_RW, HW_BREAKPOINT_W, HW_BREAKPOINT_X, PERF_TYPE_BREAKPOINT,
};

/// For well-known functions, the position of the argument that holds a size in bytes, counted from 1.
const SIZE_ARGUMENTS: [(&[&str], u8); 3] = [
    (&["malloc"], 1),
    (&["mmap", "munmap"], 2),
    (&["read", "write", "send", "recv", "sendto", "recvfrom"], 3),
];

fn address_of(target: &str) -> Result<u64> {
    if target.starts_with("0x") {
        return number(target);
    }
    let name = CString::new(target)?;
    // SAFETY: the name is a C string.
    let exported = Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as u64)
        .filter(|&address| address != 0);
    let found = exported.or_else(|| symbols::find_function(target).map(|(address, _)| address));
    found.with_context(|| format!("no loaded library has a function {target}"))
}

/// Removes and returns the text after the last `mark`, if `fits` accepts that text.
fn suffix<'a>(text: &mut &'a str, mark: char, fits: impl Fn(&str) -> bool) -> Option<&'a str> {
    let (rest, suffix) = text.rsplit_once(mark).filter(|(_, suffix)| fits(suffix))?;
    *text = rest;
    Some(suffix)
}

/// Without `:rwx`, the breakpoint is on execution if `is_function`, and otherwise on reads and writes.
pub(super) fn parse(mut text: &str, is_function: bool) -> Result<ParsedEvent> {
    let argument = suffix(&mut text, '{', |rest| rest.ends_with('}'))
        .map(|rest| number(rest.trim_end_matches('}')))
        .transpose()?;
    let access = match suffix(&mut text, ':', |rest| matches!(rest, "r" | "w" | "rw" | "wr" | "x")) {
        // The processor cannot watch reads alone.
        Some("r" | "rw" | "wr") => HW_BREAKPOINT_RW,
        Some("w") => HW_BREAKPOINT_W,
        None if !is_function => HW_BREAKPOINT_RW,
        _ => HW_BREAKPOINT_X,
    };
    let is_number = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    let length = suffix(&mut text, '/', is_number)
        .map_or(Ok(if access == HW_BREAKPOINT_X { 8 } else { 1 }), number)?;
    ensure!([1, 2, 4, 8].contains(&length), "a breakpoint's length must be 1, 2, 4 or 8");
    let offset = suffix(&mut text, '+', is_number).map_or(Ok(0), number)?;
    let argument = match argument {
        Some(number @ 1..=6) => Some(number as u8),
        Some(_) => bail!("only arguments 1 to 6 can be counted"),
        None => {
            SIZE_ARGUMENTS.iter().find(|(names, _)| offset == 0 && names.contains(&text)).map(|known| known.1)
        }
    };
    let mut spec = ParsedEvent { argument, ..ParsedEvent::new(PERF_TYPE_BREAKPOINT, 0, 1) };
    (spec.event.config, spec.event.breakpoint_access) =
        ([0, address_of(text)?.wrapping_add(offset), length], access);
    Ok(spec)
}

/// Turns a breakpoint on execution into a uprobe, for processors whose breakpoints cannot raise a signal.
pub(super) fn as_uprobe(breakpoint: &ParsedEvent, sys: &Path) -> Result<ParsedEvent> {
    ensure!(
        breakpoint.event.breakpoint_access == HW_BREAKPOINT_X,
        "on this processor a watchpoint would hang the thread that hits it; sample a function instead"
    );
    let (address, maps) = (breakpoint.event.config[1], std::fs::read("/proc/self/maps")?);
    let maps = String::from_utf8_lossy(&maps);
    let place = maps.lines().find_map(|line| {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let mut fields = line.split(' ');
        let ((start, end), offset) = (fields.next()?.split_once('-')?, hex(fields.nth(1)?)?);
        (hex(start)?..hex(end)?).contains(&address).then_some(())?;
        Some(format!("{}+{}", &line[line.find('/')?..], address - hex(start)? + offset))
    });
    let place = place.with_context(|| {
        format!("on this processor a breakpoint must be in a library, and {address:#x} is not")
    })?;
    Ok(ParsedEvent { argument: breakpoint.argument, ..sysfs::probe("uprobe", &place, sys)? })
}
