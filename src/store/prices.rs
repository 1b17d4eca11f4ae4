//! The price lists that plans call for: their rows, who needs them, and when each is next fetched.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::{Tx, after, from_json, now, to_json};
use crate::cost::Need;
use crate::model::SubjectId;
use crate::pricing::Row;

pub struct PriceList {
    pub need: Need,
    /// Empty until a fetch succeeds.
    pub rows: Vec<Row>,
    /// Why the last fetch failed, if it did.
    pub failure: Option<String>,
}

pub struct PriceSchedule {
    pub need: Need,
    pub is_due: bool,
    /// Fetches begun since the last success.
    pub tries: i64,
}

/// Differs whenever the lists do.
#[derive(Default, PartialEq)]
pub struct PriceEdition(Vec<(i64, i64)>);

impl Tx {
    /// A list that is new is due at once.
    pub async fn need_prices(&mut self, subject: SubjectId, needs: &BTreeSet<Need>) -> Result<()> {
        let forget = sqlx::query("DELETE FROM price_readers WHERE subject_id = $1");
        forget.bind(subject.0).execute(self.db()).await?;
        for need in needs {
            let upsert = sqlx::query_scalar(
                "INSERT INTO price_lists (need, changed_at, used_at) VALUES ($1, $2, $2)
                 ON CONFLICT (need) DO UPDATE SET used_at = excluded.used_at RETURNING id",
            );
            let list: i64 = upsert.bind(to_json(need)?).bind(now()).fetch_one(self.db()).await?;
            let insert =
                sqlx::query("INSERT INTO price_readers (subject_id, list_id) VALUES ($1, $2)");
            insert.bind(subject.0).bind(list).execute(self.db()).await?;
        }
        Ok(())
    }

    /// The lists that `subject` reads and whose first fetch has not ended.
    pub async fn awaited_prices(&mut self, subject: SubjectId) -> Result<Vec<Need>> {
        let query = sqlx::query_scalar(
            "SELECT need FROM price_readers JOIN price_lists ON id = list_id
             WHERE subject_id = $1 AND prices = '[]' AND failure IS NULL AND (tries > 0 OR due_at = 0)",
        );
        let needs: Vec<String> = query.bind(subject.0).fetch_all(self.db()).await?;
        needs.iter().map(|need| from_json(need)).collect()
    }

    pub async fn price_edition(&mut self) -> Result<PriceEdition> {
        let query = sqlx::query_as("SELECT id, changed_at FROM price_lists ORDER BY id");
        Ok(PriceEdition(query.fetch_all(self.db()).await?))
    }

    pub async fn price_lists(&mut self) -> Result<Vec<PriceList>> {
        let query = sqlx::query_as("SELECT need, prices, failure FROM price_lists ORDER BY id");
        let lists: Vec<(String, String, Option<String>)> = query.fetch_all(self.db()).await?;
        let list = |(need, rows, failure): (String, String, _)| {
            Ok(PriceList { need: from_json(&need)?, rows: from_json(&rows)?, failure })
        };
        lists.into_iter().map(list).collect()
    }

    /// Longest due first.
    pub async fn price_schedule(&mut self) -> Result<Vec<PriceSchedule>> {
        let query =
            sqlx::query_as("SELECT need, due_at, tries FROM price_lists ORDER BY due_at, id");
        let lists: Vec<(String, i64, i64)> = query.fetch_all(self.db()).await?;
        let entry = |(need, due_at, tries): (String, i64, i64)| {
            Ok(PriceSchedule { need: from_json(&need)?, is_due: due_at <= now(), tries })
        };
        lists.into_iter().map(entry).collect()
    }

    /// Keeps other servers from fetching the same list for `time`.
    pub async fn begin_price_fetch(&mut self, need: &Need, time: Duration) -> Result<()> {
        let update =
            sqlx::query("UPDATE price_lists SET due_at = $2, tries = tries + 1 WHERE need = $1");
        update.bind(to_json(need)?).bind(after(time)).execute(self.db()).await?;
        Ok(())
    }

    pub async fn save_prices(&mut self, need: &Need, rows: &[Row], next: Duration) -> Result<()> {
        let update = sqlx::query(
            "UPDATE price_lists SET prices = $2, failure = NULL, tries = 0, due_at = $3, changed_at = $4
             WHERE need = $1",
        );
        let update = update.bind(to_json(need)?).bind(to_json(&rows)?);
        update.bind(after(next)).bind(now()).execute(self.db()).await?;
        Ok(())
    }

    /// The rows stay.
    pub async fn fail_price_fetch(&mut self, need: &Need, why: &str, next: Duration) -> Result<()> {
        let update = sqlx::query(
            "UPDATE price_lists SET failure = $2, due_at = $3, changed_at = $4 WHERE need = $1",
        );
        let update = update.bind(to_json(need)?).bind(why);
        update.bind(after(next)).bind(now()).execute(self.db()).await?;
        Ok(())
    }

    /// Makes every list due whose last fetch failed or was cut off.
    pub async fn retry_price_fetches(&mut self) -> Result<()> {
        let update = sqlx::query("UPDATE price_lists SET due_at = 0 WHERE tries > 0");
        Ok(update.execute(self.db()).await.map(drop)?)
    }

    pub async fn price_readers(&mut self, need: &Need) -> Result<Vec<SubjectId>> {
        let query = sqlx::query_scalar(
            "SELECT subject_id FROM price_readers JOIN price_lists ON id = list_id WHERE need = $1",
        );
        let ids: Vec<i64> = query.bind(to_json(need)?).fetch_all(self.db()).await?;
        Ok(ids.into_iter().map(SubjectId).collect())
    }

    /// Deletes the lists that no subject reads, nor has for `time`. Returns whether there were any.
    pub async fn drop_unused_prices(&mut self, time: Duration) -> Result<bool> {
        let delete = sqlx::query(
            "DELETE FROM price_lists
             WHERE used_at < $1 AND id NOT IN (SELECT list_id FROM price_readers)",
        );
        let since = now().saturating_sub(i64::try_from(time.as_micros())?);
        Ok(delete.bind(since).execute(self.db()).await?.rows_affected() > 0)
    }
}
