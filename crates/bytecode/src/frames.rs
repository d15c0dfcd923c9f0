//! Stack map frames, which tell the verifier the types at each target of a jump.

use crate::bytes::{Reader, Write, to_u16};
use crate::context::MethodContext;
use crate::pool::Pool;
use crate::{Error, Result};

const TOP: u8 = 0;
const INTEGER: u8 = 1;
const FLOAT: u8 = 2;
const DOUBLE: u8 = 3;
const LONG: u8 = 4;
const UNINITIALIZED_THIS: u8 = 6;
const OBJECT: u8 = 7;
const UNINITIALIZED: u8 = 8;
const SAME: u8 = 251;
const SAME_WITH_ONE_ON_STACK: u8 = 247;
const FULL: u8 = 255;
/// Frames are expanded in memory, so their size is the product of the frame count and the number of locals. This limit
/// bounds that product.
const MAX_TYPES: usize = 1 << 22;

/// A verification type: its tag and, for an object, its class or the offset of its `new`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Type(u8, u16);

pub(crate) struct Frame {
    pub offset: usize,
    locals: Vec<Type>,
    stack: Vec<Type>,
}

impl Type {
    fn read(reader: &mut Reader) -> Result<Self> {
        let tag = reader.u8()?;
        Ok(Self(tag, if tag >= OBJECT { reader.u16()? } else { 0 }))
    }

    fn write(self, out: &mut Vec<u8>) {
        out.push(self.0);
        if self.0 >= OBJECT {
            out.u16s(&[self.1]);
        }
    }
}

fn arguments(context: &MethodContext, pool: &mut Pool) -> Result<Vec<Type>> {
    let this = |class| if context.is_constructor { Type(UNINITIALIZED_THIS, 0) } else { Type(OBJECT, class) };
    let mut types: Vec<_> = context.this_class.map(this).into_iter().collect();
    let mut rest = context.descriptor.strip_prefix(b"(").ok_or(Error::Malformed)?;
    while rest.first() != Some(&b')') {
        let element = rest.iter().position(|&byte| byte != b'[').ok_or(Error::Malformed)?;
        let end =
            if rest[element] == b'L' { rest.iter().position(|&byte| byte == b';') } else { Some(element) };
        types.push(match end.and_then(|end| rest.split_off(..=end)).ok_or(Error::Malformed)? {
            [b'L', class @ .., _] | class @ [b'[', ..] => Type(OBJECT, pool.add_class(class)?),
            b"F" => Type(FLOAT, 0),
            b"D" => Type(DOUBLE, 0),
            b"J" => Type(LONG, 0),
            _ => Type(INTEGER, 0),
        });
    }
    Ok(types)
}

/// Reads a `StackMapTable`, and expands each frame to its full form.
pub(crate) fn read(table: &[u8], context: &MethodContext, pool: &mut Pool) -> Result<Vec<Frame>> {
    let (mut locals, mut next_offset, mut types) = (arguments(context, pool)?, 0, 0);
    Reader(table).list(|reader| {
        let kind = reader.u8()?;
        let offset =
            next_offset + usize::from(if kind < 128 { u16::from(kind % 64) } else { reader.u16()? });
        let mut stack = Vec::new();
        match kind {
            0..64 | SAME => {}
            64..128 | SAME_WITH_ONE_ON_STACK => stack.push(Type::read(reader)?),
            128..SAME_WITH_ONE_ON_STACK => return Err(Error::Malformed),
            248..SAME => locals.truncate(locals.len().saturating_sub((SAME - kind).into())),
            252..FULL => (SAME..kind).try_for_each(|_| Type::read(reader).map(|added| locals.push(added)))?,
            FULL => (locals, stack) = (reader.list(Type::read)?, reader.list(Type::read)?),
        }
        (next_offset, types) = (offset + 1, types + locals.len());
        (types <= MAX_TYPES).then(|| Frame { offset, locals: locals.clone(), stack }).ok_or(Error::TooLarge)
    })
}

impl Frame {
    /// The frame of a handler that catches any exception and uses no local.
    pub fn of_handler(offset: usize, throwable: u16) -> Self {
        Self { offset, locals: Vec::new(), stack: vec![Type(OBJECT, throwable)] }
    }

    pub fn awaits_super_call(&self) -> bool {
        self.locals.iter().chain(&self.stack).any(|kind| kind.0 == UNINITIALIZED_THIS)
    }

    pub fn relocate(&mut self, new_offset: impl Fn(usize) -> Result<u16>) -> Result<()> {
        self.offset = new_offset(self.offset)?.into();
        for kind in self.locals.iter_mut().chain(&mut self.stack).filter(|kind| kind.0 == UNINITIALIZED) {
            kind.1 = new_offset(kind.1.into())?;
        }
        Ok(())
    }
}

/// A `StackMapTable` in which each frame has a `long` at `slot`, past its own locals.
pub(crate) fn write(frames: Vec<Frame>, slot: u16) -> Result<Vec<u8>> {
    (frames.len() * usize::from(slot) <= MAX_TYPES).then_some(()).ok_or(Error::TooLarge)?;
    let (mut out, mut next_offset, mut earlier_locals) = (Vec::new(), 0, Vec::new());
    out.u16s(&[to_u16(frames.len())?]);
    for Frame { offset, mut locals, stack } in frames {
        let used: usize = locals.iter().map(|kind| if matches!(kind.0, LONG | DOUBLE) { 2 } else { 1 }).sum();
        let unused = usize::from(slot).checked_sub(used).ok_or(Error::Malformed)?;
        locals.extend(std::iter::repeat_n(Type(TOP, 0), unused).chain([Type(LONG, 0)]));
        let delta = to_u16(offset.checked_sub(next_offset).ok_or(Error::Malformed)?)?;
        let is_same = locals == earlier_locals && stack.len() < 2;
        out.push(if !is_same {
            FULL
        } else if stack.is_empty() {
            SAME
        } else {
            SAME_WITH_ONE_ON_STACK
        });
        out.u16s(&[delta]);
        if !is_same {
            out.u16s(&[to_u16(locals.len())?]);
            locals.iter().for_each(|kind| kind.write(&mut out));
            out.u16s(&[to_u16(stack.len())?]);
        }
        stack.iter().for_each(|kind| kind.write(&mut out));
        (next_offset, earlier_locals) = (offset + 1, locals);
    }
    Ok(out)
}
