//! What each of a repository's states costs as it stands, for budgets that span them all.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Tx, from_json, to_json};
use crate::gate::{Amounts, Ledger};
use crate::model::StateKey;

impl Tx {
    pub async fn running_costs(&mut self, repo_id: i64) -> Result<BTreeMap<StateKey, Amounts>> {
        let query =
            sqlx::query_as("SELECT state_key, amounts FROM running_costs WHERE repo_id = $1");
        let rows: Vec<(String, String)> = query.bind(repo_id).fetch_all(self.db()).await?;
        rows.iter()
            .map(|(state, amounts)| Ok((StateKey(state.parse()?), from_json(amounts)?)))
            .collect()
    }

    /// Writes only what is news to this ledger, since another may have learnt of a later apply.
    pub async fn save_running_costs(
        &mut self,
        repo_id: i64,
        stored: Option<&Ledger>,
        ledger: &Ledger,
    ) -> Result<()> {
        for (id, entry) in &ledger.entries {
            let was = stored
                .and_then(|stored| stored.entries.get(id)?.guarding.spending.running.as_ref());
            let Some(amounts) =
                entry.guarding.spending.running.as_ref().filter(|now| was != Some(now))
            else {
                continue;
            };
            let upsert = sqlx::query(
                "INSERT INTO running_costs (repo_id, state_key, amounts) VALUES ($1, $2, $3)
                 ON CONFLICT (repo_id, state_key) DO UPDATE SET amounts = excluded.amounts",
            );
            let upsert = upsert.bind(repo_id).bind(entry.root.state.0.as_str());
            upsert.bind(to_json(amounts)?).execute(self.db()).await?;
        }
        Ok(())
    }
}
