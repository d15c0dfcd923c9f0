//! The view options, with the two callbacks that only the launcher supplies.

use jvmprof_options::ViewOptions;

/// Says whether a frame's name matches an include pattern, and whether it matches an exclude pattern.
pub type Matcher<'a> = &'a dyn Fn(&str) -> (bool, bool);

/// Returns the source file of a class, whose name is in the JVM's internal form.
pub type Sources<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The view options under which a profile is analysed and written.
#[derive(Clone)]
pub struct View<'a> {
    pub options: ViewOptions,
    /// Replaces the matching of the options' glob patterns, which then only say whether there is a filter.
    pub matcher: Option<Matcher<'a>>,
    pub sources: Option<Sources<'a>>,
}

impl From<&ViewOptions> for View<'_> {
    fn from(view_options: &ViewOptions) -> Self {
        Self { options: view_options.clone(), matcher: None, sources: None }
    }
}
