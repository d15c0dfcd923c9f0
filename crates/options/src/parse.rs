//! Parses an agent string, or the launcher's list of options, into [`Options`].

use crate::table::UNSUPPORTED;
use crate::values::{SIGPROF, nearest};
use crate::{Error, Event, Feature, Options, StackMode, Value, agent_options};

impl Options {
    /// Parses `key,key=value,...`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut items: Vec<String> = Vec::new();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            match items.last_mut() {
                // The commas in `filter=120-127,132` do not separate options.
                Some(last)
                    if last.to_lowercase().starts_with("filter=") && item.starts_with(char::is_numeric) =>
                {
                    last.extend([",", item]);
                }
                _ => items.push(item.into()),
            }
        }
        Self::from_items(items.iter().map(String::as_str))
    }

    /// Parses items of the form `key` or `key=value`, in which a value may hold commas.
    pub fn from_items<'a>(items: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        let mut options = Self::default();
        items.into_iter().try_for_each(|item| options.apply(item))?;
        options.check_outputs()?;
        std::mem::take(&mut options.requested).resolve(&mut options.events)?;
        if options.events.execution == Some(Event::ProcessTimer) && options.signal != SIGPROF {
            return Err(Error::Conflict(
                "event=itimer always uses SIGPROF; leave out signal=, or use event=ctimer",
            ));
        }
        if options.user_only && !matches!(options.events.execution, Some(Event::Cpu | Event::Perf(_))) {
            return Err(Error::Conflict(
                "alluser needs event=cpu or a perf event, because only perf_events can leave out kernel time",
            ));
        }
        let needs_own_walker = [Feature::Receivers, Feature::CrossCheck, Feature::Interleaved];
        if matches!(options.stack_mode, Some(StackMode::FramePointer | StackMode::Dwarf))
            && options.features.iter().any(|feature| needs_own_walker.contains(feature))
        {
            return Err(Error::Conflict(
                "the features vtable, crosscheck and mixed need the default stack walker; leave out cstack=",
            ));
        }
        Ok(options)
    }

    fn apply(&mut self, item: &str) -> Result<(), Error> {
        let (key, value) = item.split_once('=').map_or((item, None), |(key, value)| (key, Some(value)));
        let Some(spec) = agent_options().find(|spec| spec.key.eq_ignore_ascii_case(key)) else {
            return Err(if UNSUPPORTED.iter().any(|known| known.eq_ignore_ascii_case(key)) {
                Error::Unsupported(key.into())
            } else {
                Error::Unknown {
                    key: key.into(),
                    nearest: nearest(key, agent_options().map(|spec| spec.key)),
                }
            });
        };
        let outcome = match (spec.value, value) {
            (Value::No, Some(_)) => Err("it takes no value".into()),
            (Value::Required(name), None) | (Value::Required(name) | Value::Optional(name), Some("")) => {
                Err(format!("it needs a value, as in {}={name}", spec.key))
            }
            _ => (spec.apply)(self, value.unwrap_or_default()),
        };
        // The error does not repeat the address of `push`, which may hold a secret.
        let option = if spec.key == "push" { key } else { item };
        outcome.map_err(|problem| Error::BadValue { option: option.into(), problem })
    }
}
