//! The `jfrsync` option: runs a JDK Flight Recorder recording, and copies its chunks into our file.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::errors::Result as JniResult;
use jni::objects::{JObject, JValue};
use jvmprof_jfr::Writer;
use jvmprof_jfr::read::Header;
use jvmprof_jvm::java::{ClearException, Weak};
use jvmprof_options::{Events, JdkSettings};
use jvmprof_recording::JdkClock;
use jvmprof_sampler::clock;
use tempfile::TempDir;

use crate::vm::Vm;

const JFR_JVM_CLASS: &str = "jdk/jfr/internal/JVM";
const CONFIGURATION: &str = "jdk/jfr/Configuration";

pub struct JdkRecorder {
    vm: &'static Vm,
    directory: TempDir,
    /// The running `Recording` and the number of its file. The JDK keeps a recording alive until it stops, and then
    /// writes the file.
    current: Option<(Weak, u64)>,
    ticks_per_second: u64,
    /// The start time of the last chunk that has been copied.
    last_chunk_start: i64,
    pub has_gc_events: bool,
}

fn java_path<'local>(env: &mut JNIEnv<'local>, path: &str) -> JniResult<JObject<'local>> {
    let path = env.new_string(path)?;
    let file = env.new_object("java/io/File", "(Ljava/lang/String;)V", &[(&path).into()])?;
    env.call_method(file, "toPath", "()Ljava/nio/file/Path;", &[])?.l()
}

/// Returns the map from `event#setting` to its value that a `Configuration` or a `Recording` has.
fn settings_of<'local>(env: &mut JNIEnv<'local>, owner: &JObject) -> JniResult<JObject<'local>> {
    env.call_method(owner, "getSettings", "()Ljava/util/Map;", &[])?.l()
}

fn named_settings<'local>(env: &mut JNIEnv<'local>, name: &str) -> JniResult<JObject<'local>> {
    let (name, descriptor) = (env.new_string(name)?, "(Ljava/lang/String;)Ljdk/jfr/Configuration;");
    let configuration =
        env.call_static_method(CONFIGURATION, "getConfiguration", descriptor, &[(&name).into()])?.l()?;
    settings_of(env, &configuration)
}

fn settings_in_file<'local>(env: &mut JNIEnv<'local>, path: &str) -> JniResult<JObject<'local>> {
    let (path, descriptor) = (java_path(env, path)?, "(Ljava/nio/file/Path;)Ljdk/jfr/Configuration;");
    let configuration =
        env.call_static_method(CONFIGURATION, "create", descriptor, &[(&path).into()])?.l()?;
    settings_of(env, &configuration)
}

fn set_enabled(env: &mut JNIEnv, settings: &JObject, event: &str, is_enabled: bool) -> JniResult<()> {
    env.with_local_frame(8, |env| {
        let key =
            env.new_string(format!("{}{event}#enabled", if event.contains('.') { "" } else { "jdk." }))?;
        let value = env.new_string(is_enabled.to_string())?;
        let descriptor = "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
        env.call_method(settings, "put", descriptor, &[(&key).into(), (&value).into()]).map(drop)
    })
}

fn records_gc(env: &mut JNIEnv, settings: &JObject) -> JniResult<bool> {
    let (key, descriptor) =
        (env.new_string("jdk.GarbageCollection#enabled")?, "(Ljava/lang/Object;)Ljava/lang/Object;");
    let value = env.call_method(settings, "get", descriptor, &[(&key).into()])?.l()?;
    Ok(!value.is_null() && String::from(env.get_string(&value.into())?) == "true")
}

fn ticks_per_second(env: &mut JNIEnv) -> Result<u64> {
    let mut rate = env.call_static_method(JFR_JVM_CLASS, "getTicksFrequency", "()J", &[]).or_clear(env);
    // Before JDK 22 the method is not static.
    if rate.is_err() {
        let jvm = env
            .call_static_method(JFR_JVM_CLASS, "getJVM", "()Ljdk/jfr/internal/JVM;", &[])
            .or_clear(env)?
            .l()?;
        rate = env.call_method(jvm, "getTicksFrequency", "()J", &[]).or_clear(env);
    }
    Ok(rate?.j()?.max(1) as u64)
}

/// Returns the JDK's events that would duplicate ours, or that would put secrets into the recording.
fn disabled_events(events: &Events) -> impl Iterator<Item = &'static str> {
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

fn settings<'local>(
    env: &mut JNIEnv<'local>,
    wanted: &JdkSettings,
    events: &Events,
) -> Result<JObject<'local>> {
    let (settings, listed) = match wanted {
        JdkSettings::Named(name) => {
            let found = named_settings(env, name).or_clear(env);
            (
                found.with_context(|| {
                    format!("the JDK has no JFR settings called {name}; try default or profile")
                })?,
                &[][..],
            )
        }
        JdkSettings::File(path) => (
            settings_in_file(env, path).or_clear(env).with_context(|| format!("cannot read {path}"))?,
            &[][..],
        ),
        JdkSettings::Events(names) => {
            (env.new_object("java/util/HashMap", "()V", &[]).or_clear(env)?, &names[..])
        }
    };
    let listed = listed.iter().map(|name| (name.as_str(), true));
    for (event, is_enabled) in listed.chain(disabled_events(events).map(|name| (name, false))) {
        set_enabled(env, &settings, event, is_enabled).or_clear(env)?;
    }
    Ok(settings)
}

