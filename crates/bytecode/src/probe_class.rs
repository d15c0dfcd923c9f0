//! The class that probes call.

use crate::Result;
use crate::bytes::Write;
use crate::instructions::{INVOKESTATIC, RETURN};
use crate::pool::Pool;

/// The class is in `java.lang`, because every class loader, even OSGi's, delegates that package to the boot loader, and
/// every module can read it.
pub const PROBE_CLASS: &str = "java/lang/JvmprofProbe";

/// The name and the descriptor of each static method of the class. All but the last are native.
pub const ENTER: (&str, &str) = ("enter", "(I)J");
pub const EXIT: (&str, &str) = ("exit", "(JI)V");
pub const CALL_BACK: (&str, &str) = ("callBack", "()V");
/// This method calls [`CALL_BACK`], so that the callback runs on top of two frames of a boot class.
pub const TWO_FRAMES: (&str, &str) = ("twoFrames", "()V");

const JAVA_5: u16 = 49;
const PUBLIC: u16 = 0x1;
const PRIVATE: u16 = 0x2;
const STATIC: u16 = 0x8;
const FINAL: u16 = 0x10;
const NATIVE: u16 = 0x100;

pub fn probe_class() -> Result<Vec<u8>> {
    let (mut pool, mut rest) = (Pool::empty(), Vec::new());
    rest.u16s(&[PUBLIC | FINAL, pool.add_class(PROBE_CLASS)?, pool.add_class("java/lang/Object")?]);
    // No interfaces, no fields, four methods.
    rest.u16s(&[0, 0, 4]);
    for (access, (name, descriptor)) in [(PUBLIC, ENTER), (PUBLIC, EXIT), (PRIVATE, CALL_BACK)] {
        rest.u16s(&[access | STATIC | NATIVE, pool.add_text(name)?, pool.add_text(descriptor)?, 0]);
    }

    let [high, low] = pool.add_method(PROBE_CLASS, CALL_BACK)?.to_be_bytes();
    // No stack and no locals; then no handlers and no attributes.
    let mut code = vec![0; 4];
    code.sized(&[INVOKESTATIC, high, low, RETURN]);
    code.u16s(&[0, 0]);
    rest.u16s(&[PRIVATE | STATIC, pool.add_text(TWO_FRAMES.0)?, pool.add_text(TWO_FRAMES.1)?]);
    rest.attributes(&[(pool.add_text("Code")?, code)])?;
    rest.u16s(&[0]);

    let mut out = Vec::new();
    out.u16s(&[0xcafe, 0xbabe, 0, JAVA_5]);
    pool.write(&mut out);
    out.extend(rest);
    Ok(out)
}
