//! The key-value pairs with which the application labels a thread's work, such as `endpoint=/orders`.

use jvmprof_options::Pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelsId(pub u32);

/// A set of labels, sorted by key. No key occurs twice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Vec<(Box<str>, Box<str>)>);

/// If a key occurs twice, the later value wins.
impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let sorted: std::collections::BTreeMap<_, _> =
            pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self(sorted.into_iter().collect())
    }
}

impl Labels {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|pair| pair.0 == key).map(|pair| pair.1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn footprint(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.len() + crate::footprint::NAME_OVERHEAD).sum()
    }

    /// Whether each key of `wanted` has a value that matches one of its patterns.
    pub fn match_all(&self, wanted: &[(String, Pattern)]) -> bool {
        wanted.iter().all(|(key, _)| {
            let mut patterns = wanted.iter().filter(|other| other.0 == *key);
            self.get(key).is_some_and(|value| patterns.any(|(_, pattern)| pattern.matches(value)))
        })
    }
}
