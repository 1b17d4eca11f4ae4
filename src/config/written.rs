//! The server rules and the repo file as they are written. A `Spanned` value knows its line.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::discovery::Mode;
use super::written_guards::{Budget, DestroyGuard, Policies, Switch};
use super::{ApprovalScope, CostEngine, FmtMode, LockMode, PlanOutput, Requirement, UsageConfig};
use crate::model::{Currency, Distribution};

pub type Text = Spanned<String>;

pub const UNSUPPORTED_IN_RULES: &[&str] = &[
    "branch",
    "custom_policy_check",
    "delete_source_branch_on_merge",
    "external_stores",
    "import_requirements",
    "metrics",
    "plan_requirements",
    "post_workflow_hooks",
    "pre_workflow_hooks",
    "repo_config_file",
    "silence_pr_comments",
    "team_authz",
    "workflow",
    "workflows",
];

pub const UNSUPPORTED_IN_REPO_FILE: &[&str] = &[
    "allowed_regexp_prefixes",
    "branch",
    "custom_policy_check",
    "delete_source_branch_on_merge",
    "import_requirements",
    "plan_requirements",
    "policies",
    "silence_pr_comments",
    "terraform_version",
    "workflow",
    "workflows",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub repos: Option<Vec<Rule>>,
    pub policies: Option<Policies>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: Text,
    pub apply_requirements: Option<Vec<Requirement>>,
    pub allowed_overrides: Option<Vec<Override>>,
    pub approval_scope: Option<ApprovalScope>,
    pub self_approval: Option<bool>,
    pub autoplan_max_roots: Option<usize>,
    pub fmt: Option<FmtMode>,
    pub repo_locks: Option<RepoLocks>,
    pub repo_locking: Option<bool>,
    pub autodiscover: Option<Autodiscover>,
    pub var_files: Option<Vec<Text>>,
    pub backend_config: Option<Vec<Text>>,
    pub env: Option<BTreeMap<String, Text>>,
    pub plan_output: Option<PlanOutput>,
    pub redact: Option<Vec<Text>>,
    pub lock_ttl: Option<Text>,
    pub plan_ttl: Option<Text>,
    pub cost: Option<Cost>,
    pub budget: Option<Spanned<Switch<Budget>>>,
    pub destroy_guard: Option<Spanned<Switch<DestroyGuard>>>,
    pub policy_check: Option<Spanned<bool>>,
    // These two only permit what a repo file is refused anyway.
    #[serde(rename = "allow_custom_workflows")]
    _allow_custom_workflows: Option<bool>,
    #[serde(rename = "allowed_workflows")]
    _allowed_workflows: Option<Vec<String>>,
}

/// A key that the rules let a repo file set. Naming an unsupported one permits nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Override {
    ApplyRequirements,
    Budget,
    DestroyGuard,
    Fmt,
    #[serde(alias = "repo_locking")]
    RepoLocks,
    CustomPolicyCheck,
    DeleteSourceBranchOnMerge,
    ImportRequirements,
    PlanRequirements,
    PolicyCheck,
    SilencePrComments,
    Workflow,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepoFile {
    pub version: Option<Text>,
    pub projects: Option<Vec<Project>>,
    pub autodiscover: Option<Autodiscover>,
    pub fmt: Option<Spanned<FmtMode>>,
    pub repo_locks: Option<Spanned<RepoLocks>>,
    pub plan_output: Option<Spanned<PlanOutput>>,
    pub usage: Option<Spanned<UsageConfig>>,
    pub budget: Option<Spanned<Switch<Budget>>>,
    pub destroy_guard: Option<Spanned<Switch<DestroyGuard>>>,
    pub policy_check: Option<Spanned<bool>>,
    pub automerge: Option<Spanned<bool>>,
    // Roots always run in parallel, a failure always holds back what comes after it, and Atlantis
    // ignores the last too.
    #[serde(rename = "parallel_plan")]
    _parallel_plan: Option<bool>,
    #[serde(rename = "parallel_apply")]
    _parallel_apply: Option<bool>,
    #[serde(rename = "abort_on_execution_order_fail")]
    _abort_on_execution_order_fail: Option<bool>,
    #[serde(rename = "emoji_reaction")]
    _emoji_reaction: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub dir: Text,
    pub workspace: Option<Text>,
    pub workspaces: Option<Spanned<Workspaces>>,
    pub name: Option<Text>,
    pub depends_on: Option<Vec<Text>>,
    pub execution_order_group: Option<i64>,
    pub extra_inputs: Option<Vec<Text>>,
    #[serde(default, deserialize_with = "switch_or_table")]
    pub autoplan: Autoplan,
    pub var_files: Option<Vec<Text>>,
    pub backend_config: Option<Vec<Text>>,
    pub fmt: Option<Spanned<FmtMode>>,
    pub plan_output: Option<Spanned<PlanOutput>>,
    pub usage: Option<Spanned<UsageConfig>>,
    pub budget: Option<Spanned<Switch<Budget>>>,
    pub destroy_guard: Option<Spanned<Switch<DestroyGuard>>>,
    pub policy_check: Option<Spanned<bool>>,
    pub terraform_distribution: Option<Distribution>,
    pub apply_requirements: Option<Spanned<Vec<Requirement>>>,
    pub repo_locks: Option<Spanned<RepoLocks>>,
    pub repo_locking: Option<Spanned<bool>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cost {
    pub engine: Option<CostEngine>,
    pub currency: Option<Currency>,
}

pub enum Workspaces {
    List(Vec<Text>),
    Pattern(String),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Autoplan {
    pub enabled: Option<bool>,
    pub when_modified: Option<Vec<Text>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepoLocks {
    pub mode: LockMode,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Autodiscover {
    pub mode: Option<Mode>,
    pub ignore_paths: Option<Vec<Text>>,
}

fn switch_or_table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Autoplan, D::Error> {
    let only = |enabled| Autoplan { enabled, when_modified: None };
    Ok(match Option::deserialize(deserializer)? {
        None => only(None),
        Some(Switch::Off) => only(Some(false)),
        Some(Switch::On) => only(Some(true)),
        Some(Switch::With(autoplan)) => autoplan,
    })
}

impl<'de> Deserialize<'de> for Workspaces {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Workspaces;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of names, a glob, or a regular expression between slashes")
            }

            fn visit_str<E>(self, pattern: &str) -> Result<Workspaces, E> {
                Ok(Workspaces::Pattern(pattern.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Workspaces, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(seq)).map(Workspaces::List)
            }
        }

        deserializer.deserialize_any(Either)
    }
}
