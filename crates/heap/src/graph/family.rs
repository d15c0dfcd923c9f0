//! The JDK's classes that the analysis knows something about.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Other,
    /// A list, a set, a map or a queue.
    Collection,
    /// A collection that keeps its elements in another one, as `HashSet` does.
    Wrapper,
    /// A part of a collection's structure, such as `HashMap$Node`.
    Node,
    ThreadLocalEntry,
    NodeArray,
    ObjectArray,
    PrimitiveArray,
    String,
    Box,
    Thread,
    ClassLoader,
    UrlClassPath,
    FinalReference,
    /// The frames of an unmounted virtual thread.
    StackChunk,
    /// A class's own object.
    Class,
    /// A node that is no object: a thread, a heading or the root of all.
    Root,
    /// A node that is no object and whose references are short-lived, such as a stack frame.
    TransientRoot,
}

/// The field in which a collection keeps its array or its first node, by the class that declares it.
pub const STORAGE_FIELDS: [(&str, &str); 12] = [
    ("java.util.ArrayList", "elementData"),
    ("java.util.Vector", "elementData"),
    ("java.util.ArrayDeque", "elements"),
    ("java.util.PriorityQueue", "queue"),
    ("java.util.HashMap", "table"),
    ("java.util.Hashtable", "table"),
    ("java.util.WeakHashMap", "table"),
    ("java.util.IdentityHashMap", "table"),
    ("java.util.concurrent.ConcurrentHashMap", "table"),
    ("java.util.concurrent.CopyOnWriteArrayList", "array"),
    ("java.util.LinkedList", "first"),
    ("java.util.TreeMap", "root"),
];

impl Family {
    /// The family that a class begins. Its subclasses are in it too, unless they begin another.
    pub fn of(class: &str) -> Option<Self> {
        if let Some(name) = class.strip_prefix("java.util.") {
            return Self::of_utility(name);
        }
        Some(match class.strip_prefix("java.lang.") {
            Some("String") => Self::String,
            Some("Byte" | "Short" | "Character" | "Integer" | "Long" | "Float" | "Double") => Self::Box,
            Some("Thread") => Self::Thread,
            Some("ClassLoader") => Self::ClassLoader,
            Some("ThreadLocal$ThreadLocalMap") => Self::Collection,
            Some("ThreadLocal$ThreadLocalMap$Entry") => Self::ThreadLocalEntry,
            Some("ref.FinalReference") => Self::FinalReference,
            _ if matches!(class, "sun.misc.URLClassPath" | "jdk.internal.loader.URLClassPath") => {
                Self::UrlClassPath
            }
            _ if class == "jdk.internal.vm.StackChunk" => Self::StackChunk,
            _ => return None,
        })
    }

    fn of_utility(name: &str) -> Option<Self> {
        let name = name.trim_start_matches("concurrent.");
        Some(match name.split_once('$').unwrap_or((name, "")) {
            ("AbstractCollection" | "AbstractMap" | "Dictionary" | "CopyOnWriteArrayList", "") => {
                Self::Collection
            }
            ("HashSet" | "TreeSet" | "CopyOnWriteArraySet" | "ConcurrentSkipListSet" | "Properties", "") => {
                Self::Wrapper
            }
            ("ConcurrentHashMap", "CollectionView") | ("DelayQueue", "") => Self::Wrapper,
            ("Collections", inner)
                if ["Synchronized", "Unmodifiable", "Checked", "SetFromMap"]
                    .iter()
                    .any(|it| inner.starts_with(it)) =>
            {
                Self::Wrapper
            }
            (outer, "Node" | "Entry" | "Index" | "DualNode") if !outer.contains('.') => Self::Node,
            _ => return None,
        })
    }

    /// The name of the one primitive field whose value is kept.
    pub fn scalar_field(self) -> Option<&'static str> {
        match self {
            Self::String => Some("coder"),
            Self::UrlClassPath => Some("closed"),
            Self::StackChunk => Some("size"),
            _ => None,
        }
    }

    pub fn is_collection(self) -> bool {
        matches!(self, Self::Collection | Self::Wrapper)
    }

    pub fn is_node(self) -> bool {
        matches!(self, Self::Node | Self::ThreadLocalEntry)
    }

    pub fn is_object_array(self) -> bool {
        matches!(self, Self::NodeArray | Self::ObjectArray)
    }

    pub fn is_object(self) -> bool {
        !matches!(self, Self::Root | Self::TransientRoot)
    }
}
