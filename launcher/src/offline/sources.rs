//! Finds the source files of classes, in folders and ZIP files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;
use zip::ZipArchive;

const EXTENSIONS: [&str; 4] = ["java", "kt", "scala", "groovy"];
/// Line numbers end at 65,535, so nothing is lost by reading only this much of a file.
const MAX_SOURCE_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Sources {
    archives: Vec<RefCell<ZipArchive<File>>>,
    /// The path of each file and the index of its archive, keyed by the file's name without its extension.
    files: HashMap<String, Vec<(PathBuf, Option<usize>)>>,
}

impl Sources {
    pub fn open(places: &[PathBuf]) -> Result<Self> {
        let mut sources = Self::default();
        for place in places {
            sources.add(place).with_context(|| format!("cannot read sources from {}", place.display()))?;
        }
        Ok(sources)
    }

    fn add(&mut self, place: &Path) -> Result<()> {
        let (paths, archive): (Vec<PathBuf>, _) = if place.is_dir() {
            let entries = WalkDir::new(place.canonicalize()?).sort_by_file_name().into_iter().flatten();
            (entries.filter(|entry| entry.path().is_file()).map(walkdir::DirEntry::into_path).collect(), None)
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
                .push((path, archive));
        }
        Ok(())
    }

    /// Returns the source of a class. The file must be in the directory of the class's package; of several, the one
    /// with the shortest path is taken.
    pub fn of(&self, class: &str) -> Option<String> {
        let (package, name) = class.rsplit_once('/').unwrap_or(("", class));
        let named = self.files.get(name).or_else(|| self.files.get(name.strip_suffix("Kt")?))?;
        let in_package =
            named.iter().filter(|(path, _)| path.parent().is_some_and(|folder| folder.ends_with(package)));
        let (path, archive) = in_package.min_by_key(|(path, _)| path.components().count())?;
        let mut bytes = Vec::new();
        let mut read = |file: &mut dyn Read| file.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes).ok();
        match archive {
            Some(index) => read(&mut self.archives[*index].borrow_mut().by_name(path.to_str()?).ok()?),
            None => read(&mut File::open(path).ok()?),
        }?;
        Some(String::from_utf8_lossy(&bytes).into())
    }
}
