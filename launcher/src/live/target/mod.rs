//! Finds and inspects the processes that may be profiled. Neither their files nor their answers are trusted.

mod credentials;
mod directory;
mod discovery;
mod network;
mod perf_data;
mod private_folder;
mod process;

pub use credentials::AsUser;
pub use directory::{Directory, path_of};
pub use discovery::{all_jvms, choose, is_known, main_of, split_arguments, table};
pub use network::in_network_of;
pub use perf_data::PerfData;
pub use private_folder::PrivateFolder;
pub use process::Process;
