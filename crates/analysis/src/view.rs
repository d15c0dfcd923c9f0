//! The view options, with what only their caller can supply.

use jvmprof_options::Shape;

/// Says whether a frame is one that is asked for, and whether it is one that is refused.
pub type Matcher<'a> = &'a dyn Fn(&str) -> (bool, bool);

/// Gives the source file of a class, which is spelled as the JVM does.
pub type Sources<'a> = &'a dyn Fn(&str) -> Option<String>;

/// How a profile is shown.
#[derive(Clone)]
pub struct View<'a> {
    pub shape: Shape,
    /// It takes the place of the shape's patterns, which then only say whether there are any.
    pub matcher: Option<Matcher<'a>>,
    pub sources: Option<Sources<'a>>,
}

impl From<&Shape> for View<'_> {
    fn from(shape: &Shape) -> Self {
        Self { shape: shape.clone(), matcher: None, sources: None }
    }
}
