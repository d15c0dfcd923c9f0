//! The methods, frames and stacks of a profile, each stored once.

use foldhash::HashMap;
use jvmprof_model::footprint::NAME_OVERHEAD;
use jvmprof_model::{Execution, Frame, Method, MethodId, MethodKind, Stack};

use super::detail::Detail;
use super::intern::{IndexSet, intern, set_footprint};
use crate::tree::{ROOT, Tree};

const TRUNCATED: MethodId = MethodId(0);
const RECENT_FRAMES: usize = 1 << 12;

/// What the table knows of the event stream's ids. It is valid until the chunk ends.
#[derive(Clone, Default)]
struct StreamIds {
    /// The table's own id for each of the stream's methods. A method that found no room is missing.
    methods: HashMap<MethodId, MethodId>,
    /// A direct-mapped cache from frames to their indices, which saves most frames two hash lookups.
    recent_frames: Vec<Option<(Frame, u32)>>,
    /// The previous stack, root first: each frame as it is stored, with its node and that node's parent.
    last_path: Vec<(Frame, u32, u32)>,
}

#[derive(Clone)]
pub(super) struct StackTable {
    pub methods: IndexSet<Method>,
    /// The method of each frame is an index into `methods`.
    pub frames: IndexSet<Frame>,
    /// The value of each node is an index into `frames`.
    pub calls: Tree,
    /// The heap bytes of the methods' names.
    pub text_bytes: usize,
    ids: StreamIds,
}

impl StackTable {
    pub fn new() -> Self {
        let methods = [Method::bare(MethodKind::Label, "[truncated]")].into_iter().collect();
        let (frames, calls, text_bytes, ids) = Default::default();
        Self { methods, frames, calls, text_bytes, ids }
    }

    pub fn forget_stream_ids(&mut self) {
        self.ids = StreamIds::default();
    }

    pub fn table_sizes(&self) -> impl Iterator<Item = usize> {
        [set_footprint(&self.methods), set_footprint(&self.frames)].into_iter().chain(self.calls.footprints())
    }

    pub fn add_method(&mut self, id: MethodId, method: &Method, has_room: bool) {
        let known = self.methods.len();
        self.ids
            .methods
            .extend(intern(&mut self.methods, method, has_room).map(|index| (id, MethodId(index))));
        self.text_bytes += (self.methods.len() - known) * (method.text_len() + NAME_OVERHEAD);
    }

    /// The table's own id for a method of the stream.
    pub fn method_id(&self, in_stream: MethodId) -> Option<MethodId> {
        self.ids.methods.get(&in_stream).copied()
    }

    /// Returns the node of the stack's leaf, or `None` if the stack is new and there is no room for it.
    pub fn add_stack(&mut self, stack: &Stack, detail: Detail, has_room: bool) -> Option<u32> {
        let Detail { lines, bcis, tiers, .. } = detail;
        self.ids.recent_frames.resize(RECENT_FRAMES, None);
        let mut caller = ROOT;
        if stack.truncated {
            caller = self.calls.child(
                ROOT,
                intern(&mut self.frames, &Frame::of(TRUNCATED), has_room)?,
                has_room,
            )?;
        }
        for (height, frame) in stack.frames.iter().rev().enumerate() {
            let stored = Frame {
                method: frame.method,
                line: if lines { frame.line } else { 0 },
                bci: if bcis { frame.bci } else { 0 },
                execution: if tiers { frame.execution } else { Execution::Unknown },
            };
            match self.ids.last_path.get(height) {
                Some(&(last, node, parent)) if (last, parent) == (stored, caller) => {
                    caller = node;
                    continue;
                }
                _ => self.ids.last_path.truncate(height),
            }
            let slot = (stored.method.0 as usize + 251 * usize::from(stored.line)) % RECENT_FRAMES;
            let index = match self.ids.recent_frames[slot] {
                Some((recent, index)) if recent == stored => index,
                _ => {
                    let interned = Frame { method: *self.ids.methods.get(&frame.method)?, ..stored };
                    self.ids.recent_frames[slot]
                        .insert((stored, intern(&mut self.frames, &interned, has_room)?))
                        .1
                }
            };
            let node = self.calls.child(caller, index, has_room)?;
            self.ids.last_path.push((stored, node, std::mem::replace(&mut caller, node)));
        }
        Some(caller)
    }
}
