//! The words for a path of references, and for the holder that it leads through.

use jvmprof_analysis::heap::{Link, Path, Step, Target};
use jvmprof_model::printable;

use crate::names::without_package;

/// Text for people cuts a longer name short.
const MAX_NAME_BYTES: usize = 200;
/// A static field that is further from the holder is usually a framework's, and is left to the path.
const MAX_STEPS_TO_ANCHOR: usize = 3;

/// How the names of classes, fields and threads are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    /// Whole, for programs.
    Exact,
    Qualified,
    WithoutPackage,
}

impl Names {
    fn text(self, name: &str) -> String {
        let end = (0..=name.len().min(MAX_NAME_BYTES)).rfind(|&end| name.is_char_boundary(end)).unwrap_or(0);
        match self {
            Self::Exact => name.into(),
            _ => printable(&name[..end]) + if end < name.len() { "…" } else { "" },
        }
    }

    pub fn class(self, name: &str) -> String {
        self.text(if self == Self::WithoutPackage { without_package(name) } else { name })
    }

    /// Returns `None` for the link to a root.
    fn link(self, link: &Link) -> Option<String> {
        Some(match link {
            Link::Root => return None,
            Link::Field { class, name } => format!("{}.{}", self.class(class), self.text(name)),
            Link::Static { class, name } => format!("static {}.{}", self.class(class), self.text(name)),
            Link::Element => "element".into(),
            Link::Key => "key".into(),
            Link::Value => "value".into(),
            Link::ThreadLocal(key) => match key.as_deref() {
                Some(Link::Field { class, name } | Link::Static { class, name }) => {
                    format!("thread-local {}.{}", self.class(class), self.text(name))
                }
                _ => "thread-local".into(),
            },
            Link::StaleThreadLocal => "stale thread-local".into(),
            Link::Local => "local variable".into(),
            Link::Implicit(what) => format!("its {what}"),
        })
    }

    fn target(self, target: &Target) -> String {
        match target {
            Target::Instance(class) | Target::Frame(class) => self.class(class),
            Target::Class(class) => format!("class {}", self.class(class)),
            Target::Thread(name) if name.is_empty() => "thread (unnamed)".into(),
            Target::Thread(name) => format!("thread \"{}\"", self.text(name)),
            Target::Heading(heading) => format!("[{heading}]"),
        }
    }

    /// A step as in `static Registry.sessions (HashMap)`.
    pub fn step(self, Step { link, target }: &Step) -> String {
        match (self.link(link), target) {
            (Some(link), Target::Class(class)) => format!("{link} (class {})", self.class(class)),
            (Some(link), target) => format!("{link} ({})", self.target(target)),
            (None, target) => self.target(target),
        }
    }

    pub fn steps(self, path: &Path) -> Vec<String> {
        path.0.iter().map(|step| self.step(step)).collect()
    }

    /// The step at `index` as the subject of a sentence.
    fn subject(self, Path(steps): &Path, index: usize) -> String {
        let before = |distance: usize| index.checked_sub(distance).map(|index| &steps[index].target);
        let Step { link, target } = &steps[index];
        let thread =
            steps.first().filter(|step| matches!(step.target, Target::Thread(_))).map(|step| self.step(step));
        let in_thread = thread.map_or(String::new(), |thread| format!(" in {thread}"));
        match (link, before(1)) {
            (Link::Root, Some(Target::Heading(heading))) => format!("a {heading}"),
            (Link::Root, root) => self.target(root.unwrap_or(target)),
            (Link::Local, Some(frame)) => format!("a local variable of {}{in_thread}", self.target(frame)),
            (Link::ThreadLocal(_) | Link::StaleThreadLocal, _) => {
                self.link(link).unwrap_or_default() + &in_thread
            }
            _ => self.link(link).unwrap_or_default(),
        }
    }

    /// What follows "held by", as in `static Registry.sessions (a HashMap)`.
    pub fn holder(self, path: &Path) -> String {
        let (holder, anchor) = (path.holder(), path.anchor());
        let mut text = self.subject(path, holder);
        if let (Target::Instance(class), true) = (&path.0[holder].target, holder + 1 < path.0.len()) {
            let class = self.class(class);
            text += &format!(
                " ({} {class})",
                if class.starts_with(['A', 'E', 'I', 'O', 'i']) { "an" } else { "a" }
            );
        }
        if (1..=MAX_STEPS_TO_ANCHOR).contains(&(holder - anchor)) {
            text += &format!(", under {}", self.subject(path, anchor));
        }
        text
    }
}

/// A step as a frame of a flame graph. The class comes first, so that a narrow box can drop its package.
pub fn frame(Step { link, target }: &Step) -> String {
    let object = Names::Qualified.target(target);
    match (link, Names::WithoutPackage.link(link)) {
        (Link::Field { .. } | Link::Static { .. }, Some(field)) => format!("{object} in {field}"),
        (Link::Element | Link::Value, _) | (_, None) => object,
        (_, Some(role)) => format!("{object} as {role}"),
    }
}
