//! Asks a forge about the login and about each repository. Changes nothing.

use jiff::Timestamp;
use jiff::tz::Offset;

use super::access;
use super::finding::{Finding, Level, Uses};
use super::statuses::{self, Posted};
use super::webhook::{self, Expected};
use crate::config::{Rules, Settings};
use crate::forge::admin::Admin;
use crate::model::Repo;

/// Each takes about ten requests.
const MOST_UNNAMED: usize = 20;

pub struct Examiner<'a> {
    pub settings: &'a Settings,
    pub rules: &'a Rules,
    pub forge: &'a dyn Admin,
}

impl Examiner<'_> {
    /// Also returns the repositories to examine: the `named`, or else those of the allowlist.
    pub async fn forge(&self, named: Vec<String>) -> (Vec<Finding>, Vec<String>) {
        let asked = async { anyhow::Ok((self.forge.identity().await?, self.forge.login().await?)) };
        let today = Offset::UTC.to_datetime(Timestamp::now()).date();
        let mut findings = match asked.await {
            Ok((identity, assumed)) => {
                vec![access::login(&identity, &assumed, today)]
            }
            Err(error) => {
                let rest = Finding::unchecked("Repositories", "they need a login that works");
                return (vec![Finding::failed("Login", error), rest], Vec::new());
            }
        };
        if !named.is_empty() {
            return (findings, named);
        }
        let (finding, paths) = self.allowed().await;
        findings.extend(finding);
        (findings, paths)
    }

    async fn allowed(&self) -> (Option<Finding>, Vec<String>) {
        const TOPIC: &str = "Repositories";
        let Some(allowlist) = &self.settings.repo_allowlist else {
            return (Some(Finding::unchecked(TOPIC, "none is named or allowed")), Vec::new());
        };
        let host = self.forge.host();
        let mut paths = Vec::from_iter(allowlist.paths_on(host).into_iter().map(String::from));
        if allowlist.has_pattern_on(host) {
            match self.forge.repositories().await {
                Ok(all) => paths
                    .extend(all.into_iter().filter(|it| allowlist.allows(it)).map(|it| it.path)),
                Err(error) => return (Some(Finding::unchecked(TOPIC, error)), paths),
            }
        }
        paths.sort_by_key(|path| path.to_lowercase());
        paths.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
        let finding = match paths.len() {
            0 => Some(Finding::new(
                Level::Failure,
                TOPIC,
                "the login has access to none that --repo-allowlist allows",
                format!("give it access, or add a rule such as {host}/OWNER/*"),
            )),
            1..=MOST_UNNAMED => None,
            count => Some(Finding::new(
                Level::Unchecked,
                TOPIC,
                format!("{} after the first {MOST_UNNAMED}", count - MOST_UNNAMED),
                "name those that you want checked",
            )),
        };
        paths.truncate(MOST_UNNAMED);
        (finding, paths)
    }

    pub async fn repository(&self, path: &str) -> Vec<Finding> {
        let (settings, forge) = (self.settings, self.forge);
        let repo = match forge.repository(path).await {
            Ok(repo) => repo,
            Err(error) => return vec![Finding::failed("Repository", error)],
        };
        let mut findings = Vec::from_iter(unserved(settings, &repo));
        let merge_rules = forge.merge_rules(&repo).await;
        let uses = Uses {
            automerge: settings.merging.automerge,
            queue: merge_rules.as_ref().ok().and_then(|rules| rules.has_queue),
        };
        match forge.rights(&repo).await {
            Ok(rights) => findings.extend(access::rights(&rights, uses)),
            Err(error) => findings.push(Finding::unchecked("Rights", error)),
        }
        findings.extend(self.webhook(&repo, uses).await);
        let posted = Posted {
            prefix: &settings.vcs_status_name,
            has_policy_check: settings.enable_policy_checks
                || self.rules.for_repo(&repo).is_guarded(),
            is_silenced: settings.reporting.silence_vcs_status_no_plans
                || settings.reporting.silence_vcs_status_no_projects,
            has_company: settings.executable_name.as_ref().is_some_and(|name| name != "atlantis"),
        };
        match merge_rules {
            Ok(rules) => findings.extend(statuses::judge(&rules, &posted)),
            Err(error) => findings.push(Finding::unchecked("Statuses", error)),
        }
        findings
    }

    async fn webhook(&self, repo: &Repo, uses: Uses) -> Vec<Finding> {
        if self.settings.poll.is_some() {
            let none = Finding::ok(webhook::TOPIC, "none is needed, since the server polls");
            let queue = (uses.queue == Some(true)).then(|| {
                let text = "polling does not see merge groups, so the merge queue needs a webhook";
                Finding::warning(
                    webhook::TOPIC,
                    text,
                    "see that there is one, by running this without --poll",
                )
            });
            return vec![queue.unwrap_or(none)];
        }
        let hooks = match self.forge.hooks(repo).await {
            Ok(hooks) => hooks,
            Err(error) => return vec![Finding::unchecked(webhook::TOPIC, error)],
        };
        let url = self.settings.events_url();
        let expected = Expected { url: url.as_ref(), uses, setup: setup_command(repo) };
        let mut findings = expected.judge(&hooks);
        if let Some(hook) = expected.ours(&hooks).first() {
            findings.push(match self.forge.last_delivery(repo, hook).await {
                Ok(delivery) => expected.delivery(delivery),
                Err(error) => Finding::unchecked("Last delivery", error),
            });
        }
        findings
    }
}

pub(super) fn setup_command(repo: &Repo) -> String {
    format!("mangrove setup {repo}")
}

pub(super) fn unserved(settings: &Settings, repo: &Repo) -> Option<Finding> {
    settings.repo_allowlist.as_ref().filter(|list| !list.allows(repo)).map(|_| {
        let text = "--repo-allowlist leaves it out, so the server ignores it";
        Finding::new(Level::Failure, "Allowlist", text, format!("add the rule {repo}"))
    })
}
