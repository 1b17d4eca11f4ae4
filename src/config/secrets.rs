//! The server's own secrets. No run is told them, so only the server can mask them.

use secrecy::ExposeSecret;

use super::Settings;
use crate::redact::url_passwords;

impl Settings {
    pub fn secrets(&self) -> Vec<String> {
        let forges = &self.forges;
        let given = [
            &self.api_secret,
            &self.database_url,
            &forges.gh_token,
            &forges.gh_app_key,
            &forges.gh_webhook_secret,
            &forges.gitlab_token,
            &forges.gitlab_webhook_secret,
            &forges.gitlab_webhook_signing_token,
            &forges.gitea_token,
            &forges.gitea_webhook_secret,
        ];
        let mut secrets: Vec<String> =
            given.into_iter().flatten().map(|secret| secret.expose_secret().into()).collect();
        secrets.extend(self.database_url.iter().flat_map(|url| url_passwords(url.expose_secret())));
        // One that cannot be read stops start-up elsewhere.
        let files = [&forges.gh_app_key_file, &self.encryption_key_file].into_iter().flatten();
        secrets.extend(files.filter_map(|path| std::fs::read_to_string(path).ok()));
        secrets
    }
}
