//! The labels that a chunk's threads have, from one `jvmprof.Labels` event to the next.

use std::collections::BTreeSet;

use foldhash::HashMap;
use jvmprof_jfr::read::{Object, Value};
use jvmprof_options::Pattern;

use jvmprof_model::{Event, Labels, LabelsId, Sink};

/// Error messages list at most this many label keys.
const MAX_KEYS: usize = 64;

#[derive(Default)]
pub(super) struct ThreadLabels {
    /// The current labels by thread key, with their id once they have been defined in the stream.
    current: HashMap<u64, (Labels, Option<LabelsId>)>,
    last_id: u32,
}

impl ThreadLabels {
    /// Applies a `jvmprof.Labels` event, and adds its label keys to `keys`.
    pub fn change(&mut self, event: Object, keys: &mut BTreeSet<String>) -> Option<()> {
        let [Value::Array(names), Value::Array(values)] = ["keys", "values"].map(|field| event.get(field))
        else {
            return None;
        };
        let pairs = names.iter().zip(values.iter()).take(MAX_KEYS * 8);
        let labels: Labels = pairs.filter_map(|(key, value)| key.text().zip(value.text())).collect();
        let room = MAX_KEYS.saturating_sub(keys.len());
        keys.extend(labels.iter().take(room).map(|(key, _)| key.into()));
        self.current.insert(event.key("sampledThread")?, (labels, None));
        Some(())
    }

    pub fn match_all(&self, thread: Option<u64>, wanted: &[(String, Pattern)]) -> bool {
        wanted.is_empty()
            || thread
                .and_then(|key| self.current.get(&key))
                .is_some_and(|(labels, _)| labels.match_all(wanted))
    }

    pub fn id(&mut self, thread: Option<u64>, sink: &mut impl Sink) -> Option<LabelsId> {
        let (labels, id) = self.current.get_mut(&thread?).filter(|(labels, _)| !labels.is_empty())?;
        Some(*id.get_or_insert_with(|| {
            self.last_id += 1;
            sink.accept(Event::Labels(LabelsId(self.last_id), labels));
            LabelsId(self.last_id)
        }))
    }
}
