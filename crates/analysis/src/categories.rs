//! The categories of `--classify`, which have the names that jfrconv gives them.

use jvmprof_model::{Execution, Frame, Method, MethodKind};

use crate::profile::{Profile, Trace};
use crate::roles::{self, Role};

/// The JVM's functions that do one kind of work on a class, by the start of their names.
const CLASS_WORK: [(&str, &str); 6] = [
    ("Verifier::", "[class_verify]"),
    ("ClassVerifier::", "[class_verify]"),
    ("InstanceKlass::initialize", "[class_init]"),
    ("LinkResolver::", "[class_resolve]"),
    ("SystemDictionary::resolve", "[class_resolve]"),
    ("ClassFileParser::", "[class_load]"),
];

/// The category of a frame that stands for all the frames that it calls.
fn of_subtree(method: &Method) -> Option<&'static str> {
    match (method.kind, &*method.owner, &*method.name) {
        (MethodKind::Java, _, "<clinit>") => Some("[class_init]"),
        (MethodKind::Java, "java/lang/ClassLoader", "loadClass") => Some("[class_load]"),
        (MethodKind::Java, "java/lang/invoke/LambdaMetafactory", _) => Some("[lambda_init]"),
        (MethodKind::Java, ..) => None,
        (.., name) => {
            CLASS_WORK.iter().find(|(start, _)| name.starts_with(start)).map(|&(_, category)| category)
        }
    }
}

/// The category of a stack that ends in this frame, or `None` if the caller decides.
fn of_leaf(frame: Frame, method: &Method) -> Option<&'static str> {
    match (method.kind, frame.execution) {
        (MethodKind::Java, Execution::Interpreted) => Some("[interpreter]"),
        (MethodKind::Java, Execution::CompiledByC1) => Some("[c1_comp]"),
        (MethodKind::Java, Execution::Compiled { tier: 1..=3 } | Execution::Inlined { tier: 1..=3 }) => {
            Some("[c1_comp]")
        }
        (MethodKind::Java, Execution::InlinedAtAnyTier) => None,
        (MethodKind::Java, _) => Some("[c2_comp]"),
        _ if method.name.ends_with("table stub") => Some("[vtable_stubs]"),
        _ if method.name.starts_with("I2C/C2I") => Some("[adapter]"),
        (MethodKind::Native | MethodKind::Mangled | MethodKind::Kernel, _) => Some("[native]"),
        _ => None,
    }
}

/// The name of the root frame under which a trace is grouped.
pub(crate) fn of(profile: &Profile, trace: Trace) -> &'static str {
    let frames =
        || profile.frames(Trace { class: None, ..trace }).map(|frame| (frame, profile.method(frame)));
    let in_user_mode = frames().map(|(_, method)| method).filter(|method| method.kind != MethodKind::Kernel);
    let role = Role::of(in_user_mode);
    let of_role = match role {
        Role::Gc => Some("[gc]"),
        Role::Jit => Some("[jit]"),
        _ => None,
    };
    let is_in_vm = || {
        frames()
            .take_while(|(_, method)| method.kind != MethodKind::Java)
            .any(|(_, method)| roles::is_vm_code(method))
    };
    of_role
        .or_else(|| frames().find_map(|(_, method)| of_subtree(method)))
        .or_else(|| is_in_vm().then_some("[vm]"))
        .or_else(|| frames().find_map(|(frame, method)| of_leaf(frame, method)))
        .unwrap_or("[other]")
}
