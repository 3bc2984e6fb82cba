//! Label selectors in `kubectl -l` syntax.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector, SelectorExt};

use super::Labels;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not of the form key=value, key!=value, key in (a,b), key notin (a,b), key or !key"
)]
pub struct InvalidTerm(String);

pub fn parse(text: &str) -> Result<Selector, InvalidTerm> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut in_list = false;
    let ends_term = |c| {
        in_list = (in_list || c == '(') && c != ')';
        c == ',' && !in_list
    };
    let terms = text.split(ends_term).map(str::trim);
    terms.map(|term| expression(term).ok_or_else(|| InvalidTerm(term.into()))).collect()
}

/// An invalid selector selects nothing.
pub fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let (name, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let values = list.split(',').map(value).collect::<Option<_>>()?;
        return match operator {
            "in" => Some(Expression::In(key(name)?, values)),
            "notin" => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, wanted)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(wanted)?));
    }
    if let Some((name, wanted)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, value(wanted)?));
    }
    match term.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(term).map(Expression::Exists),
    }
}

fn key(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| is_label_key(text)).map(Into::into)
}

fn value(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| text.is_empty() || is_label_name(text)).map(Into::into)
}

pub fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => {
            let is_part = |part: &str| is_word(part, "-") && part == part.to_ascii_lowercase();
            prefix.len() <= 253 && prefix.split('.').all(is_part) && is_label_name(name)
        }
        None => is_label_name(text),
    }
}

/// A key without a prefix, or a value that is not empty.
pub fn is_label_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

fn is_word(text: &str, inner: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || inner.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_match_as_kubectl_matches() {
        let labels = [("region", "us-east"), ("example.com/gpu", "h100"), ("spot", "")];
        let labels = labels.map(|(k, v)| (k.to_owned(), v.to_owned())).into();
        for (text, matches) in [
            ("", true),
            ("region=us-east", true),
            (" region == us-east ,\r\n example.com/gpu\n", true),
            ("region!=us-east", false),
            ("zone!=a", true),
            ("region in (eu, us-east), !zone", true),
            ("region in(eu)", false),
            ("region notin (eu,us-east)", false),
            ("spot=", true),
            ("!spot", false),
        ] {
            assert_eq!(parse(text).unwrap().matches(&labels), matches, "{text:?}");
        }
    }

    #[test]
    fn a_key_is_valid_if_an_api_server_would_take_it() {
        let (longest, too_long) = ("a".repeat(63), "a".repeat(64));
        for key in ["A_b.c", "example.com/A", &longest, &format!("{too_long}/a")] {
            assert!(is_label_key(key), "{key}");
        }
        for key in ["", "-a", "/a", "a/", "a/b/c", "Example.com/a", "a_b/c", "a..b/c", &too_long] {
            assert!(!is_label_key(key), "{key}");
        }
    }

    #[test]
    fn a_bad_selector_names_the_term_at_fault() {
        for (text, term) in [
            ("region=eu,", ""),
            ("a=b,region: eu", "region: eu"),
            ("region in eu", "region in eu"),
            ("region in (eu", "region in (eu"),
            ("region within (eu)", "region within (eu)"),
            ("=eu", "=eu"),
            ("a=b=c", "a=b=c"),
            ("a/b/c", "a/b/c"),
        ] {
            assert_eq!(parse(text).unwrap_err(), InvalidTerm(term.into()));
        }
    }
}
