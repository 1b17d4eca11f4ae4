//! The flags that only `doctor` and `setup` act on. The server takes them too, so that one file
//! serves all three.

use url::Url;

use super::Settings;
use super::settings::web_address;

#[derive(Debug, Clone, clap::Args)]
pub struct InstallationSettings {
    /// The address that forges send webhooks to [default: /events under --external-url]
    #[arg(long, value_name = "URL", value_parser = web_address, help_heading = "Doctor and setup")]
    pub events_url: Option<Url>,

    /// The GitHub organisation that owns a new App [default: your own account]
    #[arg(long, value_name = "NAME", help_heading = "Doctor and setup")]
    pub gh_org: Option<String>,
}

impl InstallationSettings {
    pub fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags =
            [("--events-url", self.events_url.is_some()), ("--gh-org", self.gh_org.is_some())];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

impl Settings {
    /// Where a webhook must send, if the settings tell.
    pub fn events_url(&self) -> Option<Url> {
        self.installation.events_url.clone().or_else(|| {
            let mut url = self.external_url.clone()?;
            url.path_segments_mut().ok()?.pop_if_empty().push("events");
            Some(url)
        })
    }
}
