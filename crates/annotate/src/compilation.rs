//! Makes the listing of one compilation.

use jvmprof_analysis::code::{CompilationListing, Instruction, Mark, ScopeListing};
use jvmprof_model::code::{CodeContext, CompiledCode, MethodKey, Scope};
use jvmprof_model::jit::{Compilation, Text, without_descriptor};

use crate::catalogue::Catalogue;
use crate::control_flow::find_loops;
use crate::decode::{Flow, decode};
use crate::inlining::Decisions;
use crate::loops;
use crate::marks::MachineCode;

/// A compilation with the samples at each of its addresses.
pub struct SampledCode<'a> {
    pub code: &'a CompiledCode,
    pub context: &'a CodeContext,
    pub samples: Vec<(u64, u64)>,
}

impl SampledCode<'_> {
    pub fn total(&self) -> u64 {
        self.samples.iter().fold(0, |sum, &(_, samples)| samples.saturating_add(sum))
    }

    /// The compiled method, and then the method of each scope.
    pub fn methods(&self) -> impl Iterator<Item = MethodKey> {
        [self.code.method].into_iter().chain(self.code.scopes.iter().map(|scope| scope.method))
    }
}

pub struct Listed {
    pub listing: CompilationListing,
    /// The method of each of the listing's scopes.
    pub scope_methods: Vec<MethodKey>,
    pub decisions: Decisions,
}

/// The listing's scopes are the method's entry, and then those of the code.
fn list_scopes(code: &CompiledCode, catalogue: &mut Catalogue) -> Vec<ScopeListing> {
    let entry = Scope { caller: None, method: code.method, bci: code.osr_bci.unwrap_or(0) };
    let list = |&Scope { caller, method, bci }: &Scope| {
        let method = catalogue.get(method);
        let line = method.line_at(bci);
        ScopeListing {
            method: method.name.clone(),
            bci,
            line,
            bytecode: method.bytecode_at(bci).cloned(),
            caller: caller.map(|caller| caller as usize + 1),
            listing: None,
            source: line.and_then(|line| method.source_line(line)).cloned(),
        }
    };
    [&entry].into_iter().chain(&code.scopes).map(list).collect()
}

/// The scope of the instruction at `offset`, by the rule that the stack walker has for its frames.
fn scope_at(code: &CompiledCode, offset: usize) -> Option<usize> {
    if offset < code.prologue_end as usize || code.pc_descs.is_empty() {
        return Some(0);
    }
    let next = code.pc_descs.partition_point(|pc_desc| pc_desc.end as usize <= offset);
    code.pc_descs.get(next).map(|pc_desc| pc_desc.scope as usize + 1)
}

/// The method in an `invoke` bytecode, such as `invokestatic java/lang/Math.max:(II)I`.
fn invoked_by(bytecode: &str) -> Option<Text> {
    let (_, constant) = bytecode.strip_prefix("invoke")?.split_once(' ')?;
    Some(constant.rsplit_once(":(")?.0.replace('/', ".").into())
}

/// Numbers the instructions that are the target of a branch, in the order of the code.
fn number_labels(code: &MachineCode) -> Vec<Option<usize>> {
    let (mut labels, mut count) = (vec![None; code.instructions.len()], 0);
    let targets = code.instructions.iter().filter_map(|it| code.index_at(it.flow.target()?));
    targets.for_each(|target| labels[target] = Some(0));
    for label in labels.iter_mut().flatten() {
        count += 1;
        *label = count;
    }
    labels
}

/// An instruction's text, with a label or a name in place of a branch's target.
fn text_of(code: &MachineCode, index: usize, labels: &[Option<usize>], mark: Option<&Mark>) -> String {
    let decoded = &code.instructions[index];
    let Some(target) = decoded.flow.target() else { return decoded.text.clone() };
    let label = code.index_at(target).and_then(|target| labels[target]).map(|label| format!("L{label}"));
    let name = match mark {
        Some(Mark::Call { callee, .. }) => Some(callee.to_string()),
        _ => code.target(index).map(|target| target.name.to_string()),
    };
    format!("{} {}", decoded.text, label.or(name).unwrap_or_else(|| format!("{target:#x}")))
}

/// `logged` is what a compile log has under the same compile id.
pub fn list(sampled: &SampledCode, logged: Option<&Compilation>, catalogue: &mut Catalogue) -> Listed {
    let SampledCode { code: compiled, context, .. } = *sampled;
    let code = MachineCode { code: compiled, context, instructions: decode(compiled, context) };
    let (method, scopes) = (catalogue.get(compiled.method), list_scopes(compiled, catalogue));
    let decisions = Decisions::of(logged, &method.full_name, &scopes);
    let nest = find_loops(&Vec::from_iter((0..code.instructions.len()).map(|index| code.successors(index))));
    let labels = number_labels(&code);

    let instruction = |index: usize| {
        let decoded = &code.instructions[index];
        let scope_index = scope_at(compiled, decoded.bytes.start);
        let scope = scope_index.map(|scope| &scopes[scope]);
        let mut mark = code.mark(index, || invoked_by(scope?.bytecode.as_ref()?));
        if let (Some(Mark::Call { callee, reason }), Flow::Call(_)) = (&mut mark, decoded.flow) {
            *callee = without_descriptor(callee).into();
            *reason = scope_index.and_then(|scope| decisions.refusal(scope, scopes[scope].bci));
        }
        Instruction {
            address: compiled.address.wrapping_add(decoded.bytes.start as u64),
            bytes: compiled.instructions[decoded.bytes.clone()].into(),
            text: text_of(&code, index, &labels, mark.as_ref()),
            samples: 0,
            method: scope.map(|scope| scope.method.clone()),
            line: scope.and_then(|scope| scope.line),
            bci: scope.map(|scope| scope.bci),
            scope: scope_index,
            loop_index: nest.innermost[index],
            label: labels[index],
            mark,
            is_cold: false,
        }
    };
    let mut instructions: Vec<_> = (0..code.instructions.len()).map(instruction).collect();
    for &(address, samples) in &sampled.samples {
        if let Some(index) = code.index_at(address) {
            instructions[index].samples = instructions[index].samples.saturating_add(samples);
        }
    }
    let mut listing = CompilationListing {
        method: method.name.clone(),
        descriptor: method.code.map(|code| code.method.signature.clone()).unwrap_or_default(),
        id: compiled.compile_id,
        tier: compiled.tier,
        osr_bci: compiled.osr_bci,
        architecture: context.architecture,
        samples: sampled.total(),
        loops: Vec::new(),
        scopes,
        instructions,
    };
    listing.loops = loops::summarise(&listing, &code, &nest);
    loops::mark_cold_instructions(&mut listing);
    Listed { listing, scope_methods: sampled.methods().collect(), decisions }
}
