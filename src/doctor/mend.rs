//! Gives a repository a webhook that sends the server all that it needs.

use url::Url;

use super::examine::{setup_command, unserved};
use super::finding::{Finding, Level, Uses};
use super::webhook::{Expected, TOPIC, owner};
use crate::config::Settings;
use crate::forge::ForgeError;
use crate::forge::admin::{Admin, Hook, Hooks, Owner, Wanted};
use crate::model::Repo;

pub(super) enum Remedy<'a> {
    Create,
    Update(&'a Hook),
    /// A group's webhook serves, and other repositories depend on it.
    Leave,
    /// An App has only one, and it sends elsewhere.
    Refuse,
}

/// A webhook that sends elsewhere is never touched, since another bot may still need it.
pub(super) fn remedy<'a>(expected: &Expected, hooks: &'a Hooks) -> Remedy<'a> {
    let ours = expected.ours(hooks);
    match ours.iter().find(|hook| !matches!(hook.owner, Owner::Group(_))) {
        Some(hook) => Remedy::Update(hook),
        None if ours.first().is_some_and(|hook| expected.faults(hook).is_empty()) => Remedy::Leave,
        None if hooks.seen.iter().any(Hook::is_apps) => Remedy::Refuse,
        None => Remedy::Create,
    }
}

/// Says what was done, and what the webhook is like afterwards.
pub async fn mend(settings: &Settings, forge: &dyn Admin, path: &str, url: &Url) -> Vec<Finding> {
    let repo = match forge.repository(path).await {
        Ok(repo) => repo,
        Err(error) => return vec![Finding::failed("Repository", error)],
    };
    if let Some(refusal) = unserved(settings, &repo) {
        return vec![refusal];
    }
    match try_to_mend(forge, &repo, url).await {
        Ok(findings) => findings,
        Err(error @ (ForgeError::Unauthorized(_) | ForgeError::NotFound(_))) => {
            let fix = "run this once with the token of someone who administers the repository";
            vec![Finding::new(Level::Failure, TOPIC, error, fix)]
        }
        Err(error) => vec![Finding::failed(TOPIC, error)],
    }
}

async fn try_to_mend(
    forge: &dyn Admin,
    repo: &Repo,
    url: &Url,
) -> Result<Vec<Finding>, ForgeError> {
    let queue = forge.merge_rules(repo).await.ok().and_then(|rules| rules.has_queue);
    let uses = Uses { automerge: false, queue };
    let expected = Expected { url: Some(url), uses, setup: setup_command(repo) };
    let wanted = Wanted { url, has_queue: queue == Some(true) };
    let hooks = forge.hooks(repo).await?;
    let done = match remedy(&expected, &hooks) {
        Remedy::Refuse => return Ok(expected.judge(&hooks)),
        Remedy::Leave => "nothing, and no secret was changed".to_owned(),
        Remedy::Update(hook) => {
            forge.write_hook(repo, wanted, Some(hook)).await?;
            format!("updated {} webhook, and gave it the server's secret", owner(&hook.owner))
        }
        Remedy::Create => {
            forge.write_hook(repo, wanted, None).await?;
            "created a webhook".to_owned()
        }
    };
    let after = expected.judge(&forge.hooks(repo).await?);
    Ok([Finding::ok("Done", done)].into_iter().chain(after).collect())
}
