//! Reads the bins of a `ConcurrentHashMap.newKeySet()` through JNI fields, which allocates nothing on the Java heap.

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::objects::{JMethodID, JObject, JObjectArray};
use jni::signature::{Primitive, ReturnType};
use jvmprof_jvm::java::{ClearException, ObjectField};

use crate::vm::Vm;

const NODE: &str = "Ljava/util/concurrent/ConcurrentHashMap$Node;";
const TABLE: &str = "[Ljava/util/concurrent/ConcurrentHashMap$Node;";
/// The `hash` of a node whose bin has moved to a table of twice the size.
const MOVED: i32 = -1;
/// The `hash` of a node that holds its bin's nodes as a tree, and as a list too.
const TREE_BIN: i32 = -2;

pub struct SetReader {
    map: ObjectField,
    table: ObjectField,
    size: JMethodID,
    key: ObjectField,
    next: ObjectField,
}

/// The table of a set that is not empty. Elements that are added later may be missed.
pub struct Table<'local> {
    bins: JObjectArray<'local>,
    pub bin_count: usize,
    /// The set's own estimate of its size.
    pub len: usize,
}

impl SetReader {
    pub fn find(vm: &Vm, env: &mut JNIEnv) -> Result<Self> {
        let class = |name| vm.boot_class(env, name).with_context(|| format!("there is no class {name:?}"));
        let map = class(c"java/util/concurrent/ConcurrentHashMap")?;
        let view = class(c"java/util/concurrent/ConcurrentHashMap$CollectionView")?;
        let node = class(c"java/util/concurrent/ConcurrentHashMap$Node")?;
        Ok(Self {
            map: ObjectField::find(env, view, "map", "Ljava/util/concurrent/ConcurrentHashMap;")?,
            table: ObjectField::find(env, map, "table", TABLE)?,
            size: env.get_method_id(map, "size", "()I").or_clear(env)?,
            key: ObjectField::find(env, node, "key", "Ljava/lang/Object;")?,
            next: ObjectField::find(env, node, "next", NODE)?,
        })
    }

    /// Returns `None` if the set is null or empty.
    pub fn table<'local>(&self, env: &mut JNIEnv<'local>, set: &JObject) -> Result<Option<Table<'local>>> {
        if set.is_null() {
            return Ok(None);
        }
        let map = self.map.get(env, set).context("a set of threads is not a ConcurrentHashMap")?;
        // SAFETY: `map` is of the method's class, and the method takes nothing and returns an `int`.
        let len =
            unsafe { env.call_method_unchecked(&map, self.size, ReturnType::Primitive(Primitive::Int), &[]) };
        let len = len.or_clear(env)?.i()? as usize;
        let Some(bins) = self.table.get(env, &map).filter(|_| len > 0).map(JObjectArray::from) else {
            return Ok(None);
        };
        Ok(Some(Table { bin_count: env.get_array_length(&bins)? as usize, bins, len }))
    }

    /// Returns the elements of one random bin in each run of `stride` bins, so that each element is among them with the
    /// probability `1 / stride`. The runs are drawn independently, since hash codes may follow a pattern.
    pub fn draw<'local>(
        &self,
        env: &mut JNIEnv<'local>,
        table: &Table,
        stride: usize,
        random: &mut fastrand::Rng,
    ) -> Result<Vec<JObject<'local>>> {
        let mut elements = Vec::new();
        let indices = (0..table.bin_count).step_by(stride).map(|first| first + random.usize(..stride));
        for index in indices.filter(|&index| index < table.bin_count) {
            self.read_bin(env, &table.bins, index as i32, &mut elements)?;
        }
        Ok(elements)
    }

    fn read_bin<'local>(
        &self,
        env: &mut JNIEnv<'local>,
        bins: &JObjectArray,
        index: i32,
        elements: &mut Vec<JObject<'local>>,
    ) -> Result<()> {
        let mut next =
            Some(env.get_object_array_element(bins, index).or_clear(env)?).filter(|node| !node.is_null());
        while let Some(node) = next {
            next = self.next.get(env, &node);
            // Only the special nodes at the head of a bin have no key.
            if let Some(key) = self.key.get(env, &node) {
                elements.push(key);
            } else {
                match env.get_field(&node, "hash", "I").or_clear(env)?.i()? {
                    MOVED => {
                        let larger = env.get_field(&node, "nextTable", TABLE).or_clear(env)?.l()?.into();
                        for index in [index, index + env.get_array_length(bins)?] {
                            self.read_bin(env, &larger, index, elements)?;
                        }
                    }
                    TREE_BIN => {
                        let first = env.get_field(
                            &node,
                            "first",
                            "Ljava/util/concurrent/ConcurrentHashMap$TreeNode;",
                        );
                        next = Some(first.or_clear(env)?.l()?).filter(|node| !node.is_null());
                    }
                    _ => {}
                }
            }
            env.delete_local_ref(node)?;
        }
        Ok(())
    }
}
