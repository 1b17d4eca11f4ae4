//! The flags that connect Mangrove to its forges.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;

use super::quantity::period;

// A forge is in use once any of its login or webhook flags has a value. `Forges::new` checks them.
#[derive(Debug, Clone, clap::Args)]
pub struct ForgeSettings {
    /// How long a forge may take to answer one request
    // The default outlasts the ten seconds for which GitLab waits on its status lock.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = period)]
    pub forge_timeout: Duration,

    /// Login of the GitHub account behind --gh-token. GitHub is asked when this is unset
    #[arg(long, value_name = "LOGIN", help_heading = "GitHub")]
    pub gh_user: Option<String>,

    /// Access token of the GitHub account that Mangrove writes as
    #[arg(long, value_name = "TOKEN", help_heading = "GitHub")]
    pub gh_token: Option<SecretString>,

    /// File that holds --gh-token. It is read at each use, so that the token can be rotated
    #[arg(
        id = "gh-token-file",
        long = "gh-token-file",
        value_name = "FILE",
        help_heading = "GitHub"
    )]
    pub gh_token_file: Option<PathBuf>,

    /// Id of the GitHub App that Mangrove writes as, in place of a token
    #[arg(long, value_name = "ID", help_heading = "GitHub")]
    pub gh_app_id: Option<u64>,

    /// The App's private key, as PEM text
    #[arg(long, value_name = "PEM", allow_hyphen_values = true, help_heading = "GitHub")]
    pub gh_app_key: Option<SecretString>,

    /// The App's name as it appears in its URL. GitHub is asked when this is unset
    #[arg(long, value_name = "SLUG", help_heading = "GitHub")]
    pub gh_app_slug: Option<String>,

    /// Use only this installation of the App. Each repository's own is found when this is unset
    #[arg(long, value_name = "ID", help_heading = "GitHub")]
    pub gh_app_installation_id: Option<u64>,

    /// GitHub's host, with a port if need be, or its whole URL
    #[arg(long, value_name = "HOST", default_value = "github.com", help_heading = "GitHub")]
    pub gh_hostname: String,

    /// The secret that GitHub signs webhooks with
    #[arg(long, value_name = "SECRET", help_heading = "GitHub")]
    pub gh_webhook_secret: Option<SecretString>,

    /// User name of the GitLab account behind --gitlab-token. GitLab is asked when this is unset
    #[arg(long, value_name = "LOGIN", help_heading = "GitLab")]
    pub gitlab_user: Option<String>,

    /// Access token, with the `api` scope, of the GitLab account that Mangrove writes as
    #[arg(long, value_name = "TOKEN", help_heading = "GitLab")]
    pub gitlab_token: Option<SecretString>,

    /// GitLab's host, with a port if need be, or its whole URL
    #[arg(long, value_name = "HOST", default_value = "gitlab.com", help_heading = "GitLab")]
    pub gitlab_hostname: String,

    /// The secret token that GitLab sends with webhooks
    #[arg(long, value_name = "SECRET", help_heading = "GitLab")]
    pub gitlab_webhook_secret: Option<SecretString>,

    /// The signing token (whsec_...) of GitLab's webhooks. Once set, unsigned ones are refused
    #[arg(long, value_name = "TOKEN", help_heading = "GitLab")]
    pub gitlab_webhook_signing_token: Option<SecretString>,

    /// Login of the Gitea account behind --gitea-token. Gitea is asked when this is unset
    #[arg(long, value_name = "LOGIN", help_heading = "Gitea and Forgejo")]
    pub gitea_user: Option<String>,

    /// Access token of the Gitea account that Mangrove writes as
    #[arg(long, value_name = "TOKEN", help_heading = "Gitea and Forgejo")]
    pub gitea_token: Option<SecretString>,

    /// Gitea's URL, or its host
    #[arg(
        long,
        visible_alias = "gitea-hostname",
        value_name = "URL",
        help_heading = "Gitea and Forgejo"
    )]
    pub gitea_base_url: Option<String>,

    /// The secret that Gitea signs webhooks with
    #[arg(long, value_name = "SECRET", help_heading = "Gitea and Forgejo")]
    pub gitea_webhook_secret: Option<SecretString>,

    /// How many items to ask Gitea for at a time
    #[arg(long, value_name = "N", default_value = "50", help_heading = "Gitea and Forgejo")]
    pub gitea_page_size: NonZeroU32,
}
