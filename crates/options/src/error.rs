//! Why options are refused.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("unknown option '{key}'; the nearest is '{nearest}'")]
    Unknown { key: String, nearest: &'static str },
    #[error("bad option '{option}': {problem}")]
    BadValue { option: String, problem: String },
    #[error("{0}")]
    Conflict(&'static str),
}

impl Error {
    /// Whether the options are mistyped. Otherwise they are well formed, but out of range or in conflict.
    pub fn is_typo(&self) -> bool {
        match self {
            Self::Unknown { .. } => true,
            Self::BadValue { option, .. } => !option
                .split_once('=')
                .is_some_and(|(_, value)| value.split('/').all(crate::values::is_quantity)),
            Self::Conflict(_) => false,
        }
    }
}
