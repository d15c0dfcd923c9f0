//! An event's total, split by the values of each label.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::figures::{LabelSummary, LabelValue, TOP};
use crate::profile::Profile;

/// Splits the `weights` of the label sets by each of `keys`, or by every key if there are none. The key with the fewest
/// values comes first.
pub(super) fn split(
    profile: &Profile,
    weights: &HashMap<Option<u32>, u64>,
    keys: &[String],
) -> Vec<LabelSummary> {
    let mut by_key: BTreeMap<&str, HashMap<&str, u64>> = BTreeMap::new();
    for (&set, &weight) in weights {
        let pairs = profile.labels(set).into_iter().flat_map(|labels| labels.iter());
        for (key, value) in pairs.filter(|pair| keys.is_empty() || keys.iter().any(|key| key == pair.0)) {
            let sum = by_key.entry(key).or_default().entry(value).or_default();
            *sum = sum.saturating_add(weight);
        }
    }
    let total = weights.values().copied().fold(0, u64::saturating_add);
    let summarise = |(key, sums): (&str, HashMap<&str, u64>)| {
        let rest =
            LabelValue { value: None, amount: sums.values().copied().fold(total, u64::saturating_sub) };
        let labelled = sums.iter().map(|(&value, &amount)| LabelValue { value: Some(value.into()), amount });
        let mut values: Vec<_> = labelled.chain(Some(rest).filter(|rest| rest.amount > 0)).collect();
        values.sort_by(|a, b| (b.amount, &a.value).cmp(&(a.amount, &b.value)));
        values.truncate(if keys.is_empty() { TOP } else { usize::MAX });
        LabelSummary { key: key.into(), distinct_values: sums.len(), values }
    };
    let mut all: Vec<_> = by_key.into_iter().map(summarise).collect();
    all.sort_by_key(|label| label.distinct_values);
    all
}
