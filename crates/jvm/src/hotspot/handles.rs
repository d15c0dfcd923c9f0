//! Resolves a JNI handle to the address of its object.

use jni::objects::JObject;
use jvmprof_sampler::memory::Memory;

/// Returns where the object of a local reference is at this moment. The garbage collector may move it at once.
pub fn object_address(memory: &impl Memory, local: &JObject) -> Option<u64> {
    memory.pointer(local.as_raw() as u64)
}
