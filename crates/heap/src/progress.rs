//! Reports how far an analysis has got.

pub trait Progress: Sync {
    /// Begins a stage that has `total` bytes to read. The length of a stage whose total is 0 is unknown.
    fn begin(&self, stage: &'static str, total: u64);

    fn advance(&self, bytes: u64);
}

/// Reports nothing.
impl Progress for () {
    fn begin(&self, _: &'static str, _: u64) {}

    fn advance(&self, _: u64) {}
}
