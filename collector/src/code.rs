//! Saves the machine code and the bytecode that samples are in, for the option `code`.
//!
//! Code is copied within one round of its first sample in a chunk, since the JVM may free it soon after. The collector
//! keeps no copy. A chunk's code has a budget, and the less of that is left, the more samples a method needs.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
pub use jvmprof_jvm::hotspot::code::{Callee, NmethodCopy};
use jvmprof_model::code::{
    BranchTarget, CodeContext, CodeEvent, CodeId, CodeSite, MethodCode, MethodKey, Omission,
};
use jvmprof_model::jit::method_name;
use jvmprof_model::{Event, Sink, footprint};
use jvmprof_sampler::record::{CodeKind, PackedFrame, RawFrame, RawSite};

use crate::NameResolver;
use crate::stacks::StackTable;

/// Reads code from the JVM. A copy fails if the JVM has freed the code.
pub trait CodeSource: Send {
    fn context(&self) -> CodeContext;
    fn compiled(&mut self, address: u64, compile_id: u32) -> Option<NmethodCopy>;
    fn method(&mut self, address: u64, key: MethodKey) -> Option<MethodCode>;
}

/// Code that has samples in this chunk, and has not been saved.
#[derive(Clone, Copy)]
struct Pending {
    samples: u64,
    /// An address in the machine code, or that of the interpreted `Method`.
    address: u64,
    method: MethodKey,
    /// The bytes that a copy takes, once one has been found too large.
    size: usize,
}

/// How much sampled code has not been saved, over the whole run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OmittedCode {
    pub count: u64,
    pub samples: u64,
}

pub(crate) struct CodeSaver {
    source: Box<dyn CodeSource>,
    /// The bytes of code that a chunk may hold.
    budget: usize,
    spent: usize,
    has_sent_context: bool,
    /// The code that this chunk has, or says that the JVM has freed.
    settled: HashSet<CodeId>,
    pending: HashMap<CodeId, Pending>,
    /// What the budget has kept out.
    pub omitted: OmittedCode,
}

/// The method and the bytecode index of the first physical Java frame, or of an inlined one if the stack is cut before it.
fn top_java_frame(frames: &[PackedFrame]) -> Option<(MethodKey, u16)> {
    let mut java = frames.iter().filter_map(|&frame| match RawFrame::unpack(frame) {
        RawFrame::Java { method, bci, code } if code != CodeKind::None => {
            Some((code, (MethodKey(method), bci)))
        }
        _ => None,
    });
    let physical = java.clone().find(|(code, _)| !matches!(code, CodeKind::Compiled { inlined: true, .. }));
    physical.or_else(|| java.next()).map(|(_, frame)| frame)
}

fn name_target(
    (end, callee): (u32, Callee),
    stacks: &StackTable,
    resolver: &mut dyn NameResolver,
) -> Option<BranchTarget> {
    let (name, is_java) = match callee {
        Callee::Java(name) => ((*name).into(), true),
        Callee::Stub(address) => (resolver.stub(address)?.into(), false),
        Callee::Native(address) => (stacks.symbols.library_at(address)?.method(address).name, false),
    };
    Some(BranchTarget { end, name, is_java })
}

fn omission(code: CodeId, pending: Pending, reason: Omission, stacks: &mut StackTable) -> CodeEvent {
    let method = stacks.java.get(pending.method.0, || None).map(|java| &java.method);
    let name = method.map(|method| method_name(&method.owner, &method.name, &method.signature));
    CodeEvent::Omitted { code, method: name.as_deref().unwrap_or("[unknown_method]").into(), reason }
}

impl CodeSaver {
    pub fn new(source: Box<dyn CodeSource>, budget: usize) -> Self {
        let (spent, has_sent_context, settled, pending, omitted) = Default::default();
        Self { source, budget, spent, has_sent_context, settled, pending, omitted }
    }

    pub fn footprint(&self) -> usize {
        footprint::of_map(&self.pending) + self.settled.capacity() * (size_of::<CodeId>() + 1)
    }

