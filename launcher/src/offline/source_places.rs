//! Finds the places in which a profiled program's sources usually are.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jvmprof_model::code::CodeContext;
use walkdir::{DirEntry, WalkDir};

/// A module's `src` folder is looked for this deep below the current folder, among at most so many entries.
const MAX_MODULE_DEPTH: usize = 4;
const MAX_VISITED_ENTRIES: usize = 50_000;
const OUTPUT_FOLDERS: [&str; 4] = ["target", "build", "out", "node_modules"];

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The `src` folders of the Maven or Gradle project in the current folder.
pub fn project_folders() -> Vec<PathBuf> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_in_src = entry.path().parent().is_some_and(|parent| parent.ends_with("src"));
        entry.depth() == 0 || !is_in_src && !name.starts_with('.') && !OUTPUT_FOLDERS.contains(&&*name)
    };
    let entries = WalkDir::new(".").max_depth(MAX_MODULE_DEPTH).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(is_searched).take(MAX_VISITED_ENTRIES).flatten();
    entries
        .filter(|entry| entry.file_name() == "src" && entry.file_type().is_dir())
        .map(DirEntry::into_path)
        .collect()
}

/// Maven keeps a jar's sources beside it, and Gradle in a sibling of its folder.
fn sources_jar(jar: &Path) -> Option<PathBuf> {
    let name = format!("{}-sources.jar", jar.file_name()?.to_str()?.strip_suffix(".jar")?);
    let folder = jar.parent()?;
    let in_gradle_cache = folder.parent().filter(|_| jar.iter().any(|part| part == "files-2.1"));
    let folders = [folder.into()].into_iter().chain(in_gradle_cache.into_iter().flat_map(children));
    folders.map(|folder: PathBuf| folder.join(&name)).find(|path| path.is_file())
}

/// The archives of the JVM's class path and of its JDK that exist on this machine.
pub fn archives<'a>(contexts: impl Iterator<Item = &'a CodeContext>) -> BTreeSet<PathBuf> {
    let of_jvm = |context: &'a CodeContext| {
        // In JDK 8, the home is the JDK's folder `jre`.
        let of_jdk = ["lib/src.zip", "../src.zip"].map(|name| Path::new(&*context.java_home).join(name));
        let of_jdk = of_jdk.into_iter().find(|path| path.is_absolute() && path.is_file());
        context.class_path.iter().filter_map(|entry| sources_jar(Path::new(&**entry))).chain(of_jdk)
    };
    contexts.flat_map(of_jvm).collect()
}
