//! Builds the tests' Maven projects into their cache, for a guest that has neither Maven nor a network.

use anyhow::Result;
use jvm_tests::compile;

fn main() -> Result<()> {
    for package in [compile::PUBLISHED_PACKAGE, compile::SHADED_PACKAGE] {
        compile::embedders(package)?;
    }
    compile::spring_service("jar").map(drop)
}
