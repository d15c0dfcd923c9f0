//! Tests of the check itself, on small crates with and without a cycle.

use std::fs;

use crate::graph::ImportGraph;
use crate::modules::Crate;

/// Writes a crate of these files, and returns its cycles as `a.rs b.rs`.
fn cycles(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, code) in files {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, code).unwrap();
    }
    let parsed = Crate::parse(&folder.path().join("lib.rs")).unwrap();
    let graph = ImportGraph::of(&parsed);
    let name = |file: &std::path::Path| file.strip_prefix(&folder).unwrap().display().to_string();
    graph
        .cycles()
        .iter()
        .map(|cycle| cycle.0.iter().map(|(file, _)| name(file)).collect::<Vec<_>>().join(" "))
        .collect()
}

/// The cycles of a crate in which `a.rs` imports from `b.rs`, and `b.rs` holds `code`.
fn cycles_with(code: &str) -> Vec<String> {
    cycles(&[
        ("lib.rs", "#[macro_use] mod a; mod b; pub use a::{A as Exported, a};"),
        (
            "a.rs",
            "use crate::b::B; pub struct A(B); pub fn a() {} macro_rules! of_a { () => {} } made!(Made);",
        ),
        ("b.rs", &format!("pub struct B; {code}")),
    ])
}

#[test]
fn a_cycle_is_caught_however_the_import_is_written() {
    for code in [
        "use crate::a::A;",
        "use super::a::{self, A as Other};",
        "use crate::a::*;",
        "use crate::a::Made;",
        "use crate::Exported;",
        "use crate::a as other; fn f() { other::a() }",
        "use crate::*; fn f(_: Exported) {}",
        "fn f() { use crate::a::A; }",
        "fn f() { crate::a() }",
        "fn f() -> Vec<crate::a::A> { Vec::new() }",
        "fn f() { println!(\"{:?}\", (1, crate::a::A::new())) }",
        "fn f() { of_a!() }",
        "macro_rules! of_b { () => { $crate::a::a() } }",
        "mod inline { use super::super::a::A; }",
        "#[cfg(not(test))] use crate::a::A;",
    ] {
        assert_eq!(cycles_with(code), ["a.rs b.rs"], "{code}");
    }
}

#[test]
fn tests_comments_and_names_of_other_crates_are_no_imports() {
    for code in [
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "#[cfg(test)] use crate::a::A;",
        "impl B { #[cfg(test)] fn f(_: crate::a::A) {} }",
        "/// See [`crate::a::A`].\nconst NAME: &str = \"crate::a::A\";",
        "use other::a::A; fn f(a: A) { drop(a) }",
        "pub(in crate) fn f() {}",
    ] {
        assert_eq!(cycles_with(code), [""; 0], "{code}");
    }
}

#[test]
fn a_child_may_import_from_a_parent_that_only_declares_it() {
    let with_parent = |code| {
        cycles(&[
            ("lib.rs", "mod parent;"),
            ("parent/mod.rs", code),
            ("parent/child.rs", "pub struct C(super::P);"),
        ])
    };
    assert_eq!(with_parent("mod child; struct P;"), [""; 0]);
    assert_eq!(with_parent("mod child; struct P(Box<child::C>);"), ["parent/child.rs parent/mod.rs"]);
}

#[test]
fn a_long_cycle_is_reported_in_order_and_without_the_files_that_re_export() {
    let found = cycles(&[
        ("lib.rs", "mod a; mod b; mod group; mod outside; pub use group::*;"),
        ("a.rs", "pub struct A(crate::C);"),
        ("b.rs", "pub struct B(crate::a::A);"),
        ("group.rs", "mod c; pub use self::c::C;"),
        ("group/c.rs", "pub struct C(crate::b::B);"),
        ("outside.rs", "use crate::a::A;"),
    ]);
    assert_eq!(found, ["a.rs group/c.rs b.rs"]);
}
