//! Readable names for C++ and Rust symbols.

use cpp_demangle::{DemangleOptions, Symbol};
use jvmprof_model::{Method, MethodKind};

pub(super) fn method(symbol: &str) -> Method {
    let mangled = |name: String, whole: String| Method {
        signature: whole.into(),
        ..Method::bare(MethodKind::Mangled, &name)
    };
    if let Some(rust) = rustc_demangle::try_demangle(symbol).ok().filter(|_| is_rust(symbol)) {
        return mangled(format!("{rust:#}"), rust.to_string());
    }
    // A suffix such as `.cold` or `.part.0` only distinguishes the compiler's clones of one function.
    let function = symbol.split('.').next().unwrap_or(symbol);
    let cpp = Some(function).filter(|name| name.starts_with("_Z")).and_then(|name| Symbol::new(name).ok());
    let names = cpp.and_then(|cpp| {
        let short = cpp.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()?;
        Some(mangled(short, cpp.demangle().ok()?))
    });
    names.unwrap_or_else(|| Method::bare(MethodKind::Native, symbol))
}

/// Rust's older scheme is valid C++ mangling whose last name is a hash.
fn is_rust(symbol: &str) -> bool {
    let is_hash = |rest: &str| rest.as_bytes().get(16) == Some(&b'E');
    symbol.starts_with("_R") || symbol.rsplit_once("17h").is_some_and(|(_, rest)| is_hash(rest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_language_is_demangled_by_its_own_scheme() {
        for (symbol, name) in [
            ("_ZN10JavaThread17thread_main_innerEv.part.0", "JavaThread::thread_main_inner"),
            ("_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place"),
            ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
            ("inflate", "inflate"),
            ("i", "i"),
            ("_Zbroken", "_Zbroken"),
        ] {
            assert_eq!(&*super::method(symbol).name, name);
        }
    }
}
