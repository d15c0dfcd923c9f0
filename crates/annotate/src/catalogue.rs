//! The names, the bytecode listings and the source lines of methods, each made once when it is first needed.

use std::rc::Rc;

use foldhash::HashMap;
use jvmprof_analysis::{CodeLog, Sources};
use jvmprof_model::Frame;
use jvmprof_model::code::{MethodCode, MethodKey};
use jvmprof_model::frame_format;
use jvmprof_model::jit::{Text, method_name};
use jvmprof_options::ViewOptions;

const MAX_LINE_CHARS: usize = 300;

pub struct KnownMethod<'a> {
    /// `None` if a damaged recording has lost the method.
    pub code: Option<&'a MethodCode>,
    /// The name as the summary has it.
    pub name: Text,
    /// The name with its descriptor, as JIT events have it.
    pub full_name: Text,
    /// Each instruction with its index, in order.
    pub bytecode: Vec<(u16, Text)>,
    /// The lines of the whole source file.
    source: Rc<[Text]>,
}

impl KnownMethod<'_> {
    pub fn line_at(&self, bci: u16) -> Option<u16> {
        self.code?.line_at(bci)
    }

    pub fn bytecode_at(&self, bci: u16) -> Option<&Text> {
        let index = self.bytecode.binary_search_by_key(&bci, |&(bci, _)| bci).ok()?;
        Some(&self.bytecode[index].1)
    }

    pub fn source_line(&self, line: u16) -> Option<&Text> {
        self.source.get(usize::from(line).checked_sub(1)?)
    }
}

pub struct Catalogue<'a> {
    log: &'a CodeLog,
    sources: Option<Sources<'a>>,
    methods: HashMap<MethodKey, Rc<KnownMethod<'a>>>,
    files: HashMap<&'a str, Rc<[Text]>>,
}

impl<'a> Catalogue<'a> {
    pub fn new(log: &'a CodeLog, sources: Option<Sources<'a>>) -> Self {
        Self { log, sources, methods: HashMap::default(), files: HashMap::default() }
    }

    fn source_of(&mut self, class: &'a str) -> Rc<[Text]> {
        let read = || {
            let text = self.sources.and_then(|sources| sources(class)).unwrap_or_default();
            let cut = |line: &str| line.chars().take(MAX_LINE_CHARS).collect::<String>().into();
            text.trim_start_matches('\u{feff}').lines().map(cut).collect()
        };
        self.files.entry(class).or_insert_with(read).clone()
    }

    fn describe(&mut self, code: Option<&'a MethodCode>) -> KnownMethod<'a> {
        let Some(code @ MethodCode { method, .. }) = code else {
            let name: Text = "[missing_method]".into();
            return KnownMethod {
                code,
                full_name: name.clone(),
                name,
                bytecode: Vec::new(),
                source: Rc::default(),
            };
        };
        let dotted = ViewOptions { dotted: true, ..ViewOptions::default() };
        let listed = jvmprof_bytecode::list(&code.bytecode, |index| code.constant(index)).unwrap_or_default();
        KnownMethod {
            code: Some(code),
            name: frame_format::frame(method, Frame::of(jvmprof_model::MethodId(0)), &dotted).into(),
            full_name: method_name(&method.owner, &method.name, &method.signature),
            bytecode: listed.into_iter().map(|listed| (listed.bci, listed.text.into())).collect(),
            source: self.source_of(&method.owner),
        }
    }

    pub fn get(&mut self, key: MethodKey) -> Rc<KnownMethod<'a>> {
        if !self.methods.contains_key(&key) {
            let method = self.describe(self.log.methods.get(&key));
            self.methods.insert(key, method.into());
        }
        self.methods[&key].clone()
    }
}
