//! The code that a sample's top Java frame runs, for the option `code`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawSite {
    /// An address inside the current instruction of a compiled method.
    Compiled { compile_id: u32, address: u64 },
    /// The address of an interpreted `Method`. Its frame has the bytecode index.
    Interpreted { method: u64 },
}

impl RawSite {
    pub(super) fn pack(self) -> [u64; 2] {
        match self {
            Self::Compiled { compile_id, address } => [1 | u64::from(compile_id) << 32, address],
            Self::Interpreted { method } => [0, method],
        }
    }

    pub(super) fn unpack([details, address]: [u64; 2]) -> Self {
        match details & 1 {
            1 => Self::Compiled { compile_id: (details >> 32) as u32, address },
            _ => Self::Interpreted { method: address },
        }
    }
}
