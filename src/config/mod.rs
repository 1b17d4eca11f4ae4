//! Settings, server rules and the repo file, resolved once into one value per root.

mod address;
mod allowlist;
mod arguments;
mod cost;
mod discovery;
mod error;
mod forges;
mod guarding;
mod guards;
mod prices;
mod project;
mod quantity;
mod repo_file;
mod root;
mod rules;
mod secrets;
mod settings;
mod template;
#[cfg(test)]
mod tests;
mod when_modified;
mod workspaces;
mod written;
mod written_guards;
mod yaml;

pub use address::AddressPattern;
pub use allowlist::Allowlist;
pub use arguments::{BackendSetting, is_credential};
pub use cost::{CostConfig, CostEngine, Meter, UsageConfig};
pub use error::ConfigError;
pub use forges::ForgeSettings;
pub use guards::{Budget, Ceiling, Guard, GuardTest, Measure, Owners, Period, Scope};
pub use prices::PriceSettings;
pub use project::{Origin, Project};
pub use quantity::ByteSize;
pub use repo_file::{REPO_FILES, RepoConfig};
pub use root::{ApprovalScope, FmtMode, LockMode, PlanOutput, Requirement, RootConfig};
pub use rules::{Lifetimes, RepoRules, Rules};
pub use settings::{
    CheckoutStrategy, LogLevel, SETTING_PREFIXES, SandboxMode, Settings, read_settings_file,
};
pub use when_modified::WhenModified;
pub use workspaces::WorkspacePattern;
