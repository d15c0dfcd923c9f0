//! Declares what `jvmti-sys` lacks: named capabilities, and heap sampling.

use jni::sys::{JNIEnv, jlong, jobject};
use jvmti_sys::{jvmtiCapabilities, jvmtiEnv, jvmtiEventCallbacks};

/// A JVMTI capability. The discriminant is its bit in `jvmtiCapabilities`.
#[derive(Clone, Copy, Debug)]
pub enum Capability {
    GetLineNumbers = 12,
    GenerateMonitorEvents = 28,
    GenerateGarbageCollectionEvents = 31,
    RetransformClasses = 37,
    GenerateResourceExhaustionHeapEvents = 39,
    GenerateSampledObjectAllocEvents = 43,
}

pub const SAMPLED_OBJECT_ALLOC: u32 = 86;
/// The position of `SetHeapSamplingInterval` in the function table, counted from 1.
pub(super) const SET_HEAP_SAMPLING_INTERVAL: usize = 156;

#[repr(C)]
pub(super) struct Callbacks {
    pub older: jvmtiEventCallbacks,
    pub reserved: usize,
    pub sampled_object_alloc:
        unsafe extern "C" fn(*mut jvmtiEnv, *mut JNIEnv, jobject, jobject, jobject, jlong),
}

impl Capability {
    pub(super) fn as_set(self) -> jvmtiCapabilities {
        // SAFETY: the structure is 128 bits, numbered from the lowest.
        unsafe { std::mem::transmute(1u128 << self as u32) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_agree_with_the_header() {
        let homes = std::env::var("JVMPROF_JDKS").unwrap_or_default();
        let mut headers = homes
            .split(':')
            .filter_map(|home| std::fs::read_to_string(format!("{home}/include/jvmti.h")).ok());
        let Some(header) = headers.find(|header| header.contains("SampledObjectAlloc")) else {
            return eprintln!("skipped the check of jvmti.h: JVMPROF_JDKS names no JDK from 11 on");
        };
        let bits = header
            .lines()
            .filter_map(|line| line.trim().strip_prefix("unsigned int can_")?.split(' ').next());
        let bits: Vec<String> = bits.map(|name| name.replace('_', "")).collect();
        use Capability::*;
        for capability in [
            GetLineNumbers,
            GenerateMonitorEvents,
            GenerateGarbageCollectionEvents,
            RetransformClasses,
            GenerateResourceExhaustionHeapEvents,
            GenerateSampledObjectAllocEvents,
        ] {
            assert_eq!(bits[capability as usize], format!("{capability:?}").to_lowercase());
        }
        assert!(header.contains(&format!("JVMTI_EVENT_SAMPLED_OBJECT_ALLOC = {SAMPLED_OBJECT_ALLOC},")));
        assert!(header.contains(&format!("{SET_HEAP_SAMPLING_INTERVAL} : Set Heap Sampling Interval")));
        let first_event = jvmti_sys::jvmtiEvent::JVMTI_EVENT_VM_INIT as usize;
        assert_eq!(
            std::mem::offset_of!(Callbacks, sampled_object_alloc),
            (SAMPLED_OBJECT_ALLOC as usize - first_event) * 8
        );
    }
}
