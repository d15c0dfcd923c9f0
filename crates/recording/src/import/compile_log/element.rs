//! One start tag of a compile log.

use std::borrow::Cow;
use std::time::Duration;

use quick_xml::escape::unescape;
use quick_xml::events::BytesStart;

use jvmprof_model::jit::{HIGHEST_TIER, Text, method_name};

pub struct Element<'a>(pub BytesStart<'a>);

/// HotSpot writes each UTF-16 unit of a name that is not ASCII as `\uXXXX`.
fn unquoted(text: &str) -> String {
    let mut parts = text.split("\\u");
    let mut units: Vec<_> = parts.next().unwrap_or_default().encode_utf16().collect();
    for part in parts {
        let unit = part
            .split_at_checked(4)
            .and_then(|(digits, rest)| Some((u16::from_str_radix(digits, 16).ok()?, rest)));
        units.extend(unit.map_or("\\u".encode_utf16().collect(), |(unit, _)| vec![unit]));
        units.extend(unit.map_or(part, |(_, rest)| rest).encode_utf16());
    }
    String::from_utf16_lossy(&units)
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

    /// The time since the JVM's start. The decimal mark in the log depends on the JVM's locale.
    pub fn stamp(&self) -> Option<Duration> {
        let seconds: f64 = self.text("stamp")?.replace(',', ".").parse().ok()?;
        (seconds >= 0.0).then(|| Duration::from_millis((seconds * 1000.0).round() as u64))
    }

    /// The compilation's tier, which the log omits for tier 4. The wrapper of a native method has no tier.
    pub fn tier(&self) -> Option<u8> {
        let tier = self.number("level").unwrap_or(HIGHEST_TIER);
        ((1..=HIGHEST_TIER).contains(&tier) && !self.is("compile_kind", "c2n")).then_some(tier)
    }

    /// The method, which the log writes as `java/lang/String hashCode ()I`.
    pub fn method(&self) -> Option<Text> {
        let text = self.text("method")?;
        let (path, descriptor) = text.rsplit_once(" (")?;
        let (class, name) = path.split_once(' ')?;
        Some(method_name(class, name, &format!("({descriptor}")))
    }
}
