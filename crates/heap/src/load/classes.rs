//! The classes of a dump, with their names and superclasses resolved.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jvmprof_hprof::{ClassDump, Id, ValueType};

use super::scan::Metadata;
use crate::error::{Error, MAX_SUPERCLASSES};
use crate::graph::Family;

pub struct Class<'a> {
    pub dump: &'a ClassDump,
    pub name: Arc<str>,
    superclass: Option<usize>,
    pub family: Family,
    /// How many instance fields it declares of 8, 4, 2 and 1 bytes, and of references.
    pub field_counts: [u32; 5],
    /// Whether its loader is the boot, the platform or the system class loader, which are never collected.
    pub is_permanent: bool,
}

pub struct Classes<'a> {
    /// In the order of [`Metadata::classes`].
    pub all: Vec<Class<'a>>,
    indices: HashMap<Id, usize>,
}

/// Counts fields as [`Class::field_counts`] does.
pub fn count_fields(types: impl Iterator<Item = ValueType>) -> [u32; 5] {
    let mut counts = [0; 5];
    for value_type in types {
        counts
            [if value_type == ValueType::Reference { 4 } else { 3 - value_type.size(0).ilog2() as usize }] +=
            1;
    }
    counts
}

/// The ids of the boot, platform and system class loaders, as static fields of the JDK have them. On JDK 8 the platform
/// loader is the extension loader.
fn built_in_loaders(metadata: &Metadata, names: &[Arc<str>]) -> HashSet<Id> {
    let holders = metadata.classes.iter().zip(names).filter(|(_, name)| {
        ["jdk.internal.loader.ClassLoaders", "java.lang.ClassLoader", "sun.misc.Launcher$ExtClassLoader"]
            .contains(&&***name)
    });
    let statics = holders.flat_map(|(class, _)| &class.statics);
    let loaders = statics.filter(|(field, _)| {
        ["PLATFORM_LOADER", "APP_LOADER", "scl", "instance"].contains(&&*metadata.text(field.name))
    });
    loaders.map(|&(_, loader)| loader).chain([0]).collect()
}

impl<'a> Classes<'a> {
    pub fn of(metadata: &'a Metadata) -> Result<Self, Error> {
        let dumps = &metadata.classes;
        let indices: HashMap<_, _> =
            dumps.iter().enumerate().rev().map(|(index, class)| (class.id, index)).collect();
        let names: Vec<Arc<str>> = dumps
            .iter()
            .map(|class| metadata.class_name(metadata.names_by_id.get(&class.id)).into())
            .collect();
        let built_in = built_in_loaders(metadata, &names);
        let class = |(dump, name): (&'a ClassDump, Arc<str>)| Class {
            dump,
            superclass: indices.get(&dump.superclass).copied().filter(|_| dump.superclass != 0),
            family: Family::of(&name).unwrap_or(Family::Other),
            name,
            field_counts: count_fields(dump.fields.iter().map(|field| field.value_type)),
            is_permanent: built_in.contains(&dump.loader),
        };
        let mut classes = Self { all: dumps.iter().zip(names).map(class).collect(), indices };
        for index in 0..dumps.len() {
            if classes.lineage(&classes.all[index]).nth(MAX_SUPERCLASSES + 1).is_some() {
                return Err(Error::TooDeep);
            }
            let mut families = classes.lineage(&classes.all[index]).map(|class| class.family);
            let family = families.find(|&family| family != Family::Other).unwrap_or(Family::Other);
            drop(families);
            classes.all[index].family = family;
        }
        Ok(classes)
    }

    pub fn get(&self, id: Id) -> Option<&Class<'a>> {
        self.indices.get(&id).map(|&index| &self.all[index])
    }

    /// The class and then its superclasses.
    pub fn lineage<'s>(&'s self, class: &'s Class<'a>) -> impl Iterator<Item = &'s Class<'a>> {
        std::iter::successors(Some(class), |class| class.superclass.map(|index| &self.all[index]))
    }
}
