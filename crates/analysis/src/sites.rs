//! Names the place in the application's code at which a stack is, for the findings that are about single stacks.

use jvmprof_model::{Frame, MethodId, MethodKind, Thread, frame_format};
use jvmprof_options::ViewOptions;
use serde::Serialize;

use crate::application::Application;
use crate::profile::{Profile, Trace};
use crate::roles;

/// The nearest application frame of a stack. Without one, it is the nearest frame of a library, or else of the JDK.
#[derive(Clone, Default, Serialize)]
pub struct CallSite {
    pub method: Option<String>,
    pub line: Option<u16>,
    /// The Java method that `method` is calling.
    pub callee: Option<String>,
}

pub(crate) struct Sites<'a> {
    pub profile: &'a Profile,
    /// Whether each method is the application's, by its id.
    is_own: Vec<bool>,
}

/// The name that Java code would see. A thread without one is known by its id.
pub(crate) fn thread_name(thread: &Thread) -> String {
    match &thread.carried {
        Some(carried) if carried.name.is_empty() => format!("virtual thread #{}", carried.id),
        Some(carried) => carried.name.to_string(),
        None if thread.name.is_empty() => format!("thread {}", thread.tid),
        None => thread.name.to_string(),
    }
}

impl<'a> Sites<'a> {
    pub fn new(profile: &'a Profile, application: &Application) -> Self {
        Self { profile, is_own: profile.methods().map(|method| application.owns(method)).collect() }
    }

    fn format(&self, frame: Frame, lines: bool) -> String {
        let options = ViewOptions { dotted: true, normalize: true, lines, ..ViewOptions::default() };
        frame_format::frame(self.profile.method(frame), frame, &options)
    }

    fn java_frames(&self, leaf: u32) -> impl Iterator<Item = Frame> {
        self.profile.frames_from(leaf).filter(|&frame| self.profile.method(frame).kind == MethodKind::Java)
    }

    fn frame_of(&self, leaf: u32) -> Option<Frame> {
        roles::application_frame(self.profile, Trace::of_stack(leaf), &self.is_own)
    }

    pub fn method_of(&self, leaf: u32) -> Option<MethodId> {
        self.frame_of(leaf).map(|frame| frame.method)
    }

    pub fn describe(&self, leaf: u32) -> CallSite {
        let Some(site) = self.frame_of(leaf) else { return CallSite::default() };
        let callee = self.java_frames(leaf).take_while(|&frame| frame != site).last();
        CallSite {
            method: Some(self.format(site, false)),
            line: Some(site.line).filter(|&line| line != 0),
            callee: callee.map(|callee| self.format(callee, false)),
        }
    }

    /// The innermost Java frames, with their lines.
    pub fn stack(&self, leaf: u32, max_frames: usize) -> Vec<String> {
        self.java_frames(leaf).take(max_frames).map(|frame| self.format(frame, true)).collect()
    }

    pub fn class_name(&self, class: MethodId) -> String {
        self.format(Frame::of(class), false)
    }
}
