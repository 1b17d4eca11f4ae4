//! The settings of webhooks, and the creation of an App from a manifest.

use regex::Regex;
use serde_json::{Value, json};
use url::Url;

use super::{error, json};
use crate::world::sim::model::Model;
use crate::world::sim::webhooks::Hook;
use crate::world::sim::wire::{Answer, Request, random_hex, uuid};

/// For a token. `None` for other routes.
pub fn answer(model: &mut Model, request: &Request, path: &[&str]) -> Option<Answer> {
    let rest = match path {
        // That takes an owner of the organisation.
        ["orgs", _, "hooks"] => return Some(error(404, "Not Found")),
        ["repos", owner, name, "hooks", rest @ ..] if format!("{owner}/{name}") == model.repo => {
            rest
        }
        _ => return None,
    };
    if model.bot.ends_with("[bot]") {
        return Some(error(403, "Resource not accessible by integration"));
    }
    let body = request.json();
    let found = match (request.method.as_str(), rest) {
        ("GET", []) => Some(Answer::ok((1..).zip(&model.webhooks.own).map(describe).collect())),
        ("POST", []) if model.webhooks.own.iter().any(|it| it.url == body["config"]["url"]) => {
            Some(error(422, "Hook already exists on this repository"))
        }
        ("POST", []) => {
            let mut hook = Hook { events: vec!["push".into()], is_active: true, ..Hook::default() };
            update(&mut hook, &body);
            model.webhooks.own.push(hook.clone());
            Some(Answer::new(201, describe((model.webhooks.own.len(), &hook))))
        }
        ("PATCH", [id]) => model.hook(id).map(|hook| {
            update(hook, &body);
            Answer::ok(describe((id.parse().unwrap(), hook)))
        }),
        ("GET", [id, "deliveries"]) => model.hook(id).map(|hook| deliveries(hook)),
        _ => return None,
    };
    Some(found.unwrap_or_else(|| error(404, "Not Found")))
}

/// For the App itself. `None` for other routes.
pub fn answer_app(model: &mut Model, request: &Request, path: &[&str]) -> Option<Answer> {
    let hook = &mut model.webhooks.app;
    Some(match (request.method.as_str(), path) {
        ("GET", ["app", "hook", "config"]) => Answer::ok(config(hook)),
        ("PATCH", ["app", "hook", "config"]) => {
            update(hook, &json!({"config": request.json()}));
            Answer::ok(config(hook))
        }
        ("GET", ["app", "hook", "deliveries"]) => deliveries(hook),
        _ => return None,
    })
}

/// A new `config` replaces the old one whole, secret included.
fn update(hook: &mut Hook, body: &Value) {
    if let Some(config) = body.get("config") {
        hook.url = config["url"].as_str().unwrap_or_default().into();
        hook.secret = config["secret"].as_str().unwrap_or_default().into();
    }
    if let Some(events) = body.get("events") {
        hook.events = serde_json::from_value(events.clone()).unwrap();
        hook.events.sort();
    }
    hook.is_active = body["active"].as_bool().unwrap_or(hook.is_active);
}

fn config(hook: &Hook) -> Value {
    let mut config = json!({"url": hook.url, "content_type": "json", "insecure_ssl": "0"});
    if !hook.secret.is_empty() {
        config["secret"] = "********".into();
    }
    config
}

fn describe((id, hook): (usize, &Hook)) -> Value {
    json!({
        "type": "Repository", "id": id, "name": "web", "active": hook.is_active,
        "events": hook.events, "config": config(hook),
    })
}

/// Newest first.
fn deliveries(hook: &Hook) -> Answer {
    let delivery = |status| {
        json!({
            "id": status, "guid": uuid(), "delivered_at": json::LONG_AGO, "redelivery": false,
            "duration": 0.1, "status": "Some words", "status_code": status, "event": "push",
            "action": null, "installation_id": null, "repository_id": null,
        })
    };
    Answer::ok(hook.answer.into_iter().flat_map(|last| [last, 502]).map(delivery).collect())
}

pub fn confirm_app(model: &mut Model, page: &str) -> String {
    let form = Regex::new(r#"(?s)method="post" action="([^"]*)".*name="manifest" value="([^"]*)""#);
    let (_, fields) = form.unwrap().captures(page).expect("there is no form").extract::<2>();
    let [action, manifest] = fields.map(|text| text.replace("&quot;", "\"").replace("&amp;", "&"));
    let (action, state) = action.split_once("?state=").expect("the form has no state");
    assert_eq!(action, format!("{}/organizations/acme/settings/apps/new", model.url));
    let manifest: Value = serde_json::from_str(&manifest).unwrap();
    let address = |value: &Value| Url::parse(value.as_str().unwrap()).unwrap();
    assert!(address(&manifest["url"]).has_host() && manifest["public"] == false);

    let (mut back, code) = (address(&manifest["redirect_url"]), random_hex(20));
    back.query_pairs_mut().append_pair("code", &code).append_pair("state", state);
    model.webhooks.app = Hook {
        url: address(&manifest["hook_attributes"]["url"]).into(),
        secret: random_hex(20),
        ..Hook::default()
    };
    (model.webhooks.manifest, model.webhooks.code) = (Some(manifest), Some(code));
    back.into()
}
