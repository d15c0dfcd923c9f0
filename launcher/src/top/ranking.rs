//! The rows of the table of methods.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jvmprof_model::{Accounting, Metric, SampleKind};

use super::feed::Feed;

pub struct Row {
    pub name: Rc<str>,
    /// In a list of callers, what comes through this one.
    pub own: u64,
    pub total: u64,
}

#[derive(Default)]
pub struct Ranking {
    /// `None` if the run does not sample this.
    pub metric: Option<Metric>,
    pub accounting: Accounting,
    pub whole: u64,
    pub rows: Vec<Row>,
}

impl Ranking {
    /// With a `callee`, the rows are its callers.
    pub fn of(feed: &Feed, kind: SampleKind, callee: Option<&str>, by_total: bool) -> Self {
        let (mut ranking, mut amounts) = (Self::default(), HashMap::<&Rc<str>, [u64; 2]>::new());
        let mut seen = HashSet::new();
        for samples in feed.ticks.iter().flatten().filter(|samples| samples.metric.kind == kind) {
            ranking.metric = Some(samples.metric.clone());
            ranking.accounting += samples.accounting;
            for (stack, weight) in &samples.stacks {
                let add = |sum: &mut u64| *sum = sum.saturating_add(*weight);
                add(&mut ranking.whole);
                let own = match callee {
                    Some(callee) => {
                        stack.iter().skip_while(|name| ***name != *callee).find(|name| ***name != *callee)
                    }
                    None => stack.first(),
                };
                own.into_iter().for_each(|name| add(&mut amounts.entry(name).or_default()[0]));
                seen.clear();
                stack
                    .iter()
                    .filter(|&name| seen.insert(name))
                    .for_each(|name| add(&mut amounts.entry(name).or_default()[1]));
            }
        }
        let rows = amounts.into_iter().map(|(name, [own, total])| Row { name: name.clone(), own, total });
        ranking.rows = rows.filter(|row| callee.is_none() || row.own > 0).collect();
        let amount = |row: &Row| if by_total { (row.total, row.own) } else { (row.own, row.total) };
        ranking.rows.sort_by_key(|row| (Reverse(amount(row)), row.name.clone()));
        ranking
    }
}
