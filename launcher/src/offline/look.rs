//! From the flags to the view that they ask for.

use std::cell::Cell;

use anyhow::Result;
use jvmprof_options::{Pattern, Shape};
use jvmprof_views::View;
use regex_lite::Regex;

use super::sources::Sources;
use crate::cli::offline::{Choice, Page, Spelling};
use crate::console;

pub struct Look<'a> {
    pub choice: &'a Choice,
    pub shape: Shape,
    highlight: Option<&'a str>,
    sources: Option<Sources>,
}

/// A pattern may spell classes either way.
fn matches_any(patterns: &[Regex], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        let slashed =
            name.rsplit_once('.').map(|(class, method)| format!("{}.{method}", class.replace('.', "/")));
        [name, &name.replace('/', "."), &slashed.unwrap_or_default()]
            .iter()
            .any(|name| pattern.is_match(name))
    })
}

impl<'a> Look<'a> {
    pub fn new(choice: &'a Choice, spelling: &Spelling) -> Self {
        let Spelling { threads, total, lines, bci, simple, norm, dot, sig, ann, lib, reverse, skip } =
            *spelling;
        let [include, exclude] = [&choice.include, &choice.exclude]
            .map(|all| all.iter().map(|one| Pattern(one.to_string())).collect());
        let spelled = Shape {
            simple,
            dotted: dot,
            normalize: norm,
            signatures: sig,
            annotate: ann,
            libraries: lib,
            groups: choice.by.clone(),
            ..Shape::default()
        };
        let shape = Shape { threads, lines, bcis: bci, skip, total, reverse, include, exclude, ..spelled };
        Self { choice, shape, highlight: None, sources: None }
    }

    pub fn with_page(self, page: &'a Page) -> Result<Self> {
        let shape = Shape {
            title: page.title.clone(),
            least_share: page.minwidth.unwrap_or(0.0),
            inverted: page.inverted,
            ..self.shape
        };
        let sources = (!page.source.is_empty()).then(|| Sources::open(&page.source)).transpose()?;
        Ok(Self { shape, highlight: page.highlight.as_deref(), sources, ..self })
    }

    pub fn with_view<R>(&self, work: impl FnOnce(View) -> R) -> R {
        let matcher =
            |name: &str| (matches_any(&self.choice.include, name), matches_any(&self.choice.exclude, name));
        // `None` until a source is asked for.
        let has_found = Cell::new(None);
        let source_of = |class: &str| {
            let source = self.sources.as_ref()?.of(class);
            has_found.set(has_found.get().max(Some(source.is_some())));
            source
        };
        let outcome = work(View {
            shape: self.shape.clone(),
            matcher: Some(&matcher),
            highlight: self.highlight,
            sources: Some(&source_of),
        });
        if has_found.get() == Some(false) {
            console::error(
                "--source has the file of no class in the profile; a file must lie in the folders of its package",
            );
        }
        outcome
    }
}
