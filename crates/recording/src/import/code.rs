//! Imports the events of the option `code`. An event that contradicts itself is skipped, so that readers can trust the
//! indices and the order in those that arrive.

use jvmprof_jfr::read::{Object, Value};
use jvmprof_model::code::{
    Architecture, BranchTarget, CodeContext, CodeEvent, CodeId, CodeSite, CompiledCode, MethodCode,
    MethodKey, Omission, PcDesc, Scope,
};
use jvmprof_model::{Method, MethodKind};

pub(super) const TYPES: [&str; 4] = ["CodeContext", "MethodCode", "CompiledCode", "OmittedCode"];

/// The agent saves no compilation that is larger, or that inlines deeper.
const MAX_CODE_BYTES: usize = 4 << 20;
const MAX_INLINING_DEPTH: u16 = 256;

fn number<T: TryFrom<i64>>(object: Object, field: &str) -> Option<T> {
    object.integer(field)?.try_into().ok()
}

fn text(object: Object, field: &str) -> Box<str> {
    object.text(field).unwrap_or_default().into()
}

fn is_true(object: Object, field: &str) -> bool {
    matches!(object.get(field), Value::Boolean(true))
}

fn key(object: Object, field: &str) -> Option<MethodKey> {
    object.integer(field).map(|key| MethodKey(key as u64))
}

fn array<T>(object: Object, field: &str, item: impl Fn(Value) -> Option<T>) -> Option<Vec<T>> {
    let Value::Array(items) = object.get(field) else { return None };
    items.iter().map(item).collect()
}

fn objects<T>(object: Object, field: &str, item: impl Fn(Object) -> Option<T>) -> Option<Vec<T>> {
    array(object, field, |value| item(value.object()?))
}

fn bytes(object: Object, field: &str) -> Option<Vec<u8>> {
    array(object, field, |byte| byte.integer().map(|byte| byte as u8))
}

fn texts(object: Object, field: &str) -> Option<Vec<Box<str>>> {
    array(object, field, |value| Some(value.text().unwrap_or_default().into()))
}

fn code_id(event: Object) -> Option<CodeId> {
    match is_true(event, "compiled") {
        true => number(event, "codeId").map(CodeId::Compilation),
        false => key(event, "codeId").map(CodeId::Bytecode),
    }
}

pub(super) fn site(event: Object) -> Option<CodeSite> {
    Some(CodeSite { code: code_id(event)?, position: event.integer("position")? as u64 })
}

fn context(event: Object) -> Option<CodeContext> {
    Some(CodeContext {
        architecture: Architecture::named(&event.text("architecture")?)?,
        tlab_top_offset: number(event, "tlabTopOffset"),
        trap_reasons: texts(event, "trapReasons")?,
        java_home: text(event, "javaHome"),
        class_path: texts(event, "classPath")?,
    })
}

fn method(event: Object) -> Option<MethodCode> {
    let [owner, name, signature] = ["className", "methodName", "descriptor"].map(|field| text(event, field));
    let code = MethodCode {
        key: key(event, "methodKey")?,
        method: Method {
            kind: MethodKind::Java,
            owner,
            name,
            signature,
            modifiers: number(event, "modifiers")?,
        },
        source_file: text(event, "sourceFile"),
        lines: objects(event, "lines", |line| Some((number(line, "bci")?, number(line, "line")?)))?,
        bytecode: bytes(event, "bytecode")?,
        constants: objects(event, "constants", |it| Some((number(it, "index")?, text(it, "text"))))?,
    };
    let is_sorted = code.lines.is_sorted_by_key(|line| line.0) && code.constants.is_sorted_by_key(|it| it.0);
    is_sorted.then_some(code)
}

/// Whether each caller comes before its callees, within the limit of depth.
fn is_tree(scopes: &[Scope]) -> bool {
    let mut depths: Vec<u16> = Vec::with_capacity(scopes.len());
    scopes.iter().all(|scope| {
        let depth = scope.caller.map_or(Some(0), |caller| depths.get(caller as usize).map(|depth| depth + 1));
        depth.filter(|&depth| depth <= MAX_INLINING_DEPTH).map(|depth| depths.push(depth)).is_some()
    })
}

fn compiled(event: Object) -> Option<CompiledCode> {
    let scope = |scope: Object| {
        Some(Scope {
            caller: number(scope, "caller"),
            method: key(scope, "methodKey")?,
            bci: number(scope, "bci")?,
        })
    };
    let target = |it: Object| {
        Some(BranchTarget { end: number(it, "end")?, name: text(it, "name"), is_java: is_true(it, "java") })
    };
    let code = CompiledCode {
        compile_id: number(event, "compileId")?,
        method: key(event, "methodKey")?,
        tier: number(event, "compileLevel")?,
        osr_bci: number(event, "osrBci"),
        address: number(event, "address")?,
        instructions: bytes(event, "instructions").filter(|bytes| bytes.len() <= MAX_CODE_BYTES)?,
        prologue_end: number(event, "prologueEnd")?,
        scopes: objects(event, "scopes", scope)?,
        pc_descs: objects(event, "pcDescs", |it| {
            Some(PcDesc { end: number(it, "end")?, scope: number(it, "scope")? })
        })?,
        targets: objects(event, "targets", target)?,
    };
    let is_sound = is_tree(&code.scopes)
        && code.pc_descs.iter().all(|pc_desc| (pc_desc.scope as usize) < code.scopes.len())
        && code.pc_descs.is_sorted_by_key(|pc_desc| pc_desc.end)
        && code.targets.is_sorted_by_key(|target| target.end);
    is_sound.then_some(code)
}

/// Reads an event of one of the [`TYPES`].
pub(super) fn event(event: Object) -> Option<CodeEvent> {
    match event.kind.short_name() {
        "CodeContext" => context(event).map(CodeEvent::Context),
        "MethodCode" => method(event).map(CodeEvent::Method),
        "CompiledCode" => compiled(event).map(CodeEvent::Compiled),
        _ => Some(CodeEvent::Omitted {
            code: code_id(event)?,
            method: text(event, "methodName"),
            reason: if is_true(event, "freed") { Omission::Freed } else { Omission::Memlimit },
        }),
    }
}
