//! The flags that make comments and statuses fewer or plainer.

const HEADING: &str = "Comments and statuses";

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ReportSettings {
    /// Fold nothing away in comments
    #[arg(long, help_heading = HEADING)]
    pub disable_markdown_folding: bool,

    /// Give a root without changes no comment of its own
    #[arg(long, help_heading = HEADING)]
    pub hide_unchanged_plan_comments: bool,

    /// At most this many roots get a comment of their own; 0 leaves it to --max-root-comments
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = HEADING)]
    pub max_comments_per_command: usize,

    /// Say nothing of guards that a plan passes
    #[arg(long, help_heading = HEADING)]
    pub quiet_policy_checks: bool,

    /// Do not answer a command that matches no root, as when several servers share a repository
    #[arg(long, help_heading = HEADING)]
    pub silence_no_projects: bool,

    /// Set no status while no root is affected
    #[arg(long, help_heading = HEADING)]
    pub silence_vcs_status_no_plans: bool,

    /// The same as --silence-vcs-status-no-plans
    #[arg(long, help_heading = HEADING)]
    pub silence_vcs_status_no_projects: bool,

    /// Status prefixes of other servers, which `mergeable` overlooks. Commas separate them
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = HEADING)]
    pub ignore_vcs_status_names: Vec<String>,
}
