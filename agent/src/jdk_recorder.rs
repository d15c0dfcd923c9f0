//! `jfrsync`: a recording of the JDK's own, whose chunks go into our file.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result};
use jvmprof_jfr::Writer;
use jvmprof_jfr::read::Header;
use jvmprof_jvm::jvmti::Argument::{Flag, Object, Text};
use jvmprof_jvm::jvmti::Callee::{New, On, Static};
use jvmprof_jvm::jvmti::{Argument, Callee, Jni, Local, Weak};
use jvmprof_options::{Events, JdkSettings};
use jvmprof_recording::JdkClock;
use jvmprof_sampler::clock;
use tempfile::TempDir;

use crate::vm::Vm;

const INTERNALS: &CStr = c"jdk/jfr/internal/JVM";
const CONFIGURATION: &CStr = c"jdk/jfr/Configuration";

pub struct JdkRecorder {
    vm: &'static Vm,
    folder: TempDir,
    /// The JDK keeps it alive until it has stopped. It then writes the file with this number.
    current: Option<(Weak, u64)>,
    ticks_per_second: u64,
    /// When the last chunk that we have taken began.
    taken_until: i64,
    pub has_collections: bool,
}

/// All calls in this file pass what their descriptors say.
fn call<'a>(jni: &'a Jni, callee: Callee, method: &str, arguments: &[Argument]) -> Result<Option<Local<'a>>> {
    // SAFETY: as said above.
    unsafe { jni.invoke(callee, method, arguments) }
}

fn get<'a>(jni: &'a Jni, callee: Callee, method: &str, arguments: &[Argument]) -> Result<Local<'a>> {
    call(jni, callee, method, arguments)?.with_context(|| format!("{method} has returned null"))
}

fn java_path<'a>(jni: &'a Jni, path: &str) -> Result<Local<'a>> {
    let file = get(jni, New(c"java/io/File"), "<init>(Ljava/lang/String;)V", &[Text(path)])?;
    get(jni, On(file), "toPath()Ljava/nio/file/Path;", &[])
}

/// The JDK's events that would come twice, or hold what must stay out of recordings.
fn left_off(events: &Events) -> impl Iterator<Item = &'static str> {
    let has_secrets = std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_"));
    let groups: [(bool, &[&str]); 4] = [
        (
            events.execution.is_some() || events.wall.is_some(),
            &["ExecutionSample", "NativeMethodSample", "CPUTimeSample"],
        ),
        (
            events.allocation.is_some(),
            &["ObjectAllocationSample", "ObjectAllocationInNewTLAB", "ObjectAllocationOutsideTLAB"],
        ),
        (events.lock.is_some(), &["JavaMonitorEnter", "ThreadPark"]),
        (has_secrets, &["InitialEnvironmentVariable"]),
    ];
    groups.into_iter().filter(|group| group.0).flat_map(|group| group.1).copied()
}

/// A map from `event#setting` to its value.
fn settings<'a>(jni: &'a Jni, wanted: &JdkSettings, events: &Events) -> Result<Local<'a>> {
    let of = |configuration| get(jni, On(configuration), "getSettings()Ljava/util/Map;", &[]);
    let (map, listed) = match wanted {
        JdkSettings::Named(name) => {
            let method = "getConfiguration(Ljava/lang/String;)Ljdk/jfr/Configuration;";
            let found = get(jni, Static(CONFIGURATION), method, &[Text(name)]);
            (
                of(found
                    .with_context(|| format!("it has no settings called {name}; try default or profile"))?)?,
                &[][..],
            )
        }
        JdkSettings::File(path) => {
            let method = "create(Ljava/nio/file/Path;)Ljdk/jfr/Configuration;";
            let read = get(jni, Static(CONFIGURATION), method, &[Object(java_path(jni, path)?)]);
            (of(read.with_context(|| format!("cannot read {path}"))?)?, &[][..])
        }
        JdkSettings::Events(names) => (get(jni, New(c"java/util/HashMap"), "<init>()V", &[])?, &names[..]),
    };
    let switches =
        listed.iter().map(|name| (name.as_str(), "true")).chain(left_off(events).map(|name| (name, "false")));
    for (name, value) in switches {
        let key = format!("{}{name}#enabled", if name.contains('.') { "" } else { "jdk." });
        call(
            jni,
            On(map),
            "put(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;",
            &[Text(&key), Text(value)],
        )?;
    }
    Ok(map)
}

