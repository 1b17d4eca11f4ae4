//! The server rules and the repo file as they are written. A `Spanned` value knows its line.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::discovery::Mode;
use super::written_guards::{Budget, DestroyGuard, Policies, Switch};
use super::written_workflows::{Hook, Workflows};
use super::{
    ApprovalScope, CostEngine, FmtMode, LockMode, PlanOutput, Requirement, Silenced, TeamAuthz,
    UsageConfig,
};
use crate::model::{Currency, Distribution};

pub type Text = Spanned<String>;

pub const UNSUPPORTED_IN_RULES: &[&str] = &["branch", "external_stores", "repo_config_file"];

pub const UNSUPPORTED_IN_REPO_FILE: &[&str] = &["branch"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub repos: Option<Vec<Rule>>,
    pub policies: Option<Policies>,
    pub workflows: Option<Workflows>,
    pub team_authz: Option<TeamAuthz>,
    pub metrics: Option<Metrics>,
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
    pub custom_policy_check: Option<bool>,
    pub plan_requirements: Option<Vec<Requirement>>,
    pub import_requirements: Option<Vec<Requirement>>,
    pub delete_source_branch_on_merge: Option<bool>,
    pub silence_pr_comments: Option<Vec<Silenced>>,
    pub workflow: Option<Text>,
    pub allowed_workflows: Option<Vec<Text>>,
    pub allow_custom_workflows: Option<bool>,
    pub pre_workflow_hooks: Option<Vec<Spanned<Hook>>>,
    pub post_workflow_hooks: Option<Vec<Spanned<Hook>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Metrics {
    pub prometheus: Option<Prometheus>,
    pub statsd: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prometheus {
    pub endpoint: String,
}

/// A key that the rules let a repo file set.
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
    pub automerge: Option<bool>,
    pub allowed_regexp_prefixes: Option<Vec<String>>,
    pub delete_source_branch_on_merge: Option<bool>,
    pub silence_pr_comments: Option<Vec<Silenced>>,
    pub workflows: Option<Spanned<Workflows>>,
    // Roots always run in parallel, a failure always holds back what comes after it, and Atlantis
    // ignores the last two too.
    #[serde(rename = "parallel_plan")]
    _parallel_plan: Option<bool>,
    #[serde(rename = "parallel_apply")]
    _parallel_apply: Option<bool>,
    #[serde(rename = "abort_on_execution_order_fail")]
    _abort_on_execution_order_fail: Option<bool>,
    #[serde(rename = "emoji_reaction")]
    _emoji_reaction: Option<String>,
    #[serde(rename = "policies")]
    _policies: Option<IgnoredAny>,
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
    pub terraform_version: Option<Text>,
    pub workflow: Option<Text>,
    pub plan_requirements: Option<Spanned<Vec<Requirement>>>,
    pub import_requirements: Option<Spanned<Vec<Requirement>>>,
    pub custom_policy_check: Option<Spanned<bool>>,
    pub delete_source_branch_on_merge: Option<Spanned<bool>>,
    pub silence_pr_comments: Option<Spanned<Vec<Silenced>>>,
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
