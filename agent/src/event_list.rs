//! The answer to `list`.

use jvmprof_options::{Event, Options};

use crate::engines::execution::Execution;
use crate::engines::{EngineSet, perf};
use crate::self_check;
use crate::support::{Feature, Status};
use crate::vm::Vm;

/// Lists each event, and how this JVM would sample it.
pub fn list_events(vm: &'static Vm) -> String {
    // If the check cannot run, neither can the engines, whose rows then give the error.
    _ = self_check::before_choosing_engines(vm);
    let limit = |feature| match vm.support.status(feature) {
        Status::Limited(limit) => format!(", {limit}"),
        Status::Works | Status::Fails => String::new(),
    };
    let of_cpu = Event::OF_CPU.map(|(name, event)| {
        let text = Options::parse("")
            .map(|options| Execution::for_cpu_time(&event, &options).1.text)
            .unwrap_or_default();
        format!("  {name:8}sampling {text}{}\n", limit(Feature::Cpu))
    });
    let others = [("alloc", Feature::Alloc), ("lock", Feature::Lock), ("wall", Feature::Wall)].map(
        |(name, feature)| {
            if vm.support.fails(feature) {
                return format!("  {name:8}not working in this JVM\n");
            }
            let options = Options::parse(name).map_err(Into::into);
            let text = options
                .and_then(|options| EngineSet::prepare(vm, &options))
                .map_or_else(|error| format!("{error:#}"), |engines| engines.message.text.clone());
            format!("  {name:8}{text}{}\n", limit(feature))
        },
    );
    let of_kernel: String = perf::available().iter().map(|name| format!("  {name}\n")).collect();
    format!(
        "Basic events:\n{}{}Java method calls:\n  ClassName.methodName\nPerf events:\n{of_kernel}",
        of_cpu.concat(),
        others.concat()
    )
}
