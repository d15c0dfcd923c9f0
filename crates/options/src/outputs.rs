//! Decides which format goes to which file.

use std::time::Duration;

use crate::{Action, Error, FileName, Format, Options, When};

const MIN_LOOP_PERIOD: Duration = Duration::from_millis(100);

/// One output. Without a file it goes to standard output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub file: Option<FileName>,
    pub format: Format,
}

impl Options {
    /// The outputs that were asked for.
    ///
    /// A single format and a single file go together. Otherwise a file's extension decides its format where it can. The
    /// other files take the remaining formats in order, and then the last format. Any format that still has no file
    /// goes to standard output.
    pub fn targets(&self) -> Result<Vec<Target>, Error> {
        if let ([file], [format]) = (&self.files[..], &self.formats[..]) {
            return Ok(vec![Target { file: Some(file.clone()), format: *format }]);
        }
        let by_extension = self.files.iter().map(|file| match Format::of_extension(file.as_typed()) {
            Some(Format::FLAME_GRAPH) if self.formats.contains(&Format::TREE) => Some(Format::TREE),
            format => format,
        });
        let by_extension: Vec<_> = by_extension.collect();
        let mut left = self.formats.iter().copied().filter(|format| !by_extension.contains(&Some(*format)));
        let last = self.formats.last().copied().unwrap_or(Format::DEFAULT_TEXT);
        let mut targets = Vec::new();
        for (file, format) in self.files.iter().zip(&by_extension) {
            let format = format.or_else(|| left.next()).unwrap_or(last);
            targets.push(Target { file: Some(file.clone()), format });
        }
        for format in left {
            match format {
                // The run's own recording is meant, which every dump and stop brings up to date.
                Format::Jfr
                    if self.returns_bytes && matches!(self.action, Some(Action::Dump | Action::Stop)) =>
                {
                    continue;
                }
                Format::Jfr => return Err(Error::Conflict("jfr needs a file; add file=NAME.jfr")),
                Format::Pprof | Format::Otlp if !self.returns_bytes => {
                    return Err(Error::Conflict("pprof and otlp need a file; add file=NAME"));
                }
                _ => {}
            }
            targets.push(Target { file: None, format });
        }
        Ok(targets)
    }

    pub(crate) fn check_outputs(&mut self) -> Result<(), Error> {
        let needs_recording =
            self.jdk_recorder.is_some() || self.retention.is_set() && self.rotation.is_none();
        let has_no_format =
            |file: &FileName| self.formats.is_empty() && Format::of_extension(file.as_typed()).is_none();
        if needs_recording && matches!(&self.files[..], [file] if has_no_format(file)) {
            self.formats.push(Format::Jfr);
        }
        let recordings = self.targets()?.iter().filter(|target| target.format == Format::Jfr).count();
        let problem = match self.rotation {
            Some(When::After(period)) if period < MIN_LOOP_PERIOD => "loop needs a period of at least 100ms",
            Some(_) if self.files.is_empty() && self.push.is_none() => {
                "loop needs an output for each period; add file=NAME-%t.jfr or push=URL"
            }
            Some(_) if self.retention.is_set() && self.files.is_empty() => {
                "with loop, maxage and maxsize need files to delete; add file=NAME-%t.jfr"
            }
            _ if recordings > 1 && (needs_recording || self.retention.is_set()) => {
                "jfrsync, maxage and maxsize work with only one JFR file; leave out the others"
            }
            rotation
                if self.jdk_recorder.is_some()
                    && recordings == 0
                    && (rotation.is_some() || !self.retention.is_set()) =>
            {
                "jfrsync needs a JFR file; add file=NAME.jfr"
            }
            _ => return Ok(()),
        };
        Err(Error::Conflict(problem))
    }

    pub(crate) fn add_format(&mut self, format: Format) {
        for earlier in &mut self.formats {
            if let (Format::Text { traces, flat }, Format::Text { traces: new_traces, flat: new_flat }) =
                (&mut *earlier, format)
            {
                (*traces, *flat) = (new_traces.max(*traces), new_flat.max(*flat));
                return;
            }
        }
        if !self.formats.contains(&format) {
            self.formats.push(format);
        }
    }
}
