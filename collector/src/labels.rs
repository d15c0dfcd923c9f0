//! Interns the sets of labels that samples carry.

use foldhash::HashMap;
use jvmprof_model::{Event, Labels, LabelsId, Sink, footprint};
use jvmprof_sampler::labels::PADDING;

#[derive(Default)]
pub(crate) struct LabelTable {
    /// The key is the labels' bytes, as a record holds them.
    ids: HashMap<Box<[u8]>, LabelsId>,
    bytes: usize,
    last_id: u32,
}

impl LabelTable {
    pub fn id(&mut self, text: &[u8], sink: &mut impl Sink) -> Option<LabelsId> {
        text.first()?;
        self.ids.get(text).copied().or_else(|| {
            let unpadded: Vec<_> = text.iter().copied().filter(|&byte| byte != PADDING).collect();
            let mut words = unpadded.split(|&byte| byte == 0).map(String::from_utf8_lossy);
            let labels: Labels = std::iter::from_fn(|| words.next().zip(words.next())).collect();
            self.last_id = self.last_id.wrapping_add(1);
            sink.accept(Event::Labels(LabelsId(self.last_id), &labels));
            // A recording keeps a copy.
            self.bytes += 2 * labels.footprint();
            Some(*self.ids.entry(text.into()).or_insert(LabelsId(self.last_id)))
        })
    }

    pub fn end_chunk(&mut self) {
        (self.ids, self.bytes) = Default::default();
    }

    pub fn footprint(&self) -> usize {
        footprint::of_map(&self.ids) + self.bytes
    }
}
