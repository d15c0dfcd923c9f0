//! Draws random virtual threads from the JDK's thread containers, without listing all of them.
//!
//! Each container keeps its threads in a concurrent hash set. The root container has the threads that no executor
//! started, and a registry has the executors' containers. The `ThreadFlock` behind a structured task scope is known
//! only to the thread that owns it, so a draw goes down the tree of flocks level by level.

use anyhow::{Context, Result, bail};
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_jvm::java::{BootClass, ClearException, ObjectField};
use jvmprof_sampler::clock;

use super::hash_set::{SetReader, Table};
use crate::vm::Vm;

/// With more executors than this, a random subset is read.
const MAX_CONTAINERS: usize = 4096;
/// At most this many bins of one table are read. A table never shrinks, so it can be large and nearly empty.
const MAX_BINS: usize = 32 * 1024;
/// The number of local references that a draw is declared to hold, for `-Xcheck:jni`.
const MAX_REFERENCES: i32 = 60_000;
const SET: &str = "Ljava/util/Set;";

pub struct Containers {
    vm: &'static Vm,
    sets: SetReader,
    containers: BootClass,
    tracking_root: BootClass,
    /// Each kind of container in the registry, and the field that holds its threads.
    registered: [(BootClass, &'static str); 2],
    flock_container: BootClass,
    virtual_thread: BootClass,
    referent: ObjectField,
    innermost_scope: ObjectField,
    outer_scope: ObjectField,
    random: fastrand::Rng,
}

/// A set of threads, and the inverse of the probability with which the set was drawn.
type WeightedTable<'local> = (Table<'local>, usize);

impl Containers {
    /// The program must have made a virtual thread, or this would initialise classes that it does not use.
    pub fn find(vm: &'static Vm, env: &mut JNIEnv) -> Result<Self> {
        let class = |env: &JNIEnv, name| {
            vm.boot_class(env, name).with_context(|| format!("there is no class {name:?}"))
        };
        let field = |env: &mut JNIEnv, owner, name, descriptor| {
            ObjectField::find(env, class(env, owner)?, name, descriptor)
        };
        let scope = "Ljdk/internal/vm/StackableScope;";
        Ok(Self {
            vm,
            sets: SetReader::find(vm, env)?,
            containers: class(env, c"jdk/internal/vm/ThreadContainers")?,
            tracking_root: class(
                env,
                c"jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer",
            )?,
            registered: [
                (class(env, c"java/util/concurrent/ThreadPerTaskExecutor")?, "threads"),
                (class(env, c"jdk/internal/vm/SharedThreadContainer")?, "virtualThreads"),
            ],
            flock_container: class(env, c"jdk/internal/misc/ThreadFlock$ThreadContainerImpl")?,
            virtual_thread: class(env, c"java/lang/VirtualThread")?,
            referent: field(env, c"java/lang/ref/Reference", "referent", "Ljava/lang/Object;")?,
            innermost_scope: field(env, c"java/lang/Thread", "headStackableScopes", scope)?,
            outer_scope: field(env, c"jdk/internal/vm/StackableScope", "previous", scope)?,
            random: fastrand::Rng::with_seed(clock::nanos(clock::now())),
        })
    }

    /// Calls `visit` with about `limit` random virtual threads of each level, or with all if there are no more. Each
    /// comes with the number of threads that it stands for: the inverse of its probability of being drawn.
    pub fn draw(
        &mut self,
        env: &mut JNIEnv,
        limit: usize,
        mut visit: impl FnMut(&mut JNIEnv, &JObject, u32),
    ) -> Result<()> {
        env.ensure_local_capacity(MAX_REFERENCES)?;
        let mut level = self.top_level(env)?;
        while !level.is_empty() {
            let total = level
                .iter()
                .fold(0usize, |sum, (table, weight)| sum.saturating_add(table.len.saturating_mul(*weight)));
            let wanted_weight = total.div_ceil(limit);
            for (table, weight) in std::mem::take(&mut level) {
                let stride = wanted_weight.div_ceil(weight).max(table.bin_count.div_ceil(MAX_BINS));
                let weight = weight.saturating_mul(stride);
                for thread in self.sets.draw(env, &table, stride, &mut self.random)? {
                    if env.is_instance_of(&thread, self.virtual_thread)? {
                        self.vm
                            .java
                            .with_env(|env| visit(env, &thread, weight.try_into().unwrap_or(u32::MAX)));
                        self.add_flocks(env, &thread, weight, &mut level)?;
                    }
                    env.delete_local_ref(thread)?;
                }
            }
        }
        Ok(())
    }

    /// Returns the sets of the root container, of the executors, and of the flocks that platform threads own.
    fn top_level<'local>(&mut self, env: &mut JNIEnv<'local>) -> Result<Vec<WeightedTable<'local>>> {
        let mut tables = Vec::new();
        // Under `-Djdk.trackAllThreads=false` the root container is of another class, and only counts its threads.
        if self.vm.jvmti.is_initialized(self.tracking_root) {
            let threads = env.get_static_field(self.tracking_root, "VTHREADS", SET).or_clear(env)?.l()?;
            tables.extend(self.sets.table(env, &threads)?.map(|table| (table, 1)));
        }
        let registry = env.get_static_field(self.containers, "CONTAINER_REGISTRY", SET).or_clear(env)?.l()?;
        if let Some(registry) = self.sets.table(env, &registry)? {
            let stride = registry.len.div_ceil(MAX_CONTAINERS).max(registry.bin_count.div_ceil(MAX_BINS));
            for reference in self.sets.draw(env, &registry, stride, &mut self.random)? {
                if let Some(container) = self.referent.get(env, &reference) {
                    let threads = self.threads_of(env, &container)?;
                    tables.extend(self.sets.table(env, &threads)?.map(|table| (table, stride)));
                }
            }
        }
        if self.vm.jvmti.is_initialized(self.flock_container) {
            for thread in self.vm.jvmti.all_threads(env)? {
                self.add_flocks(env, &thread, 1, &mut tables)?;
                env.delete_local_ref(thread)?;
            }
            env.ensure_local_capacity(MAX_REFERENCES)?;
        }
        Ok(tables)
    }

    fn threads_of<'local>(&self, env: &mut JNIEnv<'local>, container: &JObject) -> Result<JObject<'local>> {
        for (class, field) in self.registered {
            if env.is_instance_of(container, class)? {
                return Ok(env.get_field(container, field, SET).or_clear(env)?.l()?);
            }
        }
        bail!("there is a thread container of an unknown kind")
    }

    fn add_flocks<'local>(
        &self,
        env: &mut JNIEnv<'local>,
        owner: &JObject,
        weight: usize,
        tables: &mut Vec<WeightedTable<'local>>,
    ) -> Result<()> {
        let mut next = self.innermost_scope.get(env, owner);
        while let Some(scope) = next {
            if env.is_instance_of(&scope, self.flock_container)? {
                let flock =
                    env.get_field(&scope, "flock", "Ljdk/internal/misc/ThreadFlock;").or_clear(env)?.l()?;
                let threads = env.get_field(flock, "threads", SET).or_clear(env)?.l()?;
                tables.extend(self.sets.table(env, &threads)?.map(|table| (table, weight)));
            }
            next = self.outer_scope.get(env, &scope);
        }
        Ok(())
    }
}
