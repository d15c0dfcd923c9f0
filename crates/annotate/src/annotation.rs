//! Chooses the code to list, and accounts for every sample that is not in it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use jvmprof_analysis::code::{Annotation, OmittedCode, Unlisted};
use jvmprof_analysis::jit::method_matcher;
use jvmprof_analysis::{CodeLog, Profile, Sources};
use jvmprof_model::code::{CodeId, CodeSite, MethodKey};
use jvmprof_model::jit::{method_name, without_descriptor};

use crate::catalogue::Catalogue;
use crate::compilation::{self, SampledCode};
use crate::methods::{self, Counts};
use crate::regions::hottest_regions;

/// The hottest compilations are listed until they have this many bytes, which are about 200,000 instructions.
const MAX_LISTED_BYTES: usize = 1 << 20;

/// The samples of a profile, by the code that they are in.
#[derive(Default)]
struct Sorted<'a> {
    /// The key is the compile id and the address.
    compiled: BTreeMap<(u32, u64), SampledCode<'a>>,
    interpreted: BTreeMap<MethodKey, Counts>,
    missing: BTreeMap<CodeId, u64>,
}

impl<'a> Sorted<'a> {
    fn add(&mut self, log: &'a CodeLog, CodeSite { code, position }: CodeSite, samples: u64) -> Option<()> {
        match code {
            CodeId::Bytecode(key) => {
                let bci = u16::try_from(position).ok().filter(|_| log.methods.contains_key(&key))?;
                methods::add(self.interpreted.entry(key).or_default(), bci, samples);
            }
            CodeId::Compilation(id) => {
                // The stubs after the instructions are not saved, but have samples at times.
                let below = log.compilations.get(&id)?.iter().filter(|(code, _)| code.address <= position);
                let (code, context) = below.max_by_key(|(code, _)| code.address)?;
                (position - code.address < 2 * code.instructions.len() as u64 + 4096).then_some(())?;
                let new = || SampledCode { code, context, samples: Vec::new() };
                self.compiled.entry((id, code.address)).or_insert_with(new).samples.push((position, samples));
            }
        }
        Some(())
    }

    fn of(log: &'a CodeLog) -> Self {
        let mut sorted = Self::default();
        for (&site, &samples) in &log.samples {
            if sorted.add(log, site, samples).is_none() {
                let missing = sorted.missing.entry(site.code).or_default();
                *missing = missing.saturating_add(samples);
            }
        }
        sorted
    }
}

/// Takes the hottest compilations that fit the limit, and counts the rest.
fn choose(mut compiled: Vec<SampledCode>) -> (Vec<SampledCode>, Unlisted) {
    compiled.sort_by_cached_key(|sampled| Reverse(sampled.total()));
    let bytes_before =
        compiled.iter().scan(0, |sum, it| Some(std::mem::replace(sum, *sum + it.code.instructions.len())));
    let rest = compiled.split_off(bytes_before.take_while(|&bytes| bytes < MAX_LISTED_BYTES).count());
    let samples = rest.iter().map(SampledCode::total).fold(0, u64::saturating_add);
    (compiled, Unlisted { compilations: rest.len() as u64, samples })
}

fn list_omitted(
    log: &CodeLog,
    missing: BTreeMap<CodeId, u64>,
    is_chosen: impl Fn(&str) -> bool,
) -> Vec<OmittedCode> {
    let describe = |(code, samples)| {
        let stated = log.omitted.get(&code);
        let method = stated.map(|(method, _)| without_descriptor(method).into());
        let omitted = OmittedCode { method, reason: stated.map(|&(_, reason)| reason), samples };
        stated.is_none_or(|(method, _)| is_chosen(method)).then_some(omitted)
    };
    let mut omitted: Vec<_> = missing.into_iter().filter_map(describe).collect();
    omitted.sort_by_key(|omitted| Reverse(omitted.samples));
    omitted
}

/// Returns `None` if no sample of the profile has a site. A `pattern` keeps only the methods that match it, and the
/// compilations that have those.
pub fn annotate(profile: &Profile, pattern: Option<&str>, sources: Option<Sources>) -> Option<Annotation> {
    let (log, matches) = (&profile.code, pattern.map(method_matcher));
    let event = log.event.clone()?;
    let is_chosen = |name: &str| matches.as_ref().is_none_or(|matches| matches(name));
    let named = log
        .methods
        .values()
        .map(|it| (it.key, method_name(&it.method.owner, &it.method.name, &it.method.signature)));
    let chosen: HashSet<_> = named.filter(|(_, name)| is_chosen(name)).map(|(key, _)| key).collect();

    let Sorted { compiled, mut interpreted, missing } = Sorted::of(log);
    interpreted.retain(|key, _| chosen.contains(key));
    let has_chosen = |it: &SampledCode| pattern.is_none() || it.methods().any(|key| chosen.contains(&key));
    let (compiled, unlisted) = choose(compiled.into_values().filter(has_chosen).collect());

    let mut catalogue = Catalogue::new(log, sources);
    let logged: HashMap<_, _> = profile.compilations().iter().map(|logged| (logged.id, logged)).collect();
    let list =
        |it: &SampledCode| compilation::list(it, logged.get(&it.code.compile_id).copied(), &mut catalogue);
    let mut listed: Vec<_> = compiled.iter().map(list).collect();
    let is_listed = |key, samples| chosen.contains(&key) && (samples > 0 || pattern.is_some());
    let (keys, methods): (Vec<_>, Vec<_>) =
        methods::list_methods(&listed, interpreted, is_listed, &mut catalogue).into_iter().unzip();
    let indices: HashMap<_, _> = keys.into_iter().zip(0..).collect();
    for compilation::Listed { listing, scope_methods, .. } in &mut listed {
        let scopes = listing.scopes.iter_mut().zip(scope_methods);
        scopes.for_each(|(scope, key)| scope.listing = indices.get(key).copied());
    }
    let compilations: Vec<_> = listed.into_iter().map(|listed| listed.listing).collect();

    let accounts = profile.accounts().iter().filter(|account| account.metric.name == event);
    let samples = accounts.map(|account| account.accounting().recorded).fold(0, u64::saturating_add);
    Some(Annotation {
        event,
        samples,
        samples_outside_java: log.samples.values().fold(samples, |rest, &it| rest.saturating_sub(it)),
        has_approximate_lines: profile.origin.has_approximate_lines,
        flaws: profile.origin.flaws.clone(),
        omitted: list_omitted(log, missing, is_chosen),
        unlisted,
        regions: hottest_regions(&compilations, &methods),
        methods,
        compilations,
    })
}
