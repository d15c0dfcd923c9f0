//! Defines a chunk's methods, stacks and threads in the event stream when a sample first needs them.

use foldhash::HashMap;
use jvmprof_jfr::read::{Chunk, FieldType, KeyMap, Object, RowReader, Value};

use jvmprof_model::{
    Event, Execution, Frame, Method, MethodId, MethodKind, Sink, Stack, StackId, Thread, ThreadId,
    VirtualThread,
};

/// The names that jvmprof and async-profiler give to frames that could not be walked.
const WALK_FAILURES: [&str; 12] = [
    "unknown_Java",
    "unknown_native",
    "signal_blocked",
    "missing_stack",
    "missing_method",
    "not_walkable_Java",
    "not_walkable_not_Java",
    "unknown_not_Java",
    "GC_active",
    "deoptimization",
    "break_",
    "skipped",
];
/// These descriptors mark native and kernel functions.
const NATIVE_DESCRIPTOR: &str = "()L;";
const KERNEL_DESCRIPTOR: &str = "(Lk;)L;";
/// The size of the cache of frame types. Their keys are small numbers, and no producer has this many.
const FRAME_TYPES: usize = 16;

pub(super) fn is_walk_failure(method: &Method) -> bool {
    method.kind != MethodKind::Java
        && WALK_FAILURES.iter().any(|failure| method.name.trim_start_matches('[').starts_with(failure))
        && !method.name.contains("::")
}

#[derive(Clone, Copy)]
pub(super) struct KnownStack {
    pub id: StackId,
    pub is_broken: bool,
    pub leaf: MethodId,
}

#[derive(Clone, Copy, PartialEq)]
enum FrameType {
    Java(Execution),
    Cpp,
    Other,
}

/// Ids count from 1 in each chunk.
#[derive(Default)]
pub(super) struct Constants<'a> {
    last_id: u32,
    /// The methods by their key, each with whether it is Java code and whether it marks a failed walk.
    methods: KeyMap<(MethodId, bool, bool)>,
    frame_types: [Option<(u64, FrameType)>; FRAME_TYPES],
    /// The stacks by their key. All missing stacks share `missing_stack`.
    stacks: KeyMap<KnownStack>,
    missing_stack: Option<KnownStack>,
    /// The stacks of the JDK's traced calls, by the keys of the caller's stack and of the called method.
    calls: HashMap<[Option<u64>; 2], KnownStack>,
    /// The threads and the classes by their identity in the chunk, with `None` for a missing one.
    threads: HashMap<Option<u32>, ThreadId>,
    classes: HashMap<Option<u32>, MethodId>,
    rows: RowReader<'a>,
    /// The frames that `rows` has read last, and the height above their root of the lowest that marks a failed walk.
    last_frames: Vec<Frame>,
    last_failure: Option<usize>,
    stack: Stack,
    /// Whether C1's code has a frame type of its own.
    distinguishes_c1: bool,
    /// The `jvmprof.StackTiers` events, by the identity of their stacks.
    tiers: HashMap<u32, Object<'a>>,
}

pub(super) fn class_name(class: Object) -> String {
    // The JDK's recorder writes a hidden class with `+` and appends its hash code.
    class.text("name").unwrap_or_default().replace("+0x", ".0x")
}

/// Whether damage has taken the method's class, name or descriptor. The rest would read as another method.
fn is_incomplete(method: Object) -> bool {
    let has_lost = |object: Object, field| {
        object.key(field).is_some_and(|key| key != 0) && matches!(object.get(field), Value::Null)
    };
    ["type", "name", "descriptor"].into_iter().any(|field| has_lost(method, field))
        || method.get("type").object().is_some_and(|class| has_lost(class, "name"))
}

fn method_of(method: Object, frame_type: FrameType) -> Method {
    let owner = method.get("type").object().map(class_name).unwrap_or_default();
    let [name, signature] = ["name", "descriptor"].map(|field| method.text(field).unwrap_or_default());
    let kind = match (&*signature, frame_type) {
        (KERNEL_DESCRIPTOR, _) => return Method::bare(MethodKind::Kernel, name.trim_end_matches("_[k]")),
        (NATIVE_DESCRIPTOR, FrameType::Java(Execution::InlinedAtAnyTier)) => MethodKind::Class,
        (NATIVE_DESCRIPTOR, FrameType::Cpp) => MethodKind::Mangled,
        (NATIVE_DESCRIPTOR, _) if name.starts_with('[') => MethodKind::Label,
        (NATIVE_DESCRIPTOR, _) if name.starts_with("CPU-") => {
            return Method::bare(MethodKind::Label, &format!("[{name}]"));
        }
        (NATIVE_DESCRIPTOR, _) => MethodKind::Native,
        _ if owner.is_empty() => MethodKind::Native,
        _ => {
            let modifiers = method.integer("modifiers").unwrap_or(0) as u16;
            return Method {
                kind: MethodKind::Java,
                owner: owner.into(),
                name: name.into(),
                signature: signature.into(),
                modifiers,
            };
        }
    };
    Method { owner: owner.into(), ..Method::bare(kind, &name) }
}

