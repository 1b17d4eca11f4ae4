//! Requests to a price API. Errors reach comments, so they quote no address and no answer.

use std::io::{self, BufReader, Cursor, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::{Client, Response, redirect};
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use tokio::runtime::Handle;
use url::Url;

/// Ends paging that goes round in a circle. The longest real list has a few dozen.
pub const MOST_PAGES: usize = 300;
const LARGEST_PAGE: u64 = 64 << 20;
const RETRIES: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

pub struct Api {
    client: Client,
    address: Url,
}

impl Api {
    pub fn new(address: Url, credential: Option<(&'static str, String)>) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some((name, value)) = credential {
            let mut value = HeaderValue::try_from(value).context("the key is not plain text")?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let client = Client::builder()
            .user_agent(concat!("mangrove/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_mins(1))
            .timeout(Duration::from_mins(30))
            .redirect(redirect::Policy::none())
            .build()
            .context("cannot set up HTTPS")?;
        Ok(Self { client, address })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.address.clone();
        url.set_path(&format!("{}/{path}", self.address.path().trim_end_matches('/')));
        url
    }

    pub async fn page<T: DeserializeOwned + Send + 'static>(&self, url: Url) -> Result<T> {
        self.stream(url, LARGEST_PAGE, serde_json::from_reader).await
    }

    /// Has `parse` read up to `limit` bytes as they arrive, off the async threads.
    pub async fn stream<T: Send + 'static>(
        &self,
        url: Url,
        limit: u64,
        parse: impl FnOnce(BufReader<io::Take<Body>>) -> serde_json::Result<T> + Send + 'static,
    ) -> Result<T> {
        let response = self.get(url).await?;
        let body = Body { response, chunk: Cursor::default(), runtime: Handle::current() };
        let parsed = tokio::task::spawn_blocking(move || parse(BufReader::new(body.take(limit))));
        parsed.await?.map_err(|error| match error.classify() {
            Category::Io | Category::Eof => anyhow!("the answer was cut short"),
            Category::Syntax | Category::Data => {
                anyhow!(
                    "the answer is not a price list (line {}, column {})",
                    error.line(),
                    error.column()
                )
            }
        })
    }

    async fn get(&self, url: Url) -> Result<Response> {
        if url.origin() != self.address.origin() {
            bail!("its next page is on another host");
        }
        let mut retries = 0;
        loop {
            let response = self.client.get(url.clone()).send().await.map_err(|error| {
                anyhow!("no answer ({})", anyhow::Error::from(error.without_url()).root_cause())
            })?;
            let status = response.status();
            if status == StatusCode::OK {
                return Ok(response);
            }
            let asked =
                response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            let pause = Duration::from_secs(asked.unwrap_or(2 << retries));
            let may_pass = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            if !may_pass || retries == RETRIES || pause > LONGEST_PAUSE {
                bail!("the answer was {status}");
            }
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }
}

pub struct Body {
    response: Response,
    chunk: Cursor<Vec<u8>>,
    runtime: Handle,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            match self.runtime.block_on(self.response.chunk()).map_err(io::Error::other)? {
                Some(chunk) => self.chunk = Cursor::new(chunk.into()),
                None => break,
            }
        }
        self.chunk.read(buffer)
    }
}
