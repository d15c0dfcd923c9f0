//! Reads the lock of a parked thread, and the owner of that lock.

use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_jvm::java::{LongField, ObjectField};
use jvmprof_sampler::payload::LockOwner;

use crate::vm::Vm;

pub(super) struct ParkFields {
    blocker: ObjectField,
    owner: ObjectField,
    thread_id: LongField,
}

impl ParkFields {
    pub fn find(vm: &Vm, env: &mut JNIEnv) -> Option<Self> {
        let synchronizer = vm.boot_class(env, c"java/util/concurrent/locks/AbstractOwnableSynchronizer")?;
        let thread = vm.boot_class(env, c"java/lang/Thread")?;
        Some(Self {
            blocker: ObjectField::find(env, thread, "parkBlocker", "Ljava/lang/Object;").ok()?,
            owner: ObjectField::find(env, synchronizer, "exclusiveOwnerThread", "Ljava/lang/Thread;").ok()?,
            thread_id: vm.live()?.thread_id,
        })
    }

    pub fn blocker<'local>(&self, env: &mut JNIEnv<'local>, thread: &JObject) -> Option<JObject<'local>> {
        self.blocker.get_of_instance(env, thread)
    }

    pub fn owner(&self, env: &mut JNIEnv, blocker: &JObject) -> Option<LockOwner> {
        self.owner.get(env, blocker).map(|owner| LockOwner::JavaThread(self.thread_id.get(env, &owner)))
    }
}
