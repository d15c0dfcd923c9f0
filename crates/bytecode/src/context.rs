//! What the rewriting of a method's code must know about the method and its class.

pub(crate) struct MethodContext<'a> {
    /// The constant pool index of the class of `this`, or `None` in a static method.
    pub this_class: Option<u16>,
    pub is_constructor: bool,
    pub descriptor: &'a [u8],
    pub has_frames: bool,
}
