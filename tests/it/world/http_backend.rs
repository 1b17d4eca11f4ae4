//! A server for the engines' `http` backend, in the manner of the state that GitLab hosts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use http::StatusCode;
use http::request::Parts;

use super::process::serve;

pub struct HttpBackend {
    url: String,
    states: Arc<Mutex<States>>,
}

#[derive(Default)]
struct States {
    stored: BTreeMap<String, String>,
    /// What each lock was taken with.
    locked: BTreeMap<String, String>,
    read_only: bool,
}

impl HttpBackend {
    pub const PASSWORD: &str = "dummy-state-password";

    pub fn start() -> Self {
        let states = Arc::new(Mutex::new(States::default()));
        let shared = states.clone();
        let answer =
            async move |parts: Parts, body: String| shared.lock().unwrap().answer(&parts, body);
        Self { url: serve(|_| axum::Router::new().fallback(answer)), states }
    }

    /// Server rules that give each root a state here.
    pub fn rules(&self) -> String {
        let (url, password) = (&self.url, Self::PASSWORD);
        format!(
            "repos:
  - id: /.*/
    env:
      TF_HTTP_ADDRESS: {url}/state/{{dir_encoded}}
      TF_HTTP_LOCK_ADDRESS: {url}/state/{{dir_encoded}}/lock
      TF_HTTP_UNLOCK_ADDRESS: {url}/state/{{dir_encoded}}/lock
      TF_HTTP_LOCK_METHOD: POST
      TF_HTTP_UNLOCK_METHOD: DELETE
      TF_HTTP_USERNAME: mangrove
      TF_HTTP_PASSWORD: {password}
"
        )
    }

    /// By name.
    pub fn states(&self) -> BTreeMap<String, String> {
        self.states.lock().unwrap().stored.clone()
    }

    pub fn lock_ids(&self) -> Vec<String> {
        let id = |lock: &String| {
            serde_json::from_str::<serde_json::Value>(lock).unwrap()["ID"].as_str().unwrap().into()
        };
        self.states.lock().unwrap().locked.values().map(id).collect()
    }

    pub fn refuse_writes(&self) {
        self.states.lock().unwrap().read_only = true;
    }
}

impl States {
    fn answer(&mut self, request: &Parts, body: String) -> Response {
        let login = BASE64_STANDARD.encode(format!("mangrove:{}", HttpBackend::PASSWORD));
        if request.headers.get("authorization").is_none_or(|it| *it != format!("Basic {login}")) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        let path: Vec<&str> = request.uri.path().split('/').skip(1).collect();
        let status = match (request.method.as_str(), &path[..]) {
            ("GET", ["state", name]) => match self.stored.get(*name) {
                Some(state) => return state.clone().into_response(),
                None => StatusCode::NOT_FOUND,
            },
            ("POST", ["state", _]) if self.read_only => StatusCode::FORBIDDEN,
            ("POST", ["state", name]) if self.locked.contains_key(*name) => {
                self.stored.insert(name.to_string(), body);
                StatusCode::OK
            }
            ("POST", ["state", name, "lock"]) => match self.locked.get(*name) {
                Some(lock) => return (StatusCode::CONFLICT, lock.clone()).into_response(),
                None => {
                    self.locked.insert(name.to_string(), body);
                    StatusCode::OK
                }
            },
            ("DELETE", ["state", name, "lock"]) if self.locked.remove(*name).is_some() => {
                StatusCode::OK
            }
            _ => StatusCode::CONFLICT,
        };
        status.into_response()
    }
}
