//! Makes the shapes of a dump's objects, and the decoders that find the references in their records.

use std::sync::Arc;

use foldhash::HashMap;
use jvmprof_analysis::heap::{Link, ObjectLayout, Target};
use jvmprof_hprof::{Field, Id, ObjectType, ValueType};
use jvmprof_model::{Method, is_jdk_class};

use super::addresses::AddressIndex;
use super::classes::{Class, Classes, count_fields};
use super::layout::{Extent, Layout};
use super::references::Decoder;
use super::scan::{Metadata, ShapeKey};
use crate::graph::{Family, LinkId, NULL, Shape, Vocabulary};

/// HotSpot adds fields to some of the JDK's classes, and pads others for `@Contended`, by at most this many bytes.
const MAX_HIDDEN_BYTES: u64 = 1024;

pub struct Shapes {
    pub vocabulary: Vocabulary,
    pub shapes: Vec<Shape>,
    pub decoders: Vec<Decoder>,
    pub layout: ObjectLayout,
    /// How many objects have a class that the dump lacks, or whose fields do not fit them.
    pub undescribed: u64,
}

struct Builder<'a> {
    metadata: &'a Metadata,
    classes: &'a Classes<'a>,
    addresses: &'a AddressIndex,
    vocabulary: Vocabulary,
    field_names: HashMap<Id, Arc<str>>,
}

impl<'a> Builder<'a> {
    fn field_name(&mut self, field: Field) -> Arc<str> {
        self.field_names.entry(field.name).or_insert_with(|| self.metadata.text(field.name).into()).clone()
    }

    /// The class of instances that have `length` bytes of data, if its fields take just as many.
    fn described_class(&self, id: Id, length: u32) -> Option<&'a Class<'a>> {
        let sizes = [8, 4, 2, 1, self.metadata.id_size];
        let bytes = |class: &Class| -> u64 {
            class.field_counts.iter().zip(sizes).map(|(count, size)| u64::from(count * size)).sum()
        };
        self.classes
            .get(id)
            .filter(|class| self.classes.lineage(class).map(bytes).sum::<u64>() == length.into())
    }

    fn fields_extent(&self, class: Option<&Class<'a>>) -> Extent {
        let Some(class) = class else { return Extent::Unknown };
        let mut counts: Vec<_> = self.classes.lineage(class).map(|class| class.field_counts).collect();
        counts.retain(|counts| *counts != [0; 5]);
        counts.reverse();
        Extent::Fields(counts)
    }

    fn extent(&self, key: ShapeKey, length: u32) -> Extent {
        match key {
            ShapeKey::Object(ObjectType::Instance(id)) => {
                self.fields_extent(self.described_class(id, length))
            }
            ShapeKey::Object(ObjectType::ObjectArray(_)) => Extent::Array(ValueType::Reference),
            ShapeKey::Object(ObjectType::PrimitiveArray(element)) => Extent::Array(element),
            ShapeKey::Class(_) => Extent::Unknown,
        }
    }

    /// The shape and the decoder of an object that has no fields.
    fn object(&mut self, family: Family, name: Arc<str>, class: Option<&Class>) -> (Shape, Decoder) {
        let class = class
            .filter(|class| !class.is_permanent)
            .map_or(NULL, |class| self.addresses.node(class.dump.id));
        let shape = Shape::bare(family, self.vocabulary.add_target(Target::Instance(name)), LinkId::ELEMENT);
        (Shape { holds_class: class != NULL, ..shape }, Decoder::new(class, family.is_object_array()))
    }

    fn link_of_field(&mut self, family: Family, owner: &Class, name: Arc<str>) -> LinkId {
        let holds_contents = (family.is_node() || family.is_collection()) && is_jdk_class(&owner.name);
        match if holds_contents { &*name } else { "" } {
            "value" if family == Family::ThreadLocalEntry => LinkId::THREAD_LOCAL,
            "key" | "k" | "k0" => LinkId::KEY,
            "value" | "val" | "v" | "v0" => LinkId::VALUE,
            "item" | "element" | "e0" | "e1" => LinkId::ELEMENT,
            _ => self.vocabulary.add_link(Link::Field { class: owner.name.clone(), name }),
        }
    }

    fn instance(&mut self, class: &'a Class<'a>) -> (Shape, Decoder) {
        let (mut shape, mut decoder) = self.object(class.family, class.name.clone(), Some(class));
        let (mut links, mut offset) = (Vec::new(), 0);
        for owner in self.classes.lineage(class) {
            for &field in &owner.dump.fields {
                let (name, size) = (self.field_name(field), field.value_type.size(self.metadata.id_size));
                let place = offset..offset + size as usize;
                offset = place.end;
                if field.value_type != ValueType::Reference {
                    decoder.scalar =
                        decoder.scalar.or((class.family.scalar_field() == Some(&name)).then_some(place));
                    continue;
                }
                match if &*owner.name == "java.lang.ref.Reference" { &*name } else { "" } {
                    "referent" => decoder.referent = Some(place.start),
                    // The garbage collector links references through this field, which keeps none of them alive.
                    "discovered" => {}
                    special => {
                        if special == "next" && class.family == Family::FinalReference {
                            decoder.finalizer_queue_link = Some(place.start);
                        }
                        links.push(self.link_of_field(class.family, owner, name));
                        decoder.references.push(place.start);
                        shape.own_links += u32::from(!is_jdk_class(&owner.name));
                    }
                }
            }
        }
        if decoder.finalizer_queue_link.is_some() {
            links.push(self.vocabulary.add_link(Link::Implicit("object to finalize")));
        }
        (Shape { links: links.into(), ..shape }, decoder)
    }

