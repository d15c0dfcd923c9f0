//! Rewrites the methods of a class file.

use simd_cesu8::mutf8::decode_lossy;

use crate::bytes::{Reader, Write};
use crate::code;
use crate::context::MethodContext;
use crate::pool::Pool;
use crate::{Error, Probe, Result};

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xba, 0xbe];
/// Java 6, which brought stack map frames.
const FIRST_VERSION_WITH_FRAMES: u16 = 50;
const STATIC: u16 = 8;

/// A method that has code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MethodInfo {
    pub class: String,
    pub name: String,
    pub descriptor: String,
    pub modifiers: u16,
}

#[derive(Debug, Default)]
pub struct Rewritten {
    /// The new class file, or `None` if no method has changed.
    pub class: Option<Vec<u8>>,
    /// The methods that were chosen for a probe but could not be instrumented, with the reason.
    pub refused: Vec<(MethodInfo, Error)>,
}

/// Gives each method the probe that `choose` has for it.
pub fn rewrite(class: &[u8], mut choose: impl FnMut(&MethodInfo) -> Option<Probe>) -> Result<Rewritten> {
    let mut reader = Reader(class);
    let (magic, _minor, version) = (reader.take(4)?, reader.u16()?, reader.u16()?);
    (magic == MAGIC).then_some(()).ok_or(Error::Malformed)?;
    let mut pool = Pool::read(&mut reader)?;

    let after_pool = reader.0;
    let (_modifiers, this_class, _super) = (reader.u16()?, reader.u16()?, reader.u16()?);
    let _interfaces = reader.list(Reader::u16)?;
    let _fields = reader.list(|field| field.take(6).and_then(|_| field.attributes()))?;
    let method_count = reader.u16()?;
    let mut rest = after_pool[..after_pool.len() - reader.0.len()].to_vec();

    let (mut outcome, mut has_changed) = (Rewritten::default(), false);
    for _ in 0..method_count {
        let head @ [modifiers, name, descriptor] = [reader.u16()?, reader.u16()?, reader.u16()?];
        let mut attributes: Vec<_> =
            reader.attributes()?.into_iter().map(|(name, content)| (name, content.to_vec())).collect();
        let (name, descriptor) = (pool.text(name)?, pool.text(descriptor)?);
        let [class, name_text, descriptor_text] =
            [pool.class_name(this_class)?, name, descriptor].map(|text| decode_lossy(text).into_owned());
        let info = MethodInfo { class, name: name_text, descriptor: descriptor_text, modifiers };
        let code = attributes.iter_mut().find(|(name, _)| pool.text(*name) == Ok(b"Code"));
        if let Some(((_, code), probe)) = code.and_then(|code| Some((code, choose(&info)?))) {
            let context = MethodContext {
                this_class: (modifiers & STATIC == 0).then_some(this_class),
                is_constructor: name == b"<init>",
                descriptor,
                has_frames: version >= FIRST_VERSION_WITH_FRAMES,
            };
            match code::add_probe(code, &context, probe, &mut pool) {
                Ok(probed) => (*code, has_changed) = (probed, true),
                Err(error) => outcome.refused.push((info, error)),
            }
        }
        rest.u16s(&head);
        rest.attributes(&attributes)?;
    }
    outcome.class = has_changed.then(|| {
        let mut out = class[..8].to_vec();
        pool.write(&mut out);
        out.extend(rest.iter().chain(reader.0));
        out
    });
    Ok(outcome)
}
