use serde::{Deserialize, Serialize};

use super::hooks::HookCall;
use super::outcome::Engine;
use crate::model::{LockId, Revision, RunId};
use crate::roots::Root;

/// The work of one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub run: RunId,
    pub root: Root,
    pub revision: Revision,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Plan {
        args: Vec<String>,
        preview: bool,
    },
    /// Checks a module, or lists a backend's workspaces.
    Inspect,
    /// Applies the bundle that the run `plan` saved.
    Apply {
        plan: RunId,
        engine: Engine,
    },
    /// Asks whether an apply left its state locked, in the directory that the apply left.
    FindLock,
    /// Clears the state's lock, if it is still this one.
    ForceUnlock(LockId),
    Hooks(HookCall),
}

impl Task {
    /// Whether it takes turns with the other such runs of its subject.
    pub fn is_serial(&self) -> bool {
        match self.action {
            Action::Plan { .. } => !self.root.config.parallel_plan,
            _ => self.is_apply() && !self.root.config.parallel_apply,
        }
    }

    pub fn is_apply(&self) -> bool {
        matches!(self.action, Action::Apply { .. })
    }
}
