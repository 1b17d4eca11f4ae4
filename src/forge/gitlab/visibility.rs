//! Who can read a project. Unlike the other forges, GitLab leaves that out of a merge request.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use gitlab::api::projects::Project;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::api::{Api, built};
use crate::forge::Result;
use crate::model::{Repo, Visibility};

/// Short, because a project that was made public is taken for private this long.
const REMEMBERED: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Visibilities(Mutex<HashMap<u64, (Instant, Visibility)>>);

impl Visibilities {
    pub async fn of(&self, api: &Api, repo: &Repo) -> Result<Visibility> {
        #[derive(Deserialize)]
        struct Described {
            visibility: Option<String>,
        }
        if let Some((read_at, visibility)) = self.0.lock().await.get(&repo.id)
            && read_at.elapsed() < REMEMBERED
        {
            return Ok(*visibility);
        }
        let read_at = Instant::now();
        let get = built(Project::builder().project(repo.id).build())?;
        let level = api.send(&get).await?.json::<Described>()?.visibility;
        let visibility =
            Visibility::private_if(matches!(level.as_deref(), Some("private" | "internal")));
        self.0.lock().await.insert(repo.id, (read_at, visibility));
        Ok(visibility)
    }
}