impl JdkRecorder {
    pub fn start(vm: &'static Vm, wanted: &JdkSettings, events: &Events) -> Result<Self> {
        let start = |env: &mut JNIEnv| {
            env.call_static_method(
                "jdk/jfr/FlightRecorder",
                "getFlightRecorder",
                "()Ljdk/jfr/FlightRecorder;",
                &[],
            )
            .or_clear(env)?;
            let (ticks_per_second, settings) = (ticks_per_second(env)?, settings(env, wanted, events)?);
            let mut recorder = Self {
                vm,
                directory: TempDir::with_prefix("jvmprof-").context("cannot make a temporary folder")?,
                current: None,
                ticks_per_second,
                last_chunk_start: 0,
                has_gc_events: records_gc(env, &settings).or_clear(env)?,
            };
            recorder.current = Some(recorder.begin(env, &settings, 0)?);
            anyhow::Ok(recorder)
        };
        vm.with_attached(start)
            .context("the JVM has not started")?
            .context("cannot start the JDK's Flight Recorder")
    }

    fn path(&self, number: u64) -> PathBuf {
        self.directory.path().join(format!("{number}.jfr"))
    }

    fn begin(&self, env: &mut JNIEnv, settings: &JObject, number: u64) -> Result<(Weak, u64)> {
        let name = env.new_string("jvmprof").or_clear(env)?;
        let path = java_path(env, &self.path(number).to_string_lossy()).or_clear(env)?;
        let recording = env.new_object("jdk/jfr/Recording", "()V", &[]).or_clear(env)?;
        let steps: [(&str, &str, &[JValue]); 5] = [
            ("setName", "(Ljava/lang/String;)V", &[(&name).into()]),
            ("setSettings", "(Ljava/util/Map;)V", &[settings.into()]),
            ("setDestination", "(Ljava/nio/file/Path;)V", &[(&path).into()]),
            ("setDumpOnExit", "(Z)V", &[true.into()]),
            ("start", "()V", &[]),
        ];
        for (method, descriptor, arguments) in steps {
            if let Err(error) = env.call_method(&recording, method, descriptor, arguments).or_clear(env) {
                _ = env.call_method(&recording, "close", "()V", &[]).or_clear(env);
                return Err(error);
            }
        }
        Ok((Weak::new(&self.vm.java, env, &recording).context("the JVM is out of memory")?, number))
    }

    /// Pairs the JDK's tick counter with our clock. A safepoint may delay a reading, so the fastest of three counts.
    pub fn clock(&self) -> Option<JdkClock> {
        let read = |env: &mut JNIEnv| {
            let class = env.find_class(JFR_JVM_CLASS).or_clear(env).ok()?;
            let (before, ticks, after) =
                (clock::now(), env.call_static_method(class, "counterTime", "()J", &[]), clock::now());
            let ticks = ticks.or_clear(env).ok()?.j().ok()?;
            let reading = JdkClock {
                time: (before + after) / 2,
                ticks: ticks as u64,
                ticks_per_second: self.ticks_per_second,
            };
            Some((after - before, reading))
        };
        let readings = (0..3).filter_map(|_| self.vm.with_attached(read).flatten());
        readings.min_by_key(|&(uncertainty, _)| uncertainty).map(|(_, reading)| reading)
    }

    /// Stops the current recording, and returns its number. With `keeps_recording`, the next recording starts first.
    fn stop(&mut self, keeps_recording: bool) -> Result<Option<u64>> {
        let Some((weak, number)) = self.current.take() else { return Ok(None) };
        let stop = |env: &mut JNIEnv| {
            let recording = weak.upgrade(env).context("other code has closed its recording")?;
            let next = keeps_recording.then(|| {
                let settings = settings_of(env, &recording).or_clear(env)?;
                self.begin(env, &settings, number + 1)
            });
            let stopped = env.call_method(&recording, "stop", "()Z", &[]).or_clear(env).map(drop);
            anyhow::Ok((next.transpose(), stopped))
        };
        // In an exiting JVM, the JDK's shutdown hook has already stopped the recording, unless the JVM was halted.
        if let Some((next, stopped)) =
            (!self.vm.is_exiting()).then(|| self.vm.with_attached(stop)).flatten().transpose()?
        {
            self.current = next?;
            stopped?;
        }
        Ok(Some(number))
    }

    /// Appends the JDK's chunks so far. `writer` must be between two chunks.
    pub fn hand_over(&mut self, writer: &mut Writer, keeps_recording: bool) -> Result<()> {
        let mut take = || {
            let Some(path) = self.stop(keeps_recording)?.map(|number| self.path(number)) else {
                return Ok(());
            };
            let file = File::open(&path).ok().filter(|file| Header::at(file, 0).is_some());
            let file = file.context("it has written nothing, which happens when the JVM is halted")?;
            fs::remove_file(&path)?;
            // Two recordings that overlap share the chunks of that time.
            let new: Vec<_> =
                Header::all(&file, 0).filter(|chunk| chunk.start > self.last_chunk_start).collect();
            if let Some((first, last)) = new.first().zip(new.last()) {
                self.last_chunk_start = last.start;
                (&file).seek(SeekFrom::Start(first.offset))?;
                writer.insert(file.take(last.offset + last.size - first.offset))?;
            }
            anyhow::Ok(())
        };
        take().context("events of the JDK's Flight Recorder are missing")
    }
}

impl Drop for JdkRecorder {
    fn drop(&mut self) {
        _ = self.stop(false);
    }
}