impl<'a> Constants<'a> {
    pub fn of(chunk: &'a Chunk, wants_tiers: bool) -> Self {
        let frame_types = chunk
            .types()
            .iter()
            .filter(|kind| kind.short_name() == "FrameType")
            .flat_map(|kind| chunk.constants(kind));
        let distinguishes_c1 =
            frame_types.filter_map(|(.., name)| name.text()).any(|name| name == "C1 compiled");
        let of_tiers = chunk.types().iter().position(|kind| wants_tiers && kind.name == "jvmprof.StackTiers");
        let events = of_tiers
            .into_iter()
            .flat_map(|index| chunk.events().filter(move |event| event.fields.kind.index == index));
        let tiers = events
            .filter_map(|event| Some((event.fields.get("stack").object()?.identity(), event.fields)))
            .collect();
        Self { distinguishes_c1, tiers, ..Self::default() }
    }

    fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn define_method(&mut self, method: &Method, sink: &mut impl Sink) -> MethodId {
        let id = MethodId(self.next_id());
        sink.accept(Event::Method(id, method));
        id
    }

    /// The method in a field of an event.
    pub fn method(&mut self, method: Object, sink: &mut impl Sink) -> MethodId {
        self.define_method(&method_of(method, FrameType::Other), sink)
    }

    #[inline(always)]
    fn frame_type(&mut self, chunk: &Chunk, field: &FieldType, key: u64) -> FrameType {
        match self.frame_types[key as usize % FRAME_TYPES] {
            Some((known_key, known)) if known_key == key => known,
            _ => self.read_frame_type(chunk, field, key),
        }
    }

    #[cold]
    fn read_frame_type(&mut self, chunk: &Chunk, field: &FieldType, key: u64) -> FrameType {
        let frame_type = match &*chunk.constant(field, key).text().unwrap_or_default() {
            "Interpreted" => FrameType::Java(Execution::Interpreted),
            "C1 compiled" => FrameType::Java(Execution::CompiledByC1),
            "JIT compiled" if self.distinguishes_c1 => FrameType::Java(Execution::Compiled { tier: 4 }),
            "JIT compiled" => FrameType::Java(Execution::CompiledAtAnyTier),
            "Inlined" => FrameType::Java(Execution::InlinedAtAnyTier),
            "C++" => FrameType::Cpp,
            _ => FrameType::Other,
        };
        self.frame_types[key as usize % FRAME_TYPES].insert((key, frame_type)).1
    }

    /// Fills `self.stack`, and says whether frames are missing.
    fn read_frames(&mut self, chunk: &Chunk, stack: Object<'a>, sink: &mut impl Sink) -> Option<bool> {
        let Value::Array(frames) = stack.get("frames") else { return None };
        let kind = frames.element_type();
        let (of_method, [line, bci, of_type]) = (
            kind.position("method")?,
            ["lineNumber", "bytecodeIndex", "type"].map(|name| kind.position(name)),
        );
        let (mut rows, mut failure) = (std::mem::take(&mut self.rows), None);
        let shared = rows.read(frames, |row| {
            let frame_type =
                of_type.map_or(FrameType::Other, |at| self.frame_type(chunk, &kind.fields[at], row[at]));
            let (method, is_java, has_failed) = self.methods.get(row[of_method]).unwrap_or_else(|| {
                let method = chunk
                    .constant(&kind.fields[of_method], row[of_method])
                    .object()
                    .filter(|&method| chunk.is_whole || !is_incomplete(method))
                    .map(|method| method_of(method, frame_type));
                let method = method
                    .filter(|method| !method.name.is_empty())
                    .unwrap_or_else(|| Method::bare(MethodKind::Label, "[missing_method]"));
                let known = (
                    self.define_method(&method, sink),
                    method.kind == MethodKind::Java,
                    is_walk_failure(&method),
                );
                self.methods.add(row[of_method], known)
            });
            let [line, bci] =
                [line, bci].map(|at| at.and_then(|at| u16::try_from(row[at]).ok()).unwrap_or(0));
            let execution = if let (FrameType::Java(execution), true) = (frame_type, is_java) {
                execution
            } else {
                Execution::Unknown
            };
            self.stack.frames.push(Frame { method, line, bci, execution });
            if has_failed {
                failure = Some(frames.len - self.stack.frames.len());
            }
        })?;
        self.rows = rows;
        self.stack.frames.extend_from_slice(&self.last_frames[self.last_frames.len() - shared..]);
        self.last_frames.clone_from(&self.stack.frames);
        self.last_failure = self.last_failure.filter(|&height| height < shared).or(failure);
        let tiers =
            self.tiers.get(&stack.identity()).and_then(|event| event.text("tiers")).unwrap_or_default();
        for (frame, digit) in self.stack.frames.iter_mut().zip(tiers.bytes()) {
            frame.execution = match (frame.execution, digit.wrapping_sub(b'0')) {
                (Execution::CompiledByC1 | Execution::Compiled { .. }, tier @ 0..=4) => {
                    Execution::Compiled { tier }
                }
                (Execution::InlinedAtAnyTier, tier @ 0..=4) => Execution::Inlined { tier },
                (execution, _) => execution,
            };
        }
        self.stack.truncated = matches!(stack.get("truncated"), Value::Boolean(true));
        Some(self.last_failure.is_some())
    }