    fn class_object(&mut self, class: &Class) -> (Shape, Decoder) {
        let (mut shape, mut decoder) = self.object(Family::Class, "java.lang.Class".into(), None);
        let dump = class.dump;
        let mut references = Vec::new();
        for &(field, value) in &dump.statics {
            if field.value_type == ValueType::Reference && value != 0 {
                references
                    .push((Link::Static { class: class.name.clone(), name: self.field_name(field) }, value));
            }
        }
        if !class.is_permanent {
            references.push((Link::Implicit("loader"), dump.loader));
            references.push((Link::Implicit("superclass"), dump.superclass));
        }
        references.push((Link::Implicit("signers"), dump.signers));
        references.push((Link::Implicit("protection domain"), dump.protection_domain));
        references.retain(|&(_, id)| id != 0);
        decoder.fixed_targets = references.iter().map(|&(_, id)| self.addresses.node(id)).collect();
        shape.links = references.into_iter().map(|(link, _)| self.vocabulary.add_link(link)).collect();
        shape.target = self.vocabulary.add_target(Target::Class(class.name.clone()));
        (shape, decoder)
    }

    fn build(&mut self, key: ShapeKey, length: u32) -> (Shape, Decoder) {
        let (classes, metadata) = (self.classes, self.metadata);
        let name_of = |id| metadata.class_name(metadata.names_by_id.get(&id));
        match key {
            ShapeKey::Class(index) => self.class_object(&classes.all[index]),
            ShapeKey::Object(ObjectType::Instance(id)) => match self.described_class(id, length) {
                Some(class) => self.instance(class),
                None => self.object(Family::Other, name_of(id).into(), classes.get(id)),
            },
            ShapeKey::Object(ObjectType::ObjectArray(id)) => {
                let name = name_of(id);
                let has_nodes = name.strip_suffix("[]").and_then(Family::of).is_some_and(Family::is_node);
                self.object(
                    if has_nodes { Family::NodeArray } else { Family::ObjectArray },
                    name.into(),
                    classes.get(id),
                )
            }
            ShapeKey::Object(ObjectType::PrimitiveArray(element)) => {
                self.object(Family::PrimitiveArray, Method::class(element.array_name()).name.into(), None)
            }
        }
    }

    /// Whether the JVM may have added fields or padding that the dump does not show.
    fn may_have_hidden_bytes(&self, key: ShapeKey) -> bool {
        let ShapeKey::Object(ObjectType::Instance(id)) = key else {
            return matches!(key, ShapeKey::Class(_));
        };
        let mut lineage = self.classes.get(id).into_iter().flat_map(|class| self.classes.lineage(class));
        lineage.any(|class| {
            class.dump.loader == 0 && class.dump.superclass != 0 && class.family != Family::StackChunk
        })
    }
}

/// The smallest gap after any object of each shape.
fn smallest_gaps(addresses: &AddressIndex, shape_ids: &[u32], shape_count: usize) -> Vec<u64> {
    let mut gaps = vec![u64::MAX; shape_count];
    for pair in addresses.sorted().windows(2) {
        let gap = &mut gaps[shape_ids[pair[0].node as usize] as usize];
        *gap = (pair[1].key - pair[0].key).min(*gap);
    }
    gaps
}

impl Shapes {
    pub fn of(
        metadata: &Metadata,
        classes: &Classes,
        addresses: &AddressIndex,
        shape_ids: &[u32],
        lengths: &[u32],
    ) -> Self {
        let mut builder = Builder {
            metadata,
            classes,
            addresses,
            vocabulary: Vocabulary::new(),
            field_names: HashMap::default(),
        };
        let extents: Vec<_> =
            metadata.shapes.iter().map(|(&key, used)| builder.extent(key, used.length)).collect();
        let layout = Layout::infer(metadata.id_size, addresses, &extents, shape_ids, lengths);
        let gaps = layout.is_compacted.then(|| smallest_gaps(addresses, shape_ids, extents.len()));
        let class_extent =
            builder.fields_extent(classes.all.iter().find(|class| &*class.name == "java.lang.Class"));
        let (mut shapes, mut decoders, mut undescribed) = (Vec::new(), Vec::new(), 0);
        for (index, ((&key, used), extent)) in metadata.shapes.iter().zip(&extents).enumerate() {
            let (mut shape, decoder) = builder.build(key, used.length);
            let (fixed, element) = layout.sizes(extent);
            (shape.fixed_size, shape.element_bits) = match (key, extent) {
                (ShapeKey::Class(class), _) => {
                    // The dump adds pseudo-fields such as `<resolved_references>`, which take no room in the object.
                    let statics = metadata.classes[class].statics.iter().map(|(field, _)| field);
                    let statics = statics.filter(|field| !metadata.text(field.name).starts_with('<'));
                    let start = layout.sizes(&class_extent).0.next_multiple_of(8);
                    (layout.end_of_fields(start, count_fields(statics.map(|field| field.value_type))), 0)
                }
                (_, Extent::Unknown) => {
                    undescribed += used.count;
                    (fixed.saturating_add(used.length), 0)
                }
                // A chunk's size counts words, and its bitmap has a bit for each place where a reference can be.
                _ if shape.family == Family::StackChunk => (fixed, 64 + 8 / layout.stated.reference),
                _ => (fixed, 8 * element),
            };
            let size = shape.size(0, layout.stated.alignment);
            let gap = gaps
                .as_ref()
                .map(|gaps| gaps[index])
                .filter(|gap| (size + 1..=size + MAX_HIDDEN_BYTES).contains(gap));
            shape.fixed_size =
                gap.filter(|_| builder.may_have_hidden_bytes(key)).map_or(shape.fixed_size, |gap| gap as u32);
            shapes.push(shape);
            decoders.push(decoder);
        }
        Self { vocabulary: builder.vocabulary, shapes, decoders, layout: layout.stated, undescribed }
    }
}
