//! The application runs as it does unprofiled, whatever it has done to its process.

use anyhow::Result;
use jvm_tests::{Jdk, compile, on_every_jdk};

use crate::support::{JFR, MILLISECOND, total_is_sampled, with_plugin};

on_every_jdk!(newest: code_is_sampled_whatever_processor_flags_it_sets);

fn code_is_sampled_whatever_processor_flags_it_sets(jdk: &'static Jdk) -> Result<()> {
    for function in ["check_alignment", "run_backwards"] {
        let jvm = with_plugin(jdk, "NativeCall")?.agent(JFR);
        let run =
            jvm.arg("dlopen").arg(compile::native("processor_state.c")?).args([function, "500"]).run()?;
        total_is_sampled(&run, MILLISECOND, |sample| sample.stack.has("burn_with_flags"))?;
    }
    Ok(())
}