impl JdkRecorder {
    pub fn start(vm: &'static Vm, wanted: &JdkSettings, events: &Events) -> Result<Self> {
        let start = |jni: &Jni| {
            get(jni, Static(c"jdk/jfr/FlightRecorder"), "getFlightRecorder()Ljdk/jfr/FlightRecorder;", &[])?;
            // Before JDK 22 the rate is no static method.
            let rate = jni.long_of(Static(INTERNALS), c"getTicksFrequency").or_else(|_| {
                jni.long_of(
                    On(get(jni, Static(INTERNALS), "getJVM()Ljdk/jfr/internal/JVM;", &[])?),
                    c"getTicksFrequency",
                )
            })?;
            let settings = settings(jni, wanted, events)?;
            let key = Text("jdk.GarbageCollection#enabled");
            let is_on = call(jni, On(settings), "get(Ljava/lang/Object;)Ljava/lang/Object;", &[key])?;
            let mut recorder = Self {
                vm,
                folder: TempDir::with_prefix("jvmprof-").context("cannot make a temporary folder")?,
                current: None,
                ticks_per_second: rate.max(1) as u64,
                taken_until: 0,
                has_collections: is_on
                    .is_some_and(|value| jni.units(value, 5).into_iter().eq("true".encode_utf16())),
            };
            recorder.current = Some(recorder.begin(jni, settings, 0)?);
            anyhow::Ok(recorder)
        };
        vm.with_attached(start).context("the JVM has not started")?.context("cannot start the JDK's recorder")
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.path().join(format!("{number}.jfr"))
    }

    fn begin(&self, jni: &Jni, settings: Local, number: u64) -> Result<(Weak, u64)> {
        let recording = get(jni, New(c"jdk/jfr/Recording"), "<init>()V", &[])?;
        let steps: [(&str, &[Argument]); 5] = [
            ("setName(Ljava/lang/String;)V", &[Text("jvmprof")]),
            ("setSettings(Ljava/util/Map;)V", &[Object(settings)]),
            (
                "setDestination(Ljava/nio/file/Path;)V",
                &[Object(java_path(jni, &self.path(number).to_string_lossy())?)],
            ),
            ("setDumpOnExit(Z)V", &[Flag(true)]),
            ("start()V", &[]),
        ];
        let started = steps
            .iter()
            .try_for_each(|(method, arguments)| call(jni, On(recording), method, arguments).map(drop));
        started.inspect_err(|_| _ = call(jni, On(recording), "close()V", &[]))?;
        Ok((jni.downgrade(&self.vm.java, recording).context("the JVM is out of memory")?, number))
    }

    /// Reads the JDK's counter. A safepoint may come between the readings of the two clocks, which shows.
    pub fn clock(&self) -> Option<JdkClock> {
        let read = |jni: &Jni| {
            let (before, ticks, after) =
                (clock::now(), jni.long_of(Static(INTERNALS), c"counterTime").ok()?, clock::now());
            let reading = JdkClock {
                time: (before + after) / 2,
                ticks: ticks as u64,
                ticks_per_second: self.ticks_per_second,
            };
            Some((after - before, reading))
        };
        let readings = (0..3).filter_map(|_| self.vm.with_attached(read).flatten());
        readings.min_by_key(|&(doubt, _)| doubt).map(|(_, reading)| reading)
    }

    /// Stops the current recording, and returns its number. If it `goes_on`, the next one starts first.
    fn stop(&mut self, goes_on: bool) -> Result<Option<u64>> {
        let Some((weak, number)) = self.current.take() else { return Ok(None) };
        let stop = |jni: &Jni| {
            let recording = jni.upgrade(&weak).context("something else has closed it")?;
            let next = goes_on.then(|| {
                self.begin(jni, get(jni, On(recording), "getSettings()Ljava/util/Map;", &[])?, number + 1)
            });
            let stopped = jni.run(recording, c"stop");
            anyhow::Ok((next.transpose(), stopped))
        };
        // The JDK's own shutdown hook has stopped it, unless the JVM was halted.
        if let Some((next, stopped)) =
            (!self.vm.is_ending()).then(|| self.vm.with_attached(stop)).flatten().transpose()?
        {
            self.current = next?;
            stopped?;
        }
        Ok(Some(number))
    }

    /// Adds the JDK's events so far to a file that is between two chunks.
    pub fn hand_over(&mut self, writer: &mut Writer, goes_on: bool) -> Result<()> {
        let mut take = || {
            let Some(path) = self.stop(goes_on)?.map(|number| self.path(number)) else { return Ok(()) };
            let file = File::open(&path).ok().filter(|file| Header::at(file, 0).is_some());
            let file = file.context("it has written nothing, as when the JVM is halted")?;
            fs::remove_file(&path)?;
            // Two recordings that overlap share the chunks of that time.
            let new: Vec<_> = Header::all(&file, 0).filter(|chunk| chunk.start > self.taken_until).collect();
            if let Some((first, last)) = new.first().zip(new.last()) {
                self.taken_until = last.start;
                (&file).seek(SeekFrom::Start(first.offset))?;
                writer.insert(file.take(last.offset + last.size - first.offset))?;
            }
            anyhow::Ok(())
        };
        take().context("events of the JDK's recorder are missing")
    }
}

impl Drop for JdkRecorder {
    fn drop(&mut self) {
        _ = self.stop(false);
    }
}
