//! The webhooks that were set up through the API, in no forge's words. They are only settings: the
//! courier delivers whatever they say.

use serde_json::Value;

use super::Sim;
use super::model::Model;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hook {
    pub url: String,
    pub secret: String,
    /// In the forge's own words, sorted.
    pub events: Vec<String>,
    pub is_active: bool,
    /// The status that the last delivery got.
    pub answer: Option<u16>,
}

#[derive(Default)]
pub struct Webhooks {
    /// The repository's. An id is one more than the index.
    pub own: Vec<Hook>,
    /// GitHub's App has one of its own.
    pub app: Hook,
    /// What the App was created from, if a scenario created it.
    pub manifest: Option<Value>,
    /// Buys the App's key, once.
    pub code: Option<String>,
}

impl Model {
    pub fn hook(&mut self, id: &str) -> Option<&mut Hook> {
        self.webhooks.own.get_mut(id.parse::<usize>().ok()?.checked_sub(1)?)
    }
}

impl Sim {
    pub fn hooks(&self) -> Vec<Hook> {
        self.model().webhooks.own.clone()
    }

    pub fn app_hook(&self) -> Hook {
        self.model().webhooks.app.clone()
    }

    pub fn change_hooks(&self, change: impl FnOnce(&mut Webhooks)) {
        change(&mut self.model().webhooks);
    }

    /// Posts the form of a page to GitHub and confirms there. Returns where the browser is sent.
    pub fn confirm_app(&self, page: &str) -> String {
        super::github::confirm_app(&mut self.model(), page)
    }
}
