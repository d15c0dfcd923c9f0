//! The JDK's `jdk.OldObjectSample` events are read as live objects, with their reference chains.

use anyhow::{Result, ensure};
use jvm_tests::heap::holders;
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, on_every_jdk};

use crate::support::{convert, printed};

on_every_jdk!(newest: old_objects_have_their_stacks_and_holders);

fn old_objects_have_their_stacks_and_holders(jdk: &'static Jdk) -> Result<()> {
    // The JDK samples an object when it refills a thread's allocation buffer.
    let recorder = "-XX:StartFlightRecording=settings=profile,path-to-gc-roots=true,filename=jdk.jfr";
    let run = holders(jdk, "pages=50000 histogram")
        .flags([recorder, "-XX:TLABSize=64k", "-XX:-ResizeTLAB", "-XX:+UseSerialGC"])
        .run()?;
    let events = printed(jdk, &["--events", "jdk.OldObjectSample"], &run.path("jdk.jfr"))?;
    let planted =
        events.iter().filter(|event| event["values"]["object"]["type"]["name"] == "[J").count() as u64;
    let live = convert("--live", &run.path("jdk.jfr"))?;
    ensure!(planted > 50 && live.total() == events.len() as u64, "{planted} of {}\n{live}", events.len());
    let chain = ["[held by static Holders$Registry.CACHE]", "[held by Holders$Cache.pages]", "Holders.main"];
    let held =
        live.count(|line| line.frames.starts_with(&chain.map(String::from)) && line.leaf() == "long[]_[i]");
    ensure!(held <= planted && held > planted * 9 / 10, "{held} of {planted}\n{live}");
    let text = jvmprof("summary --live").arg(run.path("jdk.jfr")).run()?.stdout;
    ensure!(text.contains("Holders$Cache.pages") && text.contains("mostly long[]"), "{text}");
    Ok(())
}
