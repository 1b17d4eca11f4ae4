//! The flags that say how the server is reached, and by whom.

use std::path::PathBuf;

use secrecy::SecretString;

#[derive(Debug, Clone, clap::Args)]
pub struct WebSettings {
    /// Turn on the web login, and ask for it on every run's page
    #[arg(long, help_heading = "Web")]
    pub web_basic_auth: bool,

    /// The web login's user [default: atlantis]
    #[arg(long, value_name = "NAME", help_heading = "Web")]
    pub web_username: Option<String>,

    /// The web login's password. Required with --web-basic-auth
    #[arg(long, value_name = "PASSWORD", help_heading = "Web")]
    pub web_password: Option<SecretString>,

    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", help_heading = "Web")]
    pub ssl_cert_file: Option<PathBuf>,

    /// The PEM private key of --ssl-cert-file
    #[arg(long, value_name = "FILE", help_heading = "Web")]
    pub ssl_key_file: Option<PathBuf>,

    /// Prefix of the metrics' names
    #[arg(long, value_name = "NAME", default_value = "mangrove", value_parser = metric_prefix, help_heading = "Web")]
    pub stats_namespace: String,

    /// Refuse POST /apply/lock, which stops all applies
    #[arg(long, help_heading = "Web")]
    pub disable_global_apply_lock: bool,
}

/// Dots and dashes, which statsd names have and Prometheus forbids, become underscores.
fn metric_prefix(text: &str) -> Result<String, &'static str> {
    let name = text.replace(['.', '-'], "_");
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_valid.then_some(name).ok_or("write a letter, then letters, digits and underscores")
}
