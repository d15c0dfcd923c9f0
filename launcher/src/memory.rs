//! How much more memory a process can take. On a system without `/proc`, no limit is known.

use std::fs;
use std::path::Path;

/// The number after `key` in a file of lines such as `MemAvailable: 12 kB`.
fn number_after(file: &Path, key: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// The room in each control group that a line of `/proc/<pid>/cgroup` puts a process in. The page cache counts as room.
fn rooms_in_cgroups(line: &str) -> Option<Vec<u64>> {
    let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
    let (root, limit, used) = match controllers {
        "" => ("/sys/fs/cgroup", "memory.max", ["anon ", "shmem "]),
        "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", ["total_rss ", "total_shmem "]),
        _ => return None,
    };
    let room = |group: &Path| {
        let folder = Path::new(root).join(group);
        let used: u64 = used.iter().filter_map(|key| number_after(&folder.join("memory.stat"), key)).sum();
        Some(number_after(&folder.join(limit), "")?.saturating_sub(used))
    };
    Some(Path::new(group).ancestors().filter_map(room).collect())
}

/// The bytes that the machine and the control groups of a process have left. `proc` is the process's folder in `/proc`.
pub fn available(proc: &Path) -> u64 {
    let of_machine = number_after("/proc/meminfo".as_ref(), "MemAvailable:").map(|kibibytes| kibibytes << 10);
    let groups = fs::read_to_string(proc.join("cgroup")).unwrap_or_default();
    groups.lines().filter_map(rooms_in_cgroups).flatten().chain(of_machine).min().unwrap_or(u64::MAX)
}

/// As [`available`] for the launcher, with its `ulimit -v` and `ulimit -d`.
pub fn available_to_self() -> u64 {
    let proc = Path::new("/proc/self");
    let room = |(limit, used)| {
        Some(
            number_after(&proc.join("limits"), limit)?
                .saturating_sub(number_after(&proc.join("status"), used)? << 10),
        )
    };
    [("Max address space", "VmSize:"), ("Max data size", "VmData:")]
        .into_iter()
        .filter_map(room)
        .fold(available(proc), u64::min)
}
