//! What a recording knows about which classes are the application's own.

use std::collections::BTreeSet;

/// A recording keeps at most this many packages. They are only hints, and share a few prefixes.
const MAX_PACKAGES: usize = 256;

/// The evidence from which the application's packages are guessed. Names have dots, as in Java source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApplicationHints {
    pub main_class: Option<String>,
    /// The packages that were loaded from a class directory, from `BOOT-INF/classes` or `WEB-INF/classes`, or from the
    /// main class's jar. The unnamed package is the empty string.
    packages: BTreeSet<String>,
}

/// Whether `name` is the package or class `prefix`, or lies inside it. Either may have slashes in place of dots.
pub fn is_inside(name: &str, prefix: &str) -> bool {
    let dotted = |byte: u8| if byte == b'/' { b'.' } else { byte };
    name.len() >= prefix.len()
        && name.bytes().zip(prefix.bytes()).all(|(a, b)| dotted(a) == dotted(b))
        && matches!(name.as_bytes().get(prefix.len()), None | Some(b'.' | b'/' | b'$'))
}

/// The package of a class, or the empty string. The address after the name of a hidden class is not a part of it.
pub fn package_of(class: &str) -> &str {
    let outer = class.split(['$', '+']).next().unwrap_or(class);
    let outer =
        outer.find("0x").filter(|&at| outer[..at].ends_with(['/', '.'])).map_or(outer, |at| &outer[..at - 1]);
    outer.rfind(['/', '.']).map_or("", |end| &outer[..end])
}

impl ApplicationHints {
    pub fn packages(&self) -> impl Iterator<Item = &str> {
        self.packages.iter().map(String::as_str)
    }

    /// Adds a package, unless one that contains it is there already.
    pub fn add_package(&mut self, package: &str) {
        let contains =
            |outer: &str, inner: &str| outer == inner || !outer.is_empty() && is_inside(inner, outer);
        if !self.packages().any(|known| contains(known, package)) {
            self.packages.retain(|known| !contains(package, known));
            if self.packages.len() < MAX_PACKAGES {
                self.packages.insert(package.into());
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.main_class = self.main_class.take().or_else(|| other.main_class.clone());
        other.packages().for_each(|package| self.add_package(package));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_matches_whole_names_only() {
        assert!(
            is_inside("com/acme/Shop$Cart", "com.acme") && is_inside("com/acme/Shop$Cart", "com.acme.Shop")
        );
        assert!(!is_inside("com/acmeology/Shop", "com.acme") && !is_inside("com", "com.acme"));
    }

    #[test]
    fn hidden_classes_are_in_the_package_of_their_host() {
        for class in
            ["a/b/C", "a.b.C$$Lambda$1/791452441", "a/b/C$$Lambda.0x00007f", "a/b/C/0x0800", "a/b/C+0x08"]
        {
            assert_eq!(package_of(class).replace('/', "."), "a.b", "{class}");
        }
        assert_eq!(package_of("Main$$Lambda/0x08"), "");
    }

    #[test]
    fn only_the_outermost_packages_are_kept() {
        let mut hints = ApplicationHints::default();
        ["a.b.c", "", "a.bc", "a.b", "a.b.d"].into_iter().for_each(|package| hints.add_package(package));
        assert_eq!(Vec::from_iter(hints.packages()), ["", "a.b", "a.bc"]);
    }
}
