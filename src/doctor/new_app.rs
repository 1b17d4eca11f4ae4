//! Leads a person through the creation of an App, from a page on loopback that serves once.

use std::collections::HashMap;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::net::Ipv4Addr;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::Router;
use axum::extract::Query;
use axum::response::Html;
use axum::routing::get;
use http::StatusCode;
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, oneshot};
use tokio::time::timeout;
use url::Url;

use crate::forge::Manifest;

/// As long as the forge allows.
const PATIENCE: Duration = Duration::from_hours(1);
/// A browser may keep a connection open without using it.
const FAREWELL: Duration = Duration::from_secs(2);

type Params = Query<HashMap<String, String>>;

struct Visit {
    manifest: Manifest,
    /// Known only to the person who started this, and to the forge.
    state: String,
    key_file: PathBuf,
    settings_file: PathBuf,
    /// Taken by the first code that comes.
    outcome: Mutex<Option<oneshot::Sender<Result<String>>>>,
}

/// Writes the App's key and settings into `dir`, and returns what to do next. `announce` gets the
/// address that the person must open.
pub async fn create_app(
    manifest: Manifest,
    dir: &Path,
    announce: impl FnOnce(&Url),
) -> Result<String> {
    let [key_file, settings_file] = free_files(dir)?;
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| anyhow!("no random bytes: {error}"))?;
    let state = hex::encode(random);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let start = Url::parse(&format!("http://{}/?state={state}", listener.local_addr()?))?;
    let page = Html(manifest.page(&start.join("/created")?, &state));

    let (outcome, ended) = oneshot::channel();
    let outcome = Mutex::new(Some(outcome));
    let visit = Arc::new(Visit { manifest, state, key_file, settings_file, outcome });
    let form = {
        let visit = visit.clone();
        async move |params: Params| visit.admit(&params).map(|()| page)
    };
    let back = async move |params: Params| visit.finish(&params).await;
    let router = Router::new().route("/", get(form)).route("/created", get(back));
    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, router).with_graceful_shutdown(async { _ = stopped.await });
    let server = tokio::spawn(server.into_future());

    announce(&start);
    let ended = timeout(PATIENCE, ended).await;
    drop(stop);
    let _ = timeout(FAREWELL, server).await;
    ended.context("no App was created within an hour; start again")??
}

impl Visit {
    fn admit(&self, params: &Params) -> Result<(), (StatusCode, String)> {
        let state = params.get("state").map_or(&[][..], String::as_bytes);
        match state.ct_eq(self.state.as_bytes()).into() {
            true => Ok(()),
            false => {
                Err((StatusCode::FORBIDDEN, "Open the address that the terminal shows.".into()))
            }
        }
    }

    async fn finish(self: Arc<Self>, params: &Params) -> Result<String, (StatusCode, String)> {
        self.admit(params)?;
        let refusal = |text: &str| (StatusCode::BAD_REQUEST, text.to_owned());
        let code = params.get("code").ok_or_else(|| refusal("There is no code."))?.clone();
        let outcome = self.outcome.lock().await.take().ok_or_else(|| refusal("That is done."))?;
        // A code is good once, so its key must be saved even if the browser hangs up.
        let saving = tokio::spawn(async move {
            let saved = self.save(&code).await;
            let shown = saved.as_ref().map(String::clone).map_err(|error| format!("{error:#}"));
            let _ = outcome.send(saved);
            shown
        });
        let shown = saving.await.unwrap_or_else(|error| Err(error.to_string()));
        shown.map_err(|error| (StatusCode::BAD_GATEWAY, error))
    }

    async fn save(&self, code: &str) -> Result<String> {
        let app = self.manifest.redeem(code).await?;
        let saved = write_new(&self.key_file, app.key.expose_secret()).and_then(|()| {
            write_new(&self.settings_file, &self.manifest.settings(&app, &self.key_file)?)
        });
        saved.context("the App exists, but could not be saved; delete it and start again")?;
        Ok(format!(
            "The App is created. Its key is in {}.\n\
             1. Install it on your repositories: {}\n\
             2. Start the server with --config {}, or add that file's lines to your own.\n\
             3. Run `mangrove doctor` with the same settings.",
            self.key_file.display(),
            app.install_page(),
            self.settings_file.display(),
        ))
    }
}

/// Finds out before there is a key to lose whether it could be saved.
fn free_files(dir: &Path) -> Result<[PathBuf; 2]> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.and_then(|()| tempfile::tempfile_in(dir))
        .with_context(|| format!("cannot write to {}; choose another directory", dir.display()))?;
    let dir = std::path::absolute(dir)?;
    let files = ["app.pem", "app.yaml"].map(|name| dir.join(name));
    for file in &files {
        ensure!(
            file.symlink_metadata().is_err(),
            "{} exists, and is never overwritten; choose another directory",
            file.display()
        );
    }
    Ok(files)
}

fn write_new(path: &Path, text: &str) -> Result<()> {
    let opened = File::options().write(true).create_new(true).mode(0o600).open(path);
    let mut file = opened.with_context(|| format!("cannot make {}", path.display()))?;
    file.write_all(text.as_bytes())?;
    Ok(file.sync_all()?)
}
