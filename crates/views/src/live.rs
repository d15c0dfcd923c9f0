//! Stacks for a view that is redrawn as samples come.

use super::shaped::{Shaped, View};
use super::summary::roles;
use jvmprof_analysis::{Account, Profile};
use jvmprof_model::{MethodKind, SampleKind};

/// Gives `each` the names of a stack, leaf first, and its weight. Threads that wait for work are left out, and
/// a wall-clock stack starts at its Java code: every wait ends in the same few native frames.
pub fn busy_stacks(profile: &Profile, account: &Account, view: View, mut each: impl FnMut(&[&str], u64)) {
    let (mut shaped, is_wall) = (Shaped::new(profile, view), account.metric.kind == SampleKind::Wall);
    for (trace, amount) in
        account.traces().filter(|&(trace, _)| !roles::is_idle_wait(profile, account, trace))
    {
        let Some(shown) = shaped.show(trace) else { continue };
        let is_java = |name| shaped.frame(name).is_some_and(|(method, _)| method.kind == MethodKind::Java);
        let skipped = if is_wall { shaped.names(shown).position(is_java).unwrap_or(0) } else { 0 };
        each(
            &shaped.names(shown).skip(skipped).map(|name| shaped.text(name)).collect::<Vec<_>>(),
            amount.weight,
        );
    }
}
