//! Logging in as an App: a signed JWT buys an installation token that lasts an hour.

use std::path::{Path, PathBuf};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{error, json, webhooks};
use crate::world::sim::model::{Model, Token};
use crate::world::sim::wire::{Answer, Request, merged, random_hex};

const APP_ID: u64 = 7001;
pub const INSTALLATION_ID: u64 = 8002;
/// What PKCS#8 puts before a 2048-bit key in PKCS#1, the form that GitHub hands out.
const PKCS8_HEADER_BYTES: usize = 26;

pub struct App {
    public_key: Vec<u8>,
    key_file: PathBuf,
}

impl App {
    pub fn register(dir: &Path) -> Self {
        let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
        let text = BASE64_STANDARD.encode(&key.as_der().unwrap().as_ref()[PKCS8_HEADER_BYTES..]);
        let lines: Vec<_> = text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
        let label = "RSA PRIVATE KEY";
        let pem = format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"));
        let key_file = dir.join("app.pem");
        std::fs::write(&key_file, pem).unwrap();
        Self { public_key: key.public_key().as_ref().to_vec(), key_file }
    }

    pub fn server_options(&self) -> [(&'static str, String); 2] {
        [
            ("--gh-app-id", APP_ID.to_string()),
            ("--gh-app-key-file", self.key_file.display().to_string()),
        ]
    }

    /// The one route that takes no login. `None` for the others.
    pub fn redeem(&self, model: &mut Model, request: &Request) -> Option<Answer> {
        let line = request.line();
        let code =
            line.strip_prefix("POST /api/v3/app-manifests/")?.strip_suffix("/conversions")?;
        if model.webhooks.code.take_if(|issued| issued == code).is_none() {
            return Some(error(404, "Not Found"));
        }
        let slug = model.bot.trim_end_matches("[bot]");
        let app = json!({
            "id": APP_ID, "slug": slug, "html_url": format!("{}/github-apps/{slug}", model.url),
            "pem": std::fs::read_to_string(&self.key_file).unwrap(),
            "webhook_secret": model.webhooks.app.secret,
        });
        Some(Answer::new(201, app))
    }

    pub fn answer(
        &self,
        model: &mut Model,
        request: &Request,
        path: &[&str],
        jwt: &str,
    ) -> Option<Answer> {
        if let Err(message) = self.verify(jwt) {
            return Some(error(401, message));
        }
        let permissions = json!({
            "contents": "read", "metadata": "read", "pull_requests": "write", "statuses": "write",
        });
        let events = json!(["issue_comment", "pull_request", "pull_request_review", "push"]);
        let [permissions, events] = match &model.webhooks.manifest {
            Some(manifest) => {
                ["default_permissions", "default_events"].map(|it| manifest[it].clone())
            }
            None => [permissions, events],
        };
        let common = json!({
            "permissions": permissions, "events": events,
            "html_url": model.url, "created_at": json::LONG_AGO, "updated_at": json::LONG_AGO,
        });
        Some(match (request.method.as_str(), path) {
            ("GET", ["app"]) => {
                let app = json!({
                    "id": APP_ID, "node_id": "A_1", "slug": model.bot.trim_end_matches("[bot]"),
                    "name": "Mangrove App", "description": null, "external_url": model.url,
                    "owner": json::organization(model),
                });
                Answer::ok(merged([common, app]))
            }
            ("GET", ["repos", owner, name, "installation"]) => {
                if !model.readable.contains(&format!("{owner}/{name}")) {
                    return Some(error(404, "Not Found"));
                }
                Answer::ok(merged([common, installation(model)]))
            }
            ("GET", ["app", "installations"]) => {
                Answer::ok(json!([merged([common, installation(model)])]))
            }
            ("POST", ["app", "installations", id, "access_tokens"]) => {
                if *id != INSTALLATION_ID.to_string() {
                    return Some(error(404, "Not Found"));
                }
                let secret = format!("ghs_{APP_ID}_{}", [20, 90, 40].map(random_hex).join("."));
                let expires = Timestamp::now() + SignedDuration::from_hours(1);
                let token = json!({
                    "token": secret, "expires_at": json::time(expires), "permissions": permissions,
                    "repository_selection": "all",
                });
                model.tokens.push(Token { secret, expires });
                Answer::new(201, token)
            }
            _ => return webhooks::answer_app(model, request, path),
        })
    }

    fn verify(&self, jwt: &str) -> Result<(), &'static str> {
        let claims = self.claims(jwt).ok_or("A JSON web token could not be decoded")?;
        let now = Timestamp::now().as_second();
        if claims["iss"] != APP_ID && claims["iss"].as_str() != Some(&APP_ID.to_string()) {
            return Err("'Issuer' claim ('iss') must be the App's id");
        }
        match (claims["iat"].as_i64(), claims["exp"].as_i64()) {
            (Some(issued), Some(expires))
                if issued <= now && now < expires && expires <= now + 600 =>
            {
                Ok(())
            }
            _ => Err("'iat' must be in the past, and 'exp' within the next ten minutes"),
        }
    }

    fn claims(&self, jwt: &str) -> Option<Value> {
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let parse = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
        let (signed, signature) = jwt.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key);
        key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
        let (header, claims) = signed.split_once('.')?;
        parse(claims).filter(|_| parse(header).is_some_and(|header| header["alg"] == "RS256"))
    }
}

fn installation(model: &Model) -> Value {
    let api = format!("{}/api/v3", model.url);
    // The description demands the fields of an enterprise of every account.
    let enterprise =
        json!({"name": "Acme", "slug": "acme", "created_at": null, "updated_at": null});
    json!({
        "id": INSTALLATION_ID, "app_id": APP_ID, "app_slug": model.bot.trim_end_matches("[bot]"),
        "account": merged([json::organization(model), enterprise]),
        "target_id": 1, "target_type": "Organization", "repository_selection": "all",
        "access_tokens_url": format!("{api}/app/installations/{INSTALLATION_ID}/access_tokens"),
        "repositories_url": format!("{api}/installation/repositories"),
        "single_file_name": null, "suspended_by": null, "suspended_at": null,
    })
}
