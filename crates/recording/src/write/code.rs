//! Writes the events of the option `code`.

use jvmprof_jfr::{Encoder, Writer};
use jvmprof_model::code::{CodeEvent, CodeId, CodeSite, Omission};

use super::schema;

/// The value of an `int` field that does not apply.
const NONE: i32 = -1;

fn write_id(fields: &mut Encoder, code: CodeId) -> &mut Encoder {
    match code {
        CodeId::Compilation(compile_id) => fields.boolean(true).long(compile_id.into()),
        CodeId::Bytecode(key) => fields.boolean(false).long(key.0),
    }
}

fn write_array<T>(fields: &mut Encoder, items: &[T], write: impl Fn(&mut Encoder, &T)) {
    fields.long(items.len() as u64);
    items.iter().for_each(|item| write(fields, item));
}

/// Writes the site of the execution sample that follows.
pub(super) fn write_site(writer: &mut Writer, time: u64, thread: u64, site: CodeSite) {
    writer.event(schema::CODE_SITE, time, |fields| {
        write_id(fields.long(thread), site.code).long(site.position);
    });
}

pub(super) fn write(writer: &mut Writer, time: u64, event: &CodeEvent) {
    let optional = |value: Option<u32>| value.map_or(NONE, |value| value as i32);
    match event {
        CodeEvent::Context(context) => writer.event(schema::CODE_CONTEXT, time, |fields| {
            fields.string(context.architecture.name()).int(optional(context.tlab_top_offset));
            write_array(fields, &context.trap_reasons, |fields, name| _ = fields.string(name));
            fields.string(&context.java_home);
            write_array(fields, &context.class_path, |fields, path| _ = fields.string(path));
        }),
        CodeEvent::Method(code) => writer.event(schema::METHOD_CODE, time, |fields| {
            fields.long(code.key.0).string(&code.method.owner).string(&code.method.name);
            fields.string(&code.method.signature).int(code.method.modifiers.into()).string(&code.source_file);
            write_array(fields, &code.lines, |fields, &(bci, line)| {
                _ = fields.int(bci.into()).int(line.into())
            });
            write_array(fields, &code.bytecode, |fields, &byte| _ = fields.byte(byte));
            write_array(fields, &code.constants, |fields, (index, text)| {
                fields.int((*index).into()).string(text);
            });
        }),
        CodeEvent::Compiled(code) => writer.event(schema::COMPILED_CODE, time, |fields| {
            fields.long(code.compile_id.into()).long(code.method.0).int(code.tier.into());
            fields
                .int(optional(code.osr_bci.map(u32::from)))
                .long(code.address)
                .int(code.prologue_end as i32);
            write_array(fields, &code.instructions, |fields, &byte| _ = fields.byte(byte));
            write_array(fields, &code.scopes, |fields, scope| {
                fields.int(optional(scope.caller)).long(scope.method.0).int(scope.bci.into());
            });
            write_array(fields, &code.pc_descs, |fields, it| {
                _ = fields.int(it.end as i32).int(it.scope as i32)
            });
            write_array(fields, &code.targets, |fields, target| {
                fields.int(target.end as i32).string(&target.name).boolean(target.is_java);
            });
        }),
        CodeEvent::Omitted { code, method, reason } => writer.event(schema::OMITTED_CODE, time, |fields| {
            write_id(fields, *code).string(method).boolean(*reason == Omission::Freed);
        }),
    }
}
