//! Describes a JVM to start.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use nix::sys::prctl::set_thp_disable;

use crate::process::{Finished, Running};
use crate::{Jdk, compile, paths};

/// A process that runs for longer than this counts as hung, even on a loaded machine.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

type CommandHook = Box<dyn FnOnce(&mut Command)>;

/// A JVM that runs in a temporary folder of its own, where relative `file=` paths end up.
#[must_use]
pub struct Jvm {
    jdk: &'static Jdk,
    wrapper: Vec<OsString>,
    flags: Vec<OsString>,
    class_path: Vec<PathBuf>,
    main_class: String,
    args: Vec<OsString>,
    timeout: Duration,
    hooks: Vec<CommandHook>,
}

impl Jvm {
    /// Runs `main_class`, from the Java 8 workloads unless [`Self::class_path`] says otherwise.
    pub fn new(jdk: &'static Jdk, main_class: &str) -> Self {
        Self {
            jdk,
            wrapper: Vec::new(),
            flags: Vec::new(),
            class_path: Vec::new(),
            main_class: main_class.to_owned(),
            args: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            hooks: Vec::new(),
        }
    }

    /// Runs one of the workloads that need virtual threads.
    pub fn with_virtual_threads(jdk: &'static Jdk, main_class: &str) -> Result<Self> {
        Ok(Self::new(jdk, main_class)
            .class_path(compile::workloads()?)
            .class_path(compile::virtual_thread_workloads()?))
    }

    /// Runs one of the workloads that use `Plugin.java`.
    pub fn with_plugin(jdk: &'static Jdk, main_class: &str) -> Result<Self> {
        let plugin = format!("-Dplugin={}", compile::native("plugin.c")?.display());
        Ok(Self::new(jdk, main_class).flag(plugin).flags(jdk.native_access()))
    }

    /// Runs one of the workloads that use the Java API.
    pub fn with_api(jdk: &'static Jdk, main_class: &str) -> Result<Self> {
        let used = [compile::workloads()?, compile::api()?];
        let own = compile::java(&paths::workloads().join("api"), 8, &used)?;
        Ok(used.into_iter().chain([own]).fold(Self::new(jdk, main_class), Self::class_path))
    }

    /// Loads our agent with these options. It announces each run, unless they set another log level.
    pub fn agent(self, options: &str) -> Self {
        self.agent_exactly(&format!("loglevel=info,{options}"))
    }

    pub fn agent_exactly(self, options: &str) -> Self {
        self.flag(format!("-agentpath:{}={options}", paths::agent().display()))
    }

    /// Adds an option for the JVM itself.
    pub fn flag(mut self, flag: impl AsRef<OsStr>) -> Self {
        self.flags.push(flag.as_ref().to_owned());
        self
    }

    pub fn flags(self, flags: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        flags.into_iter().fold(self, Self::flag)
    }

    /// Adds an argument for the main class.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn class_path(mut self, entry: impl AsRef<Path>) -> Self {
        self.class_path.push(entry.as_ref().to_owned());
        self
    }

    /// Starts `java` through a wrapper, such as `["prlimit", "--nofile=1024"]`. The first wrapper is the
    /// outermost.
    pub fn under(mut self, wrapper: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.wrapper.extend(wrapper.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn env(self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let value = value.as_ref().to_owned();
        self.adjust(move |command| _ = command.env(name, value))
    }

    /// Changes the command just before it starts.
    pub fn adjust(mut self, hook: impl FnOnce(&mut Command) + 'static) -> Self {
        self.hooks.push(Box::new(hook));
        self
    }

    /// Disables transparent huge pages, so that the number of page faults is predictable.
    pub fn without_huge_pages(self) -> Self {
        // SAFETY: the hook only makes a system call, which is allowed between fork and exec.
        self.adjust(|command| _ = unsafe { command.pre_exec(|| Ok(set_thp_disable(true)?)) })
    }

    /// Sets how long the JVM may run before it counts as hung.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn spawn(mut self) -> Result<Running> {
        if self.class_path.is_empty() {
            self.class_path.push(compile::workloads()?);
        }
        self.wrapper.push(self.jdk.tool("java").into());
        let mut command = Command::new(&self.wrapper[0]);
        command.args(&self.wrapper[1..]).args(&self.flags);
        command
            .arg("-cp")
            .arg(std::env::join_paths(&self.class_path)?)
            .arg(&self.main_class)
            .args(&self.args);
        command.env_remove("JAVA_TOOL_OPTIONS");
        for hook in self.hooks {
            hook(&mut command);
        }
        Running::start(self.jdk, command, self.timeout)
    }

    /// Runs to the end. A hang, a crash or an exit status other than 0 is an error.
    pub fn run(self) -> Result<Finished> {
        self.spawn()?.wait()?.successful()
    }
}
