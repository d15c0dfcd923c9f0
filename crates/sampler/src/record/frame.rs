//! Raw frames, which the collector has yet to symbolise.

/// A frame as it is stored in a ring: a word with its kind and details, then an address or an id.
pub type PackedFrame = [u64; 2];

/// Why part of a stack is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gap {
    /// The thread has Java frames here that could not be walked.
    UnknownJava,
    /// Native frames are missing here: their code has no unwind table.
    UnknownNative,
    /// The stack is deeper than the depth limit.
    Truncated,
    /// The thread had the profiling signal blocked while it used this time, so its stack is unknown.
    SignalBlocked,
}

/// A function of the C library whose calls the agent samples. Its frame has the name that async-profiler gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookedFunction {
    Malloc,
    Calloc,
    Realloc,
    PosixMemalign,
    AlignedAlloc,
    New,
    Mmap,
    MutexLock,
    ReadLock,
    WriteLock,
}

impl HookedFunction {
    /// The frames' names, at the index that each discriminant gives.
    const NAMES: [(Self, &str); 10] = [
        (Self::Malloc, "malloc_hook"),
        (Self::Calloc, "calloc_hook"),
        (Self::Realloc, "realloc_hook"),
        (Self::PosixMemalign, "posix_memalign_hook"),
        (Self::AlignedAlloc, "aligned_alloc_hook"),
        (Self::New, "new_hook"),
        (Self::Mmap, "mmap_hook"),
        (Self::MutexLock, "pthread_mutex_lock_hook"),
        (Self::ReadLock, "pthread_rwlock_rdlock_hook"),
        (Self::WriteLock, "pthread_rwlock_wrlock_hook"),
    ];

    pub fn frame_name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// A frame before symbolisation. A code address lies inside its instruction, so return addresses are stored less one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawFrame {
    Kernel(u64),
    Native(u64),
    /// An address in code that the JVM generated. The collector keeps the frame only if that code is a stub.
    Generated(u64),
    /// A Java frame from `AsyncGetCallTrace`. The bytecode index is negative in a native method.
    JavaById {
        method: u64,
        bci: i32,
    },
    /// A Java frame from the VMStructs walker. The method is the key of an earlier [`MethodDefinition`] in the same ring.
    Java {
        method: u64,
        bci: u16,
        code: CodeKind,
    },
    /// The class of a call's receiver, as the key of a [`MethodDefinition`].
    Class(u64),
    /// The interrupted address itself.
    Address(u64),
    /// A separator. The frames after it are those that `AsyncGetCallTrace` returned for the same sample.
    CrossCheckSeparator,
    Hook(HookedFunction),
    /// A root frame for the thread's scheduling policy, such as `SCHED_BATCH`.
    Policy(i32),
    /// A root frame for the processor.
    Cpu(u32),
    Gap(Gap),
}

/// The code that a Java frame runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    Interpreter,
    Compiled {
        tier: u8,
        inlined: bool,
    },
    /// The method is not running: the sampled thread is compiling it.
    None,
}

impl RawFrame {
    pub fn pack(self) -> PackedFrame {
        match self {
            Self::Kernel(address) => [0, address],
            Self::Native(address) => [1, address],
            Self::Generated(address) => [2, address],
            Self::JavaById { method, bci } => [3 | u64::from(bci as u32) << 32, method],
            Self::Gap(Gap::UnknownJava) => [4, 0],
            Self::Gap(Gap::Truncated) => [5, 0],
            Self::Gap(Gap::SignalBlocked) => [6, 0],
            Self::Gap(Gap::UnknownNative) => [7, 0],
            Self::Java { method, bci, code } => {
                let kind = match code {
                    CodeKind::Interpreter => 8,
                    CodeKind::Compiled { tier, inlined } => {
                        9 | u64::from(tier) << 8 | u64::from(inlined) << 16
                    }
                    CodeKind::None => 10,
                };
                [kind | u64::from(bci) << 32, method]
            }
            Self::Class(key) => [11, key],
            Self::Address(address) => [12, address],
            Self::CrossCheckSeparator => [13, 0],
            Self::Hook(function) => [14, function as u64],
            Self::Policy(policy) => [15, policy as u64],
            Self::Cpu(cpu) => [16, cpu.into()],
        }
    }

    pub fn unpack([details, value]: PackedFrame) -> Self {
        let java = |code| Self::Java { method: value, bci: (details >> 32) as u16, code };
        match details as u8 {
            0 => Self::Kernel(value),
            1 => Self::Native(value),
            2 => Self::Generated(value),
            3 => Self::JavaById { method: value, bci: (details >> 32) as i32 },
            5 => Self::Gap(Gap::Truncated),
            6 => Self::Gap(Gap::SignalBlocked),
            7 => Self::Gap(Gap::UnknownNative),
            8 => java(CodeKind::Interpreter),
            9 => java(CodeKind::Compiled { tier: (details >> 8) as u8, inlined: details >> 16 & 1 != 0 }),
            10 => java(CodeKind::None),
            11 => Self::Class(value),
            12 => Self::Address(value),
            13 => Self::CrossCheckSeparator,
            14 => HookedFunction::NAMES
                .get(value as usize)
                .map_or(Self::Gap(Gap::UnknownNative), |&(function, _)| Self::Hook(function)),
            15 => Self::Policy(value as i32),
            16 => Self::Cpu(value as u32),
            _ => Self::Gap(Gap::UnknownJava),
        }
    }
}
