//! One start tag of a compile log.

use std::borrow::Cow;
use std::time::Duration;

use quick_xml::escape::unescape;
use quick_xml::events::BytesStart;

use super::text::{seconds, unquoted};
use jvmprof_model::jit::{HIGHEST_TIER, Text, method_name, without_descriptor};

pub struct Element<'a>(pub BytesStart<'a>);

/// Splits `class method` at the space between the two. Either may have spaces of its own: Kotlin names the class of a
/// lambda after the method that it is in, and ends that name with `$` and a number.
fn split_class(path: &str) -> Option<(&str, &str)> {
    let last_package = path.rfind(['.', '/']).unwrap_or(0);
    let spaces = || path.match_indices(' ').map(|(at, _)| at).filter(|&at| at > last_package);
    let ends_numbered_class = |&at: &usize| {
        let stem = path[..at].trim_end_matches(|c: char| c.is_ascii_digit());
        stem.len() < at && stem.ends_with('$')
    };
    let at = spaces().find(ends_numbered_class).or_else(|| spaces().next())?;
    Some((&path[..at], &path[at + 1..]))
}

impl Element<'_> {
    fn raw(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        let mut all = self.0.attributes();
        all.with_checks(false).map_while(Result::ok).find(|it| it.key.0 == name.as_bytes()).map(|it| it.value)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let raw = self.raw(name)?;
        let text = String::from_utf8_lossy(&raw);
        let text = unescape(&text).ok()?;
        Some(if text.contains("\\u") { unquoted(&text) } else { text.into_owned() })
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.raw(name).is_some_and(|raw| *raw == *value.as_bytes())
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        str::from_utf8(&self.raw(name)?).ok()?.parse().ok()
    }

    /// The time since the JVM's start.
    pub fn stamp(&self) -> Option<Duration> {
        seconds(&self.text("stamp")?)
    }

    /// The compilation's tier, which the log omits for tier 4. The wrapper of a native method has no tier.
    pub fn tier(&self) -> Option<u8> {
        let tier = self.number("level").unwrap_or(HIGHEST_TIER);
        ((1..=HIGHEST_TIER).contains(&tier) && !self.is("compile_kind", "c2n")).then_some(tier)
    }

    /// The method, which the log writes as `java/lang/String hashCode ()I`.
    pub fn method(&self) -> Option<Text> {
        let text = self.text("method")?;
        let (path, descriptor) = text.split_at(without_descriptor(&text).len());
        let (class, name) = split_class(path.strip_suffix(' ')?)?;
        Some(method_name(class, name, descriptor))
    }
}
