//! Lists the JVMs, and picks one by what the user typed.

use std::fs;

use anyhow::{Result, bail};
use serde::Serialize;

use super::{PerfData, Process};

#[derive(Serialize)]
pub struct JvmInfo {
    pid: i32,
    user: String,
    /// The version, which is known if the JVM publishes its performance counters.
    java_version: Option<String>,
    /// The JVM's pid inside its container, if it is in one.
    container_pid: Option<u32>,
    /// The main class, module or jar.
    main: String,
}

/// The launcher options of `java` whose value is the next argument.
const OPTIONS_WITH_VALUE: [&str; 14] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--add-opens",
    "--add-exports",
    "--add-reads",
    "--patch-module",
    "--limit-modules",
    "--enable-native-access",
    "--source",
];

/// Splits the arguments of `java` into the JVM's own, and the program's name and arguments.
pub fn split_arguments(arguments: &[String]) -> (&[String], &[String]) {
    let mut index = 1;
    while let Some(option) = arguments.get(index).filter(|argument| argument.starts_with(['-', '@'])) {
        index += 1 + usize::from(OPTIONS_WITH_VALUE.contains(&option.as_str()));
    }
    arguments.split_at(index.min(arguments.len()))
}

fn describe(process: &Process) -> Option<JvmInfo> {
    // The mappings of another user's process cannot be read, but its name can.
    process.runtime().map_or_else(|_| process.name() == "java", |runtime| runtime.jvm).then_some(())?;
    let counters = PerfData::of(process).unwrap_or_default();
    let command = counters.text("sun.rt.javaCommand");
    // The counter joins the arguments with spaces, which a path may contain too, so the command line is preferred. Only
    // the counter sees into @files.
    let typed = split_arguments(&process.arguments()).1.first().cloned();
    let typed = typed.filter(|main| command.as_ref().is_none_or(|command| command.starts_with(main)));
    Some(JvmInfo {
        pid: process.pid,
        user: process.user(),
        java_version: counters.text("java.property.java.version"),
        container_pid: Some(process.own_pid).filter(|&own| own != process.pid as u32),
        main: typed.or_else(|| Some(command?.split(' ').next()?.into())).unwrap_or_else(|| process.name()),
    })
}

pub fn main_of(process: &Process) -> String {
    describe(process).map(|jvm| jvm.main).unwrap_or_default()
}

pub fn all_jvms() -> Vec<JvmInfo> {
    let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.filter_map(|name| describe(&Process::open(name.to_str()?.parse().ok()?).ok()?)).collect()
}

pub fn table(jvms: &[JvmInfo]) -> String {
    let row = |jvm: &JvmInfo| {
        let inside = jvm.container_pid.map_or("-".into(), |pid| format!("pid {pid}"));
        [
            jvm.pid.to_string(),
            jvm.user.clone(),
            jvm.java_version.clone().unwrap_or("?".into()),
            inside,
            jvm.main.clone(),
        ]
    };
    let heading = ["PID", "USER", "JAVA", "CONTAINER", "MAIN"].map(String::from);
    jvmprof_views::table(&[heading].into_iter().chain(jvms.iter().map(row)).collect::<Vec<_>>())
}

/// Whether `name` is `main` in full or in short: a class without its package, a jar without its folder.
fn has_name(main: &str, name: &str) -> bool {
    let file = main.rsplit('/').next().unwrap_or(main);
    let stem = file.strip_suffix(".jar").or(file.strip_suffix(".java"));
    let short = stem.or_else(|| file.rsplit('.').next());
    [Some(main), Some(file), short].into_iter().flatten().any(|form| form.eq_ignore_ascii_case(name))
}

/// Whether a running JVM has this name.
pub fn is_known(name: &str) -> bool {
    all_jvms().iter().any(|jvm| has_name(&jvm.main, name))
}

pub fn choose(typed: &str) -> Result<Process> {
    if let Ok(pid) = typed.parse() {
        return Process::open(pid);
    }
    let (matching, others): (Vec<_>, Vec<_>) =
        all_jvms().into_iter().partition(|jvm| typed == "jps" || has_name(&jvm.main, typed));
    match (&matching[..], &others[..]) {
        ([only], _) => Process::open(only.pid),
        ([], []) => bail!("no JVM is running, or none is visible in this pid namespace"),
        ([], _) => {
            eprint!("{}", table(&others));
            bail!("no JVM is called {typed}; choose one from the list above by its pid")
        }
        _ => {
            eprint!("{}", table(&matching));
            bail!("{} JVMs match {typed}; choose one from the list above by its pid", matching.len())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_answers_to_its_short_names_only() {
        for (main, name) in [
            ("a.b.Server", "server"),
            ("mod/a.b.Server", "a.b.Server"),
            ("/opt/my app-1.2.jar", "my app-1.2"),
        ] {
            assert!(has_name(main, name), "{main}");
        }
        assert!(!has_name("a.b.Server", "Serve") && !has_name("/opt/app.jar", "jar"));
    }

    #[test]
    fn the_values_of_options_are_not_taken_for_the_main_class() {
        let arguments: Vec<_> =
            "java -cp lib --add-opens a/b=c -Xmx1g -jar app.jar -x".split(' ').map(String::from).collect();
        assert_eq!(split_arguments(&arguments).1, ["app.jar", "-x"]);
    }
}
