//! The extension for the OpenTelemetry agent, with the real agent on a Spring Boot service.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Jdk, Recording, compile, skip, tolerance};

use crate::support::receiver::{OK, Receiver};

const REQUESTS: u128 = 60;
/// The trace ids are these digits, and then the number of the request.
const TRACE_PREFIX: u128 = 0x4bf9_2f35 << 96;
const WORKERS: [&str; 5] = ["inRequest", "inPool", "inFuture", "inVirtualThread", "inCoroutine"];

fn request(port: u16, id: u128) -> Result<()> {
    let (mut socket, mut response) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    write!(
        socket,
        "GET /quotes/{id} HTTP/1.0\r\ntraceparent: 00-{:032x}-00f067aa0ba902b7-01\r\n\r\n",
        TRACE_PREFIX + id
    )?;
    socket.read_to_string(&mut response)?;
    ensure!(response.ends_with("quoted"), "{response}");
    Ok(())
}

fn has_all_labels(recording: &Recording) -> Result<()> {
    for method in WORKERS.map(|worker| format!("com.example.quotes.QuoteController.{worker}")) {
        let labelled = recording.count(|sample| {
            let label = |key| sample.labels.get(key).map_or("", |value| &**value);
            let is_right = label("route") == "/quotes/{id}" && label("trace_id").starts_with("4bf92f35");
            sample.stack.has(&method) && is_right && label("span_id").len() == 16
        });
        ensure!(
            labelled > 10 && labelled == recording.count_in(&method),
            "{labelled} of {} in {method}",
            recording.count_in(&method)
        );
    }
    let is_slow = |id: &String| u128::from_str_radix(id, 16).is_ok_and(|id| (id - TRACE_PREFIX) % 20 == 19);
    let misplaced = recording.count(|sample| {
        sample.stack.has("com.example.quotes.QuoteController.reprice")
            && !sample.labels.get("trace_id").is_some_and(is_slow)
    });
    ensure!(misplaced == 0, "{misplaced} samples have the trace of another request");
    Ok(())
}

#[test]
fn samples_get_their_route_and_trace_on_every_thread_and_spans_are_explained() -> Result<()> {
    let jdk = Jdk::find(25).unwrap_or(Jdk::newest());
    if Command::new("mvn").arg("--version").output().is_err() || jdk.version < 21 {
        skip("this needs mvn on PATH, and JDK 21 or later");
        return Ok(());
    }
    let (service, receiver) = (compile::traced_service()?, Receiver::start(&[OK])?);
    let mut java = Program::new(jdk.tool("java")).args(["-Xmx512m", "-XX:TieredStopAtLevel=1"]);
    java = java.arg(format!("-javaagent:{}", service.join("opentelemetry-javaagent.jar").display()));
    java =
        java.arg(format!("-Dotel.javaagent.extensions={}", compile::open_telemetry_extension()?.display()));
    java = java.args(["traces", "metrics", "logs"].map(|signal| format!("-Dotel.{signal}.exporter=none")));
    let mut jvm = java.arg("-jar").arg(service.join("traced.jar")).spawn()?;
    let port = jvm.wait_for("port=")?.parse()?;
    request(port, 0)?;

    let on_service = |line: &str| jvmprof(line).arg(jvm.pid().to_string()).run();
    let start =
        on_service(&format!("start -e cpu,lock -i 1ms --wall 10ms -f out.jfr --push {}", receiver.url))?;
    (1..=REQUESTS).try_for_each(|id| request(port, id))?;
    on_service("stop")?;
    let run = jvm.wait()?.successful()?;
    ensure!(run.messages().is_empty(), "{run}");
    has_all_labels(&start.recording("out.jfr")?)?;

    let answer = jvmprof("slow --json --latency 300ms").arg(start.path("out.jfr")).run()?.json()?;
    let mut operations = answer["operations"].as_array().into_iter().flatten();
    let quotes =
        operations.find(|it| it["name"] == "GET /quotes/{id}").with_context(|| answer.to_string())?;
    let is_planted =
        |cause: &&serde_json::Value| cause["method"] == "com.example.quotes.QuoteController.reprice";
    let cause = quotes["causes"]
        .as_array()
        .into_iter()
        .flatten()
        .find(is_planted)
        .with_context(|| quotes.to_string())?;
    // A span ends after its response, so the run may have the span of the warm-up, and may lack the last.
    ensure!(
        quotes["count"].as_u64().is_some_and(|count| count.abs_diff(REQUESTS as u64) <= 1)
            && cause["kind"] == "cpu",
        "{quotes}"
    );
    tolerance::near(cause["extra_ns"].as_u64().unwrap_or(0), 900_000_000, 0.2)
        .with_context(|| quotes.to_string())?;
    ensure!(quotes["slowest"].to_string().contains(&format!("{:032x}", TRACE_PREFIX + 19)), "{quotes}");

    let mut linked = BTreeSet::new();
    for request in receiver.requests() {
        let links = request.export().dictionary.context("no dictionary")?.link_table;
        let samples = request.profiles().into_iter().flat_map(|profile| profile.samples);
        linked.extend(samples.map(|sample| links[sample.link_index as usize].trace_id.clone()));
    }
    let is_linked = |id: u128| linked.contains(&(TRACE_PREFIX + id).to_be_bytes()[..]);
    ensure!((1..=REQUESTS).all(is_linked), "only {} traces are linked", linked.len());
    Ok(())
}
