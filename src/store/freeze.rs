//! The global apply switch.

use anyhow::Result;

use super::{Tx, from_json, to_json};
use crate::gate::Freeze;

impl Tx {
    pub async fn freeze(&mut self) -> Result<Option<Freeze>> {
        let query = sqlx::query_scalar("SELECT about FROM apply_freeze");
        let stored: Option<String> = query.fetch_optional(self.db()).await?;
        stored.as_deref().map(from_json).transpose()
    }

    /// Returns the freeze that is now in force. An earlier one stands as it is.
    pub async fn begin_freeze(&mut self, freeze: Freeze) -> Result<Freeze> {
        if let Some(earlier) = self.freeze().await? {
            return Ok(earlier);
        }
        let insert = sqlx::query("INSERT INTO apply_freeze (about) VALUES ($1)");
        insert.bind(to_json(&freeze)?).execute(self.db()).await?;
        Ok(freeze)
    }

    pub async fn end_freeze(&mut self) -> Result<()> {
        sqlx::query("DELETE FROM apply_freeze").execute(self.db()).await?;
        Ok(())
    }
}
