//! Members of projects and groups, inherited ones included.

use gitlab::api::common::NameOrId;
use gitlab::api::endpoint_prelude::{Cow, Endpoint, Method};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Member {
    pub access_level: u32,
    state: Option<String>,
    membership_state: Option<String>,
}

impl Member {
    pub fn is_active(&self) -> bool {
        self.state.iter().chain(&self.membership_state).all(|state| state == "active")
    }
}

/// The library has this route for projects only.
pub struct GroupMember<'a> {
    pub group: &'a str,
    pub user: u64,
}

impl Endpoint for GroupMember<'_> {
    fn method(&self) -> Method {
        Method::GET
    }

    fn endpoint(&self) -> Cow<'static, str> {
        format!("groups/{}/members/all/{}", NameOrId::from(self.group), self.user).into()
    }
}
