//! Compares a dump with an earlier one. Objects move between dumps, so classes and groups are matched, not objects.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use jvmprof_analysis::heap::{ClassChange, ClassRow, HeapTotals, Link};

use super::groups::{Amount, Groups};

/// The figures of the earlier dump.
pub struct Baseline {
    pub(super) totals: HeapTotals,
    classes: Vec<ClassRow>,
    amounts: HashMap<u64, Amount>,
}

/// A key for each group: the hash of its steps since the last static field or field of a shared object.
///
/// An object is shared while a thread happens to be using it, and is then elsewhere in the dominator tree. A field's
/// key therefore has only the field itself and the collections after it.
fn keys(groups: &Groups) -> Vec<u64> {
    let mut keys = vec![0; groups.all.len()];
    for (index, group) in groups.all.iter().enumerate().skip(1) {
        let step = groups.step(index as u32);
        let is_own_field =
            matches!(&step.link, Link::Field { class, .. } if !jvmprof_model::is_jdk_class(class));
        let starts_anew = is_own_field || group.label.is_none() || matches!(step.link, Link::Static { .. });
        keys[index] =
            FixedState::default().hash_one((if starts_anew { 0 } else { keys[group.parent as usize] }, step));
    }
    keys
}

/// Takes as much as possible of `amount` out of `earlier`, and returns the rest.
fn excess(amount: u64, earlier: &mut u64) -> u64 {
    let common = amount.min(*earlier);
    *earlier -= common;
    amount - common
}

impl Baseline {
    pub(super) fn new(totals: HeapTotals, classes: Vec<ClassRow>, groups: &Groups) -> Self {
        let mut amounts = HashMap::<_, Amount>::default();
        for (key, amount) in keys(groups).into_iter().zip(&groups.amounts) {
            let sum = amounts.entry(key).or_default();
            sum.own.count += amount.own.count;
            sum.own.bytes += amount.own.bytes;
            sum.members += amount.members;
        }
        Self { totals, classes, amounts }
    }

    /// Adds the changes to `classes` and sorts them by their growth. Returns the growth of each group.
    pub(super) fn compare(mut self, groups: &Groups, classes: &mut Vec<ClassRow>) -> Vec<Amount> {
        let mut pairs = BTreeMap::<_, [ClassRow; 2]>::new();
        for (side, rows) in [self.classes, std::mem::take(classes)].into_iter().enumerate() {
            rows.into_iter().for_each(|row| pairs.entry(row.name.clone()).or_default()[side] = row.clone());
        }
        classes.extend(pairs.into_iter().map(|(name, [base, new])| {
            let change = |field: fn(&ClassRow) -> u64| field(&new) as i64 - field(&base) as i64;
            let (count, shallow, retained) =
                (change(|row| row.count), change(|row| row.shallow), change(|row| row.retained));
            ClassRow { name, change: Some(ClassChange { count, shallow, retained }), ..new }
        }));
        classes.sort_by_key(|row| Reverse(row.change.map(|change| change.shallow)));

        // Groups with the same key share their earlier amount. The small ones take theirs first, so that the growth
        // stays with the group that is large now.
        let (keys, mut growth) = (keys(groups), groups.amounts.clone());
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&group| growth[group].own.bytes);
        for group in order {
            let (amount, earlier) = (&mut growth[group], self.amounts.entry(keys[group]).or_default());
            amount.own.count = excess(amount.own.count, &mut earlier.own.count);
            amount.own.bytes = excess(amount.own.bytes, &mut earlier.own.bytes);
            amount.members = excess(amount.members, &mut earlier.members);
        }
        growth
    }
}
