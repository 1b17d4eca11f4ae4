//! Versions of an engine, and the `required_version` syntax for choosing among them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Invalid;

/// Safe in a file's name and in an address.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    numbers: [u64; 3],
    /// Such as `rc1`.
    preview: Option<String>,
}

impl Version {
    /// Also takes `1.5`, for `1.5.0`.
    pub fn padded(text: &str) -> Result<Self, Invalid> {
        Self::read(text).map(|(version, _)| version).ok_or_else(|| invalid(text))
    }

    pub fn is_stable(&self) -> bool {
        self.preview.is_none()
    }

    /// Also says how many numbers were written.
    fn read(text: &str) -> Option<(Self, usize)> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (core, preview) = text.split_once('-').map_or((text, None), |it| (it.0, Some(it.1)));
        let is_label = |label: &str| {
            (1..=64).contains(&label.len())
                && label.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
        };
        let (mut numbers, mut written) = ([0; 3], 0);
        for digits in core.split('.') {
            *numbers.get_mut(written)? = digits.parse().ok().filter(|_| !digits.contains('+'))?;
            written += 1;
        }
        let version = Self { numbers, preview: preview.map(str::to_owned) };
        preview.is_none_or(is_label).then_some((version, written))
    }
}

fn invalid(text: &str) -> Invalid {
    Invalid::new(text, "a version such as 1.9.8")
}

impl FromStr for Version {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match Self::read(text) {
            Some((version, 3)) => Ok(version),
            _ => Err(invalid(text)),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}")?;
        self.preview.iter().try_for_each(|label| write!(f, "-{label}"))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |version: &Self| (version.numbers, version.is_stable());
        rank(self).cmp(&rank(other)).then_with(|| self.preview.cmp(&other.preview))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One of the comma-separated conditions of a `required_version`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Constraint {
    operator: Operator,
    /// As many as were written, since `~> 1.2` is wider than `~> 1.2.0`.
    numbers: Vec<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Near,
    AtLeast,
    AtMost,
    Not,
    Above,
    Below,
    Is,
}

impl Operator {
    /// The longer signs come first.
    const ALL: [Self; 7] =
        [Self::Near, Self::AtLeast, Self::AtMost, Self::Not, Self::Above, Self::Below, Self::Is];

    fn sign(self) -> &'static str {
        match self {
            Self::Near => "~>",
            Self::AtLeast => ">=",
            Self::AtMost => "<=",
            Self::Not => "!=",
            Self::Above => ">",
            Self::Below => "<",
            Self::Is => "=",
        }
    }
}

impl Constraint {
    /// As in the engines, a preview counts as the release that it leads to.
    pub fn allows(&self, version: &Version) -> bool {
        let order = version.numbers.cmp(&self.bound());
        match self.operator {
            Operator::Near => {
                let fixed = self.numbers.split_last().map_or(&[][..], |(_, fixed)| fixed);
                order.is_ge() && version.numbers.starts_with(fixed)
            }
            Operator::AtLeast => order.is_ge(),
            Operator::AtMost => order.is_le(),
            Operator::Not => order.is_ne(),
            Operator::Above => order.is_gt(),
            Operator::Below => order.is_lt(),
            Operator::Is => order.is_eq(),
        }
    }

    /// The version that it names, if it allows no other.
    pub fn only(&self) -> Option<Version> {
        (self.operator == Operator::Is).then(|| Version { numbers: self.bound(), preview: None })
    }

    fn bound(&self) -> [u64; 3] {
        [0, 1, 2].map(|at| self.numbers.get(at).copied().unwrap_or(0))
    }
}

impl FromStr for Constraint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let signed = |operator: Operator| Some((operator, text.strip_prefix(operator.sign())?));
        let (operator, rest) =
            Operator::ALL.into_iter().find_map(signed).unwrap_or((Operator::Is, text));
        match Version::read(rest.trim_start()) {
            Some((version, written)) if version.is_stable() => {
                Ok(Self { operator, numbers: version.numbers[..written].to_vec() })
            }
            _ => Err(Invalid::new(text, "a version constraint")),
        }
    }
}

impl TryFrom<String> for Constraint {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Constraint> for String {
    fn from(constraint: Constraint) -> Self {
        constraint.to_string()
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = Vec::from_iter(self.numbers.iter().map(u64::to_string));
        write!(f, "{} {}", self.operator.sign(), numbers.join("."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_number_with_previews_first() {
        let texts = ["0.15.5", "1.2.0-beta1", "1.2.0-rc1", "1.2.0", "1.9.8", "1.10.0"];
        let versions = texts.map(|text| format!("v{text}").parse::<Version>().unwrap());
        assert!(versions.is_sorted_by(|a, b| a < b));
        assert_eq!(versions.map(String::from), texts);
    }

    #[test]
    fn nothing_that_could_leave_a_path_is_a_version() {
        for text in ["", "1.5", "1.2.3.4", "1.2.x", "1.+2.3", "1.2.3-", "1.2.3-a/../b", "1.2.3?"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
        assert_eq!(Version::padded("1.5").unwrap().to_string(), "1.5.0");
    }

    #[test]
    fn constraints_mean_what_they_do_to_an_engine() {
        for (text, allowed, refused) in [
            ("1.2.3", "1.2.3 1.2.3-rc1", "1.2.4"),
            ("=v1.2", "1.2.0", "1.2.1"),
            ("!= 1.2.3", "1.2.4", "1.2.3"),
            ("> 1.2", "1.2.1 1.10.0", "1.2.0"),
            (" >=1.2 ", "1.2.0", "1.1.9"),
            ("< 2", "1.99.0", "2.0.0"),
            ("<= 1.2.3", "1.2.3", "1.2.4"),
            ("~> 1.2.3", "1.2.3 1.2.10", "1.2.2 1.3.0"),
            ("~> 1.2", "1.2.0 1.10.1", "1.1.9 2.0.0"),
            ("~> 1", "1.0.0 2.0.0", "0.15.5"),
        ] {
            let constraint: Constraint = text.parse().unwrap();
            let allows = |version: &str| constraint.allows(&version.parse().unwrap());
            assert!(allowed.split(' ').all(allows) && !refused.split(' ').any(allows), "{text}");
            assert_eq!(constraint.to_string().parse(), Ok(constraint));
        }
        for text in ["", "^1.2", "=> 1", "1.*", "= 1.6.0-beta1"] {
            assert!(text.parse::<Constraint>().is_err(), "{text}");
        }
    }
}
