//! Says where a suspect's objects were allocated, by the live samples of their class.

use std::collections::BTreeMap;

use jvmprof_model::{MethodKind, SampleKind, frame_format};
use jvmprof_options::ViewOptions;

use super::figures::{AllocationSites, HeapSummary, Suspect};
use crate::application::Application;
use crate::profile::Profile;
use crate::roles;

const MAX_SITES: usize = 3;
/// A suspect that has this share of a class's bytes is taken to have the objects of that class's largest sites.
const DOMINANT_SHARE: f64 = 0.75;
/// Sites with a smaller share of their class's live samples are left out.
const MIN_SITE_SHARE: f64 = 0.1;

/// The weight of each allocation site, by the class of its objects.
type LiveSites = BTreeMap<String, BTreeMap<String, u64>>;

fn live_sites(profile: &Profile, options: &ViewOptions) -> LiveSites {
    let options = ViewOptions { dotted: true, lines: true, ..options.clone() };
    let application = Application::of(profile, &options);
    let is_own: Vec<_> = profile.methods().map(|method| application.owns(method)).collect();
    // Collapsed stacks of a single event do not name it.
    let is_live = |name: &str| name == SampleKind::Live.name() || name == "samples";
    let accounts = profile.accounts().iter().filter(|account| is_live(&account.metric.name));
    let mut sites = LiveSites::new();
    for (trace, amount) in accounts.flat_map(|account| account.traces()) {
        let leaf = profile.frames(trace).next().map(|frame| profile.method(frame));
        let class = leaf.filter(|method| method.kind == MethodKind::Class);
        if let Some((class, frame)) = class.zip(roles::application_frame(profile, trace, &is_own)) {
            let site = frame_format::frame(profile.method(frame), frame, &options);
            let weight = sites.entry(class.name.to_string()).or_default().entry(site).or_default();
            *weight = weight.saturating_add(amount.weight);
        }
    }
    sites
}

impl HeapSummary {
    /// Adds the allocation sites to the suspects. `profile` has the live objects of the same JVM.
    pub fn add_allocation_sites(&mut self, profile: &Profile, options: &ViewOptions) {
        let live = live_sites(profile, options);
        let sites: Vec<_> = self.suspects.iter().map(|suspect| self.sites_of(suspect, &live)).collect();
        self.suspects.iter_mut().zip(sites).for_each(|(suspect, sites)| suspect.allocated_at = sites);
    }

    /// Small objects may have no sample, so the classes of what they retain are tried next.
    fn sites_of(&self, suspect: &Suspect, live: &LiveSites) -> Option<AllocationSites> {
        let own = suspect.contents.iter().filter(|(class, _)| *class == suspect.class);
        let ((class, bytes), weights) =
            own.chain(&suspect.contents).find_map(|content| Some((content, live.get(&*content.0)?)))?;
        let share = *bytes as f64 / self.classes.iter().find(|row| row.name == *class)?.shallow.max(1) as f64;
        let total: f64 = weights.values().map(|&weight| weight as f64).sum();
        let mut sites: Vec<_> = weights.iter().map(|(site, &weight)| (weight as f64 / total, site)).collect();
        let is_certain = share >= DOMINANT_SHARE;
        if is_certain {
            sites.sort_by(|a, b| b.0.total_cmp(&a.0));
            sites.truncate(sites.partition_point(|site| site.0 >= MIN_SITE_SHARE).clamp(1, MAX_SITES));
        } else {
            // The site whose share of the class is nearest to the suspect's, if it is within a factor of two.
            let distance = |site: &(f64, &String)| (site.0 / share).log2().abs();
            sites = Vec::from_iter(sites.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b))));
            sites.first().filter(|site| distance(site) <= 1.0)?;
        }
        let sites = sites.into_iter().map(|(_, site)| site.clone()).collect();
        Some(AllocationSites { class: class.clone(), sites, is_certain })
    }
}