    /// Counts `samples` at a site, and returns the site as events have it.
    pub fn add(&mut self, site: RawSite, frames: &[PackedFrame], samples: u64) -> Option<CodeSite> {
        let (method, bci) = top_java_frame(frames)?;
        let (code, position, address) = match site {
            RawSite::Compiled { compile_id, address } => (CodeId::Compilation(compile_id), address, address),
            RawSite::Interpreted { method: address } => (CodeId::Bytecode(method), bci.into(), address),
        };
        if !self.settled.contains(&code) {
            let new = Pending { samples: 0, address, method, size: 0 };
            self.pending.entry(code).or_insert(new).samples += samples;
        }
        Some(CodeSite { code, position })
    }

    /// One sample is enough while half of the budget stays free, four for a third, nine for a quarter, and so on.
    fn has_room_for(&self, Pending { samples, size, .. }: Pending) -> bool {
        let left = (self.budget - self.spent).saturating_sub(size);
        self.budget.checked_div(left).is_some_and(|ratio| samples >= (ratio as u64).saturating_pow(2))
    }

    /// The events that save this code, and the methods in it that the chunk lacks.
    fn copy(
        &mut self,
        code: CodeId,
        pending: Pending,
        stacks: &StackTable,
        resolver: &mut dyn NameResolver,
    ) -> Option<Vec<CodeEvent>> {
        let CodeId::Compilation(compile_id) = code else {
            return Some(vec![CodeEvent::Method(self.source.method(pending.address, pending.method)?)]);
        };
        let NmethodCopy { mut code, methods, callees } = self.source.compiled(pending.address, compile_id)?;
        code.targets = callees.into_iter().filter_map(|it| name_target(it, stacks, resolver)).collect();
        let new = methods.into_iter().filter(|&(key, _)| !self.settled.contains(&CodeId::Bytecode(key)));
        let methods = new.map(|(key, address)| self.source.method(address, key).map(CodeEvent::Method));
        methods.chain([Some(CodeEvent::Compiled(code))]).collect()
    }

    fn settle(&mut self, event: &CodeEvent, sink: &mut impl Sink) {
        if !std::mem::replace(&mut self.has_sent_context, true) {
            sink.accept(Event::Code(&CodeEvent::Context(self.source.context())));
        }
        let code = match event {
            CodeEvent::Method(method) => CodeId::Bytecode(method.key),
            CodeEvent::Compiled(compiled) => CodeId::Compilation(compiled.compile_id),
            CodeEvent::Omitted { code, .. } => *code,
            CodeEvent::Context(_) => return,
        };
        self.pending.remove(&code);
        self.settled.insert(code);
        sink.accept(Event::Code(event));
    }

    /// Saves the pending code that the budget has room for, hottest first.
    pub fn save(&mut self, stacks: &mut StackTable, resolver: &mut dyn NameResolver, sink: &mut impl Sink) {
        let all = self.pending.iter().map(|(&code, &pending)| (code, pending));
        let mut due: Vec<_> = all.filter(|&(_, pending)| self.has_room_for(pending)).collect();
        due.sort_unstable_by_key(|&(code, pending)| (Reverse(pending.samples), code));
        for (code, pending) in due {
            if self.settled.contains(&code) || !self.has_room_for(pending) {
                continue;
            }
            let Some(events) = self.copy(code, pending, stacks, resolver) else {
                self.settle(&omission(code, pending, Omission::Freed, stacks), sink);
                continue;
            };
            let measured = Pending { size: events.iter().map(CodeEvent::footprint).sum(), ..pending };
            if self.has_room_for(measured) {
                self.spent += measured.size;
                events.iter().for_each(|event| self.settle(event, sink));
            } else {
                self.pending.insert(code, measured);
            }
        }
    }

    /// Names the code that has found no room, and starts the next chunk's budget.
    pub fn end_chunk(&mut self, stacks: &mut StackTable, sink: &mut impl Sink) {
        for (code, pending) in std::mem::take(&mut self.pending) {
            self.omitted.count += 1;
            self.omitted.samples += pending.samples;
            self.settle(&omission(code, pending, Omission::Memlimit, stacks), sink);
        }
        (self.spent, self.has_sent_context, self.settled) = Default::default();
    }
}
