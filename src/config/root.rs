//! What the server rules and the repo file come to for one root.

use serde::{Deserialize, Serialize};

use super::{CostConfig, Guard};

/// Holds no secret, so it may be stored. A root's `env` is asked of the rules when it runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RootConfig {
    pub autoplan: bool,
    /// Each is a `-var-file`, relative to the root's directory and inside the repository.
    pub var_files: Vec<String>,
    /// Each is a `-backend-config`: `key=value`, or a file as in `var_files`.
    pub backend_config: Vec<String>,
    pub fmt: FmtMode,
    pub apply_requirements: Vec<Requirement>,
    pub approval_scope: ApprovalScope,
    pub self_approval: bool,
    pub lock_mode: LockMode,
    /// `None` leaves it to whether the repository is public.
    pub plan_output: Option<PlanOutput>,
    pub cost: CostConfig,
    pub guards: Vec<Guard>,
}

impl Default for RootConfig {
    fn default() -> Self {
        Self {
            autoplan: true,
            var_files: Vec::new(),
            backend_config: Vec::new(),
            fmt: FmtMode::Warn,
            apply_requirements: vec![Requirement::Approved],
            approval_scope: ApprovalScope::Plan,
            self_approval: false,
            lock_mode: LockMode::OnPlan,
            plan_output: None,
            cost: CostConfig::default(),
            guards: Vec::new(),
        }
    }
}

/// What badly formatted code does to a plan. Ordered from lax to strict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FmtMode {
    Off,
    Warn,
    Fail,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requirement {
    Approved,
    Mergeable,
    Undiverged,
}

/// What an approval must have been given on to cover a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalScope {
    /// The same inputs and the same planned changes.
    Plan,
    /// The same inputs.
    Commit,
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LockMode {
    OnPlan,
    OnApply,
    Disabled,
}

/// How much of a run's output its comments show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanOutput {
    Full,
    /// Addresses, and no values.
    Summary,
}
