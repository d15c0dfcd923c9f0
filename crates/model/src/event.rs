//! The stream that every output is made from.
//!
//! Methods, stacks, threads and labels are announced once under an id, and later events refer to the id. [`Event::EndChunk`]
//! ends the life of all of them. The agent never announces an id twice, as recordings need; a reader of files may.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use crate::jit::{JitEvent, Source};
use crate::{Accounting, GcEvent, Labels, LabelsId, Metric, Sample, SampleKind, Timing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MethodKind {
    Java,
    /// A C function, or one whose name has no mangling.
    Native,
    /// A C++ or Rust function.
    Mangled,
    Kernel,
    /// Code that the JVM generated, but from no Java method.
    Stub,
    /// No code, but the class of an object. Its name is as in Java source.
    Class,
    /// What stands in for frames that we could not get. Its name is in brackets.
    Label,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    pub kind: MethodKind,
    /// A class as the JVM spells it, `java/lang/String`, or a library's file name.
    pub owner: Box<str>,
    pub name: Box<str>,
    /// A Java method's descriptor, a native function's whole name, or a class as the JVM spells it.
    pub signature: Box<str>,
    pub modifiers: u16,
}

impl Method {
    /// A method that belongs to no class or library.
    pub fn bare(kind: MethodKind, name: &str) -> Self {
        Self { kind, owner: "".into(), name: name.into(), signature: "".into(), modifiers: 0 }
    }

    /// The frame for a class, given as the JVM spells it: `java/lang/String`, `[[I`.
    pub fn class(name: &str) -> Self {
        let element = name.trim_start_matches('[');
        let dimensions = name.len() - element.len();
        let element = match element {
            _ if dimensions == 0 => element,
            "B" => "byte",
            "C" => "char",
            "D" => "double",
            "F" => "float",
            "I" => "int",
            "J" => "long",
            "S" => "short",
            "Z" => "boolean",
            _ => element.get(1..element.len().saturating_sub(1)).unwrap_or(element),
        };
        let in_source = element.replace('/', ".") + &"[]".repeat(dimensions);
        Self { signature: name.into(), ..Self::bare(MethodKind::Class, &in_source) }
    }

    /// Collapsed stacks may spell its class with dots.
    pub fn is_of_jdk(&self) -> bool {
        self.owner
            .split_once(['/', '.'])
            .is_some_and(|(root, _)| ["java", "javax", "jdk", "sun"].contains(&root))
    }

    pub fn text_len(&self) -> usize {
        self.owner.len() + self.name.len() + self.signature.len()
    }
}

/// How a frame's code was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Execution {
    /// It is no Java frame, or the walker does not tell.
    Unknown,
    Interpreted,
    /// Compiled at a tier from 1 to 4; 0 is the wrapper of a native method.
    Compiled {
        tier: u8,
    },
    /// Inlined into a method that was compiled at this tier.
    Inlined {
        tier: u8,
    },
    /// These three are all that other producers tell.
    CompiledByC1,
    CompiledAtAnyTier,
    InlinedAtAnyTier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub method: MethodId,
    /// 0 if it is not known.
    pub line: u16,
    pub bci: u16,
    pub execution: Execution,
}

/// As one word, because every frame of every new stack is hashed.
impl Hash for Frame {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let execution = match self.execution {
            Execution::Compiled { tier } => u64::from(tier) << 1,
            Execution::Inlined { tier } => u64::from(tier) << 1 | 1,
            _ => 0,
        };
        state.write_u64(
            u64::from(self.method.0)
                ^ execution << 28
                ^ u64::from(self.line) << 32
                ^ u64::from(self.bci) << 48,
        );
    }
}

impl Execution {
    /// From 0 for the interpreter to 4. The wrapper of a native method has 0 too.
    pub fn tier(self) -> Option<u8> {
        match self {
            Self::Interpreted => Some(0),
            Self::Compiled { tier } | Self::Inlined { tier } => Some(tier),
            _ => None,
        }
    }
}

impl Frame {
    pub fn of(method: MethodId) -> Self {
        Self { method, line: 0, bci: 0, execution: Execution::Unknown }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    /// Leaf first.
    pub frames: Vec<Frame>,
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    /// 0 for a virtual thread that has no carrier.
    pub tid: u32,
    pub name: Box<str>,
    /// `Thread.getId()`, for a Java thread.
    pub java_id: Option<u64>,
    /// The virtual thread whose samples these are. The other fields then describe its carrier.
    pub carried: Option<VirtualThread>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VirtualThread {
    pub id: u64,
    pub name: Box<str>,
}

impl Thread {
    pub fn new(tid: u32, name: &str, java_id: Option<u64>) -> Self {
        Self { tid, name: name.into(), java_id, carried: None }
    }

    pub fn unmounted(thread: VirtualThread) -> Self {
        Self { carried: Some(thread), ..Self::new(0, "", None) }
    }

    pub fn text_len(&self) -> usize {
        self.name.len() + self.carried.as_ref().map_or(0, |carried| carried.name.len())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Method(MethodId, &'a Method),
    Stack(StackId, &'a Stack),
    Thread(ThreadId, &'a Thread),
    Labels(LabelsId, &'a Labels),
    /// When recording began, on the clock of samples. Only the first counts.
    Start(Duration),
    /// What the samples of its measure are from now on.
    Metric(&'a Metric),
    Sample(Sample),
    Gc(&'a GcEvent),
    Jit(Source, &'a JitEvent),
    /// The amounts since the last such event, at a time since boot.
    Accounting(Duration, SampleKind, Accounting),
    /// It replaces the run's earlier ones of that method.
    Timing(Duration, MethodId, Timing),
    /// No id announced so far will be used again.
    EndChunk,
}

/// Whatever takes the stream.
pub trait Sink {
    fn accept(&mut self, event: Event);
}