    /// The stack of an event.
    pub fn stack(&mut self, chunk: &Chunk, event: Object<'a>, sink: &mut impl Sink) -> KnownStack {
        let key = event.key("stackTrace");
        if let Some(known) = key.and_then(|key| self.stacks.get(key)) {
            return known;
        }
        let stack = event.get("stackTrace").object();
        let known = self.missing_stack.filter(|_| stack.is_none());
        let known = known.unwrap_or_else(|| self.define_stack(chunk, stack, None, sink));
        if stack.is_none() {
            self.missing_stack = Some(known);
        }
        key.map_or(known, |key| self.stacks.add(key, known))
    }

    /// The stack of one of the JDK's `jdk.MethodTrace` events. The event's own stack ends at the caller, so the traced
    /// method is put on top.
    pub fn stack_of_call(&mut self, chunk: &Chunk, event: Object<'a>, sink: &mut impl Sink) -> KnownStack {
        let keys = ["stackTrace", "method"].map(|field| event.key(field));
        self.calls.get(&keys).copied().unwrap_or_else(|| {
            let callee = event.get("method").object().map(|method| self.method(method, sink));
            let known = self.define_stack(chunk, event.get("stackTrace").object(), callee, sink);
            *self.calls.entry(keys).or_insert(known)
        })
    }

    /// The stack of an event, with placeholder frames of these names above its root, outermost first.
    pub fn stack_under(
        &mut self,
        chunk: &Chunk,
        event: Object<'a>,
        roots: impl DoubleEndedIterator<Item = String>,
        sink: &mut impl Sink,
    ) -> KnownStack {
        let known = self.define_stack(chunk, event.get("stackTrace").object(), None, sink);
        for name in roots.rev() {
            let label = self.define_method(&Method::bare(MethodKind::Label, &name), sink);
            self.stack.frames.push(Frame::of(label));
        }
        sink.accept(Event::Stack(known.id, &self.stack));
        known
    }

    fn define_stack(
        &mut self,
        chunk: &Chunk,
        stack: Option<Object<'a>>,
        callee: Option<MethodId>,
        sink: &mut impl Sink,
    ) -> KnownStack {
        (self.stack.truncated, _) = (false, self.stack.frames.clear());
        let is_broken = stack.and_then(|stack| self.read_frames(chunk, stack, sink));
        if is_broken.is_none() {
            self.stack.frames.clear();
        }
        if self.stack.frames.is_empty() {
            let label = Method::bare(
                MethodKind::Label,
                if is_broken.is_some() { "[no_Java_frame]" } else { "[missing_stack]" },
            );
            let label = self.define_method(&label, sink);
            self.stack.frames.push(Frame::of(label));
        }
        self.stack.frames.splice(..0, callee.map(Frame::of));
        let known = KnownStack {
            id: StackId(self.next_id()),
            is_broken: is_broken != Some(false),
            leaf: self.stack.frames[0].method,
        };
        sink.accept(Event::Stack(known.id, &self.stack));
        known
    }

    pub fn class(&mut self, class: Option<Object>, sink: &mut impl Sink) -> MethodId {
        let key = class.map(Object::identity);
        self.classes.get(&key).copied().unwrap_or_else(|| {
            let method = class.map_or(Method::bare(MethodKind::Label, "[no_class]"), |class| {
                Method::class(&class_name(class))
            });
            let id = self.define_method(&method, sink);
            *self.classes.entry(key).or_insert(id)
        })
    }

    /// In jvmprof's own files, a thread whose OS name and Java name differ is a virtual thread on its carrier.
    pub fn thread(&mut self, thread: Option<Object>, is_ours: bool, sink: &mut impl Sink) -> ThreadId {
        let key = thread.map(Object::identity);
        if let Some(&id) = self.threads.get(&key) {
            return id;
        }
        let [os_name, java_name] =
            ["osName", "javaName"].map(|field| thread.and_then(|thread| thread.text(field)));
        let [tid, java_id] = ["osThreadId", "javaThreadId"]
            .map(|field| thread.and_then(|thread| thread.integer(field)).filter(|&id| id > 0));
        let is_virtual = thread.is_some_and(|thread| matches!(thread.get("virtual"), Value::Boolean(true)));
        let tid = tid.unwrap_or(0) as u32;
        let described = match (java_name, java_id) {
            (Some(name), Some(id)) if is_virtual || is_ours && Some(&name) != os_name.as_ref() => Thread {
                carried: Some(VirtualThread { id: id as u64, name: name.into() }),
                ..Thread::new(tid, &os_name.unwrap_or_default(), None)
            },
            (name, id) => Thread::new(tid, &name.or(os_name).unwrap_or_default(), id.map(|id| id as u64)),
        };
        let id = ThreadId(self.next_id());
        sink.accept(Event::Thread(id, &described));
        *self.threads.entry(key).or_insert(id)
    }
}
