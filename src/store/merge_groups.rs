//! The merge groups whose statuses are kept true. Each belongs to its last merge request.

use anyhow::Result;

use super::{Subject, Tx, from_json, to_json};
use crate::model::{GroupMember, MergeGroup};

impl Tx {
    /// Replaces the subject's earlier group, which the queue has then given up.
    pub async fn save_merge_group(
        &mut self,
        subject: &Subject,
        group: &MergeGroup,
        members: &[GroupMember],
    ) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO merge_groups (subject_id, repo_id, content) VALUES ($1, $2, $3)
             ON CONFLICT (subject_id) DO UPDATE SET content = excluded.content",
        );
        let upsert = upsert.bind(subject.id.0).bind(subject.repo_id);
        Ok(upsert.bind(to_json(&(group, members))?).execute(self.db()).await.map(drop)?)
    }

    pub async fn merge_groups(
        &mut self,
        repo_id: i64,
    ) -> Result<Vec<(MergeGroup, Vec<GroupMember>)>> {
        let query = sqlx::query_scalar("SELECT content FROM merge_groups WHERE repo_id = $1");
        let rows: Vec<String> = query.bind(repo_id).fetch_all(self.db()).await?;
        rows.iter().map(|row| from_json(row)).collect()
    }

    pub async fn forget_merge_group(&mut self, subject: &Subject) -> Result<()> {
        let delete = sqlx::query("DELETE FROM merge_groups WHERE subject_id = $1");
        Ok(delete.bind(subject.id.0).execute(self.db()).await.map(drop)?)
    }
}
