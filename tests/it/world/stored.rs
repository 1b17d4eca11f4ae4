//! What the server keeps, as someone with its disk or a backup would see it.

use std::fs;
use std::io::Read;

use flate2::read::GzDecoder;
use sqlx::{AnyConnection, Connection};

use super::World;
use super::postgres::Postgres;

impl World {
    /// The places that hold `text`, in clear or gzipped.
    pub async fn stored_copies(&self, text: &str) -> Vec<String> {
        let mut places = self.database_contents().await;
        let mut pending = vec![self.server.data_dir()];
        while let Some(path) = pending.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => places.extend(fs::read(&path).map(|it| (path.display().to_string(), it))),
            }
        }
        let found = places.into_iter().filter(|(_, bytes)| holds(bytes, text));
        found.map(|(place, _)| place).collect()
    }

    async fn database_contents(&self) -> Vec<(String, Vec<u8>)> {
        let file = self.server.data_dir().join("store/mangrove.db");
        let url =
            self.postgres.as_ref().map_or(format!("sqlite://{}", file.display()), Postgres::url);
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(&url).await.unwrap();
        let artifacts = sqlx::query_as("SELECT kind, bytes FROM artifacts");
        let mut contents = artifacts.fetch_all(&mut connection).await.unwrap();
        if self.postgres.is_some() {
            let all = sqlx::query_scalar("SELECT database_to_xml(true, false, '')::text");
            let all: String = all.fetch_one(&mut connection).await.unwrap();
            contents.push(("a table".into(), all.into_bytes()));
        }
        connection.close().await.unwrap();
        contents
    }
}

fn holds(bytes: &[u8], text: &str) -> bool {
    let shows = |bytes| regex::bytes::Regex::new(&regex::escape(text)).unwrap().is_match(bytes);
    let gzip = regex::bytes::Regex::new(r"(?-u)\x1f\x8b\x08").unwrap();
    let mut unzipped = Vec::new();
    for start in gzip.find_iter(bytes) {
        // The start of an archive gives what it can, and then fails.
        let _ = GzDecoder::new(&bytes[start.start()..]).read_to_end(&mut unzipped);
    }
    shows(bytes) || shows(&unzipped)
}
