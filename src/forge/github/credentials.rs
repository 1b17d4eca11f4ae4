//! The two ways to log in to GitHub.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, bail};
use octocrab::EncodingKey;
use octocrab::models::{AppId, InstallationId};
use secrecy::{ExposeSecret, SecretString};

use crate::config::ForgeSettings;
use crate::forge::login;

pub enum Credentials {
    Token(Token),
    App(App),
}

pub struct Token {
    last: Mutex<SecretString>,
    file: Option<PathBuf>,
}

pub struct App {
    pub id: AppId,
    pub key: EncodingKey,
    pub installation: Option<InstallationId>,
}

impl Credentials {
    /// `None` when the settings say nothing of GitHub.
    pub fn from_settings(settings: &ForgeSettings) -> anyhow::Result<Option<Self>> {
        let key = private_key(settings)?;
        let other_flags = login::text(&settings.gh_user).is_some()
            || login::text(&settings.gh_app_slug).is_some()
            || login::secret(&settings.gh_webhook_secret).is_some()
            || settings.gh_app_installation_id.is_some();
        match (login::secret(&settings.gh_token), settings.gh_app_id.map(AppId), key) {
            (Some(token), None, None) => Ok(Some(Self::Token(Token {
                last: login::token("--gh-token", token)?.into(),
                file: settings.gh_token_file.clone(),
            }))),
            (Some(_), _, _) => {
                bail!("GitHub has two logins; keep either --gh-token or --gh-app-id and its key")
            }
            (None, Some(id), Some(key)) => {
                let installation = settings.gh_app_installation_id.map(InstallationId);
                Ok(Some(Self::App(App { id, key, installation })))
            }
            (None, Some(_), None) => {
                bail!("--gh-app-id needs the App's key; set --gh-app-key-file or --gh-app-key")
            }
            (None, None, Some(_)) => bail!("the GitHub App's key needs its id; set --gh-app-id"),
            (None, None, None) if other_flags => {
                bail!("GitHub has no login; set --gh-token, or --gh-app-id and --gh-app-key-file")
            }
            (None, None, None) => Ok(None),
        }
    }

    pub fn flags(&self) -> &'static str {
        match self {
            Self::Token(_) => "--gh-token",
            Self::App(_) => "--gh-app-id and its key",
        }
    }
}

impl Token {
    /// What the file holds now. While it is being replaced, and so missing or empty, the last one.
    pub fn current(&self) -> SecretString {
        let text = self.file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
        let text = text.filter(|text| !text.trim().is_empty());
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(token)) = text.map(|text| login::token("--gh-token-file", &text.into())) {
            *last = token;
        }
        last.clone()
    }
}

fn private_key(settings: &ForgeSettings) -> anyhow::Result<Option<EncodingKey>> {
    let Some(pem) = login::secret(&settings.gh_app_key) else { return Ok(None) };
    // A public key parses too, so only signing shows that this one is usable.
    let key = EncodingKey::from_rsa_pem(pem.expose_secret().as_bytes())
        .ok()
        .filter(|key| octocrab::auth::create_jwt(AppId(0), key).is_ok());
    key.map(Some).context(
        "--gh-app-key is not an RSA private key; give the whole .pem file from the App's page",
    )
}
