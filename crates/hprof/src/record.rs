//! The records of a dump. An id is the address of an object or a class, or the key of a text. The id 0 is null.

use std::ops::Range;

pub type Id = u64;

/// The type of a field or of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    Reference,
    Boolean,
    Char,
    Float,
    Double,
    Byte,
    Short,
    Int,
    Long,
}

impl ValueType {
    pub const PRIMITIVES: [Self; 8] = [
        Self::Boolean,
        Self::Char,
        Self::Float,
        Self::Double,
        Self::Byte,
        Self::Short,
        Self::Int,
        Self::Long,
    ];

    pub(crate) fn of_tag(tag: u8) -> Option<Self> {
        if tag == 2 {
            Some(Self::Reference)
        } else {
            Self::PRIMITIVES.get(usize::from(tag).checked_sub(4)?).copied()
        }
    }

    /// The size of a value, where a reference takes `reference_size` bytes.
    pub fn size(self, reference_size: u32) -> u32 {
        match self {
            Self::Reference => reference_size,
            Self::Boolean | Self::Byte => 1,
            Self::Char | Self::Short => 2,
            Self::Float | Self::Int => 4,
            Self::Double | Self::Long => 8,
        }
    }

    /// The name of the class of an array of this type, in the JVM's internal form.
    pub fn array_name(self) -> &'static str {
        ["[Ljava/lang/Object;", "[Z", "[C", "[F", "[D", "[B", "[S", "[I", "[J"][self as usize]
    }
}

/// Decodes a big-endian number of up to eight bytes.
#[inline]
pub fn number(bytes: &[u8]) -> u64 {
    match bytes.try_into() {
        Ok(word) => u64::from_be_bytes(word),
        Err(_) => bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

/// Why the JVM keeps an object alive. A thread is known by its serial number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootKind {
    Unknown,
    JniGlobal,
    /// A class of the boot loader.
    StickyClass,
    Monitor,
    /// The `Thread` object of a live thread, with the serial number of its stack trace.
    Thread {
        thread: u32,
        trace: u32,
    },
    /// A local variable or a JNI local reference. The frame is counted from the top of the stack, if it is known.
    Local {
        thread: u32,
        frame: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: Id,
    pub value_type: ValueType,
}

#[derive(Clone, Debug)]
pub struct ClassDump {
    pub id: Id,
    pub superclass: Id,
    pub loader: Id,
    pub signers: Id,
    pub protection_domain: Id,
    /// The static fields with their values.
    pub statics: Vec<(Field, u64)>,
    /// The instance fields that the class itself declares.
    pub fields: Vec<Field>,
}

/// What an object is an instance of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectType {
    /// Its data has the fields of the class, followed by those of each superclass.
    Instance(Id),
    ObjectArray(Id),
    PrimitiveArray(ValueType),
}

#[derive(Clone, Debug)]
pub struct Object {
    pub id: Id,
    pub object_type: ObjectType,
    /// The number of an array's elements, or of the bytes in an instance's data.
    pub length: u32,
    pub data: Range<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub method: Id,
    /// The serial number from the class's [`Record::LoadClass`].
    pub class: u32,
    /// The source line, which is not positive if it is unknown.
    pub line: i32,
}

#[derive(Clone, Debug)]
pub enum Record {
    /// A name in modified UTF-8.
    Text(Id, Range<u64>),
    LoadClass {
        serial: u32,
        id: Id,
        name: Id,
    },
    Frame(Id, Frame),
    /// A stack trace's serial number and its frames, top first.
    Trace(u32, Vec<Id>),
    Root(Id, RootKind),
    Class(Box<ClassDump>),
    Object(Object),
}
