//! The answer to `list`.

use jvmprof_options::{Event, Options};

use crate::engines::execution::Execution;
use crate::engines::{EngineSet, perf};
use crate::self_check;
use crate::support::{Feature, Status};
use crate::vm::Vm;

/// Lists each event, and how this JVM would sample it.
pub fn list_events() -> String {
    // If the check cannot run, neither can the engines, whose rows then give the error.
    Vm::get().map(self_check::before_choosing_engines);
    let status = |feature: Option<Feature>| {
        Vm::get().zip(feature).map_or(Status::Works, |(vm, it)| vm.support.status(it))
    };
    let limit = |feature| match status(feature) {
        Status::Limited(limit) => format!(", {limit}"),
        Status::Works | Status::Fails => String::new(),
    };
    let of_cpu = Event::OF_CPU.map(|(name, event)| {
        let text = Options::parse("")
            .map(|options| Execution::for_cpu_time(&event, &options).1.text)
            .unwrap_or_default();
        format!("  {name:8}sampling {text}{}\n", limit(Some(Feature::Cpu)))
    });
    let of_jvm = [("alloc", Some(Feature::Alloc)), ("lock", Some(Feature::Lock))]
        .into_iter()
        .filter(|_| Vm::get().is_some());
    let others = of_jvm
        .chain([("wall", Some(Feature::Wall)), ("nativemem", None), ("nativelock", None)])
        .map(|(name, feature)| {
            if status(feature) == Status::Fails {
                return format!("  {name:7} not working in this JVM\n");
            }
            let options = Options::parse(name).map_err(Into::into);
            let text = options
                .and_then(|options| EngineSet::prepare(&options, None))
                .map_or_else(|error| format!("{error:#}"), |engines| engines.message.text.clone());
            format!("  {name:7} {text}{}\n", limit(feature))
        });
    let of_kernel: String = perf::available().iter().map(|name| format!("  {name}\n")).collect();
    format!(
        "Basic events:\n{}{}Java method calls:\n  ClassName.methodName\nPerf events:\n{of_kernel}",
        of_cpu.concat(),
        others.collect::<String>()
    )
}
