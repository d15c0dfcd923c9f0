//! Finds out where the application's own classes are, in every run, so that views can tell them from libraries.
//!
//! The engine lists the loaded classes from time to time, and reads the code source of one class in each new package.
//! It runs none of the application's code.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_collector::Collector;
use jvmprof_jvm::java::{code_source, main_class};
use jvmprof_jvm::jvmti::Jvmti;
use jvmprof_jvm::method::class_name;
use jvmprof_model::{ApplicationHints, is_jdk_class, package_of};
use jvmprof_options::Options;

use crate::context::{Engine, FlushReason, RunContext};
use crate::sync::lock;
use crate::vm::Vm;

/// The time between two scans doubles, from the first of these to the second.
const FIRST_PERIOD: Duration = Duration::from_millis(500);
const MAX_PERIOD: Duration = Duration::from_secs(300);
/// Scans take at most one part in this many of a processor's time, or in the second number if an output is waiting.
const PERIOD_PER_SCAN_TIME: u32 = 200;
const PERIOD_PER_SCAN_TIME_FOR_OUTPUT: u32 = 20;
/// Programs that generate package names cannot grow the set of examined packages beyond this.
const MAX_EXAMINED_PACKAGES: usize = 20_000;

struct Scanner {
    hints: ApplicationHints,
    main_location: Option<String>,
    examined_packages: HashSet<String>,
    last_scan: Option<Instant>,
    scan_time: Duration,
    period: Duration,
}

/// The lock is free between flushes, unless a scan has been abandoned at an abrupt exit.
struct ApplicationFinder(Arc<Mutex<Scanner>>);

pub(super) fn prepare(_: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let (hints, main_location, examined_packages, last_scan, scan_time) = Default::default();
    let scanner =
        Scanner { hints, main_location, examined_packages, last_scan, scan_time, period: FIRST_PERIOD / 2 };
    Ok(Some(Arc::new(ApplicationFinder(Arc::new(Mutex::new(scanner))))))
}

/// Whether classes from this URL path are a project's own: a class directory, also inside a Spring Boot jar or a war; a
/// source file; or the application's folder in a Quarkus build. The bare `/` is the path of the OpenTelemetry agent's
/// extensions.
fn is_own_location(path: &str) -> bool {
    path.contains("-INF/classes")
        || path.contains("/quarkus-app/app/")
        || path.ends_with(".java")
        || path.ends_with('/') && !path.contains('!') && path != "/"
}

/// A shaded jar holds libraries too, so only the packages that start like the main class count.
fn is_related(package: &str, main_class: &str) -> bool {
    let main_package = package_of(main_class);
    package.split('.').zip(main_package.split('.')).take(2).all(|(part, main_part)| part == main_part)
}

impl Scanner {
    fn is_due(&self, reason: FlushReason) -> bool {
        let wait = match reason {
            FlushReason::Dump | FlushReason::Stop => self.scan_time * PERIOD_PER_SCAN_TIME_FOR_OUTPUT,
            _ => self.period.max(self.scan_time * PERIOD_PER_SCAN_TIME),
        };
        self.last_scan.is_none_or(|last| last.elapsed() >= wait)
    }

    fn scan(&mut self, jvmti: Jvmti, env: &mut JNIEnv) {
        let classes = jvmti.loaded_classes(env).unwrap_or_default();
        let name_of = |class: &JObject| jvmti.with_class_name(class, class_name);
        if self.hints.main_class.is_none()
            && let Some(main) = main_class(jvmti, env, &classes)
        {
            self.hints.main_class = name_of(&main).map(|name| name.replace('/', "."));
            self.main_location = code_source(jvmti, env, &main);
            // The packages in the main class's jar could not be recognised until now.
            self.examined_packages.clear();
        }
        for class in &classes {
            let name = name_of(class).filter(|name| !name.starts_with('[') && !is_jdk_class(name));
            let Some(package) = name.map(|name| package_of(&name).replace('/', ".")) else { continue };
            if self.examined_packages.len() < MAX_EXAMINED_PACKAGES
                && !self.examined_packages.contains(&package)
                && let Some(location) = code_source(jvmti, env, class)
            {
                self.add(package, &location);
            }
        }
    }

    fn add(&mut self, package: String, location: &str) {
        let is_beside_main = self.main_location.as_deref() == Some(location)
            && self.hints.main_class.as_ref().is_some_and(|main_class| is_related(&package, main_class));
        if is_beside_main || is_own_location(location) {
            self.hints.add_package(&package);
        }
        self.examined_packages.insert(package);
    }
}

impl Engine for ApplicationFinder {
    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {
        let shared = self.0.clone();
        let scan = move |vm: &Vm, env: &mut JNIEnv| {
            let (mut scanner, start) = (lock(&shared), Instant::now());
            scanner.scan(vm.jvmti, env);
            (scanner.last_scan, scanner.scan_time) = (Some(Instant::now()), start.elapsed());
            scanner.period = (scanner.period * 2).min(MAX_PERIOD);
            scanner.hints.clone()
        };
        let is_due = self.0.try_lock().is_ok_and(|scanner| scanner.is_due(reason));
        if is_due && let Some(hints) = run.jvm_proxy.call(scan) {
            collector.report_application(&hints);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn class_directories_are_told_from_libraries_in_every_layout() {
        let own = [
            "/shop/build/classes/java/main/",
            "nested:/app.jar/!BOOT-INF/classes/!/",
            "file:/app.jar!/BOOT-INF/classes!/",
            "/tomcat/webapps/shop/WEB-INF/classes/",
            "/home/Hello.java",
        ];
        let others = [
            "/lib/h2.jar",
            "nested:/app.jar/!BOOT-INF/lib/h2.jar!/",
            "/shop/WEB-INF/lib/h2.jar",
            "/java.sql",
            "/",
        ];
        assert_eq!((own.map(is_own_location), others.map(is_own_location)), ([true; 5], [false; 5]));
    }
}
