//! Ranks the causes by the time that slow calls spend on them beyond what typical calls do.

use foldhash::HashMap;

use super::figures::{Cause, CauseKind};
use super::totals::{Group, Totals};
use crate::sites::{CallSite, Sites};
use crate::tally::Tally;

/// A cause is named only if its extra time is this many standard deviations above 0, so that noise blames nothing.
const SIGMAS: f64 = 3.0;
/// A cause with less than this share of the extra time counts as unexplained.
const MIN_SHARE: f64 = 0.03;

/// The mean difference between a slow call and a typical one.
#[derive(Default)]
struct Difference {
    nanos: f64,
    variance: f64,
    /// The stacks of the slow calls, and of the holders of their locks.
    stacks: Tally<u32>,
    holders: Vec<(u32, u64)>,
}

/// The heaviest stack of the heaviest application method.
fn main_stack(sites: &Sites, stacks: &[(u32, u64)]) -> Option<u32> {
    let (mut methods, mut of_method) = (Tally::default(), Tally::default());
    let method_of = |leaf| sites.method_of(leaf).map(|method| method.0);
    stacks.iter().for_each(|&(leaf, nanos)| methods.add(method_of(leaf), nanos));
    let (_, main) = methods.heaviest()?;
    stacks
        .iter()
        .filter(|&&(leaf, _)| method_of(leaf) == main)
        .for_each(|&(leaf, nanos)| of_method.add(leaf, nanos));
    of_method.heaviest().map(|(_, leaf)| leaf)
}

fn cause(kind: CauseKind, site: CallSite, holder: CallSite, extra_ns: u64) -> Cause {
    Cause {
        kind,
        site,
        holder: holder.method,
        holder_line: holder.line,
        holder_callee: holder.callee,
        extra_ns,
    }
}

/// Splits the `extra_ns` of the slow calls into causes.
pub(super) fn rank(sites: &Sites, totals: &Totals, extra_ns: u64) -> Vec<Cause> {
    let [slow, typical] = [Group::Slow, Group::Typical].map(|group| totals.of_group(group).count);
    let mut differences = HashMap::<_, Difference>::default();
    for (key, sum) in &totals.parts {
        let factor = match key.group {
            Group::Slow => 1.0 / slow,
            Group::Typical => -1.0 / typical,
            Group::Between => continue,
        };
        let difference =
            differences.entry((key.kind, key.leaf.and_then(|leaf| sites.method_of(leaf)))).or_default();
        difference.nanos += factor * sum.nanos;
        difference.variance += factor * factor * sum.variance;
        if key.group == Group::Slow {
            key.leaf.into_iter().for_each(|leaf| difference.stacks.add(leaf, sum.nanos as u64));
            difference.holders.extend(key.holder.map(|holder| (holder, sum.nanos as u64)));
        }
    }
    let describe = |leaf: Option<u32>| leaf.map(|leaf| sites.describe(leaf)).unwrap_or_default();
    let mut causes = Vec::new();
    for ((kind, _), Difference { nanos, variance, stacks, holders }) in differences {
        let extra = (nanos * slow) as u64;
        if extra > (MIN_SHARE * extra_ns as f64) as u64 && nanos >= SIGMAS * variance.sqrt() {
            let site = describe(stacks.heaviest().map(|(_, leaf)| leaf));
            causes.push(cause(kind, site, describe(main_stack(sites, &holders)), extra));
        }
    }
    if let rest @ 1.. = causes.iter().map(|cause| cause.extra_ns).fold(extra_ns, u64::saturating_sub) {
        causes.push(cause(CauseKind::Unexplained, CallSite::default(), CallSite::default(), rest));
    }
    causes.sort_by(|a, b| (b.extra_ns, a.kind, &a.site.method).cmp(&(a.extra_ns, b.kind, &b.site.method)));
    causes
}
