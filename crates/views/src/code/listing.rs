//! Lists machine code and bytecode as text.

use std::fmt::{self, Formatter};
use std::ops::Range;

use jvmprof_analysis::code::{Bytecode, CompilationListing, Instruction, Mark, MethodListing};
use jvmprof_model::printable;

use super::phrases::{self, counted};
use crate::units::percent;

/// The width of the columns before an instruction's label.
const MARGIN: usize = 23;
const INSTRUCTION_WIDTH: usize = 44;

pub struct Lister<'a, 'f> {
    pub out: &'a mut Formatter<'f>,
    /// The samples of which shares are taken.
    pub total: u64,
    pub folds: bool,
}

fn source_suffix(source: Option<&str>) -> String {
    source.map_or(String::new(), |source| format!("    {}", source.trim().replace('\t', " ")))
}

impl Lister<'_, '_> {
    pub fn line(&mut self, text: &str) -> fmt::Result {
        writeln!(self.out, "{}", printable(text).trim_end())
    }

    fn samples(&self, samples: u64) -> String {
        match samples {
            0 => format!("{:14}", ""),
            _ => format!("{:>6} {samples:>7}", percent(samples, self.total)),
        }
    }

    fn instruction(&mut self, listing: &CompilationListing, it: &Instruction, bars: &str) -> fmt::Result {
        let offset = it.address.wrapping_sub(listing.instructions[0].address);
        let label = it.label.map_or(String::new(), |label| format!("L{label}:"));
        let bytecode = it.scope.map(|scope| &listing.scopes[scope]).map(|scope| {
            format!(
                "@{} {}",
                scope.bci,
                scope.bytecode.as_deref().and_then(|it| it.split(' ').next()).unwrap_or("")
            )
        });
        // The text of a direct call has the stub's name already.
        let is_new = |mark: &&Mark| !matches!(mark, Mark::Runtime { name } if it.text.ends_with(&**name));
        let mark = it
            .mark
            .as_ref()
            .filter(is_new)
            .map_or(String::new(), |mark| format!("<- {}", phrases::mark(mark)));
        let (samples, bytecode) = (self.samples(it.samples), bytecode.unwrap_or_default());
        self.line(&format!(
            "{samples}  {offset:#06x} {bars}{label:6}{:INSTRUCTION_WIDTH$} {bytecode:18} {mark}",
            it.text
        ))
    }

    /// Lists the instructions in `range` for which `is_wanted` holds, and says how many others lie between them.
    pub fn machine_code(
        &mut self,
        listing: &CompilationListing,
        range: Range<usize>,
        is_wanted: impl Fn(&Instruction) -> bool,
    ) -> fmt::Result {
        let depth_of = |it: &Instruction| it.loop_index.map_or(0, |index| listing.loops[index].depth);
        let folds = self.folds;
        let is_shown = |it: &Instruction| is_wanted(it) && !(folds && it.is_cold);
        let instructions = &listing.instructions[range];
        let width = instructions.iter().filter(|it| is_shown(it)).map(depth_of).max().unwrap_or(0) + 1;
        let (mut chain, mut headed) = (None, vec![false; listing.loops.len()]);
        for stretch in instructions.chunk_by(|a, b| is_shown(a) == is_shown(b)) {
            if !is_shown(&stretch[0]) {
                let samples = stretch.iter().fold(0, |sum, it| it.samples.saturating_add(sum));
                let what = counted(
                    stretch.len() as u64,
                    if samples > 0 { "other instruction" } else { "cold instruction" },
                );
                self.line(&format!("{}  ... {what}", self.samples(samples)))?;
                chain = None;
                continue;
            }
            for instruction in stretch {
                let bars = format!("{:width$}", "|".repeat(depth_of(instruction)));
                if let Some(index) =
                    instruction.loop_index.filter(|&it| !std::mem::replace(&mut headed[it], true))
                {
                    self.line(&format!(
                        "{:MARGIN$}{}",
                        "",
                        phrases::loop_heading(index, &listing.loops[index], self.total)
                    ))?;
                }
                let own = instruction.scope.map(|scope| phrases::inlining_chain(listing, scope));
                if own != chain {
                    let source = instruction.scope.and_then(|scope| listing.scopes[scope].source.as_deref());
                    let text = own.as_deref().unwrap_or("no debug information");
                    self.line(&format!("{:MARGIN$}{bars}; {text}{}", "", source_suffix(source)))?;
                    chain = own;
                }
                self.instruction(listing, instruction, &bars)?;
            }
        }
        Ok(())
    }

    /// Lines without samples are folded if the method has more than `max_whole` instructions.
    pub fn bytecode(
        &mut self,
        method: &MethodListing,
        max_whole: usize,
        samples_of: fn(&Bytecode) -> u64,
    ) -> fmt::Result {
        if method.bytecode.is_empty() {
            return self.line("  The method is native, or its bytecode could not be read, as under a debugger's breakpoint.");
        }
        let folds = self.folds && method.bytecode.len() > max_whole;
        let lines: Vec<_> = method.bytecode.chunk_by(|a, b| a.line == b.line).collect();
        let is_shown = |line: &[Bytecode]| !folds || line.iter().any(|it| samples_of(it) > 0);
        for stretch in lines.chunk_by(|a, b| is_shown(a) == is_shown(b)) {
            if !is_shown(stretch[0]) {
                let count = stretch.iter().map(|line| line.len() as u64).sum();
                self.line(&format!("{}  ... {}", self.samples(0), counted(count, "cold bytecode")))?;
                continue;
            }
            for line in stretch {
                if let Some(number) = line[0].line {
                    let source = method.source.binary_search_by_key(&number, |&(number, _)| number).ok();
                    let source = source_suffix(source.map(|index| &*method.source[index].1));
                    self.line(&format!("{:MARGIN$}; line {number}{source}", ""))?;
                }
                line.iter().try_for_each(|it| {
                    self.line(&format!("{}  {:>5}: {}", self.samples(samples_of(it)), it.bci, it.text))
                })?;
            }
        }
        Ok(())
    }
}
