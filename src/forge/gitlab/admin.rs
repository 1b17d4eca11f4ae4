//! GitLab's rights, webhooks and merge checks, as `doctor` and `setup` see them.

use std::collections::BTreeMap;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use gitlab::api::common::NameOrId;
use gitlab::api::endpoint_prelude::{BodyError, Cow, Endpoint, Method};
use jiff::civil::Date;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::members::Member;
use super::webhook::Verifier;
use super::{DEVELOPER, GitLab};
use crate::forge::admin::{
    Admin, Delivery, Hook, Hooks, Identity, MergeRules, Need, Owner, Required, Right, Trigger,
    Wanted, no_secret,
};
use crate::forge::transport::found;
use crate::forge::{ForgeError, Result};
use crate::model::Repo;

const EVENTS: [Trigger; 4] = [
    Trigger::always("merge_requests_events", "Merge request events"),
    Trigger::always("note_events", "Comments"),
    Trigger::always("push_events", "Push events"),
    Trigger::always("pipeline_events", "Pipeline events"),
];

/// The library lacks several of these routes, and the signing token.
struct Route(Method, String, Option<Value>);

impl Endpoint for Route {
    fn method(&self) -> Method {
        self.0.clone()
    }

    fn endpoint(&self) -> Cow<'static, str> {
        self.1.clone().into()
    }

    fn body(&self) -> Result<Option<(&'static str, Vec<u8>)>, BodyError> {
        Ok(self.2.as_ref().map(|body| ("application/json", body.to_string().into_bytes())))
    }
}

#[derive(Deserialize)]
struct Me {
    id: u64,
    username: String,
}

#[derive(Deserialize)]
struct Token {
    scopes: Vec<String>,
    expires_at: Option<Date>,
}

#[derive(Deserialize)]
struct Listed {
    id: u64,
    url: String,
    alert_status: Option<String>,
    push_events_branch_filter: Option<String>,
    branch_filter_strategy: Option<String>,
    token_present: Option<bool>,
    signing_token_present: Option<bool>,
    #[serde(flatten)]
    switches: BTreeMap<String, Value>,
}

impl GitLab {
    async fn read<T: DeserializeOwned>(&self, path: String) -> Result<T> {
        self.api.send(&Route(Method::GET, path, None)).await?.json()
    }

    /// `None` before GitLab 15.5, and for an OAuth token.
    async fn token(&self) -> Option<Token> {
        self.read("personal_access_tokens/self".into()).await.ok()
    }

    fn hook(&self, listed: Listed, owner: &Owner) -> Hook {
        let is_sent = |key: &str| listed.switches.get(key) == Some(&Value::Bool(true));
        Hook {
            id: listed.id,
            owner: owner.clone(),
            is_active: listed.alert_status.is_none_or(|status| status == "executable"),
            has_secret: match self.verifier {
                Verifier::Token(_) => listed.token_present,
                // A GitLab that does not know the field does not sign.
                Verifier::Signature(_) => Some(listed.signing_token_present == Some(true)),
            },
            filters_branches: listed.branch_filter_strategy.as_deref() != Some("all_branches")
                && listed.push_events_branch_filter.is_some_and(|filter| !filter.is_empty()),
            // An update keeps what it does not name.
            events: Vec::new(),
            missing: Trigger::missing(&EVENTS, is_sent),
            url: listed.url,
        }
    }
}

fn hooks_of(repo: &Repo, owner: &Owner) -> String {
    match owner {
        Owner::Group(path) => format!("groups/{}/hooks", NameOrId::from(path.as_str())),
        Owner::Repository | Owner::App => format!("projects/{}/hooks", repo.id),
    }
}

#[async_trait]
impl Admin for GitLab {
    async fn identity(&self) -> Result<Identity> {
        let login = self.read::<Me>("user".into()).await?.username;
        let expires = self.token().await.and_then(|token| token.expires_at);
        Ok(Identity { login, flag: "--gitlab-user", expires })
    }

