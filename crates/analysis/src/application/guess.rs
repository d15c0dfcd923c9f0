//! Guesses the application's packages, and classifies methods by them.

use std::collections::{BTreeMap, BTreeSet};

use jvmprof_model::{ApplicationHints, Method, MethodKind, is_inside, is_jdk_class, package_of};
use jvmprof_options::ViewOptions;
use serde::Serialize;

use super::known_packages::{is_launcher, is_library, owner_parts};
use crate::profile::Profile;

/// Whose code a Java method is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeOwner {
    Application,
    Library,
    Jdk,
}

/// The evidence that the application's packages were taken from, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The user has named them with `--app`.
    Named,
    ClassLocations,
    MainClass,
    /// They belong neither to the JDK nor to a known library.
    Elimination,
}

/// The application's own packages. The field names are keys of `summary --json`.
#[derive(Clone, Debug, Serialize)]
pub struct Application {
    /// Dotted names, each with all its subpackages. The empty string is the unnamed package alone.
    pub packages: Vec<String>,
    pub basis: Basis,
}

/// The first `count` parts of a dotted name.
fn first_parts(name: &str, count: usize) -> &str {
    name.match_indices('.').nth(count - 1).map_or(name, |(end, _)| &name[..end])
}

fn owner_of(package: &str) -> &str {
    first_parts(package, owner_parts(package))
}

/// For each owner among `packages`, the innermost package that contains all of that owner's.
fn common_prefixes<'a>(packages: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut by_owner = BTreeMap::new();
    for package in packages {
        let prefix = by_owner.entry(owner_of(package)).or_insert(package);
        let shared = prefix.split('.').zip(package.split('.')).take_while(|(a, b)| a == b).count();
        *prefix = first_parts(prefix, shared);
    }
    by_owner.into_values().map(String::from).collect()
}

/// Whether a class is a lambda, a proxy or a part of a method handle. Its frames only forward calls.
pub(super) fn is_generated(class: &str) -> bool {
    ["java/lang/invoke/", "$$Lambda", "CGLIB$$", "$Proxy", "$HibernateProxy", "$ByteBuddy$", "_ClientProxy"]
        .iter()
        .any(|mark| class.contains(mark))
}

impl Application {
    pub fn of(profile: &Profile, options: &ViewOptions) -> Self {
        if options.application.is_empty() {
            return Self::guess(&profile.application_hints, profile.methods());
        }
        Self { packages: options.application.clone(), basis: Basis::Named }
    }

    pub(super) fn guess<'a>(hints: &ApplicationHints, methods: impl Iterator<Item = &'a Method>) -> Self {
        let methods: Vec<_> =
            methods.filter(|method| method.kind == MethodKind::Java && !method.is_in_jdk()).collect();
        let packages: BTreeSet<_> = methods.iter().map(|method| package_of(&method.owner)).collect();
        let sampled: Vec<_> = packages.into_iter().map(|package| package.replace('/', ".")).collect();
        let sampled = || sampled.iter().map(String::as_str).filter(|package| !is_launcher(package));

        let own: Vec<_> = hints.packages().filter(|package| !is_launcher(package)).collect();
        if !own.is_empty() {
            // The other modules of a project are in jars, like libraries, but they share its name.
            let projects: BTreeSet<_> =
                own.iter().map(|package| first_parts(package, owner_parts(package) + 1)).collect();
            let modules =
                sampled().filter(|package| projects.contains(first_parts(package, owner_parts(package) + 1)));
            return Self {
                packages: common_prefixes(modules.chain(own.iter().copied())),
                basis: Basis::ClassLocations,
            };
        }

        let sampled_mains =
            methods.iter().filter(|method| &*method.name == "main").map(|method| &*method.owner);
        let mut mains = hints.main_class.as_deref().into_iter().chain(sampled_mains);
        if let Some(main_class) = mains.find(|class| !is_launcher(class) && !is_jdk_class(class)) {
            let main_package = package_of(main_class).replace('/', ".");
            let related = sampled().filter(|package| owner_of(package) == owner_of(&main_package));
            return Self {
                packages: common_prefixes(related.chain([&*main_package])),
                basis: Basis::MainClass,
            };
        }
        Self {
            packages: common_prefixes(sampled().filter(|package| !is_library(package))),
            basis: Basis::Elimination,
        }
    }

    /// Returns `None` for a method that is not Java. Generated classes in the application's packages count as a library.
    pub fn owner(&self, method: &Method) -> Option<CodeOwner> {
        let class = (method.kind == MethodKind::Java).then_some(&*method.owner)?;
        let has_class = |package: &String| {
            if package.is_empty() { package_of(class).is_empty() } else { is_inside(class, package) }
        };
        Some(if self.packages.iter().any(has_class) && !is_generated(class) {
            CodeOwner::Application
        } else if method.is_in_jdk() || is_inside(class, "com.sun") {
            CodeOwner::Jdk
        } else {
            CodeOwner::Library
        })
    }

    pub fn owns(&self, method: &Method) -> bool {
        self.owner(method) == Some(CodeOwner::Application)
    }
}
