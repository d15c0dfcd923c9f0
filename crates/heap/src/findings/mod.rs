//! Computes the figures of a dump. Each module here answers one question about it.

mod class_loaders;
mod classes;
mod groups;
mod growth;
mod holders;
mod selection;
mod strings;
mod suspects;
mod thread_locals;
mod waste;

use jvmprof_analysis::heap::{ClassRow, HeapSummary, HeapTotals, Total};
use rayon::prelude::*;

pub use growth::Baseline;

use crate::error::Error;
use crate::heap::Heap;
use groups::Groups;
use selection::ClassPattern;

/// What a summary is to cover.
#[derive(Default)]
pub struct Request<'a> {
    /// A pattern for the classes whose holders are wanted.
    pub class: Option<&'a str>,
    /// Whether the values of duplicate strings may be shown.
    pub shows_values: bool,
    pub wants_tree: bool,
    /// The earlier dump to compare with.
    pub base: Option<Baseline>,
}

impl Heap<'_> {
    fn totals(&self, classes: &[ClassRow]) -> HeapTotals {
        let (graph, weakly_reachable) = (&self.graph, self.paths.weakly_reachable);
        let reachable = Total {
            count: classes.iter().map(|row| row.count).sum(),
            bytes: self.dominators.retained_size(0),
        };
        let bytes: u64 = (0..graph.object_count).into_par_iter().map(|node| graph.shallow_size(node)).sum();
        let unreachable = Total {
            count: u64::from(graph.object_count) - reachable.count - weakly_reachable.count,
            bytes: bytes - reachable.bytes - weakly_reachable.bytes,
        };
        HeapTotals {
            time_unix_ms: self.dump.time_unix_ms,
            reachable,
            weakly_reachable,
            unreachable,
            layout: graph.layout,
        }
    }

    /// A sentence for each way in which the dump is cut short or damaged.
    pub fn flaws(&self) -> Vec<String> {
        let (count, undescribed) = (self.graph.object_count, self.dump.undescribed_objects);
        let cut = self.dump.flaw.map(|flaw| format!("{flaw}; the {count} objects before that were read"));
        let undescribed = (undescribed > 0).then(|| {
            format!("the dump does not describe the fields of {undescribed} objects, so their references are missing")
        });
        let virtual_threads = (self.dump.lacks_virtual_threads && cut.is_none()).then(|| {
            "the dump lacks the stacks of virtual threads, as those of JDK 21 do, so all that no root reaches is taken to be held by them".into()
        });
        [cut, undescribed, virtual_threads].into_iter().flatten().collect()
    }

    /// The merged dominator tree or, with a pattern, the merged paths to the objects of the matching classes.
    fn groups(&self, class: Option<&ClassPattern>) -> Groups<'_> {
        class.map_or_else(
            || holders::merge_dominator_tree(self),
            |pattern| selection::merge_paths(self, pattern),
        )
    }

    /// What a comparison with a later dump needs of this one. `class` must be as in that comparison's request.
    pub fn baseline(&self, class: Option<&str>) -> Baseline {
        let pattern = class.map(ClassPattern::new);
        let (groups, classes) = rayon::join(|| self.groups(pattern.as_ref()), || classes::count(self));
        Baseline::new(self.totals(&classes), classes, &groups)
    }

    /// The summary has no flaws yet, since their sentences need the name of the file.
    pub fn summarise(&self, request: Request) -> Result<HeapSummary, Error> {
        let pattern = request.class.map(ClassPattern::new);
        let of_whole_heap = || {
            let found = rayon::join(
                || waste::find(self, request.shows_values),
                || (class_loaders::leaks(self), thread_locals::largest(self)),
            );
            found.0.map(|waste| (waste, found.1))
        };
        let ((groups, mut classes), others) = rayon::join(
            || rayon::join(|| self.groups(pattern.as_ref()), || classes::count(self)),
            || pattern.is_none().then(of_whole_heap).transpose(),
        );
        let ((waste, duplicate_values), (class_loaders, thread_locals)) = others?.unwrap_or_default();
        let (totals, base) = (self.totals(&classes), request.base.as_ref().map(|base| base.totals));
        let growth = request.base.map(|base| base.compare(&groups, &mut classes));
        let (suspects, selection) = match &pattern {
            Some(pattern) => {
                pattern.retain_matching(&mut classes)?;
                let count = classes.iter().map(|row| row.count).sum();
                let bytes = groups.amounts.iter().map(|amount| amount.own.bytes).sum();
                (selection::holders(&groups, growth.as_deref()), Some(Total { count, bytes }))
            }
            None => (suspects::find(&groups, growth.as_deref()), None),
        };
        let tree = if request.wants_tree {
            groups.tree(growth.as_ref().unwrap_or(&groups.amounts))
        } else {
            Vec::new()
        };
        let flaws = Vec::new();
        Ok(HeapSummary {
            totals,
            base,
            flaws,
            suspects,
            classes,
            selection,
            class_loaders,
            thread_locals,
            waste,
            duplicate_values,
            tree,
        })
    }
}