    async fn rights(&self, repo: &Repo) -> Result<Vec<Right>> {
        let me: Me = self.read("user".into()).await?;
        let member = self.read::<Member>(format!("projects/{}/members/all/{}", repo.id, me.id));
        let member = found(member.await)?;
        Ok(vec![
            Right {
                name: "the Developer role".into(),
                need: Need::Always,
                is_held: Some(
                    member.is_some_and(|it| it.is_active() && it.access_level >= DEVELOPER),
                ),
                fix: format!("make {} a Developer of the project or its group", me.username),
            },
            Right {
                name: "the `api` scope".into(),
                need: Need::Always,
                is_held: self.token().await.map(|it| it.scopes.iter().any(|scope| scope == "api")),
                fix: "give --gitlab-token a token with that scope".into(),
            },
        ])
    }

    async fn merge_rules(&self, repo: &Repo) -> Result<MergeRules> {
        #[derive(Deserialize)]
        struct Project {
            default_branch: Option<String>,
            only_allow_merge_if_pipeline_succeeds: Option<bool>,
        }
        let project: Project = self.read(format!("projects/{}", repo.id)).await?;
        let branch = project.default_branch.ok_or_else(|| {
            ForgeError::NotFound("the project shows no default branch; push one".into())
        })?;
        Ok(MergeRules {
            branch,
            required: match project.only_allow_merge_if_pipeline_succeeds {
                Some(true) => Required::Everything,
                _ => Required::Names(Vec::new()),
            },
            has_queue: Some(false),
            place: "the project's merge request settings, with Pipelines must succeed",
        })
    }

    async fn hooks(&self, repo: &Repo) -> Result<Hooks> {
        let groups = repo.path.rmatch_indices('/').map(|(at, _)| repo.path[..at].to_owned());
        let owners =
            Vec::from_iter([Owner::Repository].into_iter().chain(groups.map(Owner::Group)));
        let mut hooks = Hooks::default();
        for owner in owners {
            let listed = self.api.list(&Route(Method::GET, hooks_of(repo, &owner), None)).await;
            let listed =
                listed.map(|all| all.into_iter().map(|it| self.hook(it, &owner)).collect());
            hooks.add(owner, listed)?;
        }
        Ok(hooks)
    }

    async fn last_delivery(&self, repo: &Repo, hook: &Hook) -> Result<Delivery> {
        #[derive(Deserialize)]
        struct Sent {
            id: u64,
            response_status: String,
        }
        let route = format!("{}/{}/events", hooks_of(repo, &hook.owner), hook.id);
        // The route came with GitLab 17.3.
        let Some(sent) = found(self.read::<Vec<Sent>>(route).await)? else {
            return Ok(Delivery::Untold);
        };
        let last = sent.into_iter().max_by_key(|sent| sent.id);
        Ok(last.map_or(Delivery::NoneLately, |it| Delivery::of(it.response_status.parse().ok())))
    }

    async fn write_hook(&self, repo: &Repo, wanted: Wanted<'_>, old: Option<&Hook>) -> Result<()> {
        let mut body = json!({ "url": wanted.address(old), "push_events_branch_filter": "" });
        for event in wanted.events(&EVENTS, old) {
            body[event] = true.into();
        }
        match &self.verifier {
            Verifier::Token(secret) => {
                body["token"] = secret.as_ref().ok_or_else(no_secret)?.expose_secret().into();
            }
            Verifier::Signature(key) => {
                let encoded = BASE64_STANDARD.encode(key.expose_secret());
                body["signing_token"] = format!("whsec_{encoded}").into();
            }
        }
        let hooks = hooks_of(repo, &Owner::Repository);
        let route = match old {
            Some(hook) => Route(Method::PUT, format!("{hooks}/{}", hook.id), Some(body)),
            None => Route(Method::POST, hooks, Some(body)),
        };
        self.api.send(&route).await?.json::<IgnoredAny>().map(drop)
    }
}
