//! What a frame runs: a Java method, a native function, or a placeholder.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MethodKind {
    Java,
    /// A C function, or any other function whose symbol is not mangled.
    Native,
    /// A C++ or Rust function.
    Mangled,
    Kernel,
    /// Code that the JVM generated without a Java method, such as a vtable stub.
    Stub,
    /// Not code, but the class of an allocated object or of a lock. Its name is as in Java source.
    Class,
    /// A placeholder for frames that could not be walked or named. Its name is in brackets.
    Label,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    pub kind: MethodKind,
    /// The class in the JVM's internal form, such as `java/lang/String`, or the file name of a library.
    pub owner: Box<str>,
    pub name: Box<str>,
    /// A Java method's descriptor, a native function's name with its parameters, or a class in the JVM's internal form.
    pub signature: Box<str>,
    pub modifiers: u16,
}

/// Whether a class is in one of the JDK's packages. Its name may have dots or slashes.
pub fn is_jdk_class(name: &str) -> bool {
    name.split_once(['/', '.']).is_some_and(|(root, _)| ["java", "javax", "jdk", "sun"].contains(&root))
}

impl Method {
    /// A method that belongs to no class or library.
    pub fn bare(kind: MethodKind, name: &str) -> Self {
        Self { kind, owner: "".into(), name: name.into(), signature: "".into(), modifiers: 0 }
    }

    /// The pseudo-method for a class, whose `name` is in the JVM's internal form: `java/lang/String`, `[[I`.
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

    pub fn is_in_jdk(&self) -> bool {
        is_jdk_class(&self.owner)
    }

    /// The total length of the method's strings, for memory accounting.
    pub fn text_len(&self) -> usize {
        self.owner.len() + self.name.len() + self.signature.len()
    }
}
