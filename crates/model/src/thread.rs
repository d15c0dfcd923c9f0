//! Platform threads and virtual threads.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The kernel's thread id, or 0 for a virtual thread that is not mounted.
    pub tid: u32,
    pub name: Box<str>,
    /// `Thread.getId()`, for a Java thread.
    pub java_id: Option<u64>,
    /// The virtual thread that the samples belong to. The other fields then describe its carrier thread.
    pub carried: Option<VirtualThread>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VirtualThread {
    pub id: u64,
    pub name: Box<str>,
}

impl Thread {
    pub fn new(tid: u32, name: &str, java_id: Option<u64>) -> Self {
        Self { tid, name: name.into(), java_id, carried: None }
    }

    pub fn unmounted(thread: VirtualThread) -> Self {
        Self { carried: Some(thread), ..Self::new(0, "", None) }
    }

    pub fn text_len(&self) -> usize {
        self.name.len() + self.carried.as_ref().map_or(0, |carried| carried.name.len())
    }
}
