//! Finds the repositories to poll, since no webhook will name them.

use std::sync::Arc;

use anyhow::Result;
use tokio::time::sleep;
use tracing::{info, warn};

use super::App;
use super::workers::backoff;
use crate::forge::ForgeError;
use crate::model::Host;

pub(super) async fn keep_discovering(app: Arc<App>, host: Host) {
    let mut failures = 0;
    loop {
        if let Err(error) = discover(&app, &host).await {
            warn!("cannot find the repositories to poll on {host}: {error:#}");
            failures += 1;
            sleep(backoff(failures, Some(&error))).await;
        } else {
            failures = 0;
            sleep(app.settings.reconcile_interval).await;
        }
    }
}

async fn discover(app: &App, host: &Host) -> Result<()> {
    let (forge, mut found) = (app.forges.at(host)?, Vec::new());
    if app.allowlist.has_pattern_on(host) {
        found = forge.repositories().await?;
    }
    for path in app.allowlist.paths_on(host) {
        match forge.repository(path).await {
            Ok(repo) if found.contains(&repo) => {}
            Ok(repo) => found.push(repo),
            Err(error @ (ForgeError::NotFound(_) | ForgeError::Unauthorized(_))) => {
                warn!("cannot poll {host}/{path}, which --repo-allowlist names: {error}");
            }
            Err(error) => return Err(error.into()),
        }
    }
    found.retain(|repo| app.allowlist.allows(repo));

    let mut tx = app.store.begin().await?;
    let known = tx.known_repos().await?;
    for repo in found.iter().filter(|repo| !known.contains(repo)) {
        tx.request_sweep(repo).await?;
    }
    tx.commit().await?;
    info!(repositories = found.len(), "polling {host}");
    Ok(())
}
