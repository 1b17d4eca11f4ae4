//! The configured forges, and which of them a webhook or a repository belongs to.

use anyhow::{bail, ensure};
use http::HeaderMap;
use jiff::Timestamp;

use super::admin::Admin;
use super::gitea::{self, Gitea};
use super::github::{self, GitHub};
use super::gitlab::{self, GitLab};
use super::{Event, Forge, ForgeError, Result, WebhookError, Webhooks};
use crate::config::ForgeSettings;
use crate::model::Host;

/// Every configured forge.
pub struct Forges {
    github: Option<GitHub>,
    gitlab: Option<GitLab>,
    gitea: Option<Gitea>,
}

impl Forges {
    /// Checks the settings and builds the clients. Contacts nobody.
    pub fn new(settings: &ForgeSettings, webhooks: Webhooks) -> anyhow::Result<Self> {
        let forges = Self {
            github: GitHub::new(settings, webhooks)?,
            gitlab: GitLab::new(settings, webhooks)?,
            gitea: Gitea::new(settings, webhooks)?,
        };
        let hosts: Vec<_> = forges.iter().map(Forge::host).collect();
        ensure!(
            !hosts.is_empty(),
            "no forge is configured; set --gh-token, --gh-app-id, --gitlab-token or --gitea-token"
        );
        if let Some(host) = hosts.iter().find(|a| hosts.iter().filter(|b| a == b).count() > 1) {
            bail!(
                "two forges are configured at {host}; give --gh-hostname, --gitlab-hostname and \
                 --gitea-base-url different hosts"
            );
        }
        Ok(forges)
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Forge> {
        [erased(&self.github), erased(&self.gitlab), erased(&self.gitea)].into_iter().flatten()
    }

    pub fn admins(&self) -> impl Iterator<Item = &dyn Admin> {
        fn admin(forge: &Option<impl Admin>) -> Option<&dyn Admin> {
            forge.as_ref().map(|forge| forge as &dyn Admin)
        }
        [admin(&self.github), admin(&self.gitlab), admin(&self.gitea)].into_iter().flatten()
    }

    pub fn at(&self, host: &Host) -> Result<&dyn Forge> {
        self.iter()
            .find(|forge| forge.host() == host)
            .ok_or_else(|| ForgeError::Rejected(format!("no forge is configured for {host}")))
    }

    /// The configured forge of the kind that has this name, whatever its case.
    pub fn of_kind(&self, name: &str) -> Result<&dyn Forge> {
        let kinds = [
            ("Github", erased(&self.github)),
            ("Gitlab", erased(&self.gitlab)),
            ("Gitea", erased(&self.gitea)),
        ];
        let served: Vec<_> = kinds.into_iter().filter_map(|(kind, it)| Some((kind, it?))).collect();
        let found = served.iter().find(|(kind, _)| kind.eq_ignore_ascii_case(name));
        found.map(|(_, forge)| *forge).ok_or_else(|| {
            let kinds: Vec<&str> = served.iter().map(|(kind, _)| *kind).collect();
            ForgeError::Rejected(format!("this server serves only {}", kinds.join(" and ")))
        })
    }

    /// Hands a delivery to the forge that sent it.
    pub fn read_webhook(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Timestamp,
    ) -> Result<Event, WebhookError> {
        // Gitea comes first because it sends GitHub's headers too.
        let sender = if gitea::event_name(headers).is_some() {
            erased(&self.gitea)
        } else if gitlab::event_name(headers).is_some() {
            erased(&self.gitlab)
        } else if github::event_name(headers).is_some() {
            erased(&self.github)
        } else {
            None
        };
        sender.ok_or(WebhookError::UnknownSender)?.read_webhook(headers, body, now)
    }
}

fn erased(forge: &Option<impl Forge>) -> Option<&dyn Forge> {
    forge.as_ref().map(|forge| forge as &dyn Forge)
}
