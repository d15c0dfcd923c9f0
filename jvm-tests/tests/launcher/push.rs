//! `push`, against a receiver that can stall, fail and throttle.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm};

use crate::support::receiver::{Answer, OK, Receiver, Request};
use crate::support::{Target, metric, says, service, until};

const SECRET: &str = "hush-hush";

fn status(code: u16, headers: &str) -> Answer {
    Answer::Http(code, headers.into(), Vec::new())
}

/// A message whose first field is a number and whose second is a text.
fn remark(number: u8, text: &str) -> Vec<u8> {
    [&[0x08, number, 0x12, text.len() as u8], text.as_bytes()].concat()
}

fn beats(options: &str, count: &str) -> Jvm {
    Jvm::new(Jdk::newest(), "Beats").agent(&format!("start,event=Beats.beat,{options}")).arg(count)
}

fn busy(receiver: &Receiver) -> Jvm {
    let jvm = service().arg("busy").agent(&format!("start,interval=5ms,loop=100ms,push={}", receiver.url));
    jvm.env("OTEL_EXPORTER_OTLP_HEADERS", format!("Authorization=Bearer%20{SECRET}"))
}

#[test]
fn each_sample_arrives_once_with_its_service_host_and_pid() -> Result<()> {
    let receiver = Receiver::start(&[OK])?;
    let jvm =
        beats("loop=200ms,push,file=out-%n.jfr", "800").env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url);
    let jvm =
        jvm.env("OTEL_SERVICE_NAME", "checkout").env("OTEL_RESOURCE_ATTRIBUTES", format!("zone={SECRET}"));
    let run = jvm.env("OTEL_EXPORTER_OTLP_HEADERS", format!("X-Key={SECRET}")).run()?;
    let requests = receiver.requests();
    ensure!(requests.len() > 2 && requests.iter().map(Request::total).sum::<u64>() == 800, "{run}");
    for request in &requests {
        ensure!(request.line == "POST /v1development/profiles HTTP/1.1");
        let headers = ["content-type", "content-encoding", "x-key"].map(|name| &*request.headers[name]);
        ensure!(headers == ["application/x-protobuf", "gzip", SECRET]);
        ensure!(
            ["checkout", "host.name", "process.pid", SECRET, "Beats.beat"]
                .iter()
                .all(|text| request.has(text))
        );
    }
    for file in run.files()? {
        ensure!(
            !std::fs::read(run.path(&file))?.windows(SECRET.len()).any(|bytes| bytes == SECRET.as_bytes()),
            "{file}"
        );
    }
    ensure!(run.stdout.is_empty() && run.messages().len() == 1, "{run}");
    Ok(())
}

#[test]
fn without_a_loop_the_file_and_the_receiver_both_get_everything() -> Result<()> {
    let receiver = Receiver::start(&[OK])?;
    let jvm = beats(&format!("push={}/own,file=out.collapsed", receiver.url), "50");
    let run = jvm.env("OTEL_EXPORTER_OTLP_COMPRESSION", "none").run()?;
    let [request] = &receiver.requests()[..] else { anyhow::bail!("not one request\n{run}") };
    ensure!(request.line.starts_with("POST /own ") && !request.headers.contains_key("content-encoding"));
    ensure!((request.total(), run.collapsed("out.collapsed")?.total()) == (50, 50));
    Ok(())
}

#[test]
fn there_is_no_default_address() -> Result<()> {
    let unset = |command: &mut std::process::Command| _ = command.env_clear();
    let run = beats("push", "1").adjust(unset).run()?;
    ensure!(says(&run, "push needs an address") && run.messages().len() == 1, "{run}");
    Ok(())
}

#[test]
fn a_profile_is_sent_again_after_a_failure_and_not_before_the_receiver_allows() -> Result<()> {
    let (date, begun) = (SystemTime::now() + Duration::from_secs(6), Instant::now());
    let later = status(503, &format!("Retry-After: {}\r\n", httpdate::fmt_http_date(date)));
    let receiver = Receiver::start(&[status(429, "Retry-After: 2\r\n"), OK, later, OK, Answer::HangUp, OK])?;
    let mut target = Target::start(busy(&receiver))?;
    until(&mut target, |_| Ok(receiver.requests().len() >= 6))?;
    let requests = receiver.requests();
    ensure!(requests[0].body == requests[1].body && requests[1].body != requests[2].body);
    ensure!(
        requests[1].time - requests[0].time >= Duration::from_secs(2)
            && requests[3].time - begun >= Duration::from_secs(5)
    );
    ensure!(
        requests[5].time - requests[4].time >= Duration::from_millis(500)
            && metric(&target, "push_retries_total")? == 3
    );
    Ok(())
}

