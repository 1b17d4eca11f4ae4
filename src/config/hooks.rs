//! The flags about hooks.

use clap::ArgAction;
use clap::builder::BoolishValueParser;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Hooks")]
pub struct HookSettings {
    /// Stop a command whose pre-workflow hook fails
    // On by default: without the repo file that a hook generates, no root may seem affected.
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(default_value = "true", default_missing_value = "true", num_args = 0..=1, require_equals = true)]
    pub fail_on_pre_workflow_hook_error: bool,

    /// Count the new files that pre-workflow hooks write, and git does not ignore, as changed
    #[arg(long)]
    pub include_git_untracked_files: bool,
}
