//! Symbolises raw frames and interns stacks. A stack that has been seen before costs one hash and one lookup.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};
use jvmprof_model::{
    Event, Execution, Frame, Method, MethodId, MethodKind, Sink, Stack, StackId, footprint, idle,
};
use jvmprof_sampler::record::{CodeKind, Gap, PackedFrame, RawFrame};

use crate::NameResolver;
use crate::java_methods::{self, JavaMethods};
use jvmprof_symbols::Symbols;

/// Linux's scheduling policies, by their numbers.
const POLICIES: [&str; 8] = ["OTHER", "FIFO", "RR", "BATCH", "ISO", "IDLE", "DEADLINE", "EXT"];

/// The tables hold 128-bit hashes in place of their keys. Among a billion keys, the chance of a collision is 10^-21.
type Digest = [u64; 2];

#[derive(Clone, Copy)]
pub(crate) struct InternedStack {
    pub id: StackId,
    /// Whether the walk failed somewhere.
    pub failed: bool,
    /// Whether the stack is that of a pool's worker that is waiting for work.
    pub is_idle: bool,
    pub leaf: MethodId,
}

/// The ids that the current chunk has defined.
#[derive(Default)]
struct Interned {
    raw_stacks: HashMap<Digest, InternedStack>,
    stacks: HashMap<Digest, StackId>,
    methods: HashMap<Digest, MethodId>,
    idle_methods: HashSet<MethodId>,
    classes: HashMap<Digest, MethodId>,
    /// `None` for generated code that is not a stub.
    raw_frames: HashMap<PackedFrame, Option<Frame>>,
}

pub(crate) struct StackTable {
    pub symbols: Symbols,
    pub java: JavaMethods,
    interned: Interned,
    hashers: [RandomState; 2],
    last_id: u32,
    stack: Stack,
}

impl StackTable {
    pub fn new(symbols: Symbols) -> Self {
        Self {
            symbols,
            java: JavaMethods::new(),
            interned: Interned::default(),
            hashers: Default::default(),
            last_id: 0,
            stack: Stack::default(),
        }
    }

    pub fn end_chunk(&mut self) {
        self.interned = Interned::default();
    }

    /// Call this when a library has been loaded or unloaded, as an address may then belong to another function.
    pub fn clear_address_caches(&mut self) {
        self.interned.raw_stacks.clear();
        self.interned.raw_frames.clear();
    }

    pub fn footprint(&self) -> usize {
        let Interned { raw_stacks, stacks, methods, classes, raw_frames, .. } = &self.interned;
        footprint::of_map(raw_stacks)
            + footprint::of_map(stacks)
            + footprint::of_map(methods)
            + footprint::of_map(classes)
            + footprint::of_map(raw_frames)
    }

    fn digest(&self, value: &(impl Hash + ?Sized)) -> Digest {
        self.hashers.each_ref().map(|hasher| hasher.hash_one(value))
    }

