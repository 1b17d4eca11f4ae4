//! Who is told of applies, outside the forge. An address or a header may be a credential, so no
//! message here quotes one.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::error::nearest;
use super::settings::web_address;
use crate::model::{Digest, Hasher, Workspace};
use crate::redact::url_passwords;

const KEYS: [&str; 6] = ["event", "kind", "channel", "url", "workspace-regex", "branch-regex"];
/// A header with one of these in its name holds a credential. Masking `X-Env: production` as well
/// would take that word out of every comment.
const CREDENTIAL_HEADERS: [&str; 7] =
    ["auth", "token", "key", "secret", "password", "signature", "cookie"];

#[derive(Debug, Clone, clap::Args)]
pub struct NotificationSettings {
    /// Whom to tell of applies, as a JSON list. In the --config file it is a YAML list
    #[arg(long, value_name = "JSON", help_heading = "Notifications")]
    pub webhooks: Option<SecretString>,

    /// Headers for `http` webhooks, as a JSON map of strings or lists of strings
    #[arg(long, value_name = "JSON", help_heading = "Notifications")]
    pub webhook_http_headers: Option<SecretString>,

    /// Bot token, with the `chat:write` scope, for `slack` webhooks
    #[arg(long, value_name = "TOKEN", help_heading = "Notifications")]
    pub slack_token: Option<SecretString>,

    /// Where Slack's Web API is
    #[arg(long, value_name = "URL", value_parser = web_address, help_heading = "Notifications")]
    #[arg(default_value = "https://slack.com/api")]
    pub slack_api_url: Url,
}

pub struct Webhook {
    pub topic: Topic,
    pub receiver: Receiver,
}

pub enum Topic {
    /// `branch` is for the base branch.
    Apply {
        workspace: Regex,
        branch: Regex,
    },
    Drift,
}

pub enum Receiver {
    Slack { channel: String },
    Http { url: SecretString },
}

impl Webhook {
    pub fn wants_apply(&self, in_workspace: &Workspace, base_branch: &str) -> bool {
        matches!(&self.topic, Topic::Apply { workspace, branch }
            if workspace.is_match(in_workspace.as_str()) && branch.is_match(base_branch))
    }
}

impl Receiver {
    /// Stands for it in the store, and survives a reordering of the list.
    pub fn key(&self) -> Digest {
        match self {
            Self::Slack { channel } => Hasher::new("slack").field(channel).finish(),
            Self::Http { url } => Hasher::new("http").field(url.expose_secret()).finish(),
        }
    }
}

impl NotificationSettings {
    pub fn read_webhooks(&self) -> Result<Vec<Webhook>> {
        let Some(json) = given(&self.webhooks) else { return Ok(Vec::new()) };
        let entries: Vec<BTreeMap<String, Value>> = serde_json::from_str(json)
            .ok()
            .context("`webhooks` must be a list whose entries have `event` and `kind`")?;
        let read = |(number, entry)| {
            self.read_webhook(&entry).with_context(|| format!("entry {number} of `webhooks`"))
        };
        (1_usize..).zip(entries).map(read).collect()
    }

    fn read_webhook(&self, entry: &BTreeMap<String, Value>) -> Result<Webhook> {
        if let Some(key) = entry.keys().find(|key| !KEYS.contains(&key.as_str())) {
            match nearest(key, &KEYS) {
                Some(meant) => bail!("a key is unknown; did you mean `{meant}`?"),
                None => bail!("a key is unknown; the keys are {}", KEYS.join(", ")),
            }
        }
        let text = |key: &str| match entry.get(key) {
            None | Some(Value::Null) => Ok(String::new()),
            Some(Value::String(text)) => Ok(text.clone()),
            Some(Value::Number(number)) => Ok(number.to_string()),
            Some(_) => Err(anyhow!("`{key}` must be text")),
        };
        let regex = |key: &str| {
            Regex::new(&text(key)?).with_context(|| format!("`{key}` is no regular expression"))
        };
        let topic = match text("event")?.as_str() {
            "apply" => Topic::Apply {
                workspace: regex("workspace-regex")?,
                branch: regex("branch-regex")?,
            },
            "drift" => Topic::Drift,
            _ => bail!("`event` must be `apply` or `drift`"),
        };
        let receiver = match text("kind")?.as_str() {
            "slack" => {
                let channel = text("channel")?;
                ensure!(
                    !channel.is_empty(),
                    "`channel` is missing; in YAML, quote a name with `#`"
                );
                ensure!(given(&self.slack_token).is_some(), "`kind: slack` needs --slack-token");
                Receiver::Slack { channel }
            }
            "http" => {
                let url = text("url")?;
                ensure!(web_address(&url).is_ok(), "`url` must be a whole http or https address");
                Receiver::Http { url: url.into() }
            }
            _ => bail!("`kind` must be `slack` or `http`"),
        };
        Ok(Webhook { topic, receiver })
    }

