//! Copies an nmethod: its instructions, its debug information, and what it calls.

use anyhow::Result;
use foldhash::HashMap;
use jvmprof_model::code::{CompiledCode, MethodKey, PcDesc, Scope};
use jvmprof_model::jit::{Text, method_name};
use jvmprof_sampler::arch;
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::hotspot::code::Blob;
use jvmprof_sampler::memory::Memory;

use super::bytes::copy_bytes;
use super::methods::key_at;
use crate::hotspot::libjvm::HotSpot;
use crate::hotspot::nmethods::NmethodReader;
use crate::method::{class_name, java_text};

/// HotSpot's compilers give up long before they produce this much code.
const MAX_CODE_BYTES: u64 = 4 << 20;
/// No compiler inlines this deep.
const MAX_INLINING_DEPTH: usize = 256;

pub enum Callee {
    Java(Text),
    Stub(u64),
    /// An address outside the code cache, which may be in a library.
    Native(u64),
}

pub struct NmethodCopy {
    /// The code has no targets yet.
    pub code: CompiledCode,
    /// The key and the address of the compiled method, and of each method that is inlined into it.
    pub methods: Vec<(MethodKey, u64)>,
    /// The offset at which each branch out of the code ends, and its target. Some are only bytes that look like a branch.
    pub callees: Vec<(u32, Callee)>,
}

/// Collects an nmethod's scopes. HotSpot repeats a scope for each state of its variables, and the table merges those.
struct ScopeTable<'a, M> {
    memory: &'a M,
    layout: &'a Layout,
    blob: Blob,
    scopes: Vec<Scope>,
    by_offset: HashMap<u64, u32>,
    by_content: HashMap<Scope, u32>,
    keys: HashMap<u64, MethodKey>,
}

impl<M: Memory> ScopeTable<'_, M> {
    fn key(&mut self, method: u64) -> Option<MethodKey> {
        if !self.keys.contains_key(&method) {
            self.keys.insert(method, key_at(self.memory, &self.layout.methods, method)?);
        }
        self.keys.get(&method).copied()
    }

    fn index(&mut self, offset: u64, depth: usize) -> Option<u32> {
        if let Some(&index) = self.by_offset.get(&offset) {
            return Some(index);
        }
        (depth < MAX_INLINING_DEPTH).then_some(())?;
        let raw = self.layout.code.scope(self.memory, self.blob, offset)?;
        let caller = if raw.caller == 0 { None } else { Some(self.index(raw.caller, depth + 1)?) };
        let scope = Scope { caller, method: self.key(raw.method)?, bci: raw.bci };
        let index = *self.by_content.entry(scope).or_insert_with(|| {
            self.scopes.push(scope);
            self.scopes.len() as u32 - 1
        });
        self.by_offset.insert(offset, index);
        Some(index)
    }

    /// Reads the `PcDesc`s of `size` bytes of code. Neighbours that have the same scope become one.
    fn pc_descs(&mut self, size: u64) -> Option<Vec<PcDesc>> {
        let (memory, layout, blob) = (self.memory, self.layout, self.blob);
        let mut merged: Vec<PcDesc> = Vec::new();
        // An instruction has at most one PcDesc, and the array ends with a few that have no scope.
        for pc_desc in layout.code.pc_descs(memory, blob)?.take(size as usize + 16) {
            let (Ok(end), offset @ 1..) = pc_desc.map(|(end, scope)| (u32::try_from(end), scope))? else {
                continue;
            };
            let scope = self.index(offset, 0)?;
            match merged.last_mut() {
                Some(last) if last.end > end => return None,
                Some(last) if last.scope == scope => last.end = end,
                _ => merged.push(PcDesc { end, scope }),
            }
        }
        Some(merged)
    }
}

fn callee(memory: &impl Memory, layout: &Layout, target: u64) -> Option<Callee> {
    let Some(blob) = layout.code.blob_at(memory, target) else { return Some(Callee::Native(target)) };
    if !blob.is_compiled_method {
        return Some(Callee::Stub(target));
    }
    let method = layout.methods.at(memory, memory.pointer(blob.address + layout.code.method)?)?;
    let [class, name, descriptor] = (layout.methods.names(memory, &method)?)
        .map(|text| copy_bytes(memory, text.start, text.end.wrapping_sub(text.start)));
    Some(Callee::Java(method_name(&class_name(&class?), &java_text(&name?), &java_text(&descriptor?))))
}

pub struct NmethodCopier(NmethodReader);

impl NmethodCopier {
    pub(super) fn of(hotspot: &HotSpot) -> Result<Self> {
        NmethodReader::of(hotspot).map(Self)
    }

    /// Copies the nmethod that holds `address`. Fails unless it still is the compilation with this id.
    pub fn copy(
        &self,
        memory: &impl Memory,
        layout: &Layout,
        address: u64,
        compile_id: u32,
    ) -> Option<NmethodCopy> {
        let cache = &layout.code;
        let blob = cache.blob_at(memory, address)?;
        let identify = || self.0.code(memory, layout, blob.address).filter(|it| it.task.id == compile_id);
        let nmethod = identify().filter(|nmethod| nmethod.size <= MAX_CODE_BYTES)?;
        let start = cache.code.find(memory, blob.address)?;
        let instructions = copy_bytes(memory, start, nmethod.size)?;

        let (scopes, by_offset, by_content, keys) = Default::default();
        let mut table = ScopeTable { memory, layout, blob, scopes, by_offset, by_content, keys };
        let method = table.key(nmethod.task.method)?;
        let is_wrapper = layout.methods.is_native(memory, nmethod.task.method);
        let pc_descs = if is_wrapper { Vec::new() } else { table.pc_descs(nmethod.size)? };

        let mut callees = Vec::new();
        arch::for_each_branch(memory, &instructions, start, |end, target| {
            if cache.blob_at(memory, target) != Some(blob) {
                callees.extend(callee(memory, layout, target).map(|callee| (end, callee)));
            }
        });
        let code = CompiledCode {
            compile_id,
            method,
            tier: nmethod.task.tier,
            osr_bci: u16::try_from(self.0.entry_bci(memory, blob.address)?).ok(),
            address: start,
            instructions,
            prologue_end: memory.i32(blob.address + cache.frame_complete).map(|end| end as i16)?.max(0)
                as u32,
            scopes: table.scopes,
            pc_descs,
            targets: Vec::new(),
        };
        let methods = table.keys.into_iter().map(|(address, key)| (key, address)).collect();
        (identify()? == nmethod).then_some(NmethodCopy { code, methods, callees })
    }
}
