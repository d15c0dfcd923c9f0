//! What a compiler logs while it works on one method.

use foldhash::HashMap;

use super::element::Element;
use crate::import::interner::Interner;
use jvmprof_model::jit::{Call, Compilation, Decision, Inlining, Node, Text, method_name};

/// A method that the compiler is parsing.
#[derive(Default)]
struct Scope {
    node: Node,
    bci: u16,
    /// The target of the method's latest call, and whether the compiler has decided on inlining it.
    callee: Option<(Text, bool)>,
}

/// One compilation. The log refers to classes and methods by numbers that are valid for one task.
#[derive(Default)]
pub struct Task {
    pub compilation: Compilation,
    /// The types by their number, in descriptor form.
    types: HashMap<u32, String>,
    methods: HashMap<u32, Text>,
    inlining: Inlining,
    scopes: Vec<Scope>,
    /// The path from a late-inlined call out to the compiled method: each method with its bytecode index.
    late_path: Option<Vec<(Text, u16)>>,
}

fn descriptor_of(name: &str, is_class: bool) -> String {
    match name {
        _ if name.starts_with('[') => name.replace('.', "/"),
        _ if is_class => format!("L{};", name.replace('.', "/")),
        "boolean" => "Z".into(),
        "long" => "J".into(),
        _ => name.chars().take(1).collect::<String>().to_uppercase(),
    }
}

impl Task {
    pub fn new(compilation: Compilation) -> Self {
        Self { compilation, ..Self::default() }
    }

    fn define_method(&mut self, element: &Element, texts: &mut Interner) -> Option<()> {
        let kind = |id: Option<u32>| id.and_then(|id| self.types.get(&id)).map_or("?", String::as_str);
        let holder = kind(element.number("holder"));
        let class = holder.strip_prefix('L').and_then(|class| class.strip_suffix(';')).unwrap_or(holder);
        let arguments = element.text("arguments").unwrap_or_default();
        let arguments: String = arguments.split_whitespace().map(|id| kind(id.parse().ok())).collect();
        let name = method_name(
            class,
            &element.text("name")?,
            &format!("({arguments}){}", kind(element.number("return"))),
        );
        self.methods.insert(element.number("id")?, texts.of(&name));
        Some(())
    }

    fn method(&self, element: &Element) -> Option<Text> {
        self.methods.get(&element.number("method")?).cloned()
    }

    fn decide(&mut self, decision: Decision, reason: Text) -> Option<()> {
        let Scope { node, bci, callee } = self.scopes.last_mut()?;
        let (method, is_decided) = callee.as_mut()?;
        *is_decided = true;
        self.inlining
            .decide(*node, Call { depth: 0, bci: *bci, method: method.clone(), decision, reason })
            .map(drop)
    }

    fn enter(&mut self, element: &Element) {
        let caller = self.scopes.last();
        let node = caller
            .zip(self.method(element))
            .and_then(|(caller, method)| self.inlining.find(caller.node, caller.bci, &method));
        self.scopes.push(Scope { node: node.or(caller.and_then(|caller| caller.node)), ..Scope::default() });
    }

    pub fn open(&mut self, name: &[u8], element: &Element, texts: &mut Interner) -> Option<()> {
        match name {
            b"type" | b"klass" => {
                self.types
                    .insert(element.number("id")?, descriptor_of(&element.text("name")?, name == b"klass"));
            }
            b"method" => self.define_method(element, texts)?,
            b"parse" => self.enter(element),
            b"bc" => {
                let scope = self.scopes.last_mut()?;
                (scope.bci, scope.callee) = (element.number("bci")?, None);
            }
            b"call" => self.scopes.last_mut()?.callee = self.method(element).map(|method| (method, false)),
            b"inline_success" if element.is("reason", "intrinsic") => {
                self.decide(Decision::Intrinsic, texts.of("intrinsic"))?
            }
            b"inline_success" => self.decide(Decision::Inlined, texts.of(&element.text("reason")?))?,
            b"inline_fail" => self.decide(Decision::Refused, texts.of(&element.text("reason")?))?,
            b"intrinsic" => self.decide(Decision::Intrinsic, texts.of(&element.text("id")?))?,
            b"virtual_call" if !self.scopes.last()?.callee.as_ref()?.1 => {
                self.decide(Decision::Refused, texts.of("virtual call"))?
            }
            b"late_inline" => self.late_path = Some(Vec::new()),
            b"jvms" => {
                let step = (self.method(element)?, element.number("bci")?);
                self.late_path.as_mut()?.push(step);
            }
            b"eliminate_allocation" => self.compilation.eliminated_allocations += 1,
            // The log has a second element for the unlock, which must not be counted.
            b"eliminate_lock"
                if !element.is("class", "unlock")
                    && !element.is("class_id", "unlock")
                    && !element.is("lock", "0") =>
            {
                self.compilation.eliminated_locks += 1
            }
            b"failure" => self.compilation.failure = Some(texts.of(&element.text("reason")?)),
            _ => {}
        }
        Some(())
    }

    /// Whether this element starts a retry. After some failures, C2 compiles again with fewer optimisations.
    pub fn is_retry(&self, name: &[u8], element: &Element) -> bool {
        name == b"parse"
            && self.compilation.failure.is_some()
            && self.method(element).as_ref() == Some(&self.compilation.method)
    }

    pub fn start_over(&mut self) {
        (self.inlining, self.scopes) = Default::default();
        let compilation = &mut self.compilation;
        (compilation.failure, compilation.eliminated_allocations, compilation.eliminated_locks) =
            (None, 0, 0);
    }

    pub fn close(&mut self, name: &[u8]) {
        match name {
            b"parse" => _ = self.scopes.pop(),
            b"late_inline" => {
                let mut path = self.late_path.take().unwrap_or_default().into_iter().rev();
                let outermost = Scope { bci: path.next().map_or(0, |(_, bci)| bci), ..Scope::default() };
                let step = |caller: Scope, (method, bci)| Scope {
                    node: self.inlining.find(caller.node, caller.bci, &method).or(caller.node),
                    bci,
                    callee: None,
                };
                self.scopes = vec![path.fold(outermost, step)];
            }
            _ => {}
        }
    }

    pub fn finish(self) -> Compilation {
        Compilation { calls: self.inlining.finish(), ..self.compilation }
    }
}
