//! The native methods of the Java API. The JVM finds them by name, whichever loader has its classes.

use std::io::{Read, Seek};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use jni_sys::{JNIEnv, jbyteArray, jclass, jobject};
use jvmprof_control::Severity;
use jvmprof_options::Options;
use jvmprof_sampler::labels::{LONGEST, Table};
use jvmprof_sampler::record::RecordBuilder;

use crate::engines::warn;
use crate::jvmti::Jni;
use crate::outputs::{self, Output};
use crate::profiler::{self, Command};
use crate::vm::Vm;
use crate::{log, sync};

const CLASS: &[u8] = b"jvmprof/Agent";

/// The first byte of an answer. The text follows.
const DONE: u8 = 0;
const BAD_OPTIONS: u8 = 1;
const FAILED: u8 = 2;

static IS_LATE: AtomicBool = AtomicBool::new(false);

pub fn note_late_arrival() {
    IS_LATE.store(true, Ordering::Relaxed);
}

/// Tells the copies of the API that have found no agent that there is one now.
pub fn meet_run(vm: &Vm) {
    let tell = |jni: &Jni| {
        let classes = vm.jvmti.loaded_classes(jni).unwrap_or_default();
        jni.expect_references(classes.len());
        let ours = classes
            .into_iter()
            .filter(|&class| vm.jvmti.with_class_name(class, |name| name == CLASS) == Some(true));
        ours.for_each(|class| _ = jni.raise_flag(class, c"present"));
    };
    IS_LATE.load(Ordering::Relaxed).then(|| vm.with_attached(tell));
}

/// # Safety
/// Only the JVM may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Java_jvmprof_Agent_greet(_: *mut JNIEnv, _: jclass) {}

/// The whole keys and values at the start of `text` that fit a sample.
fn fitting(text: &[u8]) -> &[u8] {
    if text.len() <= LONGEST {
        return text;
    }
    warn(format!("a thread's labels are longer than {LONGEST} bytes, so its last ones are left out"));
    let ends = text[..LONGEST].iter().enumerate().filter(|&(_, &byte)| byte == 0);
    &text[..ends.skip(1).step_by(2).last().map_or(0, |(index, _)| index + 1)]
}

fn set_labels(thread: u64, text: &[u8]) -> Option<()> {
    static TABLE: OnceLock<Option<&Table>> = OnceLock::new();
    let make = || Some(&*Box::leak(Box::new(Table::new().ok()?))).inspect(|table| table.publish());
    let (table, mut address) = ((*TABLE.get_or_init(make))?, 0);
    if !text.is_empty() {
        let mut words = vec![0; 1 + text.len().div_ceil(8)].into_boxed_slice();
        RecordBuilder::new(&mut words).bytes(text)?;
        address = Box::into_raw(words).cast::<u64>() as u64;
    }
    let unused = table.replace(thread, address).unwrap_or_else(|_| {
        warn("too many threads have labels at once, so some have none; is each scope closed?".into());
        address
    });
    if unused != 0 {
        let start = unused as *mut u64;
        // SAFETY: it is a box from above, which starts with its text's length. The table gives each back once.
        drop(unsafe {
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, 1 + (*start as usize).div_ceil(8)))
        });
    }
    Some(())
}

/// # Safety
/// Only the JVM may call this, with a thread and an array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Java_jvmprof_Agent_setLabels(
    env: *mut JNIEnv,
    _: jclass,
    thread: jobject,
    text: jbyteArray,
) {
    // SAFETY: these are the JVM's arguments.
    sync::catch_panic(|| unsafe {
        let jni = Jni::of_call(env);
        set_labels(jni.read(jni.adopt(thread), Vm::get()?.live()?.thread_id), fitting(&jni.bytes(text)))
    });
}

fn execute(options: Options) -> Result<Vec<u8>> {
    let (vm, mut printed) = (Vm::get().context("the agent could not start")?, jvmprof_control::spool()?);
    log::configure(&options);
    let stdout = printed.try_clone()?;
    let console = move |format| Output::console(&stdout, format);
    let outputs = outputs::open_all(&options, &console, false)?;
    let command = Command {
        options,
        outputs,
        console: Box::new(console),
        tether: None,
        console_stays: false,
        watches: false,
    };
    // On a thread of ours, whatever the caller's stack, locks and rights.
    let task = sync::task("jvmprof-command", move || (profiler::execute(vm, command).0, vm.detach()).0)?;
    let (errors, others): (Vec<_>, Vec<_>) = task
        .wait()
        .context("an internal error")?
        .into_iter()
        .partition(|message| message.severity == Severity::Error);
    others.iter().for_each(log::write);
    anyhow::ensure!(errors.is_empty(), Vec::from_iter(errors.into_iter().map(|error| error.text)).join("; "));
    let mut answer = vec![DONE];
    printed.rewind().and_then(|()| printed.read_to_end(&mut answer))?;
    Ok(answer)
}

/// `file` is empty, or a path to take as it is.
///
/// # Safety
/// Only the JVM may call this, with two arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Java_jvmprof_Agent_execute(
    env: *mut JNIEnv,
    _: jclass,
    options: jbyteArray,
    file: jbyteArray,
) -> jbyteArray {
    // SAFETY: these are the JVM's arguments.
    let jni = unsafe { Jni::of_call(env) };
    let answer = sync::catch_panic(|| {
        // SAFETY: as above.
        let [options, file] =
            [options, file].map(|array| String::from_utf8_lossy(&unsafe { jni.bytes(array) }).into_owned());
        let parsed = match &*file {
            "" => Options::parse(&options),
            _ => Options::from_items([&*options, &format!("file={}", file.replace('%', "%%"))]),
        };
        let outcome = parsed.map_err(|error| (BAD_OPTIONS, error.to_string()));
        let outcome =
            outcome.and_then(|options| execute(options).map_err(|error| (FAILED, format!("{error:#}"))));
        outcome.unwrap_or_else(|(status, text)| [&[status], text.as_bytes()].concat())
    });
    jni.new_bytes(&answer.unwrap_or(vec![FAILED]))
}
