//! The figures of `jvmprof annotate`: listings of bytecode and machine code with their samples.
//!
//! The crate `jvmprof-annotate` computes them, and the views format them. They are the command's JSON as they stand.

use std::ops::Range;

use jvmprof_model::code::{Architecture, Omission};
use jvmprof_model::jit::{Decision, Text};
use serde::{Serialize, Serializer};

fn hexadecimal<S: Serializer>(address: &u64, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&format_args!("{address:#x}"))
}

fn hexadecimal_bytes<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

#[derive(Serialize)]
pub struct Annotation {
    pub event: Box<str>,
    /// All samples of the event, of which every share is taken.
    pub samples: u64,
    /// The samples without a Java frame, such as those of GC and compiler threads.
    pub samples_outside_java: u64,
    pub has_approximate_lines: bool,
    /// A sentence for each part of the input that was cut short or damaged.
    pub flaws: Vec<String>,
    /// The sampled code that the recording lacks, hottest first.
    pub omitted: Vec<OmittedCode>,
    /// The compilations that the recording has, but that are too cold to be listed.
    pub unlisted: Unlisted,
    /// The regions, the methods and the compilations are each sorted by their samples.
    pub regions: Vec<Region>,
    pub methods: Vec<MethodListing>,
    pub compilations: Vec<CompilationListing>,
}

#[derive(Serialize)]
pub struct OmittedCode {
    /// The method and the reason are unknown if the recording ends early or is damaged.
    pub method: Option<Box<str>>,
    pub reason: Option<Omission>,
    pub samples: u64,
}

#[derive(Default, Serialize)]
pub struct Unlisted {
    pub compilations: u64,
    pub samples: u64,
}

/// Some lines of one method.
#[derive(Clone, Serialize)]
pub struct Place {
    pub method: Text,
    /// The first and the last line.
    pub lines: Option<[u16; 2]>,
}

/// A loop without its inner loops, a stretch of machine code outside loops, or a method in the interpreter.
#[derive(Serialize)]
pub struct Region {
    pub samples: u64,
    pub place: Place,
    #[serde(flatten)]
    pub code: RegionCode,
}

#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RegionCode {
    Compiled {
        /// An index into [`Annotation::compilations`]. The other fields are indices into that compilation.
        compilation: usize,
        #[serde(rename = "loop")]
        loop_index: Option<usize>,
        instructions: Range<usize>,
        hottest: usize,
    },
    Interpreted {
        /// An index into [`Annotation::methods`].
        method: usize,
    },
}

#[derive(Serialize)]
pub struct CompilationListing {
    pub method: Text,
    pub descriptor: Box<str>,
    pub id: u32,
    pub tier: u8,
    /// The bytecode index at which an OSR compilation is entered.
    pub osr_bci: Option<u16>,
    pub architecture: Architecture,
    pub samples: u64,
    pub loops: Vec<Loop>,
    /// A caller comes before its callees. The first scope is the compiled method's entry.
    pub scopes: Vec<ScopeListing>,
    pub instructions: Vec<Instruction>,
}

impl CompilationListing {
    /// A scope and the scopes that it is inlined into, innermost first.
    pub fn chain(&self, scope: usize) -> impl Iterator<Item = &ScopeListing> {
        std::iter::successors(self.scopes.get(scope), |scope| self.scopes.get(scope.caller?))
    }
}

/// One bytecode of the compiled method, or of a method that is inlined into it.
#[derive(Serialize)]
pub struct ScopeListing {
    pub method: Text,
    pub bci: u16,
    pub line: Option<u16>,
    pub bytecode: Option<Text>,
    /// The index of the scope with the call that this one is inlined at.
    pub caller: Option<usize>,
    /// The method's index in [`Annotation::methods`], if it is listed.
    #[serde(skip)]
    pub listing: Option<usize>,
    #[serde(skip)]
    pub source: Option<Text>,
}

