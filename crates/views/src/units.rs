//! Formats amounts with a unit that suits their size.

use jvmprof_model::Unit;

fn scaled(value: f64, steps: &[(f64, &str)]) -> String {
    let (size, name) = steps.iter().rfind(|(size, _)| value.abs() >= *size).unwrap_or(&steps[0]);
    let value = value / size;
    let decimals = if *size == 1.0 || value.abs() >= 100.0 {
        0
    } else if value.abs() >= 10.0 {
        1
    } else {
        2
    };
    format!("{value:.decimals$} {name}")
}

pub fn time(nanos: f64) -> String {
    scaled(nanos, &[(1.0, "ns"), (1e3, "µs"), (1e6, "ms"), (1e9, "s")])
}

pub fn bytes(count: f64) -> String {
    scaled(count, &[(1.0, "B"), (1024.0, "KiB"), (1_048_576.0, "MiB"), (1_073_741_824.0, "GiB")])
}

pub fn amount(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Nanoseconds => time(value),
        Unit::Bytes => bytes(value),
        Unit::Events | Unit::Calls | Unit::Counts => format!("{value:.0}"),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// A number with a comma between its thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A change with its sign, where `format` formats its magnitude.
pub fn signed(change: i64, format: impl Fn(u64) -> String) -> String {
    format!("{}{}", if change < 0 { '-' } else { '+' }, format(change.unsigned_abs()))
}
