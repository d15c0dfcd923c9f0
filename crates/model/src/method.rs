//! What a frame runs: a Java method, a native function, or a placeholder.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MethodKind {
    Java,
    /// A C function, or one whose name has no mangling.
    Native,
    /// A C++ or Rust function.
    Mangled,
    Kernel,
    /// Code that the JVM generated, but from no Java method.
    Stub,
    /// No code, but the class of an object. Its name is as in Java source.
    Class,
    /// What stands in for frames that we could not get. Its name is in brackets.
    Label,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    pub kind: MethodKind,
    /// A class as the JVM spells it, `java/lang/String`, or a library's file name.
    pub owner: Box<str>,
    pub name: Box<str>,
    /// A Java method's descriptor, a native function's whole name, or a class as the JVM spells it.
    pub signature: Box<str>,
    pub modifiers: u16,
}

impl Method {
    /// A method that belongs to no class or library.
    pub fn bare(kind: MethodKind, name: &str) -> Self {
        Self { kind, owner: "".into(), name: name.into(), signature: "".into(), modifiers: 0 }
    }

    /// The frame for a class, given as the JVM spells it: `java/lang/String`, `[[I`.
    pub fn class(name: &str) -> Self {
        let element = name.trim_start_matches('[');
        let dimensions = name.len() - element.len();
        let element = match element {
            _ if dimensions == 0 => element,
            "B" => "byte",
            "C" => "char",
            "D" => "double",
            "F" => "float",
            "I" => "int",
            "J" => "long",
            "S" => "short",
            "Z" => "boolean",
            _ => element.get(1..element.len().saturating_sub(1)).unwrap_or(element),
        };
        let in_source = element.replace('/', ".") + &"[]".repeat(dimensions);
        Self { signature: name.into(), ..Self::bare(MethodKind::Class, &in_source) }
    }

    /// Collapsed stacks may spell its class with dots.
    pub fn is_in_jdk(&self) -> bool {
        self.owner
            .split_once(['/', '.'])
            .is_some_and(|(root, _)| ["java", "javax", "jdk", "sun"].contains(&root))
    }

    pub fn text_len(&self) -> usize {
        self.owner.len() + self.name.len() + self.signature.len()
    }
}
