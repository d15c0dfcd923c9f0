//! Parses a crate into its modules: the names that each one declares, and the paths that its code mentions.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, ImplItem, Item, ItemMod, Lit, UseTree};

/// An index into [`Crate::modules`].
pub type ModuleId = usize;
pub const ROOT: ModuleId = 0;

/// A path's segments, as in `["crate", "run", "Run"]`.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// An inline module has its parent's file.
    pub file: PathBuf,
    pub parent: Option<ModuleId>,
    pub children: HashMap<String, ModuleId>,
    pub items: HashSet<String>,
    /// The names that `use` declarations bind, those inside functions too.
    pub imports: Vec<(String, Segments)>,
    pub globs: Vec<Segments>,
    /// Every path in the code, and in the arguments and bodies of macros.
    pub paths: HashSet<Segments>,
    pub defined_macros: HashSet<String>,
    pub invoked_macros: HashSet<String>,
}

pub struct Crate {
    pub modules: Vec<Module>,
}

impl Crate {
    /// Parses the crate whose root is `file`, without the code under `#[cfg(test)]`.
    pub fn parse(file: &Path) -> Result<Self> {
        let mut parsed = Self { modules: Vec::new() };
        parsed.add_module(None, file, file.parent().context("no folder")?, &parse_file(file)?)?;
        Ok(parsed)
    }

    /// `folder` holds the files of the module's children.
    fn add_module(
        &mut self,
        parent: Option<ModuleId>,
        file: &Path,
        folder: &Path,
        items: &[Item],
    ) -> Result<ModuleId> {
        let id = self.modules.len();
        self.modules.push(Module { file: file.into(), parent, ..Module::default() });
        for item in items.iter().filter(|item| !is_test_only(attributes(item))) {
            if let Item::Mod(child) = item {
                let child_id = self.add_child(id, file, folder, child)?;
                self.modules[id].children.insert(child.ident.to_string(), child_id);
            } else {
                self.modules[id].items.extend(declared_name(item));
                self.modules[id].visit_item(item);
            }
        }
        Ok(id)
    }

    fn add_child(
        &mut self,
        parent: ModuleId,
        file: &Path,
        folder: &Path,
        child: &ItemMod,
    ) -> Result<ModuleId> {
        let child_folder = folder.join(child.ident.to_string());
        if let Some((_, items)) = &child.content {
            return self.add_module(Some(parent), file, &child_folder, items);
        }
        let child_file = match path_attribute(&child.attrs) {
            Some(path) => file.with_file_name(path),
            None if child_folder.join("mod.rs").exists() => child_folder.join("mod.rs"),
            None => child_folder.with_extension("rs"),
        };
        self.add_module(Some(parent), &child_file, &child_folder, &parse_file(&child_file)?)
    }
}

fn parse_file(file: &Path) -> Result<Vec<Item>> {
    let parsed =
        fs::read_to_string(file).map_err(anyhow::Error::from).and_then(|text| Ok(syn::parse_file(&text)?));
    let parsed = parsed.with_context(|| format!("cannot parse {}", file.display()))?;
    Ok(if is_test_only(&parsed.attrs) { Vec::new() } else { parsed.items })
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.filter_map(|attribute| attribute.meta.require_list().ok()).any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

fn attributes(item: &Item) -> &[Attribute] {
    macro_rules! of_variants {
        ($($variant:ident)+) => {
            match item {
                $(Item::$variant(item) => &item.attrs,)+
                _ => &[],
            }
        };
    }
    of_variants!(Const Enum Fn ForeignMod Impl Macro Mod Static Struct Trait Type Union Use)
}

fn declared_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(syn::ItemMacro { ident: Some(name), .. }) => name,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (target, name) = match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.add_use(path, &inner.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if target != "self" {
            path.push(target.to_string());
        }
        self.imports.push((name.or(path.last().cloned()).unwrap_or_default(), path));
    }

    /// Macros hold tokens and not syntax, so a path there is any run of identifiers that `::` joins.
    fn add_paths_in(&mut self, tokens: TokenStream) {
        let (mut path, mut continues) = (Segments::new(), false);
        for token in tokens {
            match token {
                TokenTree::Ident(name) => {
                    if !std::mem::take(&mut continues) {
                        self.paths.insert(std::mem::take(&mut path));
                    }
                    path.push(name.to_string());
                }
                TokenTree::Punct(colon) if colon.as_char() == ':' => {
                    continues |= colon.spacing() == Spacing::Joint
                }
                TokenTree::Group(group) => {
                    continues = false;
                    self.add_paths_in(group.stream());
                }
                _ => continues = false,
            }
        }
        self.paths.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            _ if is_test_only(attributes(item)) => {}
            Item::Use(import) if import.leading_colon.is_none() => self.add_use(Vec::new(), &import.tree),
            Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) => {
                self.defined_macros.insert(name.to_string());
                self.add_paths_in(mac.tokens.clone());
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_test_only(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.invoked_macros.extend(invocation.path.segments.last().map(|name| name.ident.to_string()));
        self.visit_path(&invocation.path);
        self.add_paths_in(invocation.tokens.clone());
    }
}
