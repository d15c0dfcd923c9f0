//! Finds the methods whose time has changed by more than two runs of one program differ.

use jvmprof_model::Unit;
use serde::Serialize;

use crate::application::Application;
use crate::named_stacks::{NameId, NamedStacks, Row};
use crate::profile::{Account, Amount, Profile};
use crate::view::View;

/// The probability that sampling noise alone makes at least one method look changed.
const FALSE_POSITIVE_RATE: f64 = 0.001;
/// Among this many stacks of a real profile, some have only a sample or two. If even the smallest count is
/// [`MIN_GUESSED_WEIGHT`], the counts are weights.
const MIN_STACKS_FOR_GUESS: usize = 10;
const MIN_GUESSED_WEIGHT: u64 = 1000;

#[derive(Clone, Copy, Serialize)]
pub struct Estimate {
    pub base: u64,
    pub new: u64,
    pub change: f64,
    /// The true change lies within this of `change`.
    pub margin: f64,
}

impl Estimate {
    pub(crate) fn is_beyond_noise(&self) -> bool {
        self.change.abs() > self.margin
    }
}

#[derive(Serialize)]
pub struct Change {
    pub method: String,
    /// The change in the method's self time; `total` is the change in its total time.
    #[serde(rename = "self")]
    pub self_weight: Estimate,
    pub total: Estimate,
}

#[derive(Serialize)]
pub struct Diff {
    pub event: String,
    pub unit: Unit,
    pub total: Estimate,
    /// The methods that changed beyond noise, ordered by the size of the change in their self time.
    pub methods: Vec<Change>,
    #[serde(skip)]
    pub noise: Noise,
    #[serde(skip)]
    pub application: Application,
    /// The application's methods that changed beyond noise, largest change first.
    #[serde(skip)]
    pub by_application: Vec<ApplicationChange>,
    /// How many rows the user asked for.
    #[serde(skip)]
    pub top: Option<usize>,
}

/// The change in the cost of an application method, including its calls into the JDK and into libraries.
pub struct ApplicationChange {
    pub method: String,
    pub charged: Estimate,
    pub total: Estimate,
}

/// The parameters of the noise model, with which the HTML report computes the margin of any other pair of amounts.
#[derive(Clone, Copy, Serialize)]
pub struct Noise {
    /// The mean weight of a sample, on each side.
    #[serde(rename = "usual")]
    mean_weight: [f64; 2],
    sigmas: f64,
    drift: f64,
}

/// What one sample adds to the count of a line in collapsed stacks. Those that were written with `total` hold
/// nanoseconds or bytes, and nothing in the file says so.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SampleWeight {
    /// The profiles are recordings, or their counts are small enough to be numbers of samples.
    Known,
    Given(u64),
    /// The counts look like weights, so each side's smallest is taken to be one sample.
    Guessed([u64; 2]),
    /// The counts are large, but too few to tell. They are taken to be numbers of samples, which hides no change.
    AssumedOne,
}

impl SampleWeight {
    pub fn guess(accounts: [&Account; 2]) -> Self {
        let smallest = accounts.map(|account| {
            account.traces().map(|(_, amount)| amount.weight).filter(|&weight| weight > 0).min().unwrap_or(1)
        });
        if accounts[0].metric.unit != Unit::Counts || smallest.iter().any(|&count| count < MIN_GUESSED_WEIGHT)
        {
            Self::Known
        } else if accounts.iter().all(|account| account.traces().len() >= MIN_STACKS_FOR_GUESS) {
            Self::Guessed(smallest)
        } else {
            Self::AssumedOne
        }
    }

    fn by_side(self) -> [f64; 2] {
        match self {
            Self::Known | Self::AssumedOne => [1.0; 2],
            Self::Given(weight) => [weight as f64; 2],
            Self::Guessed(weights) => weights.map(|weight| weight as f64),
        }
    }
}

/// For each name, the amount of the stacks in which it is the nearest application frame.
fn charge_to_application(named: &NamedStacks, rows: &[Row], is_own: &[bool]) -> Vec<Amount> {
    let mut amounts = vec![Amount::default(); is_own.len()];
    for row in rows {
        if let Some(name) = named.names(row.stack).find(|&name| is_own[name as usize]) {
            amounts[name as usize] += row.amount;
        }
    }
    amounts
}

impl Diff {
    /// `drift` is the share by which a method's time differs between runs, however many samples there are.
    pub fn of(profile: &Profile, accounts: [&Account; 2], view: View, drift: f64) -> Self {
        Self::with_sample_weight(profile, accounts, view, drift, SampleWeight::guess(accounts))
    }

