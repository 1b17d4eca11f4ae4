//! A change to a state that no plan describes.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Invalid, Verb, checked_string};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateEdit {
    pub change: StateChange,
    /// Each is one allowed engine argument.
    pub args: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateChange {
    Import {
        address: Address,
        id: ImportId,
    },
    /// Never empty.
    Remove(Vec<Address>),
}

impl StateEdit {
    pub fn verb(&self) -> Verb {
        match self.change {
            StateChange::Import { .. } => Verb::Import,
            StateChange::Remove(_) => Verb::StateRm,
        }
    }

    /// What follows the flags on the engine's command line.
    pub fn operands(&self) -> Vec<&str> {
        match &self.change {
            StateChange::Import { address, id } => vec![address.as_str(), id.as_str()],
            StateChange::Remove(addresses) => addresses.iter().map(Address::as_str).collect(),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        let last = self.args.iter().rfind(|arg| arg.starts_with("-dry-run"));
        last.is_some_and(|arg| arg != "-dry-run=false")
    }
}

checked_string! {
    /// Of a resource, an instance or a module. Never a flag.
    Address
}

impl FromStr for Address {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
            let (name, key) = (r"\w[\w-]*", r#"\[([0-9]+|"([^"\\]|\\.)*")\]"#);
            Regex::new(&format!(r"^{name}(\.{name}({key})?)+$")).expect("the pattern is valid")
        });
        let is_address = ADDRESS.is_match(text) && !text.contains(char::is_control);
        is_address.then(|| Self(text.into())).ok_or_else(|| Invalid::new(text, "an address"))
    }
}

checked_string! {
    /// What a provider knows an object by. Never a flag: the engines obey `-help` wherever it stands.
    ImportId
}

impl FromStr for ImportId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_id = !text.is_empty() && !text.starts_with('-') && !text.contains(char::is_control);
        is_id.then(|| Self(text.into())).ok_or_else(|| Invalid::new(text, "an id"))
    }
}
