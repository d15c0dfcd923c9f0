//! Encodes a profile for Google's pprof. The structs have the fields of its `profile.proto` that are filled in.

use jvmprof_analysis::{Profile, View};
use jvmprof_model::Labels;
use prost::Message;

use crate::proto_tables::{ProtoTables, SampleRow};

#[derive(Message)]
struct Pprof {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(int64, tag = "12")]
    period: i64,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint32, repeated, tag = "1")]
    locations: Vec<u32>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(int64, tag = "1")]
    key: i64,
    #[prost(int64, tag = "2")]
    value: i64,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
}

/// Encodes a profile in which every sample has two values for each event: the number of samples, and their weight.
pub(super) fn encode(profile: &Profile, view: View) -> Vec<u8> {
    let (accounts, mut tables, mut out) =
        (view.accounts(profile), ProtoTables::new(profile, view), Pprof::default());
    for (index, account) in accounts.iter().enumerate() {
        let count = if index == 0 { "samples".into() } else { format!("{}_samples", account.metric.name) };
        let types = [[&*count, "count"].map(|text| tables.string(text)), tables.value_type(account)];
        let value_type = |[name, unit]: [usize; 2]| ValueType { name: name as i64, unit: unit as i64 };
        out.sample_types.extend(types.map(value_type));
        if index == 0 {
            (out.period_type, out.period) = (Some(value_type(types[1])), account.metric.interval as i64);
            out.default_sample_type = types[1][0] as i64;
        }
        for SampleRow { stack: locations, labels, values: own_values } in tables.samples(account) {
            let mut values = vec![0; 2 * accounts.len()];
            values[2 * index..][..2].copy_from_slice(&own_values);
            let label =
                |(key, value)| Label { key: tables.string(key) as i64, value: tables.string(value) as i64 };
            let labels = labels.into_iter().flat_map(Labels::iter).map(label).collect();
            out.samples.push(Sample { locations, values, labels });
        }
    }
    let location = |(id, (function, line)): (u64, (usize, i64))| Location {
        id,
        lines: vec![Line { function: function as u64 + 1, line }],
    };
    out.locations = (1..).zip(tables.locations()).map(location).collect();
    out.functions =
        (1..).zip(&tables.functions).map(|(id, &name)| Function { id, name: name as i64 }).collect();
    out.strings = tables.strings.into_iter().collect();
    out.time_nanos = profile.origin.start.unwrap_or_default().as_nanos() as i64;
    out.duration_nanos = profile.origin.duration.as_nanos() as i64;
    out.encode_to_vec()
}
