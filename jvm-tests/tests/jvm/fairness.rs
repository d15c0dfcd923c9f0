//! Samples land where the CPU time went.

use anyhow::Result;
use jvm_tests::{Jdk, Jvm, on_every_jdk, tolerance};

on_every_jdk!(a_known_split_of_cpu_time_comes_out);

fn a_known_split_of_cpu_time_comes_out(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Split").agent("start,event=cpu,interval=1ms,file=out.jfr").arg("1000").run()?;
    let recording = run.recording("out.jfr")?;
    for method in ["large", "medium", "small"] {
        let truth = run.cpu_time(method)?.div_duration_f64(run.cpu_time("total")?);
        tolerance::share(recording.count_in(method), recording.count_in("Cpu.burn"), truth)?;
    }
    Ok(())
}
