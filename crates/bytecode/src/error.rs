//! Why a class or a method cannot be rewritten.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its class file is malformed")]
    Malformed,
    #[error("it would outgrow a limit of the class file format")]
    TooLarge,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
