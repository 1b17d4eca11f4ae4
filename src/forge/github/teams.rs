//! The teams that a person is in. Only GraphQL lists those.

use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use super::protection::PageInfo;
use crate::forge::transport::Transport;
use crate::forge::{ForgeError, Result, team_of};
use crate::model::{Repo, User};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    user: Person,
    repository_owner: Owner,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Person {
    database_id: u64,
}

#[derive(Deserialize)]
struct Owner {
    /// A person has none.
    teams: Option<Teams>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Teams {
    page_info: PageInfo,
    nodes: Vec<Team>,
}

#[derive(Deserialize)]
struct Team {
    slug: String,
}

pub async fn of(api: &Api, repo: &Repo, user: &User) -> Result<Vec<String>> {
    let ((owner, _), login) = (team_of(repo, ""), &user.login);
    let (mut found, mut after) = (Vec::new(), None);
    // An App is in no team, and is no user that could be asked about.
    if login.ends_with("[bot]") {
        return Ok(found);
    }
    for _ in Transport::pages() {
        let variables =
            json!({ "owner": owner, "login": login, "logins": [login], "after": after });
        let answer: Answer = api.graphql(repo, include_str!("teams.graphql"), variables).await?;
        // A login can change hands, and one that nobody has is no filter at all.
        if answer.user.database_id != user.id {
            return Err(ForgeError::Rejected(format!(
                "the login {login} now belongs to someone else"
            )));
        }
        let Some(Teams { page_info, nodes }) = answer.repository_owner.teams else {
            return Ok(found);
        };
        found.extend(nodes.iter().map(|team| format!("{owner}/{}", team.slug)));
        if !page_info.has_next_page {
            return Ok(found);
        }
        after = page_info.end_cursor;
    }
    Err(api.endless_listing())
}
