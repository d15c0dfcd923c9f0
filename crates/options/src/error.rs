//! Why options are refused.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("unknown option '{key}'; the nearest is '{nearest}'")]
    Unknown { key: String, nearest: &'static str },
    #[error("option '{0}' is not supported")]
    Unsupported(String),
    #[error("bad option '{option}': {problem}")]
    BadValue { option: String, problem: String },
    #[error("{0}")]
    Conflict(&'static str),
}
