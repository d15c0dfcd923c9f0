use std::time::Duration;

use jvmprof_options::{Event, Events, FileName, Format, Options, Pattern, Substitutions, agent_options};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn error(text: &str) -> String {
    Options::parse(text).unwrap_err().to_string()
}

fn targets(text: &str) -> Vec<(String, Format)> {
    let targets = Options::parse(text).unwrap().targets().unwrap();
    targets.iter().map(|t| (t.file.as_ref().map_or("-", FileName::as_typed).to_owned(), t.format)).collect()
}

#[test]
fn keys_and_choices_ignore_letter_case_and_stray_blanks() {
    assert_eq!(
        Options::parse(" START,,Event=CTimer, logLevel=DEBUG\r\n"),
        Options::parse("start,event=ctimer,loglevel=debug")
    );
}

#[test]
fn fractional_intervals_are_exact() {
    assert_eq!(Options::parse("interval=10.1ms").unwrap().events.interval, Duration::from_micros(10_100));
    assert_eq!(Options::parse("cpu=999000").unwrap().events.interval, Duration::from_micros(999));
}

#[test]
fn bad_values_are_refused_by_name() {
    let huge = format!("interval={}", "9".repeat(30));
    for option in [
        "interval=0",
        "interval=-1",
        "interval=10xs",
        "interval=",
        "interval",
        "interval=1e9",
        &huge,
        "cstack=bogus",
        "alloc=abc",
        "alloc=2g",
        "wall=soon",
        "nativemem=lots",
        "tail=101%",
        "ratelimit=cpu",
        "lock=-1",
        "trace=main",
        "trace=A.b:soon",
        "filter=9-1",
        "jstackdepth=10/20",
        "signal=11",
        "signal=27/9",
        "memlimit=1m",
        "threads=no",
        "flat=",
        "file=a%{B",
        "timeout=1.2.3",
        "dumpon=slow",
        "dumpon=call:500",
        "dumpon=cpu:90",
        "dumpon=cpu:100%",
        "dumpon=cpu:90%/soon",
        "dumpon=heap:90",
        "dumpon=oom:1",
        "dumpfile=dump.bin",
        "dumpmax=0",
    ] {
        assert!(error(option).starts_with(&format!("bad option '{option}': ")), "{}", error(option));
    }
}

#[test]
fn a_misspelling_gets_the_nearest_option() {
    assert_eq!(error("intreval=1ms"), "unknown option 'intreval'; the nearest is 'interval'");
    assert!(error("cstack=dwarv").ends_with("the nearest is dwarf"));
}

#[test]
fn an_option_that_cannot_apply_gets_a_warning() {
    for (text, warning) in [
        ("wall=1ms,interval=2ms", "interval has no effect"),
        ("filter=1", "filter has no effect"),
        ("event=ctimer,alluser", "alluser has no effect"),
        ("dumpmax=3", "no effect without dumpon"),
        ("nostop", "nostop has no effect"),
        ("interval=49us", "too short, so jvmprof uses 50µs"),
        ("safemode=1", "ignores async-profiler's option safemode"),
    ] {
        let warnings = Options::parse(text).unwrap().warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(warning)), "{text}: {warnings:?}");
    }
}

#[test]
fn only_unknown_words_are_typos() {
    let is_typo = |text: &str| Options::parse(text).unwrap_err().is_typo();
    assert_eq!(["intreval=1ms", "interval=10xs", "cstack=bogus"].map(is_typo), [true; 3]);
    assert_eq!(["alloc=2g", "signal=11", "event=itimer,signal=40"].map(is_typo), [false; 3]);
}

fn events(items: &str) -> Events {
    Options::from_items(items.split(' ')).unwrap().events
}

#[test]
fn events_mix_in_any_order_and_spelling() {
    let expected = Options::parse("event=alloc,cpu,lock").unwrap().events;
    assert_eq!((&expected.execution, expected.allocation), (&Some(Event::Cpu), Some(512 << 10)));
    for items in ["event=lock,CPU,alloc", "alloc=0 event=cpu lock=10us", "event=cpu event=alloc event=lock"] {
        assert_eq!(events(items), expected, "{items}");
    }
    assert_eq!(events("event=alloc").execution, None);
    assert_eq!(events("event=cpu/a=1,b=2/,wall").execution, Some(Event::Perf("cpu/a=1,b=2/".into())));
    assert_eq!(events("event=uprobe:/lib.so+8,wall").execution, Some(Event::Perf("uprobe:/lib.so+8".into())));
    assert!(error("event=cpu,event=cycles").contains("cannot run beside cpu"));
}

#[test]
fn the_interval_is_in_the_unit_of_its_event() {
    assert_eq!(events("interval=2m event=wall").wall, Some(Duration::from_millis(2)));
    assert_eq!(events("interval=2m event=alloc").allocation, Some(2 << 20));
    assert_eq!(events("interval=2m event=cycles wall").period, Some(2_000_000));
    assert_eq!(events("interval=2m event=lock").lock, Some(Duration::from_millis(2)));
    assert!(error("event=cycles,interval=1ms").contains("a number of events"));
    assert_eq!(events("interval=2m event=nativemem").native_memory, Some(2 << 20));
}

