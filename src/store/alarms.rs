//! When a subject is to be looked at again though nothing has happened to it.

use anyhow::Result;
use jiff::Timestamp;

use super::{Store, Tx, now};
use crate::model::SubjectId;

impl Tx {
    pub async fn set_alarm(&mut self, subject: SubjectId, at: Option<Timestamp>) -> Result<()> {
        let update =
            sqlx::query("UPDATE subjects SET alarm_at = $2 WHERE id = $1 AND alarm_at <> $2");
        let at = at.map_or(0, Timestamp::as_microsecond);
        update.bind(subject.0).bind(at).execute(self.db()).await?;
        Ok(())
    }
}

impl Store {
    /// Has each subject reconciled whose alarm is due.
    pub async fn ring_alarms(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        let due = sqlx::query_scalar(
            "UPDATE subjects SET alarm_at = 0 WHERE alarm_at > 0 AND alarm_at <= $1 RETURNING id",
        );
        let due: Vec<i64> = due.bind(now()).fetch_all(tx.db()).await?;
        if due.is_empty() {
            return Ok(());
        }
        tx.reconcile_all(due.into_iter().map(SubjectId)).await?;
        tx.commit().await
    }
}
