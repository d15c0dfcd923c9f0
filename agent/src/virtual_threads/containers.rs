//! Draws virtual threads from the JDK's thread containers.

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::{JObject, JObjectArray};
use jvmprof_jvm::java::ClearException;

use crate::vm::Vm;

const MAX_DRAWN: usize = 512;
const MAX_CONTAINERS: usize = 100_000;

pub struct Containers;

fn list<'local>(env: &mut JNIEnv<'local>, container: &JObject, method: &str) -> Result<JObjectArray<'local>> {
    let stream = env.call_method(container, method, "()Ljava/util/stream/Stream;", &[]).or_clear(env)?.l()?;
    Ok(env.call_method(stream, "toArray", "()[Ljava/lang/Object;", &[]).or_clear(env)?.l()?.into())
}

impl Containers {
    pub fn find(_: &'static Vm, _: &mut JNIEnv) -> Result<Self> {
        Ok(Self)
    }

    /// Calls `visit` with a random subset of the threads, each with the number of threads that it stands for.
    pub fn draw(
        &mut self,
        env: &mut JNIEnv,
        mut visit: impl FnMut(&mut JNIEnv, &JObject, u32),
    ) -> Result<()> {
        let root = env.call_static_method(
            "jdk/internal/vm/ThreadContainers",
            "root",
            "()Ljdk/internal/vm/ThreadContainer;",
            &[],
        );
        let (mut containers, mut arrays, mut total) = (vec![root.or_clear(env)?.l()?], Vec::new(), 0);
        while let Some(container) = containers.pop().filter(|_| arrays.len() < MAX_CONTAINERS) {
            let children = list(env, &container, "children")?;
            let count = env.get_array_length(&children)?;
            env.ensure_local_capacity(count + 16)?;
            for index in 0..count {
                containers.push(env.get_object_array_element(&children, index)?);
            }
            let threads = list(env, &container, "threads")?;
            total += env.get_array_length(&threads)? as usize;
            arrays.push(threads);
        }
        let stride = total.div_ceil(MAX_DRAWN).max(1);
        for threads in arrays {
            for index in (fastrand::i32(0..stride as i32)..env.get_array_length(&threads)?).step_by(stride) {
                env.with_local_frame(64, |env| {
                    env.get_object_array_element(&threads, index)
                        .map(|thread| visit(env, &thread, stride as u32))
                })?;
            }
        }
        Ok(())
    }
}
