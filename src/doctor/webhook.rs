//! Whether a webhook sends the server all that it needs.

use url::Url;

use super::finding::{Finding, Level, Uses};
use crate::forge::admin::{Delivery, Hook, Hooks, Owner};

pub const TOPIC: &str = "Webhook";

pub struct Expected<'a> {
    /// `None` when the settings do not tell.
    pub url: Option<&'a Url>,
    pub uses: Uses,
    /// The command that mends this repository's webhook.
    pub setup: String,
}

impl Expected<'_> {
    /// Those that send to the server, the soundest first.
    pub fn ours<'h>(&self, hooks: &'h Hooks) -> Vec<&'h Hook> {
        let is_ours = |hook: &&Hook| match self.url {
            Some(url) => Url::parse(&hook.url).is_ok_and(|sent_to| bare(&sent_to) == bare(url)),
            None => events_address(hook).is_some(),
        };
        let mut ours = Vec::from_iter(hooks.seen.iter().filter(is_ours));
        ours.sort_by_key(|hook| self.faults(hook).iter().map(|fault| fault.level).max());
        ours
    }

    pub fn judge(&self, hooks: &Hooks) -> Vec<Finding> {
        let Some(hook) = self.ours(hooks).into_iter().next() else {
            return vec![self.absence(hooks)];
        };
        let mut findings = self.faults(hook);
        let owner = owner(&hook.owner);
        match (self.url, events_address(hook)) {
            (Some(url), _) if findings.is_empty() => {
                let text = format!("{owner} is set to send every needed event to {}", bare(url));
                findings.push(Finding::ok(TOPIC, text));
            }
            (None, Some(address)) => findings.push(Finding::new(
                Level::Unchecked,
                TOPIC,
                format!("{owner} sends to {address}, and no setting says that this is the server"),
                "set --external-url, or --events-url",
            )),
            _ => {}
        }
        findings
    }

    pub fn faults(&self, hook: &Hook) -> Vec<Finding> {
        let (owner, run_setup) = (owner(&hook.owner), format!("run `{}`", self.setup));
        let fault = |level, text: &str, fix: &str| {
            Finding::new(level, TOPIC, format!("{owner} {text}"), fix)
        };
        let mut faults = Vec::new();
        if !hook.is_active {
            let fix = format!("{run_setup}; if the forge suspended it, send a test from its page");
            faults.push(fault(Level::Failure, "is switched off", &fix));
        }
        if hook.has_secret == Some(false) {
            faults.push(fault(
                Level::Failure,
                "has no secret, so the server refuses it",
                &run_setup,
            ));
        }
        if hook.filters_branches {
            faults.push(fault(
                Level::Warning,
                "sends the pushes of only some branches",
                &run_setup,
            ));
        }
        let subscribe = match hook.owner {
            Owner::App => "subscribe to that under the App's Permissions & events",
            _ => &run_setup,
        };
        for trigger in &hook.missing {
            faults.extend(self.uses.lack(trigger.need).map(|(level, when)| {
                fault(level, &format!("does not send \"{}\"{when}", trigger.label), subscribe)
            }));
        }
        faults
    }

    fn absence(&self, hooks: &Hooks) -> Finding {
        let Self { url, setup, .. } = self;
        let mut text = format!("none sends to {}", url.map_or("/events".into(), bare));
        let has_app = hooks.seen.iter().any(Hook::is_apps);
        let mut fix = match url {
            _ if has_app => {
                "set the address on the App's page, which moves all its repositories; to run beside \
                 another bot, make a second App with `mangrove setup --new-app DIR`".into()
            }
            Some(_) => format!("run `{setup}`"),
            None => format!("set --external-url and run `{setup}`"),
        };
        if let Some(other) = hooks.seen.iter().find_map(events_address) {
            text += &format!(", though one sends to {other}");
            fix += "; or, if that reaches this server, set --events-url to it";
        }
        if hooks.hidden.contains(&Owner::Repository) && !has_app {
            let text = "the login may not see the repository's webhooks";
            let fix = "run this again with the token of someone who administers the repository";
            return Finding::new(Level::Unchecked, TOPIC, text, fix);
        }
        if !hooks.hidden.is_empty() {
            let hidden = Vec::from_iter(hooks.hidden.iter().map(owner)).join(" or ");
            text += &format!("; the login may not see {hidden} webhooks");
            fix += "; if the webhook is among those, check with a token that may";
        }
        Finding::new(Level::Failure, TOPIC, text, fix)
    }

    /// No forge shows a webhook's secret, so only a delivery proves it.
    pub fn delivery(&self, delivery: Delivery) -> Finding {
        let again = "then send it again from the webhook's page";
        let (level, text, fix) = match delivery {
            Delivery::Answered(status @ 200..300) => {
                return Finding::ok("Last delivery", format!("it was answered with {status}"));
            }
            Delivery::Untold => (
                Level::Unchecked,
                "the forge's API does not tell, so the secret and the route are unproven".into(),
                "look at the recent deliveries on the webhook's page".into(),
            ),
            Delivery::NoneLately => (
                Level::Unchecked,
                "there was none lately, so the secret and the route are unproven".into(),
                "see that the webhook is active, push a commit, and run this again".into(),
            ),
            Delivery::Answered(status @ (401 | 403)) => (
                Level::Failure,
                format!("it was refused with {status}"),
                format!("run `{}` to give it the server's secret, {again}", self.setup),
            ),
            Delivery::Answered(status) => (
                Level::Failure,
                format!("it was answered with {status}"),
                format!("see that the address leads to the server, and read its log; {again}"),
            ),
            Delivery::Unanswered => (
                Level::Failure,
                "it got no answer".into(),
                format!("start the server, and let the forge reach it; {again}"),
            ),
        };
        Finding::new(level, "Last delivery", text, fix)
    }
}

/// Without a login or a query, which may be secret.
fn bare(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// Where it sends, if that could be a server like ours. Another service's path may be its secret.
fn events_address(hook: &Hook) -> Option<String> {
    hook.url.parse().ok().filter(|url: &Url| url.path() == "/events").as_ref().map(bare)
}

pub fn owner(owner: &Owner) -> String {
    match owner {
        Owner::Repository => "the repository's".into(),
        Owner::Group(path) => format!("`{path}`'s"),
        Owner::App => "the App's".into(),
    }
}
