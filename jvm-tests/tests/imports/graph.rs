//! Resolves a crate's paths to the files that define their items, and finds the cycles among those files.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::path::Path;

use crate::modules::{Crate, ModuleId, ROOT};

/// What a path names.
#[derive(Clone, Copy)]
enum Target {
    Module(ModuleId),
    ItemOf(ModuleId),
    OtherCrate,
}

/// The lookups under way, which an import that leads back to itself must not repeat.
type Pending<'a> = Vec<(ModuleId, &'a str)>;

impl Crate {
    fn resolve<'a>(&'a self, from: ModuleId, path: &'a [String], pending: &mut Pending<'a>) -> Target {
        let mut module = from;
        for (index, segment) in path.iter().enumerate() {
            let target = match segment.as_str() {
                "crate" => Some(Target::Module(ROOT)),
                "self" => Some(Target::Module(module)),
                "super" => self.modules[module].parent.map(Target::Module),
                name => self.look_up(module, name, index + 1 == path.len(), pending),
            };
            match target {
                Some(Target::Module(next)) => module = next,
                Some(target) => return target,
                None if index == 0 => return Target::OtherCrate,
                // The module has the name from a macro or an `extern` block.
                None => return Target::ItemOf(module),
            }
        }
        Target::Module(module)
    }

    /// A module and a function may share a name. Only the last segment of a path can mean the function.
    fn look_up<'a>(
        &'a self,
        id: ModuleId,
        name: &'a str,
        is_last: bool,
        pending: &mut Pending<'a>,
    ) -> Option<Target> {
        let module = &self.modules[id];
        let child = module.children.get(name).copied().map(Target::Module);
        if child.is_some() && !is_last {
            return child;
        }
        if module.items.contains(name) && (is_last || name.starts_with(char::is_uppercase)) {
            return Some(Target::ItemOf(id));
        }
        if pending.contains(&(id, name)) {
            return None;
        }
        pending.push((id, name));
        let import = module.imports.iter().find(|(bound, _)| bound == name);
        let found = import.map(|(_, path)| self.resolve(id, path, pending)).or(child).or_else(|| {
            module.globs.iter().find_map(|glob| match self.resolve(id, glob, pending) {
                Target::Module(source) => self.look_up(source, name, is_last, pending),
                _ => None,
            })
        });
        pending.pop();
        found
    }

    /// The modules whose items `id` uses, each with a path that shows it.
    fn dependencies(&self, id: ModuleId) -> Vec<(ModuleId, String)> {
        let module = &self.modules[id];
        let mut found = Vec::new();
        for path in module.imports.iter().map(|(_, path)| path).chain(&module.paths) {
            if let Target::ItemOf(owner) = self.resolve(id, path, &mut Vec::new()) {
                found.push((owner, path.join("::")));
            }
        }
        // A glob may import a trait that no path names, so it counts unless its module only re-exports.
        for glob in &module.globs {
            if let Target::Module(owner) | Target::ItemOf(owner) = self.resolve(id, glob, &mut Vec::new())
                && !self.modules[owner].items.is_empty()
            {
                found.push((owner, format!("{}::*", glob.join("::"))));
            }
        }
        // A macro's scope is textual, so it needs no path.
        for name in module.invoked_macros.difference(&module.defined_macros) {
            let owner = self.modules.iter().position(|owner| owner.defined_macros.contains(name));
            found.extend(owner.map(|owner| (owner, format!("{name}!"))));
        }
        found.sort();
        found
    }
}

/// For each file, the other files that it imports from, each with a path that shows it.
pub struct ImportGraph<'a>(BTreeMap<&'a Path, BTreeMap<&'a Path, String>>);

/// Files, each with the path by which it imports from the next. The last one imports from the first.
pub struct Cycle<'a>(pub Vec<(&'a Path, &'a str)>);

impl<'a> ImportGraph<'a> {
    pub fn of(parsed: &'a Crate) -> Self {
        let mut files = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (id, module) in parsed.modules.iter().enumerate() {
            let imports = files.entry(module.file.as_path()).or_default();
            for (owner, path) in parsed.dependencies(id) {
                imports.entry(parsed.modules[owner].file.as_path()).or_insert(path);
            }
            imports.remove(module.file.as_path());
        }
        Self(files)
    }

    /// Short cycles that together pass through every file that is on any cycle.
    pub fn cycles(&self) -> Vec<Cycle<'_>> {
        let mut cycles: Vec<Cycle> = self.0.keys().filter_map(|file| self.shortest_cycle(file)).collect();
        cycles.sort_by_key(|cycle| cycle.0.len());
        let mut covered = BTreeSet::new();
        cycles.retain(|cycle| {
            let is_new = !covered.contains(cycle.0[0].0);
            if is_new {
                covered.extend(cycle.0.iter().map(|&(file, _)| file));
            }
            is_new
        });
        cycles
    }

    /// Searches breadth first for a way from `start` back to it.
    fn shortest_cycle(&self, start: &'a Path) -> Option<Cycle<'_>> {
        let (mut queue, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
        while let Some((file, steps)) = queue.pop_front() {
            for (&next, path) in &self.0[file] {
                let steps = [&steps[..], &[(file, path.as_str())]].concat();
                if next == start {
                    return Some(Cycle(steps));
                }
                if seen.insert(next) {
                    queue.push_back((next, steps));
                }
            }
        }
        None
    }
}

impl fmt::Display for Cycle<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (file, path) in &self.0 {
            writeln!(out, "{} uses {path}, from", file.display())?;
        }
        writeln!(out, "{}", self.0[0].0.display())
    }
}
