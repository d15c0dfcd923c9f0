//! The path of references from a GC root to an object. Class names are spelled as `Class.getName` does.

use std::sync::Arc;

use jvmprof_model::is_jdk_class;

type Name = Arc<str>;

/// How one object refers to the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// The target is a GC root, or is held by the root in the step before.
    Root,
    Field {
        class: Name,
        name: Name,
    },
    Static {
        class: Name,
        name: Name,
    },
    /// An element of an array or of a collection.
    Element,
    Key,
    Value,
    /// The value of a `ThreadLocal`, with the link to that. Where several thread-locals are merged, it has none.
    ThreadLocal(Option<Box<Link>>),
    /// The value of a `ThreadLocal` that has itself become unreachable.
    StaleThreadLocal,
    Local,
    /// A reference that the JVM keeps without a field, as from an object to its class.
    Implicit(&'static str),
}

/// What a link leads to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// An instance of this class. A collection of the JDK includes its nodes and arrays.
    Instance(Name),
    /// The class itself, which holds its static fields.
    Class(Name),
    Thread(Name),
    /// A stack frame, as `Class.method:line`.
    Frame(Name),
    /// A kind of GC root, or another heading in place of an object.
    Heading(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub link: Link,
    pub target: Target,
}

impl Step {
    pub fn heading(text: &'static str) -> Self {
        Self { link: Link::Root, target: Target::Heading(text) }
    }
}

/// The steps from a root on. The insides of the JDK's collections and the repetitions in a linked structure are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// The index of the last step that a developer can look up without the steps before it: a static field, a
    /// thread-local or a local variable. Failing that, it is the step to the root's object.
    pub fn anchor(&self) -> usize {
        let is_anchor = |step: &Step| {
            matches!(
                step.link,
                Link::Static { .. } | Link::ThreadLocal(_) | Link::StaleThreadLocal | Link::Local
            )
        };
        let is_object = |step: &Step| matches!(step.target, Target::Instance(_) | Target::Class(_));
        self.0.iter().rposition(is_anchor).or_else(|| self.0.iter().position(is_object)).unwrap_or(0)
    }

    /// The index of the step to blame: the last field after the anchor that is declared outside the JDK, or else the anchor.
    /// A root's own object says little, so after one the JDK's fields count too.
    pub fn holder(&self) -> usize {
        let anchor = self.anchor();
        let is_own = |step: &Step| matches!(&step.link, Link::Field { class, .. } if !is_jdk_class(class));
        let is_field =
            |step: &Step| self.0[anchor].link == Link::Root && matches!(step.link, Link::Field { .. });
        self.0.iter().rposition(is_own).or_else(|| self.0.iter().rposition(is_field)).unwrap_or(0).max(anchor)
    }
}
