//! The output of `jvmprof annotate`: the answer first, and then the listings.

use std::fmt::{self, Display, Formatter};

use jvmprof_analysis::code::{
    Annotation, CompilationListing, Instruction, MethodListing, Region, RegionCode, Version,
};

use super::listing::Lister;
use super::phrases::{self, SKID, counted};
use crate::names::without_package;
use crate::table::table;
use crate::units::{grouped, percent};

/// By default, the hottest regions are listed up to this number, and a method's versions up to the second.
const LISTED_REGIONS: usize = 3;
const LISTED_VERSIONS: usize = 10;
const RANKED_REGIONS: usize = 10;
/// A region outside loops is listed from this many instructions before its first sample.
const LEAD_IN: usize = 3;
/// The bytecode of a chosen method is folded only if it has more instructions than this.
const MAX_WHOLE_METHOD: usize = 120;

pub struct CodeText<'a> {
    pub annotation: &'a Annotation,
    /// Whether a pattern has chosen the methods, which are then listed in place of the regions.
    pub is_by_method: bool,
    pub top: Option<usize>,
    pub folds: bool,
}

impl CodeText<'_> {
    fn region_title(&self, region: &Region) -> String {
        let place = phrases::place(&region.place);
        let RegionCode::Compiled { compilation, loop_index, .. } = region.code else {
            return format!("{place}, interpreted");
        };
        let listing = &self.annotation.compilations[compilation];
        let what = loop_index.map_or(place.clone(), |index| format!("loop {} in {place}", index + 1));
        let is_inlined = listing.method != region.place.method;
        let caller = if is_inlined {
            format!(", inlined into {}", without_package(&listing.method))
        } else {
            String::new()
        };
        format!("{what}{caller} ({})", phrases::compilation(listing))
    }

    fn hottest_instruction(&self, listing: &CompilationListing, hottest: usize) -> Vec<String> {
        let describe = |it: &Instruction| {
            let scope = it.scope.map(|scope| format!("  at {}", phrases::inlining_chain(listing, scope)));
            let mark = it.mark.as_ref().map(|mark| format!("  ({})", phrases::mark(mark)));
            format!("{}{}{}", it.text, scope.unwrap_or_default(), mark.unwrap_or_default())
        };
        let instruction = &listing.instructions[hottest];
        let share = percent(instruction.samples, self.annotation.samples);
        // Control may have come to a label from elsewhere.
        let before = hottest.checked_sub(1).filter(|_| instruction.label.is_none());
        let before =
            before.map(|index| format!("  The one before it: {}", describe(&listing.instructions[index])));
        [format!("  Hottest instruction, {share}: {}", describe(instruction))]
            .into_iter()
            .chain(before)
            .collect()
    }

    fn answer(&self, region: &Region, lister: &mut Lister) -> fmt::Result {
        let Annotation { event, samples, compilations, .. } = self.annotation;
        let share = format!("{} of {} {event} samples", percent(region.samples, *samples), grouped(*samples));
        lister.line(&format!("Hottest code, {share}: {}", self.region_title(region)))?;
        let RegionCode::Compiled { compilation, loop_index, hottest, .. } = region.code else {
            return Ok(());
        };
        let listing = &compilations[compilation];
        loop_index
            .iter()
            .try_for_each(|&it| lister.line(&format!("  {}", phrases::loop_findings(&listing.loops[it]))))?;
        self.hottest_instruction(listing, hottest).iter().try_for_each(|line| lister.line(line))
    }

    fn notes(&self, lister: &mut Lister) -> fmt::Result {
        let skid = (!self.annotation.compilations.is_empty()).then(|| SKID.into());
        skid.into_iter()
            .chain(phrases::notes(self.annotation))
            .try_for_each(|note: String| lister.line(&note))
    }

    fn regions(&self, lister: &mut Lister) -> fmt::Result {
        let Annotation { regions, samples, compilations, methods, .. } = self.annotation;
        let listed = self.top.unwrap_or(LISTED_REGIONS);
        let row = |(rank, region): (usize, &Region)| {
            [
                format!("{rank:>3}"),
                format!("{:>6}", percent(region.samples, *samples)),
                self.region_title(region),
            ]
        };
        let rows: Vec<_> = (1..).zip(regions).take(listed.max(RANKED_REGIONS)).map(row).collect();
        write!(lister.out, "\nHottest regions\n{}", table(&rows))?;
        // Unless they are asked for, regions with under 1% are left to the table.
        let is_wanted =
            |&(rank, it): &(usize, &Region)| rank == 1 || self.top.is_some() || it.samples >= samples / 100;
        for (rank, region) in (1..).zip(regions).take(listed).filter(is_wanted) {
            lister.line("")?;
            lister.line(&format!(
                "Region {rank}, {}: {}",
                percent(region.samples, *samples),
                self.region_title(region)
            ))?;
            match &region.code {
                RegionCode::Interpreted { method } => {
                    lister.bytecode(&methods[*method], 0, |it| it.interpreted_samples)
                }
                RegionCode::Compiled { compilation, loop_index, instructions, .. } => {
                    let lead_in = if loop_index.is_some() { 0 } else { LEAD_IN };
                    let range = instructions.start.saturating_sub(lead_in)..instructions.end;
                    lister.machine_code(&compilations[*compilation], range, |it| it.loop_index == *loop_index)
                }
            }?;
        }
        Ok(())
    }

    fn method(&self, index: usize, method: &MethodListing, lister: &mut Lister) -> fmt::Result {
        let (annotation, total) = (self.annotation, self.annotation.samples);
        let share = format!("{}, {}", percent(method.samples, total), counted(method.samples, "sample"));
        lister.line("")?;
        lister.line(&format!(
            "{}{}: {share}, with the methods inlined into it",
            method.method, method.descriptor
        ))?;
        let row =
            |it: &Version| [format!("  {:>6}", percent(it.samples, total)), phrases::version(annotation, it)];
        write!(lister.out, "{}", table(&method.versions.iter().map(row).collect::<Vec<_>>()))?;
        lister.line("")?;
        lister.line("Bytecode, with the samples of all versions")?;
        lister.bytecode(method, MAX_WHOLE_METHOD, |it| it.samples)?;
        let compiled =
            method.versions.iter().filter_map(|it| Some((it, &annotation.compilations[it.compilation?])));
        for (version, listing) in compiled.take(self.top.unwrap_or(LISTED_VERSIONS)) {
            lister.line("")?;
            let title = phrases::version(annotation, version);
            lister.line(&format!(
                "{}, {title}, {}",
                without_package(&method.method),
                percent(version.samples, total)
            ))?;
            for decision in &version.inlining {
                lister.line(&format!("  @{} {}", decision.bci, phrases::decision(decision)))?;
            }
            let is_in_method = |it: &Instruction| {
                !version.is_inlined
                    || it.scope.is_some_and(|scope| listing.chain(scope).any(|it| it.listing == Some(index)))
            };
            lister.machine_code(listing, 0..listing.instructions.len(), is_in_method)?;
        }
        Ok(())
    }
}

impl Display for CodeText<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Annotation { regions, methods, samples, .. } = self.annotation;
        let lister = &mut Lister { out, total: *samples, folds: self.folds };
        regions.iter().take(1).try_for_each(|region| self.answer(region, lister))?;
        self.notes(lister)?;
        if !self.is_by_method {
            return if regions.is_empty() { Ok(()) } else { self.regions(lister) };
        }
        let listed = self.top.unwrap_or(LISTED_VERSIONS);
        methods.iter().enumerate().take(listed).try_for_each(|(index, it)| self.method(index, it, lister))?;
        match methods.len().saturating_sub(listed) {
            0 => Ok(()),
            more => lister.line(&format!(
                "The pattern matches {}; --top lists more.",
                counted(more as u64, "colder method")
            )),
        }
    }
}
