//! The methods, frames and stacks of a profile, each stored once.

use foldhash::HashMap;
use jvmprof_model::footprint::NAME_OVERHEAD;
use jvmprof_model::{Execution, Frame, Method, MethodId, MethodKind, Stack};

use super::detail::Detail;
use super::intern::{IndexSet, intern, set_footprint};
use crate::tree::{ROOT, Tree};

const TRUNCATED: MethodId = MethodId(0);
const RECENT_FRAMES: usize = 1 << 13;

/// A frame of the stream with only the details that the profile keeps, as two numbers that are quick to compare.
#[derive(Clone, Copy, PartialEq)]
struct FrameKey {
    method_line_bci: u64,
    execution: u16,
}

impl FrameKey {
    const NONE: Self = Self { method_line_bci: 0, execution: u16::MAX };

    #[inline]
    fn of(frame: Frame) -> Self {
        let (kind, tier) = match frame.execution {
            Execution::Unknown => (0, 0),
            Execution::Interpreted => (1, 0),
            Execution::Compiled { tier } => (2, tier),
            Execution::Inlined { tier } => (3, tier),
            Execution::CompiledByC1 => (4, 0),
            Execution::CompiledAtAnyTier => (5, 0),
            Execution::InlinedAtAnyTier => (6, 0),
        };
        Self {
            method_line_bci: u64::from(frame.method.0)
                | u64::from(frame.line) << 32
                | u64::from(frame.bci) << 48,
            execution: u16::from_le_bytes([kind, tier]),
        }
    }
}

/// What the table knows of the event stream's ids. It is valid until the chunk ends.
#[derive(Clone, Default)]
struct StreamIds {
    /// The table's own id for each of the stream's methods. A method that found no room is missing.
    methods: HashMap<MethodId, MethodId>,
    /// A direct-mapped cache from frames to their indices, which saves most frames two hash lookups.
    recent_frames: Vec<(FrameKey, u32)>,
    /// The previous stack, root first: each frame with its node.
    last_path: Vec<(FrameKey, u32)>,
    was_truncated: bool,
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
        self.ids.recent_frames.resize(RECENT_FRAMES, (FrameKey::NONE, 0));
        let mut caller = ROOT;
        if stack.truncated {
            caller = self.calls.child(
                ROOT,
                intern(&mut self.frames, &Frame::of(TRUNCATED), has_room)?,
                has_room,
            )?;
        }
        let stored = |frame: &Frame| Frame {
            method: frame.method,
            line: if lines { frame.line } else { 0 },
            bci: if bcis { frame.bci } else { 0 },
            execution: if tiers { frame.execution } else { Execution::Unknown },
        };
        let StreamIds { methods, recent_frames, last_path, was_truncated } = &mut self.ids;
        if std::mem::replace(was_truncated, stack.truncated) != stack.truncated {
            last_path.clear();
        }
        let pairs = stack.frames.iter().rev().zip(&*last_path);
        last_path
            .truncate(pairs.take_while(|(frame, (last, _))| FrameKey::of(stored(frame)) == *last).count());
        caller = last_path.last().map_or(caller, |&(_, node)| node);
        for frame in stack.frames.iter().rev().skip(last_path.len()) {
            let (key, line) = (FrameKey::of(stored(frame)), stored(frame).line);
            let recent =
                &mut recent_frames[(frame.method.0 as usize + 251 * usize::from(line)) % RECENT_FRAMES];
            if recent.0 != key {
                let interned = Frame { method: *methods.get(&frame.method)?, ..stored(frame) };
                *recent = (key, intern(&mut self.frames, &interned, has_room)?);
            }
            caller = self.calls.child(caller, recent.1, has_room)?;
            last_path.push((key, caller));
        }
        Some(caller)
    }
}
