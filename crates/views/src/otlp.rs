//! OpenTelemetry's `ProfilesData`, as of `opentelemetry-proto` 1.11: the fields that we fill.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_analysis::View;
use jvmprof_model::Labels;
use prost::Message;

use crate::locations::{Entry, Tables};

/// What a profile is of: a service, a host, a process.
#[derive(Clone, Message)]
pub struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<KeyValue>,
}

#[derive(Clone, Message)]
struct KeyValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

/// It has one of the two.
#[derive(Clone, Message)]
struct AnyValue {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
    #[prost(int64, optional, tag = "3")]
    number: Option<i64>,
}

impl Resource {
    /// The conventions make `process.pid` a number.
    pub fn new(attributes: impl IntoIterator<Item = (String, String)>) -> Self {
        let attribute = |(key, text): (String, String)| {
            let number = text.parse().ok().filter(|_| key == "process.pid");
            KeyValue { key, value: Some(AnyValue { text: number.is_none().then_some(text), number }) }
        };
        Self { attributes: attributes.into_iter().map(attribute).collect() }
    }
}

#[derive(Message)]
struct ProfilesData {
    #[prost(message, repeated, tag = "1")]
    resources: Vec<ResourceProfiles>,
    #[prost(message, optional, tag = "2")]
    dictionary: Option<Dictionary>,
}

#[derive(Message)]
struct ResourceProfiles {
    #[prost(message, optional, tag = "1")]
    resource: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<ScopeProfiles>,
}

#[derive(Message)]
struct ScopeProfiles {
    #[prost(message, optional, tag = "1")]
    scope: Option<Scope>,
    #[prost(message, repeated, tag = "2")]
    profiles: Vec<Profile>,
}

#[derive(Message)]
struct Scope {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    version: String,
}

#[derive(Message)]
struct Profile {
    #[prost(message, optional, tag = "1")]
    sample_type: Option<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(fixed64, tag = "3")]
    time_unix_nano: u64,
    #[prost(uint64, tag = "4")]
    duration_nano: u64,
    #[prost(message, optional, tag = "5")]
    period_type: Option<ValueType>,
    #[prost(int64, tag = "6")]
    period: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int32, tag = "1")]
    name: i32,
    #[prost(int32, tag = "2")]
    unit: i32,
}

#[derive(Message)]
struct Sample {
    #[prost(int32, tag = "1")]
    stack: i32,
    #[prost(uint32, repeated, tag = "2")]
    attributes: Vec<u32>,
    #[prost(int64, repeated, tag = "4")]
    values: Vec<i64>,
}

/// Index 0 of each table holds its zero value, which stands for none.
#[derive(Message)]
struct Dictionary {
    #[prost(message, repeated, tag = "1")]
    mappings: Vec<Unused>,
    #[prost(message, repeated, tag = "2")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "3")]
    functions: Vec<Function>,
    #[prost(message, repeated, tag = "4")]
    links: Vec<Unused>,
    #[prost(string, repeated, tag = "5")]
    strings: Vec<String>,
    #[prost(message, repeated, tag = "6")]
    attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "7")]
    stacks: Vec<Stack>,
}

#[derive(Message)]
struct Attribute {
    #[prost(int32, tag = "1")]
    key: i32,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Message)]
struct Unused {}

#[derive(Message)]
struct Stack {
    #[prost(uint32, repeated, tag = "1")]
    locations: Vec<u32>,
}

#[derive(Message)]
struct Location {
    #[prost(message, repeated, tag = "3")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(int32, tag = "1")]
    function: i32,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(int32, tag = "1")]
    name: i32,
}

/// One profile for each event, whose values are the weights. A request to export is encoded alike.
pub fn encode(profile: &jvmprof_analysis::Profile, view: View, resource: Option<&Resource>) -> Vec<u8> {
    let mut tables = Tables::new(profile, view);
    let mut stacks: IndexSet<Vec<u32>, RandomState> = [Vec::new()].into_iter().collect();
    let mut attributes = IndexSet::<_, RandomState>::default();
    let of_account = |account| {
        let [name, unit] = tables.value_type(account).map(|index| index as i32);
        let sample = |Entry { stack, labels, values: [_, weight] }| Sample {
            attributes: labels
                .into_iter()
                .flat_map(Labels::iter)
                .map(|pair| attributes.insert_full(pair).0 as u32 + 1)
                .collect(),
            stack: stacks.insert_full(stack).0 as i32,
            values: vec![weight],
        };
        Profile {
            sample_type: Some(ValueType { name, unit }),
            samples: tables.samples(account).into_iter().map(sample).collect(),
            time_unix_nano: profile.origin.start.unwrap_or_default().as_nanos() as u64,
            duration_nano: profile.origin.duration.as_nanos() as u64,
            period_type: Some(ValueType { name, unit }),
            period: account.metric.interval as i64,
        }
    };
    let profiles = profile.accounts().iter().map(of_account).collect();
    let location = |(function, line): (usize, i64)| Location {
        lines: vec![Line { function: function as i32 + 1, line }],
    };
    let attribute = |(key, value): (&str, &str)| Attribute {
        key: tables.string(key) as i32,
        value: Some(AnyValue { text: Some(value.into()), number: None }),
    };
    let attributes =
        [Attribute::default()].into_iter().chain(attributes.into_iter().map(attribute)).collect();
    let dictionary = Dictionary {
        mappings: vec![Unused {}],
        locations: [Location::default()]
            .into_iter()
            .chain(tables.locations().into_iter().map(location))
            .collect(),
        functions: [0].iter().chain(&tables.functions).map(|&name| Function { name: name as i32 }).collect(),
        links: vec![Unused {}],
        strings: tables.strings.into_iter().collect(),
        attributes,
        stacks: stacks.into_iter().map(|locations| Stack { locations }).collect(),
    };
    let scope = Some(Scope { name: "jvmprof".into(), version: env!("CARGO_PKG_VERSION").into() });
    let resources = vec![ResourceProfiles {
        resource: resource.cloned(),
        scopes: vec![ScopeProfiles { scope, profiles }],
    }];
    ProfilesData { resources, dictionary: Some(dictionary) }.encode_to_vec()
}
