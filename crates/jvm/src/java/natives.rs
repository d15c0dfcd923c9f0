//! The arguments and results of native methods and callbacks.

use std::ptr::null_mut;

use jni::objects::JByteArray;
use jni::{JNIEnv, sys};

/// # Safety
/// `env` must be what the JVM has passed to the running native method or callback, and the result must not outlive
/// that call.
pub unsafe fn native_env<'local>(env: *mut sys::JNIEnv) -> JNIEnv<'local> {
    // SAFETY: promised by the caller. The only error is a null pointer, which the JVM does not pass.
    unsafe { JNIEnv::from_raw(env).unwrap_unchecked() }
}

/// The body of a native method that takes byte arrays and returns one. `answer` must not panic. If the heap has no
/// room for the result, the Java caller gets the `OutOfMemoryError`.
///
/// # Safety
/// The arguments must be those that the JVM has passed to the native method.
pub unsafe fn exchange_bytes<const N: usize>(
    env: *mut sys::JNIEnv,
    arrays: [sys::jbyteArray; N],
    answer: impl FnOnce([Vec<u8>; N]) -> Vec<u8>,
) -> sys::jbyteArray {
    // SAFETY: promised by the caller.
    let (env, arrays) = unsafe { (native_env(env), arrays.map(|array| JByteArray::from_raw(array))) };
    let mut answer = answer(arrays.map(|array| env.convert_byte_array(array).unwrap_or_default()));
    answer.truncate(sys::jsize::MAX as usize);
    env.byte_array_from_slice(&answer).map_or(null_mut(), JByteArray::into_raw)
}