    /// Names and values. A name may come more than once.
    pub fn read_headers(&self) -> Result<Vec<(String, String)>> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Values {
            One(String),
            Several(Vec<String>),
        }
        let Some(json) = given(&self.webhook_http_headers) else { return Ok(Vec::new()) };
        let headers: BTreeMap<String, Values> = serde_json::from_str(json).ok().context(
            r#"--webhook-http-headers must be JSON such as {"Authorization": "Bearer …", "X-Tag": ["a", "b"]}"#,
        )?;
        let pairs = headers.into_iter().flat_map(|(name, values)| {
            let values = match values {
                Values::One(value) => vec![value],
                Values::Several(values) => values,
            };
            values.into_iter().map(move |value| (name.clone(), value))
        });
        Ok(pairs.collect())
    }

    /// What cannot be read stops start-up elsewhere.
    pub(super) fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::from_iter(given(&self.slack_token).map(String::from));
        for webhook in self.read_webhooks().unwrap_or_default() {
            if let Receiver::Http { url } = &webhook.receiver {
                secrets.push(url.expose_secret().into());
                secrets.extend(url_passwords(url.expose_secret()));
            }
        }
        for (name, value) in self.read_headers().unwrap_or_default() {
            if CREDENTIAL_HEADERS.iter().any(|word| name.to_lowercase().contains(word)) {
                secrets.push(value.strip_prefix("Bearer ").unwrap_or(&value).into());
            }
        }
        secrets
    }
}

fn given(setting: &Option<SecretString>) -> Option<&str> {
    setting.as_ref().map(|text| text.expose_secret().trim()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings(webhooks: &Value) -> NotificationSettings {
        NotificationSettings {
            webhooks: Some(webhooks.to_string().into()),
            webhook_http_headers: None,
            slack_token: None,
            slack_api_url: "http://slack.test".parse().unwrap(),
        }
    }

    #[test]
    fn a_faulty_entry_is_named_and_never_quoted() {
        let url = "https://hooks.test/hunter2";
        for (entry, expected) in [
            (json!(url), "`webhooks` must be a list"),
            (json!({ url: null }), "entry 2 of `webhooks`: a key is unknown; the keys are"),
            (json!({"workspace_regex": "a"}), "did you mean `workspace-regex`?"),
            (json!({"event": "plan"}), "`event` must be `apply` or `drift`"),
            (json!({"event": "apply", "branch-regex": "("}), "`branch-regex` is no regular"),
            (json!({"event": "apply", "kind": url}), "`kind` must be `slack` or `http`"),
            (json!({"event": "apply", "kind": "http", "url": "hunter2"}), "`url` must be a whole"),
            (json!({"event": "apply", "kind": "http", "url": [url]}), "`url` must be text"),
            (json!({"event": "drift", "kind": "slack", "channel": null}), "`channel` is missing"),
            (json!({"event": "apply", "kind": "slack", "channel": "c"}), "needs --slack-token"),
        ] {
            let sound = json!({"event": "apply", "kind": "http", "url": url});
            let error = settings(&json!([sound, entry])).read_webhooks().err().unwrap();
            let error = format!("{error:#}");
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn an_apply_has_to_match_both_patterns() {
        for (mut entry, expected) in [
            (json!({"event": "apply"}), true),
            (json!({"event": "apply", "workspace-regex": "rod", "branch-regex": "^main$"}), true),
            (json!({"event": "apply", "workspace-regex": "^rod"}), false),
            (json!({"event": "apply", "branch-regex": "prod"}), false),
            (json!({"event": "drift"}), false),
        ] {
            (entry["kind"], entry["url"]) = ("http".into(), "http://hooks.test".into());
            let webhooks = settings(&json!([entry])).read_webhooks().unwrap();
            assert_eq!(
                webhooks[0].wants_apply(&"prod".parse().unwrap(), "main"),
                expected,
                "{entry}"
            );
        }
    }

    #[test]
    fn addresses_tokens_and_credential_headers_are_secrets() {
        let url = "https://me:long-password@hooks.test/path";
        let headers = json!({"Authorization": "Bearer b", "X-Api-Key": ["k"], "X-Env": "prod"});
        let settings = NotificationSettings {
            webhook_http_headers: Some(headers.to_string().into()),
            slack_token: Some("xoxb".into()),
            ..settings(&json!([{"event": "apply", "kind": "http", "url": url}]))
        };
        let mut secrets = settings.secrets();
        secrets.dedup();
        assert_eq!(secrets, ["xoxb", url, "long-password", "b", "k"]);
    }
}
