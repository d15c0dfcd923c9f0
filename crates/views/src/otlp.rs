//! Encodes a profile as OpenTelemetry's `ProfilesData`.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_analysis::{Account, Profile, View};
use jvmprof_model::{Labels, SPAN_ID, TRACE_ID};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::profiles::v1development as otlp;
use opentelemetry_proto::tonic::resource::v1 as resource;
use prost::Message;

use crate::proto_tables::{ProtoTables, SampleRow};

/// The attributes of what was profiled: a service, a host, a process.
#[derive(Clone, Debug, Default)]
pub struct Resource(resource::Resource);

fn any_value(value: Value) -> Option<AnyValue> {
    Some(AnyValue { value: Some(value) })
}

impl Resource {
    /// Every attribute is a string but `process.pid`, which the semantic conventions make a number.
    pub fn new(attributes: impl IntoIterator<Item = (String, String)>) -> Self {
        let attribute = |(key, text): (String, String)| {
            let number = text.parse().ok().filter(|_| key == "process.pid");
            let value = any_value(number.map_or(Value::StringValue(text), Value::IntValue));
            KeyValue { key, value, ..Default::default() }
        };
        let attributes = attributes.into_iter().map(attribute).collect();
        Self(resource::Resource { attributes, ..Default::default() })
    }
}

/// A table of the dictionary. Index 0 of each holds the zero value, which stands for none.
fn table<T: Default>(entries: impl IntoIterator<Item = T>) -> Vec<T> {
    [T::default()].into_iter().chain(entries).collect()
}

/// The trace id and the span id in a sample's labels, if both are valid in W3C Trace Context.
fn link_of(labels: &Labels) -> Option<(u128, u64)> {
    let id = |key, digits| {
        let text = labels.get(key).filter(|text| text.len() == digits && !text.starts_with('+'))?;
        u128::from_str_radix(text, 16).ok().filter(|&id| id != 0)
    };
    Some((id(TRACE_ID, 32)?, id(SPAN_ID, 16)? as u64))
}

/// How the values of one event are named and counted.
struct ValueTypes {
    sample_type: [usize; 2],
    period_type: [usize; 2],
    period: i64,
    /// Whether a value is a number of samples. Otherwise it is their weight.
    counts_samples: bool,
}

impl ValueTypes {
    /// Back ends are stricter than viewers. Pyroscope refuses a period of 0 and a hyphen in a type, and knows CPU time
    /// only as a count of samples with a period, which is how OpenTelemetry's own profiler sends it.
    fn of(account: &Account, tables: &mut ProtoTables, is_pushed: bool) -> Self {
        let (weights, period) = (tables.value_type(account), account.metric.interval as i64);
        if !is_pushed {
            return Self { sample_type: weights, period_type: weights, period, counts_samples: false };
        }
        let name = account.metric.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let (period_type, period) = ([tables.string(&name), weights[1]], period.max(1));
        match account.metric.is_cpu_time() {
            true => Self {
                sample_type: ["samples", "count"].map(|text| tables.string(text)),
                period_type,
                period,
                counts_samples: true,
            },
            false => Self { sample_type: period_type, period_type, period, counts_samples: false },
        }
    }
}

/// Encodes one OTLP profile for each event, with the weights as its values. With a `resource`, it is an export request.
pub fn encode(profile: &Profile, view: View, resource: Option<&Resource>) -> Vec<u8> {
    let (accounts, mut tables) = (view.accounts(profile), ProtoTables::new(profile, view));
    let mut stacks: IndexSet<Vec<u32>, RandomState> = [Vec::new()].into_iter().collect();
    let mut attributes = IndexSet::<_, RandomState>::default();
    let mut links: IndexSet<(u128, u64), RandomState> = [(0, 0)].into_iter().collect();
    let of_account = |account| {
        let ValueTypes { sample_type, period_type, period, counts_samples } =
            ValueTypes::of(account, &mut tables, resource.is_some());
        let value_type = |[name, unit]: [usize; 2]| {
            Some(otlp::ValueType { type_strindex: name as i32, unit_strindex: unit as i32 })
        };
        let sample = |SampleRow { stack, labels, values: [samples, weight] }| otlp::Sample {
            attribute_indices: labels
                .into_iter()
                .flat_map(Labels::iter)
                .map(|pair| attributes.insert_full(pair).0 as i32 + 1)
                .collect(),
            link_index: labels.and_then(link_of).map_or(0, |link| links.insert_full(link).0 as i32),
            stack_index: stacks.insert_full(stack).0 as i32,
            values: vec![if counts_samples { samples } else { weight }],
            ..Default::default()
        };
        otlp::Profile {
            sample_type: value_type(sample_type),
            samples: tables.samples(account).into_iter().map(sample).collect(),
            time_unix_nano: profile.origin.start.unwrap_or_default().as_nanos() as u64,
            duration_nano: profile.origin.duration.as_nanos() as u64,
            period_type: value_type(period_type),
            period,
            ..Default::default()
        }
    };
    let profiles = accounts.into_iter().map(of_account).collect();

    let attribute = |(key, value): (&str, &str)| otlp::KeyValueAndUnit {
        key_strindex: tables.string(key) as i32,
        value: any_value(Value::StringValue(value.into())),
        ..Default::default()
    };
    let location = |(function, line): (usize, i64)| otlp::Location {
        lines: vec![otlp::Line { function_index: function as i32 + 1, line, column: 0 }],
        ..Default::default()
    };
    let function = |&name: &usize| otlp::Function { name_strindex: name as i32, ..Default::default() };
    let stack = |locations: Vec<u32>| otlp::Stack {
        location_indices: locations.into_iter().map(|index| index as i32).collect(),
    };
    let link = |(trace, span): (u128, u64)| otlp::Link {
        trace_id: trace.to_be_bytes().into(),
        span_id: span.to_be_bytes().into(),
    };
    let dictionary = otlp::ProfilesDictionary {
        attribute_table: table(attributes.into_iter().map(attribute)),
        location_table: table(tables.locations().into_iter().map(location)),
        function_table: table(tables.functions.iter().map(function)),
        mapping_table: table([]),
        link_table: links.into_iter().map(link).collect(),
        string_table: tables.strings.into_iter().collect(),
        stack_table: stacks.into_iter().map(stack).collect(),
    };
    let scope = InstrumentationScope {
        name: "jvmprof".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    let resource_profiles = vec![otlp::ResourceProfiles {
        resource: resource.map(|resource| resource.0.clone()),
        scope_profiles: vec![otlp::ScopeProfiles { scope: Some(scope), profiles, ..Default::default() }],
        ..Default::default()
    }];
    otlp::ProfilesData { resource_profiles, dictionary: Some(dictionary) }.encode_to_vec()
}