#[derive(Serialize)]
pub struct Instruction {
    #[serde(serialize_with = "hexadecimal")]
    pub address: u64,
    #[serde(serialize_with = "hexadecimal_bytes")]
    pub bytes: Box<[u8]>,
    pub text: String,
    /// The samples of a call include those in the stub or the native code that it has called.
    pub samples: u64,
    /// The method, the line and the bytecode index are those of the scope. Code without debug information has no scope.
    pub method: Option<Text>,
    pub line: Option<u16>,
    pub bci: Option<u16>,
    pub scope: Option<usize>,
    /// The index of the innermost loop that has the instruction.
    #[serde(rename = "loop")]
    pub loop_index: Option<usize>,
    /// The number by which jumps name this instruction, as in `L7`.
    pub label: Option<usize>,
    pub mark: Option<Mark>,
    /// Whether the instruction is neither near a sample nor in a small hot loop, so that listings fold it.
    #[serde(skip)]
    pub is_cold: bool,
}

/// What makes an instruction worth a look.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mark {
    /// An instruction on packed data. The width of SVE's registers is not in the code.
    Vector {
        bits: Option<u16>,
    },
    /// A Java call that was not inlined. A compile log gives the reason.
    Call {
        callee: Text,
        reason: Option<Text>,
    },
    /// A call of, or a jump to, a stub or a native function.
    Runtime {
        name: Text,
    },
    UncommonTrap {
        reason: Option<Text>,
    },
    /// A conditional branch that leads to an uncommon trap, or to a stub that throws.
    Check {
        reason: Option<Text>,
    },
    SafepointPoll,
    /// The store that takes memory from the thread's TLAB, or with a `stub` the call on the slow path.
    Allocation {
        stub: Option<Text>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Vectorisation {
    None,
    /// The loop has vector instructions, but not both arithmetic and memory accesses.
    Partial,
    Full,
}

/// A cycle in the control flow. Its figures leave out its inner loops.
#[derive(Serialize)]
pub struct Loop {
    pub parent: Option<usize>,
    /// This is 1 for an outermost loop.
    pub depth: usize,
    /// The index of the loop's first instruction. The loop need not be contiguous.
    pub first: usize,
    pub place: Place,
    pub samples: u64,
    pub instructions: usize,
    pub inner_loops: usize,
    pub vectorisation: Vectorisation,
    pub vector_bits: Option<u16>,
    /// The Java methods that the loop calls, and the stubs that have samples.
    pub calls: Vec<Text>,
    pub range_checks: usize,
    pub other_checks: usize,
    pub has_safepoint_poll: bool,
    pub allocates: bool,
}

#[derive(Serialize)]
pub struct MethodListing {
    pub method: Text,
    pub descriptor: Box<str>,
    pub source_file: Box<str>,
    /// The samples of all versions.
    pub samples: u64,
    /// The versions are sorted by their samples.
    pub versions: Vec<Version>,
    pub bytecode: Vec<Bytecode>,
    /// The method's lines by number, if its source was found.
    #[serde(skip)]
    pub source: Vec<(u16, Text)>,
}

#[derive(Serialize)]
pub struct Bytecode {
    pub bci: u16,
    pub line: Option<u16>,
    pub text: Text,
    /// The samples of all versions, and of the interpreter alone.
    pub samples: u64,
    pub interpreted_samples: u64,
}

/// One form in which a method ran. Its samples include those of the methods that are inlined into it.
#[derive(Serialize)]
pub struct Version {
    /// An index into [`Annotation::compilations`], or `None` for the interpreter.
    pub compilation: Option<usize>,
    /// Whether the compilation is that of a caller.
    pub is_inlined: bool,
    pub samples: u64,
    /// What a compile log says of the method's calls in this compilation.
    pub inlining: Vec<InliningDecision>,
    #[serde(skip)]
    pub by_bci: Vec<(u16, u64)>,
    #[serde(skip)]
    pub by_line: Vec<(u16, u64)>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct InliningDecision {
    pub bci: u16,
    pub callee: Text,
    pub decision: Decision,
    pub reason: Text,
}
