//! Tests that need a machine of their own: they change kernel settings, add a user and run containers.
//!
//! `scripts/test-kernels.sh` runs them in QEMU guests. Anywhere else they fail before they change anything.

mod kernel_settings;
mod machine;
mod podman;
mod processors;
mod profile;
mod throttling;
