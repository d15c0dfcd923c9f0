//! The buffers into which busy threads write their labels from Java. A buffer is freed once the garbage collector has
//! freed its `ByteBuffer`, so Java code can never write to freed memory.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_jvm::java::{ClearException, Weak};
use jvmprof_sampler::labels::{LabelTable, MAX_LABEL_BYTES};

use crate::sync::lock;
use crate::vm::Vm;

/// Further threads pass each change of their labels to the agent.
const MAX_BUFFERS: usize = 4096;
/// Each new buffer has this many older ones checked, so the unused ones never pile up.
const CHECKED_EACH_TIME: usize = 4;

/// The length of the text, and then the text.
type Words = [AtomicU64; 1 + MAX_LABEL_BYTES / 8];

struct SharedBuffer {
    key: u64,
    _words: Box<Words>,
    byte_buffer: Weak,
}

/// This is a static because threads keep their buffers between runs. The buffer that was checked last is at the back.
static BUFFERS: Mutex<VecDeque<SharedBuffer>> = Mutex::new(VecDeque::new());

/// JNI calls may wait for a safepoint, so they are made with no lock held.
fn free_unused(env: &JNIEnv, table: &LabelTable) {
    for _ in 0..CHECKED_EACH_TIME {
        let Some(buffer) = lock(&BUFFERS).pop_front() else { return };
        match buffer.byte_buffer.upgrade(env) {
            Some(_) => lock(&BUFFERS).push_back(buffer),
            None => _ = table.replace(buffer.key, 0),
        }
    }
}

/// Enters a new buffer in `table`. Fails if another copy of the Java API already has one under `key`.
pub fn share<'local>(env: &mut JNIEnv<'local>, table: &LabelTable, key: u64) -> Option<JObject<'local>> {
    free_unused(env, table);
    (lock(&BUFFERS).len() < MAX_BUFFERS && !table.contains(key)).then_some(())?;
    let words: Box<Words> = Box::new([const { AtomicU64::new(0) }; _]);
    let start = words.as_ptr().cast_mut().cast::<u8>();
    // SAFETY: the words are freed only once the object is unreachable, and Java code gets it only after a success.
    let object =
        JObject::from(unsafe { env.new_direct_byte_buffer(start, size_of::<Words>()) }.or_clear(env).ok()?);
    let byte_buffer = Weak::new(&Vm::get()?.java, env, &object)?;
    table.replace(key, start as u64).ok()?;
    lock(&BUFFERS).push_back(SharedBuffer { key, _words: words, byte_buffer });
    Some(object)
}
