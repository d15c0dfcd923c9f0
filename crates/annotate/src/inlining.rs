//! Joins the inlining decisions of a compile log to a compilation's scopes.

use foldhash::HashMap;
use jvmprof_analysis::code::{InliningDecision, ScopeListing};
use jvmprof_model::jit::{Compilation, Decision, Node, Text, without_descriptor};

/// The decisions on the calls in each inlined frame of one compilation.
#[derive(Default)]
pub struct Decisions {
    /// The calls in each frame of the log's tree, each with its own node.
    calls: HashMap<Node, Vec<(usize, InliningDecision)>>,
    /// The frame of each scope, if the log has it.
    frames: Vec<Option<Node>>,
}

impl Decisions {
    /// `method` is the compiled method's full name. It differs from the log's if the log is of another run.
    pub fn of(logged: Option<&Compilation>, method: &str, scopes: &[ScopeListing]) -> Self {
        let is_same =
            |logged: &&Compilation| without_descriptor(&logged.method) == without_descriptor(method);
        let (mut decisions, mut path) = (Self::default(), Vec::new());
        for (node, call) in logged.filter(is_same).iter().flat_map(|logged| &logged.calls).enumerate() {
            path.truncate(call.depth.into());
            let (callee, reason) = (without_descriptor(&call.method).into(), call.reason.clone());
            let decision = InliningDecision { bci: call.bci, callee, decision: call.decision, reason };
            decisions.calls.entry(path.last().copied()).or_default().push((node, decision));
            path.push(node);
        }
        for scope in scopes {
            let frame = scope.caller.map_or(Some(None), |caller| {
                let mut calls = decisions.calls.get(&decisions.frames[caller]?)?.iter();
                let (node, _) =
                    calls.find(|(_, it)| (it.bci, &it.callee) == (scopes[caller].bci, &scope.method))?;
                Some(Some(*node))
            });
            decisions.frames.push(frame);
        }
        decisions
    }

    /// The decisions on all calls in the frame of this scope.
    pub fn in_frame_of(&self, scope: usize) -> impl Iterator<Item = &InliningDecision> {
        let calls = self.frames[scope].and_then(|frame| self.calls.get(&frame));
        calls.into_iter().flatten().map(|(_, decision)| decision)
    }

    /// Why the call at `bci` in the frame of this scope was not inlined.
    pub fn refusal(&self, scope: usize, bci: u16) -> Option<Text> {
        let refused = self.in_frame_of(scope).find(|it| (it.bci, it.decision) == (bci, Decision::Refused));
        refused.map(|decision| decision.reason.clone())
    }
}
