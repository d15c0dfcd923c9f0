//! Ranks methods by their self time and by their total time.

use std::cmp::Reverse;

use foldhash::HashMap;
use jvmprof_model::MethodKind;

use super::figures::HotMethod;
use crate::named_stacks::{NameId, NamedStacks};
use crate::profile::{Account, Amount};

/// Returns the top methods by self time, by total time, and among the application's by total time. `lines` has the self
/// weight of each line of each method, and `is_own` says of each method id whether it is the application's.
pub(super) fn rank(
    named: &mut NamedStacks,
    account: &Account,
    lines: HashMap<(NameId, u16), u64>,
    is_own: &[bool],
    max_rows: usize,
) -> [Vec<HotMethod>; 3] {
    let rows = named.rows(account);
    let mut hottest = HashMap::<NameId, (u64, u16)>::default();
    for ((name, line), weight) in lines {
        let best = hottest.entry(name).or_default();
        *best = (weight, line).max(*best);
    }
    let method = |(name, [self_weight, total]): (NameId, [Amount; 2])| HotMethod {
        method: named.text(name).into(),
        line: hottest.get(&name).map(|&(_, line)| line).filter(|&line| line != 0),
        self_weight: self_weight.weight,
        total: total.weight,
        is_java: named.frame(name).is_some_and(|(method, _)| method.kind == MethodKind::Java),
        is_own: named.frame(name).is_some_and(|(_, frame)| is_own[frame.method.0 as usize]),
    };
    let all: Vec<_> = (0..).zip(named.self_and_total(&rows)).map(method).collect();
    let top = |amount: fn(&HotMethod) -> u64| {
        let mut top: Vec<_> = all.iter().filter(|method| amount(method) > 0).collect();
        top.sort_by_key(|&method| (Reverse(amount(method)), Reverse(method.self_weight), &method.method));
        top
    };
    // The ranking by total time has only Java methods, because the split already shows the totals of the JVM's own
    // threads.
    let has_java = all.iter().any(|method| method.is_java && method.total > 0);
    // A chain of callers without self time, as at the root of every stack, has one total. Only its innermost method is
    // shown.
    let mut innermost = HashMap::<u64, &str>::default();
    for name in rows.iter().take(1000).flat_map(|row| named.names(row.stack)) {
        let method = &all[name as usize];
        if method.is_java || !has_java {
            innermost.entry(method.total).or_insert(&method.method);
        }
    }
    let is_informative = |method: &&HotMethod| {
        (method.is_java || !has_java)
            && (method.self_weight > 0
                || innermost.get(&method.total).is_none_or(|name| *name == method.method))
    };
    [
        top(|method| method.self_weight).into_iter().take(max_rows).cloned().collect(),
        top(|method| method.total).into_iter().filter(is_informative).take(max_rows).cloned().collect(),
        top(|method| method.total)
            .into_iter()
            .filter(|method| method.is_own)
            .take(max_rows)
            .cloned()
            .collect(),
    ]
}
