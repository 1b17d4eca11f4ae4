//! Credentials as the operator gave them, and the name that they belong to.

use anyhow::ensure;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;

use super::Result;

/// Deployment templates set what they do not use to the empty string.
pub fn text(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub fn secret(setting: &Option<SecretString>) -> Option<&SecretString> {
    setting.as_ref().filter(|secret| !secret.expose_secret().trim().is_empty())
}

/// A token that is fit for a header. One read from a file tends to end in a newline.
pub fn token(flag: &str, token: &SecretString) -> anyhow::Result<SecretString> {
    let token = token.expose_secret().trim();
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{flag} holds a space or another character that no token has; copy it again"
    );
    Ok(token.into())
}

/// Whether the server depends on webhooks, or asks the forges for news.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Webhooks {
    Needed,
    Optional,
}

impl Webhooks {
    /// Without a secret, every webhook is refused.
    pub(super) fn secret(
        self,
        flag: &str,
        given: Option<&SecretString>,
    ) -> anyhow::Result<Option<SecretString>> {
        ensure!(
            given.is_some() || self == Self::Optional,
            "{flag} is missing or empty, so anyone could send commands; set it and the webhook's \
             secret to the same random string, or use --poll"
        );
        Ok(given.cloned())
    }
}

/// The login that Mangrove writes as: given in the settings, or asked of the forge once.
pub struct Login(OnceCell<String>);

impl Login {
    pub fn new(given: Option<impl Into<String>>) -> Self {
        Self(OnceCell::new_with(given.map(Into::into)))
    }

    pub async fn or_ask(&self, ask: impl Future<Output = Result<String>>) -> Result<String> {
        self.0.get_or_try_init(|| ask).await.cloned()
    }
}
