//! Charges each sample to its nearest application frame, and finds what that frame's cost is mostly spent in.

use std::cmp::Reverse;

use foldhash::HashMap;
use jvmprof_model::Frame;

use super::figures::Attribution;
use crate::application::CalleeRole;
use crate::named_stacks::{NameId, NamedStacks};
use crate::profile::Trace;
use crate::tally::Tally;

/// A method that runs below an application frame.
#[derive(Default)]
struct Callee {
    weight: u64,
    /// The greatest distance from the application frame.
    depth: usize,
    is_public: bool,
    /// The last trace that was counted, so that recursion counts once.
    last_trace: usize,
}

#[derive(Default)]
struct Charges {
    weight: u64,
    lines: Tally<u16>,
    classes: Tally<NameId>,
    leaves: Tally<NameId>,
    direct_callees: Tally<NameId>,
    callees: HashMap<NameId, Callee>,
}

impl Charges {
    /// The leaf that has over half of the weight. If the weight is spread over several leaves, a public method that
    /// covers them says more than its internals, so this is the innermost such method that has over half.
    fn main_callee(&self) -> Option<NameId> {
        let majorities = self.callees.iter().filter(|(_, callee)| callee.weight > self.weight / 2);
        let innermost = majorities
            .max_by_key(|&(&name, callee)| (callee.is_public, Reverse(callee.weight), callee.depth, name));
        self.leaves.majority(self.weight).or(innermost.map(|(&name, _)| name))
    }
}

/// The thread state, which only wall-clock samples have, and the application method. Without a method, the charges are
/// those of the stacks that have no application frame.
type Key = (Option<&'static str>, Option<NameId>);

pub(super) struct Attributor<'a> {
    /// Whether each method is the application's, by its id.
    is_own: &'a [bool],
    roles: &'a [CalleeRole],
    charges: HashMap<Key, Charges>,
    traces: usize,
}

impl<'a> Attributor<'a> {
    pub fn new(is_own: &'a [bool], roles: &'a [CalleeRole]) -> Self {
        Self { is_own, roles, charges: HashMap::default(), traces: 0 }
    }

    /// Native callees count only with `is_running`, because every wait and every allocation ends in the same few.
    pub fn add(
        &mut self,
        named: &mut NamedStacks,
        trace: Trace,
        weight: u64,
        state: Option<&'static str>,
        is_running: bool,
    ) {
        let (profile, stack) = (named.profile, Trace { class: None, ..trace });
        let own = profile.frames(stack).enumerate().find(|(_, frame)| self.is_own[frame.method.0 as usize]);
        let charges = self.charges.entry((state, own.map(|(_, frame)| named.name_of(frame)))).or_default();
        charges.weight = charges.weight.saturating_add(weight);
        own.into_iter().for_each(|(_, frame)| charges.lines.add(frame.line, weight));
        trace
            .class
            .into_iter()
            .for_each(|class| charges.classes.add(named.name_of(Frame::of(class)), weight));

        self.traces += 1;
        let height = own.map_or_else(|| profile.frames(stack).count(), |(height, _)| height);
        let is_callee = |frame: &Frame| match self.roles[frame.method.0 as usize] {
            CalleeRole::Public | CalleeRole::Internal => true,
            CalleeRole::Runner => own.is_some(),
            CalleeRole::Native => is_running,
            CalleeRole::Skipped => false,
        };
        let mut outermost = None;
        for (index, frame) in
            profile.frames(stack).take(height).enumerate().filter(|(_, frame)| is_callee(frame))
        {
            let name = named.name_of(frame);
            if outermost.replace(name).is_none() {
                charges.leaves.add(name, weight);
            }
            let callee = charges.callees.entry(name).or_default();
            callee.is_public = self.roles[frame.method.0 as usize] == CalleeRole::Public;
            if std::mem::replace(&mut callee.last_trace, self.traces) != self.traces {
                (callee.weight, callee.depth) =
                    (callee.weight.saturating_add(weight), callee.depth.max(height - index));
            }
        }
        outermost
            .filter(|_| own.is_some())
            .into_iter()
            .for_each(|name| charges.direct_callees.add(name, weight));
    }

    /// Returns the rows of the application's methods, and those of the stacks without any. Each list is heaviest first.
    pub fn finish(self, named: &NamedStacks) -> (Vec<Attribution>, Vec<Attribution>) {
        let text = |name: Option<NameId>| name.map(|name| named.text(name).to_owned());
        let row = |((state, method), charges): (Key, Charges)| Attribution {
            method: text(method),
            line: charges.lines.heaviest().map(|(_, line)| line).filter(|&line| line != 0),
            amount: charges.weight,
            state,
            mostly_in: text(charges.main_callee()),
            through: text(charges.direct_callees.majority(charges.weight)),
            class: text(charges.classes.majority(charges.weight)),
        };
        let mut rows: Vec<_> = self.charges.into_iter().map(row).collect();
        rows.sort_by(|a, b| (b.amount, &a.method, a.state).cmp(&(a.amount, &b.method, b.state)));
        rows.into_iter().partition(|row| row.method.is_some())
    }
}
