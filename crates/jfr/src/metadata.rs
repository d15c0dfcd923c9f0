//! The description of a chunk's types: a table of strings, then a tree of elements that refer to it.

use std::collections::BTreeMap;

use crate::Encoder;

/// The id of a type. Ids 0 and 1 are reserved for the metadata and checkpoint events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TypeId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// A type that readers show as the value of its only field.
    Simple,
    Event,
    Annotation,
}

#[derive(Clone, Copy)]
pub struct Annotation {
    pub kind: TypeId,
    /// Attribute names and values. An array's elements are named `value-0`, `value-1` and so on.
    pub values: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub kind: TypeId,
    /// Whether the value is the id of a constant.
    pub pooled: bool,
    pub array: bool,
    pub annotations: &'static [Annotation],
}

impl Field {
    pub const fn new(name: &'static str, kind: TypeId) -> Self {
        Self { name, kind, pooled: false, array: false, annotations: &[] }
    }

    pub const fn pooled(name: &'static str, kind: TypeId) -> Self {
        Self { pooled: true, ..Self::new(name, kind) }
    }

    pub const fn array(name: &'static str, kind: TypeId) -> Self {
        Self { array: true, ..Self::new(name, kind) }
    }

    pub const fn with(self, annotations: &'static [Annotation]) -> Self {
        Self { annotations, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Type {
    pub id: TypeId,
    pub name: &'static str,
    pub kind: Kind,
    pub fields: &'static [Field],
    pub annotations: &'static [Annotation],
}

#[derive(Default)]
struct Tree {
    strings: BTreeMap<String, u64>,
    table: Encoder,
    elements: Encoder,
}

impl Tree {
    fn string(&mut self, text: &str) {
        let next = self.strings.len() as u64;
        let index = *self.strings.entry(text.into()).or_insert_with(|| {
            self.table.string(text);
            next
        });
        self.elements.long(index);
    }

    /// Starts an element, whose `children` must follow.
    fn element(&mut self, name: &str, attributes: &[(&str, &str)], children: usize) {
        self.string(name);
        self.elements.long(attributes.len() as u64);
        for (key, value) in attributes {
            self.string(key);
            self.string(value);
        }
        self.elements.long(children as u64);
    }

    fn annotations(&mut self, annotations: &[Annotation]) {
        for annotation in annotations {
            let kind = annotation.kind.0.to_string();
            self.element("annotation", &[&[("class", kind.as_str())], annotation.values].concat(), 0);
        }
    }

    fn class(&mut self, class: &Type) {
        let id = class.id.0.to_string();
        let mut attributes = vec![("id", id.as_str()), ("name", class.name)];
        attributes.extend(match class.kind {
            Kind::Plain => None,
            Kind::Simple => Some(("simpleType", "true")),
            Kind::Event => Some(("superType", "jdk.jfr.Event")),
            Kind::Annotation => Some(("superType", "java.lang.annotation.Annotation")),
        });
        self.element("class", &attributes, class.fields.len() + class.annotations.len());
        for field in class.fields {
            let kind = field.kind.0.to_string();
            let mut attributes = vec![("name", field.name), ("class", kind.as_str())];
            attributes.extend(field.pooled.then_some(("constantPool", "true")));
            attributes.extend(field.array.then_some(("dimension", "1")));
            self.element("field", &attributes, field.annotations.len());
            self.annotations(field.annotations);
        }
        self.annotations(class.annotations);
    }
}

/// The part of a metadata event that follows its time, duration and id.
pub(crate) fn encode(types: &[Type]) -> Vec<u8> {
    let mut tree = Tree::default();
    tree.element("root", &[], 2);
    tree.element("metadata", &[], types.len());
    types.iter().for_each(|class| tree.class(class));
    tree.element("region", &[("locale", "en_US"), ("gmtOffset", "0")], 0);
    let mut count = Encoder::default();
    count.long(tree.strings.len() as u64);
    [count.0, tree.table.0, tree.elements.0].concat()
}
