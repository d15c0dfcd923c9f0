//! The counters that HotSpot publishes in `/tmp/hsperfdata_<user>/<pid>`, unless it is told not to.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use jvmprof_control::counters;

use super::{Directory, Process, path_of};

/// The JVM's own limit on `PerfDataMemorySize`.
const MAX_PERF_DATA_BYTES: u64 = 2 << 20;

#[derive(Default)]
pub struct PerfData(HashMap<String, Vec<u8>>);

impl PerfData {
    pub fn of(process: &Process) -> Option<Self> {
        let tmp = Directory::root_of(process).ok()?.resolve("/tmp").ok()?;
        // A killed JVM leaves its file behind, and a later JVM may have the same pid. The live file is the one that the
        // process has mapped.
        let maps = process.text("maps").ok()?;
        let suffix = format!("/{}", process.own_pid);
        let user = maps.lines().find_map(|line| line.strip_suffix(&suffix)?.rsplit_once("/hsperfdata_"))?.1;
        let folder = tmp.child(&format!("hsperfdata_{}", user.split('/').next()?)).ok()?;
        let (handle, metadata) = folder.inspect(&suffix[1..]).ok()?;
        let file = (metadata.is_file() && metadata.uid() == process.uid)
            .then(|| File::open(path_of(&handle)))?
            .ok()?;
        let mut bytes = Vec::new();
        file.take(MAX_PERF_DATA_BYTES).read_to_end(&mut bytes).ok()?;
        Self::parse(&bytes)
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        Some(Self(counters::all(bytes)?.map(|(name, value)| (until_nul(name), value.into())).collect()))
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| until_nul(value)).filter(|text| !text.is_empty())
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.first_chunk().copied().map(u64::from_ne_bytes)
    }

    /// The sum over the heap's spaces of the counter `used` or `capacity`.
    pub fn heap_bytes(&self, counter: &str) -> u64 {
        let of_space =
            |index| self.number(&format!("sun.gc.generation.{}.space.{}.{counter}", index / 3, index % 3));
        (0..6).filter_map(of_space).fold(0, u64::saturating_add)
    }

    pub fn has_started(&self) -> bool {
        self.0.get("sun.rt.createVmEndTime").is_some_and(|time| time.iter().any(|&byte| byte != 0))
    }

    pub fn forbids_attach(&self) -> bool {
        self.text("sun.rt.jvmCapabilities").is_some_and(|bits| bits.starts_with('0'))
    }
}

fn until_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(counters::until_nul(bytes)).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn file(name: &str, value: &str) -> Vec<u8> {
        let words =
            |words: &[usize]| words.iter().flat_map(|&word| (word as u32).to_ne_bytes()).collect::<Vec<_>>();
        let entry = words(&[22 + name.len() + value.len(), 20, 0, 0, 21 + name.len()]);
        [
            &[0xca, 0xfe, 0xc0, 0xc0][..],
            &words(&[0, 0, 0, 0, 0, 32, 1]),
            &entry,
            name.as_bytes(),
            &[0],
            value.as_bytes(),
            &[0],
        ]
        .concat()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

        #[test]
        fn a_counter_reads_back_and_damage_makes_no_more_of_them(name in "[a-z.]{1,9}", value in "\\PC{1,9}", at: prop::sample::Index, byte: u8) {
            let mut bytes = file(&name, &value);
            prop_assert_eq!(PerfData::parse(&bytes).unwrap().text(&name), Some(value));
            *at.get_mut(&mut bytes) = byte;
            prop_assert!(PerfData::parse(&bytes).is_none_or(|counters| counters.0.len() <= 1));
        }
    }
}
