//! The flags for merging a merge request once it is applied.

use crate::model::MergeMethod;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct AutomergeSettings {
    /// Merge once every affected root is applied, unless the repo file says `automerge: false`
    #[arg(long, help_heading = "Automerge")]
    pub automerge: bool,

    /// How to merge [default: what the repository allows]
    #[arg(long, value_name = "METHOD", help_heading = "Automerge")]
    pub automerge_method: Option<MergeMethod>,

    /// Do not merge a merge request that has this label
    #[arg(long, value_name = "LABEL", help_heading = "Automerge")]
    pub disable_automerge_label: Option<String>,
}
