//! The flags that bear on which roots there are, which a change selects, and how they run.

use super::WhenModified;
use super::discovery::Mode;

#[derive(Debug, Clone, clap::Args)]
pub struct RootFlags {
    /// Whether undeclared roots are found, where neither the rules nor the repo file say
    #[arg(long, value_name = "MODE", default_value = "auto", help_heading = "Roots")]
    pub autodiscover_mode: Mode,

    /// Only changes to these files select an undeclared root. Commas separate patterns, `!` excludes [default: all that it reads]
    #[arg(long, value_name = "PATTERNS", help_heading = "Roots")]
    pub autoplan_file_list: Option<WhenModified>,

    /// A change to a local module also selects the projects that have `when_modified`
    #[arg(long, help_heading = "Roots")]
    pub autoplan_modules: bool,

    /// As --autoplan-modules, for the projects that hold a file which matches
    #[arg(long, value_name = "PATTERNS", help_heading = "Roots")]
    pub autoplan_modules_from_projects: Option<WhenModified>,

    /// Lock no state for any merge request, whatever the rules and the repo file say
    #[arg(long, help_heading = "Roots")]
    pub disable_repo_locking: bool,

    /// Plan a merge request's roots side by side, where the repo file does not say
    #[arg(long, default_value = "true", help_heading = "Roots")]
    pub parallel_plan: bool,

    /// Apply a merge request's independent roots side by side, where the repo file does not say
    #[arg(long, default_value = "true", help_heading = "Roots")]
    pub parallel_apply: bool,
}

impl Default for RootFlags {
    fn default() -> Self {
        Self {
            autodiscover_mode: Mode::Auto,
            autoplan_file_list: None,
            autoplan_modules: false,
            autoplan_modules_from_projects: None,
            disable_repo_locking: false,
            parallel_plan: true,
            parallel_apply: true,
        }
    }
}

impl RootFlags {
    /// The files that select an undeclared root, if they are limited.
    pub fn file_list(&self) -> Option<&WhenModified> {
        self.autoplan_file_list.as_ref().filter(|list| !list.is_empty())
    }

    /// One of these files marks a project that its modules select. `Some(None)` is any project.
    pub fn module_users(&self) -> Option<Option<&WhenModified>> {
        let named = self.autoplan_modules_from_projects.as_ref().filter(|list| !list.is_empty());
        named.map(Some).or(self.autoplan_modules.then(|| self.file_list()))
    }
}
