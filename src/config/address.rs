//! Patterns for the addresses of resources.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `*` stands for any text, and all else for itself, so that `["key"]` needs no escaping. A pattern
/// also takes what is inside what it names, and the same in any module.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct AddressPattern(pub String);

impl AddressPattern {
    pub fn matches(&self, address: &str) -> bool {
        let starts = [0].into_iter().chain(address.match_indices('.').map(|(at, _)| at + 1));
        let mut starts = starts.filter(|at| *at == 0 || is_module_path(&address[..*at]));
        starts.any(|at| matches_start(&self.0, &address[at..]))
    }
}

/// Whether `text` is `module.NAME.` any number of times. A key may hold anything.
fn is_module_path(text: &str) -> bool {
    static MODULES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"^(?:module\.[^.\[]+(?:\[(?:"(?:[^"\\]|\\.)*"|[^"\]]*)\])?\.)+$"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    MODULES.is_match(text)
}

fn matches_start(pattern: &str, address: &str) -> bool {
    let is_boundary = |rest: &str| rest.is_empty() || rest.starts_with(['.', '[']);
    let mut pieces = pattern.split('*');
    let Some(mut rest) = address.strip_prefix(pieces.next().unwrap_or_default()) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return is_boundary(rest) };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    let mut ends = (0..=rest.len()).filter_map(|at| rest.get(at..)?.strip_prefix(last));
    ends.any(is_boundary)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_takes_instances_contents_and_modules() {
        for (pattern, address, expected) in [
            ("aws_db_instance.main", "aws_db_instance.main[0]", true),
            ("aws_db_instance.main", "aws_db_instance.main_copy", false),
            ("aws_db_instance", "module.a[\"x.y\"].module.b.aws_db_instance.main", true),
            ("aws_db_instance", r#"module.a["x[\""].aws_db_instance.main"#, true),
            ("aws_db_*", "module.a.aws_db_instance.main", true),
            ("aws_db_instance.*", "aws_db_instance_role.main", false),
            ("module.data", "module.data[1].aws_s3_bucket.logs", true),
            ("module.data", "module.database.aws_s3_bucket.logs", false),
            ("a.b[\"prod\"]", "a.b[\"prod\"]", true),
            ("a.b[\"prod\"]", "a.b[\"p\"]", false),
            ("main", "a.main", false),
            ("*.main", "a.main[0]", true),
            ("*", "a.b", true),
        ] {
            assert_eq!(
                AddressPattern(pattern.into()).matches(address),
                expected,
                "{pattern} {address}"
            );
        }
    }
}