    pub fn with_sample_weight(
        profile: &Profile,
        accounts: [&Account; 2],
        mut view: View,
        drift: f64,
        sample_weight: SampleWeight,
    ) -> Self {
        (view.options.normalize, view.options.dotted) = (true, true);
        let (application, top) = (Application::of(profile, &view.options), view.options.top.map(usize::from));
        let mut named = NamedStacks::new(profile, view);
        let rows = accounts.map(|account| named.rows(account));
        let amounts = rows.each_ref().map(|rows| named.self_and_total(rows));
        let sums = rows
            .each_ref()
            .map(|rows| rows.iter().fold(Amount::default(), |mut sum, row| (sum += row.amount, sum).1));
        let min_weight = sample_weight.by_side();
        let mean_weight = [0, 1]
            .map(|side| (sums[side].weight as f64 / sums[side].samples.max(1) as f64).max(min_weight[side]));

        // Sample counts are Poisson, so the variance of a count is the count. The bound on the normal tail is corrected
        // for testing all methods at once.
        let sigmas = (2.0 * (4.0 * named.name_count().max(1) as f64 / FALSE_POSITIVE_RATE).ln()).sqrt();
        let estimate = |pair: [Amount; 2]| {
            let variance = |side: usize| {
                let Amount { samples, weight } = pair[side];
                let each = (weight as f64 / samples.max(1) as f64).max(min_weight[side]);
                (weight as f64 * each).max(mean_weight[side].powi(2))
            };
            let [base, new] = pair.map(|amount| amount.weight);
            let margin = sigmas * (variance(0) + variance(1)).sqrt() + drift * base.min(new) as f64;
            Estimate { base, new, change: new as f64 - base as f64, margin }
        };
        let change = |name: usize| {
            let [self_weight, total] =
                [0, 1].map(|which| estimate(amounts.each_ref().map(|amounts| amounts[name][which])));
            (self_weight.is_beyond_noise() || total.is_beyond_noise()).then(|| Change {
                method: named.text(name as NameId).into(),
                self_weight,
                total,
            })
        };
        let mut methods: Vec<_> = (0..named.name_count()).filter_map(change).collect();
        let sizes = |change: &Change| [change.self_weight.change, change.total.change].map(f64::abs);
        methods.sort_by(|a, b| {
            sizes(b).partial_cmp(&sizes(a)).unwrap_or(std::cmp::Ordering::Equal).then(a.method.cmp(&b.method))
        });
        let is_own = |name| named.frame(name as NameId).is_some_and(|(method, _)| application.owns(method));
        let is_own: Vec<_> = (0..named.name_count()).map(is_own).collect();
        let charges = rows.each_ref().map(|rows| charge_to_application(&named, rows, &is_own));
        let application_change = |name: usize| {
            let charged =
                Some(estimate([charges[0][name], charges[1][name]])).filter(Estimate::is_beyond_noise)?;
            let total = estimate([amounts[0][name][1], amounts[1][name][1]]);
            Some(ApplicationChange { method: named.text(name as NameId).into(), charged, total })
        };
        let mut by_application: Vec<_> = (0..named.name_count()).filter_map(application_change).collect();
        by_application.sort_by(|a, b| {
            b.charged.change.abs().total_cmp(&a.charged.change.abs()).then(a.method.cmp(&b.method))
        });
        Self {
            event: accounts[0].metric.name.to_string(),
            unit: accounts[0].metric.unit,
            total: estimate(sums),
            methods,
            noise: Noise { mean_weight, sigmas, drift },
            application,
            by_application,
            top,
        }
    }

    /// The change as a percentage of the base's total.
    pub fn percent_of_base(&self, estimate: &Estimate) -> f64 {
        100.0 * estimate.change / self.total.base.max(1) as f64
    }

    /// The methods whose `estimate` has changed beyond noise, largest change first.
    pub fn ranked_by(&self, estimate: fn(&Change) -> &Estimate) -> Vec<&Change> {
        let mut changes: Vec<_> =
            self.methods.iter().filter(|method| estimate(method).is_beyond_noise()).collect();
        changes.sort_by(|a, b| estimate(b).change.abs().total_cmp(&estimate(a).change.abs()));
        changes
    }

    /// The methods that have grown beyond noise and by more than `share` of the base's total, each with its growth as
    /// such a share. Methods whose self time has grown come first, and then their callers, innermost first.
    pub fn regressions(&self, share: f64) -> Vec<(&str, f64)> {
        let base = self.total.base.max(1) as f64;
        let has_grown = |estimate: &Estimate| estimate.is_beyond_noise() && estimate.change > share * base;
        let mut callers: Vec<_> = self
            .methods
            .iter()
            .filter(|method| !has_grown(&method.self_weight) && has_grown(&method.total))
            .collect();
        callers.sort_by_key(|method| method.total.new);
        let self_weight = self
            .methods
            .iter()
            .filter(|method| has_grown(&method.self_weight))
            .map(|method| (method, method.self_weight));
        let all = self_weight.chain(callers.into_iter().map(|method| (method, method.total)));
        all.map(|(method, estimate)| (&*method.method, estimate.change / base)).collect()
    }
}
