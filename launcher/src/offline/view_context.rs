//! The view options, with the compiled patterns and the opened sources that a view needs.

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::Result;
use jvmprof_options::ViewOptions;
use jvmprof_views::View;

use super::frame_patterns::FramePatterns;
use super::sources::Sources;
use crate::console;

pub struct ViewContext<'a> {
    pub view_options: &'a ViewOptions,
    patterns: FramePatterns,
    sources: Option<Sources>,
}

impl<'a> ViewContext<'a> {
    pub fn new(view_options: &'a ViewOptions, sources: &[PathBuf]) -> Result<Self> {
        let sources = (!sources.is_empty()).then(|| Sources::open(sources)).transpose()?;
        Ok(Self { view_options, patterns: FramePatterns::of(view_options)?, sources })
    }

    /// Calls `work` with the view, and then warns of a pattern or a `--source` that matched nothing.
    pub fn with_view<R>(&self, work: impl FnOnce(View) -> R) -> R {
        let matcher = |name: &str| self.patterns.test(name);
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
        self.patterns.take_warnings().iter().for_each(|warning| console::error(warning));
        if has_found.get() == Some(false) {
            console::error(
                "--source has no file for any class in the profile; each file must be in the folders of its package, as in \
                 com/acme/Shop.java",
            );
        }
        outcome
    }
}