#[test]
fn dump_conditions_add_up_and_need_a_rolling_buffer() {
    use jvmprof_options::DumpCondition::*;
    use jvmprof_options::HeapLimit::{Bytes, Share};
    let seconds = Duration::from_secs;
    let options =
        Options::parse("maxage=1m,trace=A.b,dumpon=CALL: 2 s;cpu:50 %/1m,dumpon=heap:2g+heap:25%/0;oom");
    assert_eq!(
        options.unwrap().dumps.conditions,
        [
            Call(seconds(2)),
            Cpu(0.5, seconds(60)),
            Heap(Bytes(2 << 30), seconds(10)),
            Heap(Share(0.25), seconds(0)),
            OutOfMemory
        ]
    );
    assert!(error("dumpon=oom").contains("add maxage="));
    assert!(error("maxage=1m,dumpon=call:1s").contains("add trace="));
    assert!(error("maxage=1m,loop=1s,file=a-%t.jfr,dumpon=oom").contains("does not work with loop"));
}

#[test]
fn a_filter_keeps_its_commas() {
    assert_eq!(
        Options::parse("wall,filter=120-127,132,threads").unwrap().events.filter,
        Some(vec![120..=127, 132..=132])
    );
}

#[test]
fn methods_are_named_with_wildcards_and_descriptors() {
    let matches = |pattern: &str| {
        let traces = events(&format!("trace={pattern}:5ms")).traces;
        assert_eq!(traces[0].threshold, Duration::from_millis(5));
        traces[0].methods.matches("p/q/A$B", "get", "(Ljava/lang/String;)I")
    };
    let all =
        ["p.q.A$B.get", "p/q/A$B.get", "p.*.g*", "*.get(Ljava/lang/String;)", "*.get(Ljava/lang/String;)I"];
    assert_eq!(all.map(matches), [true; 5]);
    assert_eq!(["A$B.get", "p.q.A$B.ge", "*.get()", "*.get(Ljava/lang/String;)V"].map(matches), [false; 4]);
}

#[test]
fn formats_find_their_files() {
    let flat = Format::Text { traces: 0, flat: 5 };
    assert_eq!(targets("collapsed,file=a.jfr"), [("a.jfr".into(), Format::Collapsed)]);
    assert_eq!(targets("file=a.out"), [("a.out".into(), Format::DEFAULT_TEXT)]);
    assert_eq!(targets("traces=2,flat=5"), [("-".into(), Format::Text { traces: 2, flat: 5 })]);
    assert_eq!(targets("jfr,flat=5,file=a.JFR"), [("a.JFR".into(), Format::Jfr), ("-".into(), flat)]);
    assert_eq!(
        targets("jfr,flat=5,file=a,file=b.folded,file=c"),
        [("a".into(), Format::Jfr), ("b.folded".into(), Format::Collapsed), ("c".into(), flat)]
    );
    assert!(error("jfr").contains("needs a file"));
}

#[test]
fn file_names_expand_their_patterns() {
    let variable = |name: &str| (name == "HOST").then(|| "web%p".into());
    let with = Substitutions { pid: 7, time: "T", sequence: 5, variable: &variable };
    let expand = |name: &str| Options::parse(&format!("file={name}")).unwrap().files[0].expand_with(&with);
    assert_eq!(expand("%p-%t-%n-%n{3}-%{HOST}-%%p-%é%").unwrap().to_str(), Some("7-T-5-2-web%p-%p-%é%"));
    assert!(expand("%{UNSET}").unwrap_err().contains("UNSET is not set"));
}

#[test]
fn a_star_stands_for_any_text() {
    let matches = |pattern: &str, name| Pattern(pattern.into()).matches(name);
    assert!(matches("java/*", "java/A.b") && matches("*park*", "U.park") && matches("a*b*c", "a-b-c"));
    assert!(!matches("java/", "java/A") && !matches("ab*ba", "aba") && !matches("a*c*b*", "abc"));
}

#[test]
fn the_manual_covers_every_option() {
    let manual = include_str!("../../../docs/options.md");
    for spec in agent_options() {
        assert!(
            ["`", "=", "[="].iter().any(|end| manual.contains(&format!("`{}{end}", spec.key))),
            "{}",
            spec.key
        );
        for flag in spec.flags {
            assert!(manual.contains(&format!("`{flag}`")), "{flag}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn any_value_is_either_taken_within_limits_or_refused_by_name(
        spec in 0..agent_options().count(),
        value in "[0-9./%{}nmsuk-]{0,12}|[^,\\s]{0,8}",
    ) {
        let key = agent_options().nth(spec).unwrap().key;
        let option = format!("{key}={value}");
        match Options::parse(&option) {
            Ok(options) => {
                prop_assert!(options.events.interval >= Duration::from_micros(50));
                prop_assert!((1..=options.depth).contains(&options.kept_depth));
            }
            Err(error) => prop_assert!(error.to_string().contains(key)),
        }
    }
}
