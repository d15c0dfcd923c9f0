//! Takes any bytes through all that reads a file. The fuzzer uses it too.

use std::collections::BTreeMap;
use std::io;

use jvmprof_analysis::jit::Findings;
use jvmprof_analysis::{Detail, Profile};
use jvmprof_jfr::read::{Reader, Value};
use jvmprof_options::{Format, ViewOptions};
use jvmprof_recording::import::{Importer, read_collapsed, read_compile_log, read_printed_compilations};
use jvmprof_views as views;
use jvmprof_views::jit::{write_findings, write_histories, write_json};

const FORMATS: [Format; 6] = [
    Format::Collapsed,
    Format::DEFAULT_TEXT,
    Format::Summary,
    Format::FLAME_GRAPH,
    Format::Pprof,
    Format::Otlp,
];

/// Constants may refer to one another in circles.
fn visit(value: Value, depth: u8) {
    match value {
        Value::Object(object) if depth > 0 => object.fields().for_each(|(_, value)| visit(value, depth - 1)),
        Value::Array(array) if depth > 0 => array.iter().for_each(|value| visit(value, depth - 1)),
        value => _ = value.text(),
    }
}

/// Returns the samples that it has found.
pub fn exercise(bytes: &[u8]) -> u64 {
    let view_options =
        ViewOptions { threads: true, normalize: true, annotate: true, ..ViewOptions::default() };
    let (mut reader, mut importer, mut profile) = (Reader::new(bytes), Importer::default(), Profile::empty());
    (importer.selection.tiers, importer.selection.jit) = (true, true);
    profile.begin_run(Detail::of(&view_options, FORMATS), &[], usize::MAX);
    while let Ok(Some(chunk)) = reader.next_chunk() {
        chunk.events().for_each(|event| visit(Value::Object(event.fields), 2));
        chunk.types().iter().flat_map(|kind| chunk.constants(kind)).for_each(|(.., value)| visit(value, 2));
        importer.add(&chunk, &mut profile);
        chunk.repaired();
    }
    importer.finish(&mut profile);
    _ = read_collapsed(bytes, None, &mut BTreeMap::new(), &mut profile);
    _ = read_compile_log(bytes, &(i64::MIN..i64::MAX), &mut profile);
    _ = read_printed_compilations(bytes, Default::default(), &(i64::MIN..i64::MAX), &mut profile);
    let findings = [Findings::of(&profile, (&view_options).into(), "", Some("*"))];
    write_findings(&findings, &mut io::sink()).expect("a sink takes anything");
    write_histories(&findings, "*", &mut io::sink()).expect("a sink takes anything");
    write_json(&findings, &mut io::sink()).expect("a sink takes anything");
    for format in FORMATS {
        views::write_file(&profile, format, (&view_options).into(), "", io::sink())
            .expect("a sink takes anything");
    }
    profile.accounts().iter().fold(0, |sum, account| account.accounting().recorded.saturating_add(sum))
}