#[test]
fn what_is_refused_is_counted_and_told_but_never_sent_again() -> Result<()> {
    let elsewhere = Receiver::start(&[OK])?;
    let partial = remark(1, &format!("too old for {SECRET}"));
    let receiver = Receiver::start(&[
        Answer::Http(400, String::new(), remark(3, &format!("bad token {SECRET}\x1b[2J"))),
        status(500, ""),
        status(307, &format!("Location: {}\r\n", elsewhere.url)),
        Answer::Http(200, String::new(), [&[0x0a, partial.len() as u8], &partial[..]].concat()),
        OK,
    ])?;
    let mut target = Target::start(busy(&receiver))?;
    until(&mut target, |target| Ok(metric(target, "push_sent_total")? > 0))?;
    let counts = ["dropped", "partly_rejected", "retries"]
        .map(|name| metric(&target, &format!("push_{name}_total")).ok());
    ensure!(counts == [Some(3), Some(1), Some(0)] && elsewhere.requests().is_empty(), "{counts:?}");
    ensure!(receiver.requests().windows(2).all(|pair| pair[0].body != pair[1].body));
    let run = target.finish()?;
    ensure!(
        says(&run, "400 Bad Request (bad token ***")
            && says(&run, "too old for ***")
            && says(&run, "1 partly rejected, 3 dropped"),
        "{run}"
    );
    ensure!(!run.stderr.contains(SECRET) && !run.stderr.contains('\x1b'), "{run}");
    Ok(())
}

#[test]
fn a_receiver_that_never_answers_holds_up_neither_the_application_nor_its_exit() -> Result<()> {
    let receiver = Receiver::start(&[Answer::Stall])?;
    let mut target = Target::start(busy(&receiver).env("OTEL_EXPORTER_OTLP_TIMEOUT", "0"))?;
    until(&mut target, |target| Ok(metric(target, "push_dropped_total")? > 0))?;
    target.burn()?;
    let dropped = [metric(&target, "samples_dropped_total")?, metric(&target, "push_dropped_samples_total")?];
    ensure!(dropped[0] == 0 && dropped[1] > 0, "the sampler and the pusher have dropped {dropped:?}");
    let run = target.finish()?;
    ensure!(
        receiver.requests().len() == 1 && says(&run, "the backlog is full") && says(&run, "0 profiles sent"),
        "{run}"
    );
    Ok(())
}

#[test]
fn a_request_that_stalls_is_given_up_and_every_lost_sample_is_counted() -> Result<()> {
    let receiver = Receiver::start(&[Answer::Stall])?;
    let run = beats(&format!("loop=200ms,push={}", receiver.url), "500")
        .env("OTEL_EXPORTER_OTLP_TIMEOUT", "100")
        .run()?;
    ensure!(says(&run, "timeout") && says(&run, "dropped with 500 samples"), "{run}");
    Ok(())
}

#[test]
fn an_export_keeps_the_rules_of_strict_back_ends() -> Result<()> {
    let receiver = Receiver::start(&[Answer::Http(400, String::new(), b"label is invalid".into())])?;
    let push = |events: &str| {
        let options = format!("start,{events},push={}", receiver.url);
        Jvm::new(Jdk::newest(), "Split").agent(&options).arg("100").run()
    };
    let run = push("cpu=1ms,lock=0,nativemem=64k")?;
    ensure!(says(&run, "label is invalid"), "{run}");
    push("event=page-faults")?;

    let mut types = Vec::new();
    for request in receiver.requests() {
        let dictionary = request.export().dictionary.unwrap_or_default();
        let text = |index: i32| &*dictionary.string_table[index as usize];
        for profile in request.profiles() {
            let [values, period] = [profile.sample_type, profile.period_type].map(Option::unwrap_or_default);
            let names = [values.type_strindex, period.type_strindex, period.unit_strindex].map(text);
            types.push(format!("{} {}", names.join(" "), profile.period));
        }
        let link = &dictionary.link_table[0];
        ensure!(link.trace_id == [0; 16] && link.span_id == [0; 8]);
    }
    for expected in [
        "samples cpu nanoseconds 1000000",
        "nativemem nativemem bytes 65536",
        "page_faults page_faults count 1",
    ] {
        ensure!(types.contains(&expected.into()), "no {expected} in {types:?}");
    }
    ensure!(types.iter().all(|names| !names.ends_with(" 0") && !names.contains('-')), "{types:?}");
    Ok(())
}
