//! The view options, with the compiled patterns and the opened sources that a view needs.

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::Result;
use jvmprof_options::{Pattern, ViewOptions};
use jvmprof_views::View;
use regex_lite::Regex;

use super::sources::Sources;
use crate::cli::whole_frame_regex;
use crate::console;

pub struct ViewContext<'a> {
    pub view_options: &'a ViewOptions,
    include: Vec<Regex>,
    exclude: Vec<Regex>,
    sources: Option<Sources>,
}

/// Whether any pattern matches `name`. A pattern may have dots or slashes in class names.
fn matches_any(patterns: &[Regex], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        let slashed =
            name.rsplit_once('.').map(|(class, method)| format!("{}.{method}", class.replace('.', "/")));
        [name, &name.replace('/', "."), &slashed.unwrap_or_default()]
            .iter()
            .any(|name| pattern.is_match(name))
    })
}

impl<'a> ViewContext<'a> {
    pub fn new(view_options: &'a ViewOptions, sources: &[PathBuf]) -> Result<Self> {
        let compile = |patterns: &[Pattern]| -> Result<_, _> {
            patterns.iter().map(|pattern| whole_frame_regex(&pattern.0)).collect()
        };
        let sources = (!sources.is_empty()).then(|| Sources::open(sources)).transpose()?;
        Ok(Self {
            view_options,
            include: compile(&view_options.include)?,
            exclude: compile(&view_options.exclude)?,
            sources,
        })
    }

    /// Calls `work` with the view, and then warns if `--source` had no file that the view asked for.
    pub fn with_view<R>(&self, work: impl FnOnce(View) -> R) -> R {
        let matcher = |name: &str| (matches_any(&self.include, name), matches_any(&self.exclude, name));
        // Whether any source file was found, or `None` until the view asks for one.
        let has_found = Cell::new(None);
        let source_of = |class: &str| {
            let source = self.sources.as_ref()?.of(class);
            has_found.set(has_found.get().max(Some(source.is_some())));
            source
        };
        let outcome = work(View {
            options: self.view_options.clone(),
            matcher: Some(&matcher),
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
