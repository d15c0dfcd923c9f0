//! Turns a pending Java exception into a Rust error.

use anyhow::{Result, anyhow};
use jni::JNIEnv;
use jni::errors::Error;

const MAX_MESSAGE_CHARS: usize = 500;

/// The `jni` crate leaves an exception pending, where it would break the next call or reach the application. Every
/// call that can throw goes through this.
pub trait ClearException<T> {
    /// Clears the exception that the call has thrown, if any, and makes its text the error.
    fn or_clear(self, env: &mut JNIEnv) -> Result<T>;
}

impl<T> ClearException<T> for Result<T, Error> {
    fn or_clear(self, env: &mut JNIEnv) -> Result<T> {
        self.map_err(|error| {
            let text = take_exception(env);
            // `toString` may have thrown in turn.
            _ = env.exception_clear();
            text.map_or(error.into(), |text| anyhow!(text))
        })
    }
}

fn take_exception(env: &mut JNIEnv) -> Result<String, Error> {
    let thrown = env.exception_occurred()?;
    env.exception_clear()?;
    let text = env.call_method(thrown, "toString", "()Ljava/lang/String;", &[])?.l()?.into();
    Ok(String::from(env.get_string(&text)?).chars().take(MAX_MESSAGE_CHARS).collect())
}
