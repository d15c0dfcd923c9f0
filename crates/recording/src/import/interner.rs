//! Interns the strings of JIT events.

use foldhash::HashSet;
use jvmprof_model::jit::Text;

/// Keeps one shared copy of each string.
#[derive(Default)]
pub(super) struct Interner(HashSet<Text>);

impl Interner {
    pub fn of(&mut self, text: &str) -> Text {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let text = Text::from(text);
            self.0.insert(text.clone());
            text
        })
    }
}
