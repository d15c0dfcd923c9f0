//! Sampled machine code and bytecode, which the option `code` records.
//!
//! Code has ids of its own, which outlive a chunk. Each chunk repeats the code that its samples are in.

use serde::Serialize;

use crate::method::Method;

/// Identifies a Java method. Redefining or reloading a class gives its methods other keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MethodKey(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CodeId {
    /// A compile id. Unlike an address in the code cache, a JVM never reuses it.
    Compilation(u32),
    Bytecode(MethodKey),
}

/// Where a sample's top Java frame was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeSite {
    pub code: CodeId,
    /// A bytecode index, or an address in machine code. For a frame that has called a stub or native code, the address
    /// is that of the call's last byte.
    pub position: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    pub fn name(self) -> &'static str {
        ["x86_64", "aarch64"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::X86_64, Self::Aarch64].into_iter().find(|architecture| architecture.name() == name)
    }
}

/// What a reader must know about a JVM to understand the code that follows, and to find its sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeContext {
    pub architecture: Architecture,
    /// The offset in a thread of its TLAB's top pointer. Compiled code allocates by storing there.
    pub tlab_top_offset: Option<u32>,
    /// HotSpot's names for the reasons of uncommon traps, by number. An unknown reason has an empty name.
    pub trap_reasons: Vec<Box<str>>,
    pub java_home: Box<str>,
    /// The class path's entries, as absolute paths.
    pub class_path: Vec<Box<str>>,
}

/// A method's bytecode, as its class file has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MethodCode {
    pub key: MethodKey,
    pub method: Method,
    /// The name in the class's `SourceFile` attribute, which is empty if there is none.
    pub source_file: Box<str>,
    /// The bytecode index at which each line starts, and the line, sorted by index.
    pub lines: Vec<(u16, u16)>,
    /// This is empty for a native method, and for one in which a debugger has set a breakpoint.
    pub bytecode: Vec<u8>,
    /// The constant pool entries that the bytecode uses, as text, sorted by index.
    pub constants: Vec<(u16, Box<str>)>,
}

impl MethodCode {
    pub fn line_at(&self, bci: u16) -> Option<u16> {
        self.lines[..self.lines.partition_point(|&(start, _)| start <= bci)].last().map(|&(_, line)| line)
    }

    pub fn constant(&self, index: u16) -> Option<&str> {
        let position = self.constants.binary_search_by_key(&index, |&(index, _)| index).ok()?;
        Some(&self.constants[position].1)
    }
}

/// A place in the bytecode of a compiled method, or of a method that is inlined into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The index of the scope with the call that this one is inlined at. A caller comes before its callees.
    pub caller: Option<u32>,
    pub method: MethodKey,
    pub bci: u16,
}

/// Gives a scope to the instructions between the previous `PcDesc` and the offset `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PcDesc {
    pub end: u32,
    pub scope: u32,
}

/// The target of a call or a jump that leaves a compiled method.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BranchTarget {
    /// The offset at which the instruction ends.
    pub end: u32,
    pub name: Box<str>,
    /// Whether the target is a Java method, and not a stub or a native function.
    pub is_java: bool,
}

/// One compilation's machine code, without the stubs that follow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompiledCode {
    pub compile_id: u32,
    pub method: MethodKey,
    /// The tier, which is 0 for the wrapper of a native method.
    pub tier: u8,
    /// The bytecode index at which an OSR compilation is entered.
    pub osr_bci: Option<u16>,
    pub address: u64,
    pub instructions: Vec<u8>,
    /// The offset at which the frame is complete.
    pub prologue_end: u32,
    pub scopes: Vec<Scope>,
    /// Both lists are sorted by `end`.
    pub pc_descs: Vec<PcDesc>,
    pub targets: Vec<BranchTarget>,
}

/// Why sampled code was not saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Omission {
    /// The JVM freed the code before the agent could copy it.
    Freed,
    /// Hotter code took the room that `memlimit` leaves.
    Memlimit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CodeEvent {
    Context(CodeContext),
    Method(MethodCode),
    Compiled(CompiledCode),
    Omitted { code: CodeId, method: Box<str>, reason: Omission },
}

impl CodeEvent {
    /// An estimate of the event's memory, in bytes.
    pub fn footprint(&self) -> usize {
        const TEXT_OVERHEAD: usize = 48;
        let text = |text: &str| text.len() + TEXT_OVERHEAD;
        size_of::<Self>()
            + match self {
                Self::Context(context) => {
                    context.trap_reasons.iter().chain(&context.class_path).map(|it| text(it)).sum()
                }
                Self::Method(code) => {
                    code.method.text_len()
                        + code.bytecode.len()
                        + size_of_val(&*code.lines)
                        + code.constants.iter().map(|(_, it)| text(it)).sum::<usize>()
                }
                Self::Compiled(code) => {
                    code.instructions.len()
                        + size_of_val(&*code.scopes)
                        + size_of_val(&*code.pc_descs)
                        + code.targets.iter().map(|target| text(&target.name)).sum::<usize>()
                }
                Self::Omitted { method, .. } => text(method),
            }
    }
}
