//! Stands in for Slack's API and for the receivers of HTTP notifications.

use std::sync::{Arc, Mutex};

use axum::Json;
use http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use super::process::serve;

#[derive(Clone)]
pub struct Heard {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

/// It refuses the Slack channel `unknown`, and a path under `/down` until it is told to recover.
pub struct Listener {
    pub url: String,
    /// What was heard, and whether `/down` has recovered.
    state: Arc<Mutex<(Vec<Heard>, bool)>>,
}

impl Listener {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new((Vec::new(), false)));
        let shared = state.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            let (heard, is_up) = &mut *shared.lock().unwrap();
            let is_down = uri.path().starts_with("/down") && !*is_up;
            let answer = match body["channel"] == "unknown" {
                true => json!({"ok": false, "error": "channel_not_found"}),
                false => json!({"ok": true}),
            };
            heard.push(Heard { path: uri.path().into(), headers, body });
            (if is_down { StatusCode::BAD_GATEWAY } else { StatusCode::OK }, Json(answer))
        };
        Self { url: serve(|_| axum::Router::new().fallback(answer)), state }
    }

    pub fn recover(&self) {
        self.state.lock().unwrap().1 = true;
    }

    /// Every request whose path starts with `prefix`, oldest first.
    pub fn heard(&self, prefix: &str) -> Vec<Heard> {
        let mut heard = self.state.lock().unwrap().0.clone();
        heard.retain(|request| request.path.starts_with(prefix));
        heard
    }
}