    /// Ids stay below 2^31, for readers that hold them in an `int`.
    fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id % (i32::MAX as u32) + 1;
        self.last_id
    }

    pub fn intern(
        &mut self,
        raw: &[PackedFrame],
        resolver: &mut dyn NameResolver,
        sink: &mut impl Sink,
    ) -> InternedStack {
        let raw_digest = self.digest(raw.as_flattened());
        if let Some(&named) = self.interned.raw_stacks.get(&raw_digest) {
            return named;
        }
        let failed = self.resolve_stack(raw, resolver, sink);
        let digest = self.digest(&self.stack);
        let id = self.interned.stacks.get(&digest).copied().unwrap_or_else(|| {
            let id = StackId(self.next_id());
            sink.accept(Event::Stack(id, &self.stack));
            self.interned.stacks.insert(digest, id);
            id
        });
        let is_idle =
            self.stack.frames.iter().any(|frame| self.interned.idle_methods.contains(&frame.method));
        let named = InternedStack { id, failed, is_idle, leaf: self.stack.frames[0].method };
        self.interned.raw_stacks.insert(raw_digest, named);
        named
    }

    /// `name` is in modified UTF-8, as the JVM stores it.
    pub fn class(&mut self, name: &[u8], sink: &mut impl Sink) -> MethodId {
        let digest = self.digest(name);
        self.interned.classes.get(&digest).copied().unwrap_or_else(|| {
            let id = self.frame_of(&Method::class(&java_methods::class_name(name)), sink).method;
            self.interned.classes.insert(digest, id);
            id
        })
    }

    /// Keeps the methods of these frames from being evicted.
    pub fn retain_methods(
        &mut self,
        frames: impl Iterator<Item = PackedFrame>,
        resolver: &mut dyn NameResolver,
    ) {
        for frame in frames {
            match RawFrame::unpack(frame) {
                RawFrame::Java { method, .. } => _ = self.java.get(method, || None),
                RawFrame::JavaById { method, .. } => _ = self.java.get(method, || resolver.method(method)),
                _ => {}
            }
        }
    }

    /// Symbolises `raw` into `self.stack`, and returns whether the walk failed.
    fn resolve_stack(
        &mut self,
        raw: &[PackedFrame],
        resolver: &mut dyn NameResolver,
        sink: &mut impl Sink,
    ) -> bool {
        let (mut failed, mut is_primary_walk) = (false, true);
        self.stack.frames.clear();
        self.stack.truncated = false;
        for &packed in raw {
            match RawFrame::unpack(packed) {
                RawFrame::Gap(Gap::Truncated) => {
                    self.stack.truncated = true;
                    continue;
                }
                RawFrame::Gap(_) => failed |= is_primary_walk,
                RawFrame::CrossCheckSeparator => is_primary_walk = false,
                _ => {}
            }
            let frame = self.frame(packed, resolver, sink);
            self.stack.frames.extend(frame);
        }
        if self.stack.frames.is_empty() {
            let frame = self.frame_of(&label("[no_Java_frame]"), sink);
            self.stack.frames.push(frame);
        }
        failed
    }

    fn frame(
        &mut self,
        packed: PackedFrame,
        resolver: &mut dyn NameResolver,
        sink: &mut impl Sink,
    ) -> Option<Frame> {
        self.interned.raw_frames.get(&packed).copied().unwrap_or_else(|| {
            let frame = self.resolve_frame(RawFrame::unpack(packed), resolver, sink);
            self.interned.raw_frames.insert(packed, frame);
            frame
        })
    }

    fn resolve_frame(
        &mut self,
        raw: RawFrame,
        resolver: &mut dyn NameResolver,
        sink: &mut impl Sink,
    ) -> Option<Frame> {
        let stub = |name: String| Method::bare(MethodKind::Stub, &name);
        let method = match raw {
            RawFrame::Kernel(address) => self.symbols.kernel(address),
            RawFrame::Native(address) => match self.symbols.library_at(address) {
                Some(library) => match library.function_start(address).filter(|&start| start != address) {
                    // Demangling is slow, so it is done once for each function.
                    Some(start) => return self.frame(RawFrame::Native(start).pack(), resolver, sink),
                    None => library.method(address),
                },
                None => resolver.stub(address).map_or_else(|| label("[unknown]"), stub),
            },
            // An address in the interpreter gets no frame, as the interpreted method has one already.
            RawFrame::Generated(address) => {
                resolver.stub(address).filter(|name| name != "Interpreter").map(stub)?
            }
            RawFrame::JavaById { method, bci } => {
                return Some(self.java_frame(
                    method,
                    bci,
                    Execution::Unknown,
                    || resolver.method(method),
                    sink,
                ));
            }
            RawFrame::Java { method, bci, code } => {
                let execution = match code {
                    CodeKind::Interpreter => Execution::Interpreted,
                    CodeKind::Compiled { tier, inlined: false } => Execution::Compiled { tier },
                    CodeKind::Compiled { tier, inlined: true } => Execution::Inlined { tier },
                    CodeKind::None => Execution::Unknown,
                };
                return Some(self.java_frame(method, bci.into(), execution, || None, sink));
            }
            RawFrame::Class(key) => Method::class(&self.java.get(key, || None)?.method.owner),
            RawFrame::Address(address) => Method::bare(MethodKind::Stub, &format!("{address:#018x}")),
            RawFrame::CrossCheckSeparator => label("[AsyncGetCallTrace]"),
            RawFrame::Hook(function) => Method::bare(MethodKind::Native, function.frame_name()),
            RawFrame::Policy(policy) => {
                label(&format!("[SCHED_{}]", POLICIES.get(policy as usize).unwrap_or(&"UNKNOWN")))
            }
            RawFrame::Cpu(cpu) => label(&format!("[CPU-{cpu}]")),
            RawFrame::Gap(Gap::UnknownNative) => label("[unknown_native]"),
            RawFrame::Gap(Gap::SignalBlocked) => label("[signal_blocked]"),
            RawFrame::Gap(Gap::UnknownJava | Gap::Truncated) => label("[unknown_Java]"),
        };
        Some(self.frame_of(&method, sink))
    }

    fn java_frame(
        &mut self,
        key: u64,
        bci: i32,
        execution: Execution,
        resolve: impl FnOnce() -> Option<crate::JavaMethod>,
        sink: &mut impl Sink,
    ) -> Frame {
        // A method that is still being entered has a negative index, and is at its first line.
        let bci = u16::try_from(bci).unwrap_or(0);
        match self.java.get(key, resolve).map(|java| (java.method.clone(), java.line_at(bci))) {
            Some((method, line)) => Frame { line, bci, execution, ..self.frame_of(&method, sink) },
            None => self.frame_of(&label("[unknown_method]"), sink),
        }
    }

    pub fn frame_of(&mut self, method: &Method, sink: &mut impl Sink) -> Frame {
        let digest = self.digest(method);
        Frame::of(self.interned.methods.get(&digest).copied().unwrap_or_else(|| {
            let id = MethodId(self.next_id());
            sink.accept(Event::Method(id, method));
            self.interned.methods.insert(digest, id);
            self.interned.idle_methods.extend(idle::waits_for_work(method).then_some(id));
            id
        }))
    }
}

fn label(name: &str) -> Method {
    Method::bare(MethodKind::Label, name)
}
