//! The JVM's `-XX` flags.

use super::structs::{VmStructs, read, read_name};

/// The low bits of a flag's attributes hold its origin, which is 0 for the default.
const ORIGIN_MASK: i32 = 15;

pub struct Flag {
    value: u64,
    is_default: bool,
}

impl Flag {
    pub fn find(structs: &VmStructs, name: &str) -> Option<Self> {
        let name_offset = structs.field("JVMFlag::_name")?;
        let size = structs.size("JVMFlag")?;
        // SAFETY: the JVM's own description says where the table is, how long, and what it holds.
        unsafe {
            let first: u64 = read(structs.field("JVMFlag::flags")?);
            let count: u64 = read(structs.field("JVMFlag::numFlags")?);
            let flag = (0..count)
                .map(|index| first + index * size)
                .find(|flag| read_name(flag + name_offset) == name)?;
            Some(Self {
                value: read(flag + structs.field("JVMFlag::_addr")?),
                is_default: read::<i32>(flag + structs.field("JVMFlag::_flags")?) & ORIGIN_MASK == 0,
            })
        }
    }

    pub fn is_on(&self) -> bool {
        // SAFETY: every flag has at least a byte.
        unsafe { read::<u8>(self.value) != 0 }
    }

    /// # Safety
    /// The flag's type must be `size_t` or `uintx`.
    pub unsafe fn size(&self) -> u64 {
        // SAFETY: promised by the caller.
        unsafe { read(self.value) }
    }

    /// Turns a boolean flag on, unless the user has chosen its value.
    pub fn enable_by_default(&self) {
        if self.is_default {
            // SAFETY: the flag is a `bool` variable that compiler threads only read.
            unsafe { (self.value as *mut bool).write_volatile(true) };
        }
    }
}
