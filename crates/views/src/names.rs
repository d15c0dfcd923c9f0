//! Names the application, and places in its code, in the words that all findings share.

use jvmprof_analysis::CallSite;
use jvmprof_analysis::application::{Application, Basis};
use jvmprof_model::printable;

const MAX_LISTED_PACKAGES: usize = 6;

/// The line that says which packages count as the application's, and why.
pub fn describe_application(Application { packages, basis }: &Application) -> String {
    if packages.is_empty() {
        return "No application code was recognised; name its package with --app".into();
    }
    let name =
        |package: &String| if package.is_empty() { "the unnamed package".into() } else { printable(package) };
    let mut names: Vec<_> = packages.iter().take(MAX_LISTED_PACKAGES).map(name).collect();
    names
        .extend((packages.len() > names.len()).then(|| format!("and {} more", packages.len() - names.len())));
    let reason = match basis {
        Basis::Named => "named with --app",
        Basis::ClassLocations => "guessed from where classes were loaded; --app overrides",
        Basis::MainClass => "guessed from the main class; --app overrides",
        Basis::Elimination => "guessed, as neither the JDK nor a known library; --app overrides",
    };
    format!("Application code: {} ({reason})", names.join(", "))
}

/// A dotted Java name without its package. The names of native functions stay whole.
pub fn without_package(name: &str) -> &str {
    let mut rest = name;
    while let Some((part, inner)) =
        rest.split_once('.').filter(|(part, _)| part.starts_with(char::is_lowercase))
    {
        if !part.chars().all(|c| c.is_alphanumeric() || c == '_') {
            break;
        }
        rest = inner;
    }
    if rest.starts_with(char::is_uppercase) { rest } else { name }
}

/// A method with its line and its callee, as in `Shop.restock:25 (Thread.sleep)`.
pub(crate) fn site(CallSite { method, line, callee }: &CallSite) -> Option<String> {
    let line = line.map_or(String::new(), |line| format!(":{line}"));
    let callee = callee.as_deref().map_or(String::new(), |callee| format!(" ({})", without_package(callee)));
    Some(format!("{}{line}{callee}", without_package(method.as_deref()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_java_names_lose_their_package() {
        let names = [
            "java.util.Map$Entry.get",
            "Main.run",
            "byte[]",
            "java.lang.String[]",
            "f.constprop.0",
            "a::b.C",
        ];
        let short = ["Map$Entry.get", "Main.run", "byte[]", "String[]", "f.constprop.0", "a::b.C"];
        assert_eq!(names.map(without_package), short);
    }
}
