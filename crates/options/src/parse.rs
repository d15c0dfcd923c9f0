//! Parses an agent string, or the launcher's list of options, into [`Options`].

use crate::values::nearest;
use crate::{Action, Error, Options, Value, agent_options};

impl Options {
    /// Parses `key,key=value,...`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::default().with_text(text)
    }

    /// Parses a command of async-profiler's Java or C API. There an output without an action means `dump`, and the caller
    /// takes binary formats too.
    pub fn parse_api_command(text: &str) -> Result<Self, Error> {
        let options = Self { returns_bytes: true, ..Self::default() }.with_text(text)?;
        Ok(Self { action: options.action.or(options.names_output().then_some(Action::Dump)), ..options })
    }

    pub fn names_output(&self) -> bool {
        !self.formats.is_empty() || !self.files.is_empty()
    }

    fn with_text(self, text: &str) -> Result<Self, Error> {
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
        self.with_items(items.iter().map(String::as_str))
    }

    /// Parses items of the form `key` or `key=value`, in which a value may hold commas.
    pub fn from_items<'a>(items: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        Self::default().with_items(items)
    }

    fn with_items<'a>(mut self, items: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        items.into_iter().try_for_each(|item| self.apply(item))?;
        self.check_outputs()?;
        std::mem::take(&mut self.requested).resolve(&mut self.events, &mut self.warnings)?;
        self.check_combinations().map(|()| self)
    }

    fn apply(&mut self, item: &str) -> Result<(), Error> {
        let (key, value) = item.split_once('=').map_or((item, None), |(key, value)| (key, Some(value)));
        let Some(spec) = agent_options().find(|spec| spec.key.eq_ignore_ascii_case(key)) else {
            let nearest = nearest(key, agent_options().map(|spec| spec.key));
            return Err(Error::Unknown { key: key.into(), nearest });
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
