//! Kubernetes quantities. They are read exactly, with no float.

use serde_json::Value;

/// In thousandths, rounded up as an API server rounds a pod's resources.
pub(crate) fn thousandths(quantity: &Value) -> Option<i128> {
    match quantity {
        Value::String(text) => parse(text.trim()),
        Value::Number(number) => parse(&number.to_string()),
        _ => None,
    }
}

/// More than any node has, and small enough to be added up.
const HUGE: i128 = i64::MAX as i128 * 1000;

fn parse(text: &str) -> Option<i128> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;

    let position =
        |prefixes: &[&str]| prefixes.iter().position(|prefix| *prefix == suffix).map(|n| n as i32);
    let (twos, tens) = if let Some(n) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (n + 1), 0)
    } else if let Some(n) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * (n - 3))
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into())
    };
    let tens = tens + 3 - i32::try_from(fraction.len()).ok()?;
    let (scaled, power) =
        (digits.saturating_mul(1 << twos), 10i128.saturating_pow(tens.unsigned_abs()));
    let exact = if tens >= 0 { scaled.saturating_mul(power) } else { divide_up(scaled, power) };
    Some(exact.min(HUGE))
}

/// An amount of `resource` as people write it. CPU is given in millicores.
pub fn spell(resource: &str, amount: i64) -> String {
    let is_bytes =
        ["memory", "ephemeral-storage"].contains(&resource) || resource.starts_with("hugepages-");
    let units = [("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];
    let (unit, size) = match units.into_iter().find(|(_, power)| is_bytes && amount >> power > 0) {
        Some((unit, power)) => (unit, (1i64 << power) as f64),
        None => ("", if resource == "cpu" { 1000.0 } else { 1.0 }),
    };
    let places = if is_bytes { 10.0 } else { 1000.0 };
    format!("{}{unit}", (amount as f64 / size * places).round() / places)
}

pub(crate) fn divide_up(amount: i128, unit: i128) -> i128 {
    amount / unit + i128::from(amount % unit > 0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_legal_spelling_is_exact() {
        for (quantity, expected) in [
            (json!("100m"), 100),
            (json!(0.1), 100),
            (json!(".5"), 500),
            (json!("+2."), 2000),
            (json!(125), 125_000),
            (json!("1500u"), 2),
            (json!("1n"), 1),
            (json!("1e-99"), 1),
            (json!("0e99"), 0),
            (json!("129e6"), 129_000_000_000),
            (json!("1E3"), 1_000_000),
            (json!("2E"), 2_000_000_000_000_000_000_000),
            (json!("1.5Gi"), 1_610_612_736_000),
            (json!("9007199254740993"), 9_007_199_254_740_993_000),
            (json!("99Ei"), HUGE),
        ] {
            assert_eq!(thousandths(&quantity), Some(expected), "{quantity}");
        }
        for nonsense in
            [json!(""), json!("Gi"), json!("1GB"), json!("1.2.3"), json!("-1"), json!(null)]
        {
            assert_eq!(thousandths(&nonsense), None, "{nonsense}");
        }
    }
}
