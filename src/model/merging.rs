//! How a merge request is merged.

use serde::{Deserialize, Serialize};

use super::{CommitId, MrNumber};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    Merge,
    Rebase,
    Squash,
}

/// What an `apply` comment says about the automerge that may follow it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeWish {
    #[default]
    Default,
    Disabled,
    Method(MergeMethod),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BranchTip {
    pub commit: CommitId,
    pub is_default: bool,
}

/// A commit that a merge queue has built, and waits for statuses on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeGroup {
    pub head: CommitId,
    pub base_branch: String,
}

/// A merge request in a [`MergeGroup`], with the head that went into it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupMember {
    pub number: MrNumber,
    pub head: CommitId,
}
