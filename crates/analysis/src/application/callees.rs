//! How much a method's name says about where an application method's cost went.

use foldhash::HashSet;
use jvmprof_model::{Method, MethodKind};

use super::guess::is_generated;
use crate::profile::Profile;

const PUBLIC: u16 = 1;

/// `CalleeRole` in `report/src/data.ts` has the same values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CalleeRole {
    /// Generated code, a kernel function or a placeholder, which is never named as a callee.
    Skipped,
    /// A Java method with a public overload. Its name says more than those of its internals.
    Public,
    Internal,
    /// A method such as `Runnable.run`. Every Java thread starts with some, so they cover any mixture of work.
    Runner,
    Native,
}

/// The role of each method of the profile, at the index of its id.
pub fn callee_roles(profile: &Profile) -> Vec<CalleeRole> {
    let public = profile.methods().filter(|method| method.modifiers & PUBLIC != 0);
    let public: HashSet<_> = public.map(|method| (&method.owner, &method.name)).collect();
    let role = |method: &Method| match method.kind {
        MethodKind::Java if is_generated(&method.owner) => CalleeRole::Skipped,
        MethodKind::Java if method.name.starts_with("run") => CalleeRole::Runner,
        MethodKind::Java if public.contains(&(&method.owner, &method.name)) => CalleeRole::Public,
        MethodKind::Java => CalleeRole::Internal,
        // A recording does not tell stubs from native functions, and its summary must equal the agent's.
        MethodKind::Native | MethodKind::Mangled | MethodKind::Stub => CalleeRole::Native,
        _ => CalleeRole::Skipped,
    };
    profile.methods().map(role).collect()
}
