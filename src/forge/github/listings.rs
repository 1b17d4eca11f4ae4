//! Lists open pull requests with conditional requests, which cost no rate limit when nothing changed.

use std::collections::HashMap;

use http::{HeaderValue, StatusCode};
use tokio::sync::Mutex;

use super::api::{Api, PAGE_SIZE};
use crate::forge::transport::Transport;
use crate::forge::{Listed, Listing, Result, pulls};
use crate::model::Repo;

/// The pages of each repository's last listing.
#[derive(Default)]
pub struct Listings(Mutex<HashMap<u64, Vec<Page>>>);

#[derive(Clone)]
struct Page {
    tag: Option<HeaderValue>,
    open: Vec<Listed>,
}

impl Listings {
    pub async fn read(&self, api: &Api, repo: &Repo) -> Result<Listing> {
        let mut known = self.0.lock().await.get(&repo.id).cloned().unwrap_or_default().into_iter();
        let (mut pages, mut first_headers) = (Vec::new(), None);
        for number in Transport::pages() {
            let known = known.next();
            let tag = known.as_ref().and_then(|page| page.tag.as_ref());
            let reply = api.open_pulls(repo, number, tag).await?;
            let page = match known.filter(|_| reply.status == StatusCode::NOT_MODIFIED) {
                Some(page) => page,
                None => Page {
                    open: pulls::listed(reply.json()?, repo)?,
                    tag: reply.headers.get("etag").cloned(),
                },
            };
            let headers = first_headers.get_or_insert(reply.headers);
            // Not by its links: a full page is unchanged when another comes to follow it.
            let is_last = page.open.len() < PAGE_SIZE as usize;
            pages.push(page);
            if is_last {
                let open = pages.iter().flat_map(|page| page.open.clone()).collect();
                self.0.lock().await.insert(repo.id, pages);
                return Ok(Listing::new(open, headers, pulls::BLIND_FOR));
            }
        }
        Err(api.endless_listing())
    }
}
