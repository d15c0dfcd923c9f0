//! The resource usage of the machine's processes.

use std::time::Duration;

/// One reading of one process. Sizes are in bytes, and the counts are totals since the process started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessSample {
    pub time: Duration,
    pub pid: u32,
    pub parent_pid: u32,
    pub name: Box<str>,
    pub command_line: Box<str>,
    pub uid: u32,
    /// The letter that `ps` shows, such as `R` for running.
    pub state: u8,
    /// When the process started, as the time since 1970.
    pub started: Duration,
    pub user_time: Duration,
    pub system_time: Duration,
    /// The CPU usage since the previous reading, where 1 is one processor.
    pub cpu_share: f32,
    pub threads: u32,
    pub virtual_size: u64,
    pub resident: u64,
    /// The parts of `resident`: anonymous memory, mapped files and shared memory.
    pub resident_parts: [u64; 3],
    pub minor_faults: u64,
    pub major_faults: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}
