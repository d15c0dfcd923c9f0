//! Warns of `include` and `exclude` patterns that match no frame, and suggests a pattern that does.

use jvmprof_analysis::Profile;
use jvmprof_analysis::named_stacks::{NameId, NamedStacks};
use jvmprof_control::{Message, Severity};
use jvmprof_options::{Pattern, ViewOptions};

/// The names that patterns are matched against, with dots for slashes.
fn frame_names(profile: &Profile, view_options: &ViewOptions) -> Vec<String> {
    let mut stacks = NamedStacks::new(profile, view_options.into());
    // This adds the names of threads, groups and classes.
    profile.accounts().iter().for_each(|account| drop(stacks.rows(account)));
    (0..stacks.name_count()).map(|name| stacks.text(name as NameId).replace('/', ".")).collect()
}

/// Finds the nearest glob that matches one of `names`, and that name. `typed` may be a part of a name, a regular
/// expression, or in the wrong letter case.
fn suggest<'a>(typed: &str, names: &'a [String]) -> Option<(String, &'a str)> {
    let glob = typed.trim_start_matches('^').trim_end_matches('$').replace(".*", "*").replace(".+", "*");
    let glob = glob.replace('\\', "").replace('/', ".");
    let core = glob.trim_matches('*');
    let exact = [glob.clone(), format!("{core}*"), format!("*{core}"), format!("*{core}*")]
        .into_iter()
        .find_map(|glob| {
            let pattern = Pattern(glob);
            names.iter().find(|name| pattern.matches(name)).map(|name| (pattern.0, name.as_str()))
        });
    exact.or_else(|| {
        let pattern = Pattern(format!("*{}*", core.to_lowercase()));
        names
            .iter()
            .find(|name| pattern.matches(&name.to_lowercase()))
            .map(|name| (name.clone(), name.as_str()))
    })
}

/// An exclude pattern may well match nothing, so it gets a warning only if a similar pattern does match.
pub(crate) fn unmatched_patterns(profile: &Profile, view_options: &ViewOptions) -> Vec<Message> {
    if view_options.include.is_empty() && view_options.exclude.is_empty() {
        return Vec::new();
    }
    let names = frame_names(profile, view_options);
    let warning = |option: &str, Pattern(typed): &Pattern| {
        let pattern = Pattern(typed.replace('/', "."));
        if names.is_empty() || names.iter().any(|name| pattern.matches(name)) {
            return None;
        }
        let advice = match suggest(typed, &names) {
            Some((glob, name)) if glob == name => format!("try '{glob}'"),
            Some((glob, name)) => format!("try '{glob}', which matches {name}"),
            None if option == "include" => "profile without it to see the names of the frames".into(),
            None => return None,
        };
        let text = format!(
            "the {option} pattern '{typed}' matches no frame: a pattern must match a whole name, and * is its only wildcard; {advice}"
        );
        Some(Message { severity: Severity::Warning, text })
    };
    let includes = view_options.include.iter().filter_map(|pattern| warning("include", pattern));
    includes.chain(view_options.exclude.iter().filter_map(|pattern| warning("exclude", pattern))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_a_name_or_a_regular_expression_leads_to_a_glob() {
        let names = ["java.lang.Thread.run", "com.acme.OrderService.price"].map(String::from);
        for (typed, glob) in [
            ("OrderService", "*OrderService*"),
            ("com/acme", "com.acme*"),
            (r".*Service\.price$", "*Service.price"),
            ("orderservice", "com.acme.OrderService.price"),
        ] {
            assert_eq!(suggest(typed, &names), Some((glob.into(), names[1].as_str())), "{typed}");
        }
        assert_eq!(suggest("Invoice", &names), None);
    }
}
