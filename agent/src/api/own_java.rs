//! The native methods of the Java API. The JVM finds them by name, whichever loader has its classes.

use jvmprof_jvm::jvmti::exchange_bytes;
use jvmprof_jvm::sys::{JNIEnv, jbyteArray, jclass};
use jvmprof_options::Options;

use super::execute::execute;
use crate::sync;

/// The first byte of an answer. The text follows.
const DONE: u8 = 0;
const BAD_OPTIONS: u8 = 1;
const FAILED: u8 = 2;

/// `file` is empty, or a path to take as it is.
///
/// # Safety
/// Only the JVM may call this, with two arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Java_jvmprof_Agent_execute(
    env: *mut JNIEnv,
    _: jclass,
    options: jbyteArray,
    file: jbyteArray,
) -> jbyteArray {
    let answer = |arguments: [Vec<u8>; 2]| {
        let [options, file] = arguments.each_ref().map(|bytes| String::from_utf8_lossy(bytes));
        let parsed = match &*file {
            "" => Options::parse(&options),
            _ => Options::from_items([&*options, &format!("file={}", file.replace('%', "%%"))]),
        };
        let outcome = parsed.map_err(|error| (BAD_OPTIONS, error.to_string()));
        let outcome =
            outcome.and_then(|options| execute(options).map_err(|error| (FAILED, format!("{error:#}"))));
        outcome.map_or_else(
            |(status, text)| [&[status], text.as_bytes()].concat(),
            |output| [&[DONE], &*output].concat(),
        )
    };
    // SAFETY: these are the JVM's arguments.
    unsafe {
        exchange_bytes(env, [options, file], |arguments| {
            sync::catch_panic(|| answer(arguments)).unwrap_or(vec![FAILED])
        })
    }
}
