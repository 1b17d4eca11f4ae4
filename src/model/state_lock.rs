//! The lock that an engine takes in a backend, which is not one of Mangrove's own.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Invalid, checked_string};

checked_string! {
    /// A UUID with most backends, a number with `gcs`, and a path with `cloud`. Never a flag.
    LockId
}

impl FromStr for LockId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_id = text.len() <= 200
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c));
        if is_id { Ok(Self(text.into())) } else { Err(Invalid::new(text, "a lock's id")) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateLock {
    pub id: LockId,
    /// Who took it and when, in the engine's words.
    pub who: Option<String>,
    pub created: Option<String>,
}

impl StateLock {
    /// The lock that an engine says it could not take, or could not release.
    pub fn named_in(output: &str) -> Option<Self> {
        let (before, info) = output.rsplit_once("Lock Info:\n")?;
        let field = |name: &str| {
            let mut lines = info.lines().take_while(|line| line.starts_with(' '));
            let value = lines.find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(':'))?;
            Some(value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let listed = field("ID");
        // With the `http` backend, Terraform lists the lock that it wanted, not the one in its way.
        let stated = before.rsplit_once("already locked:").and_then(|(_, rest)| {
            rest.split_whitespace().next()?.strip_prefix("ID=").map(str::to_owned)
        });
        let is_described = stated.is_none() || stated == listed;
        let detail = |name| field(name).filter(|_| is_described);
        let id = stated.clone().or(listed)?.parse().ok()?;
        Some(Self { id, who: detail("Who"), created: detail("Created") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_in_the_way_is_read_from_an_error() {
        let info = "Lock Info:\n  ID:        a-1\n  Path:      \n  Who:       ci@box\n\nID: other";
        for (output, expected) in [
            (format!("Error message: taken\n{info}"), Some(("a-1", Some("ci@box")))),
            (format!("state already locked:\nID=a-1\n{info}"), Some(("a-1", Some("ci@box")))),
            (format!("state already locked: ID=b-2\n{info}"), Some(("b-2", None))),
            ("Lock Info:\n  ID: -force".into(), None),
            ("Error: no such file\n  ID: a-1".into(), None),
        ] {
            let lock = StateLock::named_in(&output);
            let found = lock.as_ref().map(|lock| (lock.id.as_str(), lock.who.as_deref()));
            assert_eq!(found, expected, "{output}");
        }
    }
}
