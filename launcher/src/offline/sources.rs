//! Finds the source files of classes, in folders and ZIP files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jvmprof_analysis::CodeLog;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::source_places;

const EXTENSIONS: [&str; 4] = ["java", "kt", "scala", "groovy"];
/// Line numbers end at 65,535, so nothing is lost by reading only this much of a file.
const MAX_SOURCE_BYTES: u64 = 32 << 20;
/// Of the files that have the right name but are not in their package's folder, at most this many are read.
const MAX_CANDIDATES: usize = 20;

struct SourceFile {
    path: PathBuf,
    archive: Option<usize>,
    /// Whether the user has named the place, and it was not merely found.
    is_named: bool,
}

#[derive(Default)]
pub struct Sources {
    archives: Vec<RefCell<ZipArchive<File>>>,
    /// The files by their name without its extension.
    files: HashMap<String, Vec<SourceFile>>,
    /// The names of classes' source files, where a recording has them.
    file_names: HashMap<String, String>,
}

fn outer_class(class: &str) -> &str {
    class.split('$').next().unwrap_or(class)
}

/// The package that a file declares, in the JVM's internal form. Scala may spread it over several lines.
fn declared_package(text: &str) -> String {
    let clauses =
        text.lines().filter_map(|line| line.trim_start_matches(['\u{feff}', ' ']).strip_prefix("package "));
    let names = clauses.map(|rest| rest.trim_start().trim_start_matches("object "));
    let names = names.filter_map(|name| name.split([';', ':', '{', ' ', '\t', '/']).next());
    names.collect::<Vec<_>>().join("/").replace('.', "/").replace('`', "")
}

impl Sources {
    pub fn open(places: &[PathBuf]) -> Result<Self> {
        let mut sources = Self::default();
        for place in places {
            let added = sources.add(place, usize::MAX, true);
            added.with_context(|| format!("cannot read sources from {}", place.display()))?;
        }
        Ok(sources)
    }

    /// Adds the places that need no configuration. One that cannot be read is passed over, since nobody has asked for it.
    pub fn discover(&mut self, code: &CodeLog) {
        let methods = code.methods.values().filter(|method| !method.source_file.is_empty());
        for method in methods {
            let (class, file) = (&method.method.owner, method.source_file.to_string());
            self.file_names.entry(outer_class(class).into()).or_insert_with(|| file.clone());
            self.file_names.insert(class.to_string(), file);
        }
        _ = self.add(Path::new("."), 1, false);
        let archives = source_places::archives(code.contexts.iter().map(|context| &**context));
        for place in source_places::project_folders().into_iter().chain(archives) {
            _ = self.add(&place, usize::MAX, false);
        }
    }

    fn add(&mut self, place: &Path, max_depth: usize, is_named: bool) -> Result<()> {
        let (paths, archive): (Vec<PathBuf>, _) = if place.is_dir() {
            let entries = WalkDir::new(place.canonicalize()?).max_depth(max_depth).sort_by_file_name();
            let files = entries.into_iter().flatten().filter(|entry| entry.path().is_file());
            (files.map(walkdir::DirEntry::into_path).collect(), None)
        } else {
            let archive = ZipArchive::new(File::open(place)?)?;
            let names = archive.file_names().map(PathBuf::from).collect();
            self.archives.push(archive.into());
            (names, Some(self.archives.len() - 1))
        };
        for path in paths
            .into_iter()
            .filter(|path| EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref())))
        {
            self.files
                .entry(path.file_stem().unwrap_or_default().to_string_lossy().into())
                .or_default()
                .push(SourceFile { path, archive, is_named });
        }
        Ok(())
    }

    fn read(&self, SourceFile { path, archive, .. }: &SourceFile) -> Option<String> {
        let mut bytes = Vec::new();
        let mut read = |file: &mut dyn Read| file.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes).ok();
        match archive {
            Some(index) => read(&mut self.archives[*index].borrow_mut().by_name(path.to_str()?).ok()?),
            None => read(&mut File::open(path).ok()?),
        }?;
        // The line numbers in a class file count a lone carriage return as a line terminator too.
        Some(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// The files that may be a class's source. Without a recorded file name, the file is taken to be named after the class.
    fn candidates(&self, class: &str) -> Option<Vec<&SourceFile>> {
        let Some(file_name) = self.file_names.get(class).map(Path::new) else {
            let name = outer_class(class.rsplit('/').next()?);
            let named = self.files.get(name).or_else(|| self.files.get(name.strip_suffix("Kt")?))?;
            return Some(named.iter().collect());
        };
        let named = self.files.get(file_name.file_stem()?.to_str()?)?;
        Some(named.iter().filter(|file| file.path.extension() == file_name.extension()).collect())
    }

    /// Returns the source of a class. The file must be in the folder of the class's package, or declare that package.
    /// A named place comes first, and then the shortest path.
    pub fn of(&self, class: &str) -> Option<String> {
        let package = outer_class(class).rsplit_once('/').map_or("", |(package, _)| package);
        let is_in_package = |file: &SourceFile| {
            (file.is_named || !package.is_empty())
                && file.path.parent().is_some_and(|folder| folder.ends_with(package))
        };
        let mut candidates = self.candidates(class)?;
        candidates.sort_by_key(|file| (!file.is_named, !is_in_package(file), file.path.components().count()));
        let read =
            |file| self.read(file).filter(|text| is_in_package(file) || declared_package(text) == package);
        candidates.into_iter().take(MAX_CANDIDATES).find_map(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_package_is_read_from_java_kotlin_and_scala() {
        for text in [
            "\u{feff}package com.acme.shop;\r\nclass A {}",
            "@file:JvmName(\"B\")\npackage com.acme.`shop` // the shop\n",
            "package com.acme\npackage shop\n\nobject A",
            "package com.acme.shop:\n  class A",
            "package com.acme\npackage object shop {\n}",
        ] {
            assert_eq!(declared_package(text), "com/acme/shop", "{text}");
        }
        assert_eq!(declared_package("/**\n * package a;\n */\nclass A {}"), "");
    }
}
