//! What a plan does to one object.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Side;

/// One instance of a resource or data source.
#[derive(Deserialize)]
pub struct Resource {
    pub address: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub(super) name: String,
    #[serde(default)]
    pub(super) module_address: String,
    pub(super) previous_address: Option<String>,
    /// Set on the old object that a failed create-before-destroy left behind.
    pub(super) deposed: Option<String>,
    pub(super) provider_name: String,
    mode: Mode,
    pub(super) change: Change,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Managed,
    Data,
    Ephemeral,
}

impl Resource {
    pub fn action(&self) -> Action {
        self.change.actions
    }

    /// The provider's own name, such as `aws`.
    pub fn provider(&self) -> &str {
        self.provider_name.rsplit('/').next().unwrap_or_default()
    }

    /// `None` on the side where the object does not exist.
    pub(super) fn raw(&self, side: Side) -> Option<&RawValue> {
        match side {
            Side::Before => self.change.before.as_deref(),
            Side::After => self.change.after.as_deref(),
        }
    }

    pub(super) fn is_managed(&self) -> bool {
        self.mode == Mode::Managed
    }

    pub(super) fn is_moved(&self) -> bool {
        self.previous_address.as_ref().is_some_and(|previous| *previous != self.address)
    }
}

/// Values stay as the engine wrote them: that is compact, and no number loses a digit.
#[derive(Deserialize)]
pub(super) struct Change {
    pub actions: Action,
    pub before: Option<Box<RawValue>>,
    pub after: Option<Box<RawValue>>,
    pub after_unknown: Option<Box<RawValue>>,
    pub before_sensitive: Option<Box<RawValue>>,
    pub after_sensitive: Option<Box<RawValue>>,
    pub importing: Option<Box<RawValue>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub enum Action {
    Keep,
    Create,
    /// A data source that can only be read during apply.
    Read,
    Update,
    Delete,
    DeleteThenCreate,
    CreateThenDelete,
    /// Leaves the state, but goes on existing.
    Forget,
    ForgetAndCreate,
}

impl Action {
    /// Part of stored digests, so it must not change.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Keep => "keep",
            Self::Create => "create",
            Self::Read => "read",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::DeleteThenCreate => "delete, create",
            Self::CreateThenDelete => "create, delete",
            Self::Forget => "forget",
            Self::ForgetAndCreate => "forget, create",
        }
    }
}

impl TryFrom<Vec<String>> for Action {
    type Error = String;

    fn try_from(actions: Vec<String>) -> Result<Self, String> {
        Ok(match actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            // OpenTofu lists the ephemeral resources that it opens; they change nothing.
            ["no-op"] | ["open"] => Self::Keep,
            ["create"] => Self::Create,
            ["read"] => Self::Read,
            ["update"] => Self::Update,
            ["delete"] => Self::Delete,
            ["delete", "create"] => Self::DeleteThenCreate,
            ["create", "delete"] => Self::CreateThenDelete,
            ["forget"] => Self::Forget,
            ["forget", "create"] | ["create", "forget"] => Self::ForgetAndCreate,
            _ => return Err(format!("unknown action {actions:?} (upgrade Mangrove)")),
        })
    }
}
