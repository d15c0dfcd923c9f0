//! The view options, with the compiled patterns, the opened sources and the annotated code that a view needs.

use std::cell::Cell;

use anyhow::Result;
use jvmprof_analysis::Profile;
use jvmprof_analysis::code::Annotation;
use jvmprof_options::ViewOptions;
use jvmprof_views::View;

use super::frame_patterns::FramePatterns;
use super::sources::Sources;
use crate::cli::offline::SourceFlags;
use crate::console;

pub struct ViewContext<'a> {
    pub view_options: &'a ViewOptions,
    patterns: FramePatterns,
    /// `None` under `--no-source`.
    sources: Option<Sources>,
    /// Whether `--source` was given, and has not been warned of.
    has_named_sources: Cell<bool>,
    /// Whether any source file was found, or `None` until one is asked for.
    has_found_source: Cell<Option<bool>>,
    annotation: Option<Annotation>,
}

impl<'a> ViewContext<'a> {
    pub fn new(view_options: &'a ViewOptions, flags: &SourceFlags) -> Result<Self> {
        Ok(Self {
            view_options,
            sources: (!flags.no_source).then(|| Sources::open(&flags.source)).transpose()?,
            patterns: FramePatterns::of(view_options)?,
            has_named_sources: Cell::new(!flags.source.is_empty()),
            has_found_source: Cell::new(None),
            annotation: None,
        })
    }

    fn source_of(&self, class: &str) -> Option<String> {
        let source = self.sources.as_ref()?.of(class);
        self.has_found_source.set(self.has_found_source.get().max(Some(source.is_some())));
        source
    }

    /// If the profile has code, looks for its sources and lists it, for the views that follow.
    pub fn annotate(&mut self, profile: &Profile, pattern: Option<&str>) {
        if profile.code.event.is_some() {
            self.sources.iter_mut().for_each(|sources| sources.discover(&profile.code));
            let annotation =
                jvmprof_annotate::annotate(profile, pattern, Some(&|class| self.source_of(class)));
            self.annotation = annotation;
        }
    }

    pub fn annotation(&self) -> Option<&Annotation> {
        self.annotation.as_ref()
    }

    pub fn warn_of_unused_sources(&self) {
        if self.has_found_source.get() == Some(false) && self.has_named_sources.take() {
            console::error(
                "--source has no file for any class in the profile; each file must be in the folders of its package, as in \
                 com/acme/Shop.java",
            );
        }
    }

    /// Calls `work` with the view, and then warns of a pattern or a `--source` that matched nothing.
    pub fn with_view<R>(&self, work: impl FnOnce(View) -> R) -> R {
        let outcome = work(View {
            options: self.view_options.clone(),
            matcher: Some(&|name| self.patterns.test(name)),
            sources: Some(&|class| self.source_of(class)),
            code: self.annotation(),
            is_parallel: true,
        });
        self.patterns.take_warnings().iter().for_each(|warning| console::error(warning));
        self.warn_of_unused_sources();
        outcome
    }
}
