//! Finds the function that a native method is bound to.
//!
//! The search goes by name through the methods of the class, because from JDK 26 a `jmethodID` is no longer a pointer.

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_sampler::hotspot::method::MethodLayout;
use jvmprof_sampler::memory::Memory;

use super::handles::object_address;
use super::layout;
use super::libjvm::HotSpot;
use super::structs::Library;
use crate::java::ClearException;

/// A garbage collector may move the class object between two reads, but hardly this often in a row.
const ATTEMPTS: usize = 4;

pub struct NativeMethods {
    methods: MethodLayout,
    /// The address of the variable that holds the offset of the `Klass` pointer in a class object.
    klass_offset: u64,
    method_array: u64,
    /// The address of the function is stored after the `Method`.
    method_size: u64,
}

impl NativeMethods {
    pub fn of(hotspot: &HotSpot) -> Result<Self> {
        let structs = &hotspot.structs;
        Ok(Self {
            methods: layout::methods(structs)?,
            klass_offset: structs.required("java_lang_Class::_klass_offset")?,
            method_array: structs.required("InstanceKlass::_methods")?,
            method_size: structs.required_size("Method")?,
        })
    }

    /// Looks up a method that every JVM has bound by the time it has started.
    pub fn check(&self, memory: &impl Memory, env: &mut JNIEnv) -> Result<()> {
        let class = env.find_class("java/lang/Object").or_clear(env)?;
        let function = self.function(memory, &class, ("hashCode", "()I"));
        function.map(drop).context("its methods do not match its VMStructs tables")
    }

    /// `class` must be a local reference. Returns `None` unless the function is in a library.
    pub fn function(
        &self,
        memory: &impl Memory,
        class: &JObject,
        (name, descriptor): (&str, &str),
    ) -> Option<u64> {
        let has_name = |method: u64| {
            let [_, names @ ..] = self.methods.names(memory, &self.methods.at(memory, method)?)?;
            Some(names.into_iter().zip([name, descriptor]).all(|(found, wanted)| {
                found.end - found.start == wanted.len() as u64
                    && memory.matches(found.start, wanted.as_bytes())
            }))
        };
        let search = || {
            let field = object_address(memory, class)?.wrapping_add(memory.i32(self.klass_offset)? as u64);
            let array = memory.pointer(memory.pointer(field)?.wrapping_add(self.method_array))?;
            layout::metadata_array(memory, array)
                .find(|&method| self.methods.is_native(memory, method) && has_name(method) == Some(true))
        };
        memory
            .pointer((0..ATTEMPTS).find_map(|_| search())? + self.method_size)
            .filter(|&function| Library::containing(function).is_some())
    }
}
