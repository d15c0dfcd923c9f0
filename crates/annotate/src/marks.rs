//! Recognises what HotSpot's compiled code does at an instruction, from its idiom and from the name of what it calls.

use jvmprof_analysis::code::Mark;
use jvmprof_model::code::{BranchTarget, CodeContext, CompiledCode};
use jvmprof_model::jit::Text;

use crate::control_flow::Successors;
use crate::decode::{Decoded, Flow, Idiom};

/// Between a failed check and its trap, the code only saves the state that the interpreter needs.
const MAX_INSTRUCTIONS_BEFORE_TRAP: usize = 200;
/// A trap's request holds an action in this many bits, and above them its reason.
const ACTION_BITS: u32 = 3;
pub const RANGE_CHECK: &str = "range_check";

/// The kinds of stub that matter, which are told by their names. Each release spells those differently.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stub {
    UncommonTrap,
    /// One of C1's stubs that throw after a failed check, with the name that C2 has for the reason.
    Throw(&'static str),
    /// Any other stub that does not return, or that patches its caller and is not called again.
    Exit,
    Allocation,
    /// A stub on the way to a Java method.
    Dispatch,
    Other,
}

impl Stub {
    fn named(name: &str) -> Self {
        let name = name.to_lowercase().replace(['_', ' '], "");
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        match () {
            () if has(&["uncommontrap"]) => Self::UncommonTrap,
            () if has(&["throwrangecheck", "throwindex"]) => Self::Throw(RANGE_CHECK),
            () if has(&["thrownullpointer"]) => Self::Throw("null_check"),
            () if has(&["throwdiv0"]) => Self::Throw("div0_check"),
            () if has(&["throwclasscast", "throwincompatible"]) => Self::Throw("class_check"),
            () if has(&["throwarraystore"]) => Self::Throw("array_check"),
            () if has(&[
                "throw",
                "deoptimiz",
                "predicatefailed",
                "unwindexception",
                "debug64",
                "patching",
            ]) =>
            {
                Self::Exit
            }
            () if has(&["newinstance", "newarray", "newtypearray", "newobjectarray", "multiarray"]) => {
                Self::Allocation
            }
            () if has(&["resolve", "vtable", "itable", "adapter", "inlinecachebuffer"]) => Self::Dispatch,
            () => Self::Other,
        }
    }
}

/// A compilation's instructions, with the names of what they call.
pub struct MachineCode<'a> {
    pub code: &'a CompiledCode,
    pub context: &'a CodeContext,
    pub instructions: Vec<Decoded>,
}

impl MachineCode<'_> {
    /// The index of the instruction that holds `address`.
    pub fn index_at(&self, address: u64) -> Option<usize> {
        let offset = usize::try_from(address.checked_sub(self.code.address)?).ok()?;
        let index = self.instructions.partition_point(|instruction| instruction.bytes.end <= offset);
        (index < self.instructions.len()).then_some(index)
    }

    /// The name of the target of a branch that leaves the code.
    pub fn target(&self, index: usize) -> Option<&BranchTarget> {
        let Decoded { bytes, flow, .. } = &self.instructions[index];
        (!matches!(flow, Flow::Next | Flow::Stop)).then_some(())?;
        let found = self.code.targets.binary_search_by_key(&bytes.end, |target| target.end as usize);
        Some(&self.code.targets[found.ok()?])
    }

    fn stub(&self, index: usize) -> Option<Stub> {
        self.target(index).filter(|target| !target.is_java).map(|target| Stub::named(&target.name))
    }

    pub fn successors(&self, index: usize) -> Successors {
        let next = Some(index + 1).filter(|&next| next < self.instructions.len());
        match self.instructions[index].flow {
            Flow::Next => [next, None],
            Flow::Branch(target) => [next, self.index_at(target)],
            Flow::Jump(target) => [None, target.and_then(|target| self.index_at(target))],
            Flow::Call(_) => match self.stub(index) {
                Some(Stub::UncommonTrap | Stub::Throw(_) | Stub::Exit) => [None, None],
                _ => [next, None],
            },
            Flow::Stop => [None, None],
        }
    }

    /// A trap's request is the complement of its reason and its action, or else the index of a class that is not loaded.
    fn trap_reason(&self, trap: usize) -> Option<Text> {
        let before = self.instructions[..trap].iter().rev().take(MAX_INSTRUCTIONS_BEFORE_TRAP);
        let mut block = before.take_while(|instruction| instruction.flow == Flow::Next);
        let request = block.find_map(|instruction| match instruction.idiom {
            Some(Idiom::FirstArgument(request)) => Some(request),
            _ => None,
        })?;
        let name = match request {
            0.. => "unloaded",
            _ => self.context.trap_reasons.get((!request >> ACTION_BITS & 31) as usize)?,
        };
        (!name.is_empty()).then(|| name.into())
    }

    /// The mark for a branch to `start`, if the code from there can only trap or throw.
    fn check_leading_to(&self, start: usize) -> Option<Mark> {
        let only_successor = |&index: &usize| match self.instructions[index].flow {
            Flow::Next | Flow::Jump(_) => self.successors(index).into_iter().flatten().next(),
            _ => None,
        };
        let end =
            std::iter::successors(Some(start), only_successor).take(MAX_INSTRUCTIONS_BEFORE_TRAP).last()?;
        match self.stub(end)? {
            Stub::UncommonTrap => Some(Mark::Check { reason: self.trap_reason(end) }),
            Stub::Throw(reason) => Some(Mark::Check { reason: Some(reason.into()) }),
            _ => None,
        }
    }

    /// `invoked` is the method that the instruction's bytecode calls, if the JVM has recorded a call at the instruction.
    pub fn mark(&self, index: usize, invoked: impl FnOnce() -> Option<Text>) -> Option<Mark> {
        let (Decoded { flow, idiom, .. }, target) = (&self.instructions[index], self.target(index));
        let (name, is_call) = (target.map(|target| Text::from(&*target.name)), matches!(flow, Flow::Call(_)));
        let runtime = name.clone().map(|name| Mark::Runtime { name });
        match (idiom, self.stub(index)) {
            (Some(Idiom::Vector(vector)), _) => Some(Mark::Vector { bits: vector.bits }),
            (Some(Idiom::SafepointPoll), _) => Some(Mark::SafepointPoll),
            (Some(Idiom::TlabBump), _) => Some(Mark::Allocation { stub: None }),
            (_, Some(Stub::UncommonTrap)) => Some(Mark::UncommonTrap { reason: self.trap_reason(index) }),
            (_, Some(Stub::Allocation)) => Some(Mark::Allocation { stub: name }),
            // A call that has no named target goes through a register, or through the method's stub to the interpreter.
            (_, Some(Stub::Dispatch) | None) if is_call => {
                let callee = name.filter(|_| target.is_some_and(|target| target.is_java)).or_else(invoked);
                callee.map(|callee| Mark::Call { callee, reason: None }).or(runtime)
            }
            (_, Some(_)) => runtime,
            _ if matches!(flow, Flow::Branch(_)) => self
                .successors(index)
                .into_iter()
                .rev()
                .flatten()
                .find_map(|next| self.check_leading_to(next)),
            _ => None,
        }
    }
}
