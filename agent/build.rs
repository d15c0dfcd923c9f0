fn main() {
    // Signal handlers and patched imports point into the library for as long as the process lives.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
