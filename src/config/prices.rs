//! The flags that say where list prices come from.

use secrecy::SecretString;
use url::Url;

use super::settings::web_address;

// The secrets name their variables because commands other than `server` take these flags too.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct PriceSettings {
    /// API key for GCP's Cloud Billing catalog
    #[arg(long, value_name = "KEY", help_heading = "Prices")]
    #[arg(env = "MANGROVE_GCP_PRICE_KEY", hide_env_values = true)]
    pub gcp_price_key: Option<SecretString>,

    /// Read-only Hetzner Cloud token that is used for nothing else
    #[arg(long, value_name = "TOKEN", help_heading = "Prices")]
    #[arg(env = "MANGROVE_HETZNER_PRICE_TOKEN", hide_env_values = true)]
    pub hetzner_price_token: Option<SecretString>,

    /// A mirror of AWS's offer files
    #[arg(long, value_name = "URL", value_parser = web_address, help_heading = "Prices")]
    pub aws_price_url: Option<Url>,

    /// A mirror of Azure's Retail Prices API
    #[arg(long, value_name = "URL", value_parser = web_address, help_heading = "Prices")]
    pub azure_price_url: Option<Url>,

    /// A mirror of GCP's Cloud Billing API
    #[arg(long, value_name = "URL", value_parser = web_address, help_heading = "Prices")]
    pub gcp_price_url: Option<Url>,

    /// A mirror of Hetzner's Cloud API
    #[arg(long, value_name = "URL", value_parser = web_address, help_heading = "Prices")]
    pub hetzner_price_url: Option<Url>,
}
