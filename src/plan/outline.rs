//! A plan with no values: what it does to each address.

use super::{Action, Plan, Resource};

impl Plan {
    /// One line for each change, marked for a `diff` block. What is destroyed comes first.
    pub fn outline(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.resources().filter_map(line).collect();
        lines.sort_by_key(|line| !line.starts_with('-'));
        lines.extend(self.changed_outputs().map(|(name, _)| format!("! output   {name}")));
        lines
    }
}

fn line(resource: &Resource) -> Option<String> {
    let action = match resource.action() {
        Action::Create => "+ create",
        Action::Update => "! update",
        Action::Delete => "- destroy",
        Action::DeleteThenCreate | Action::CreateThenDelete => "- replace",
        Action::Forget => "! forget",
        Action::ForgetAndCreate => "! forget and create",
        Action::Keep | Action::Read if resource.change.importing.is_some() => "! import",
        Action::Keep | Action::Read if resource.is_moved() => "! move",
        Action::Keep | Action::Read => return None,
    };
    let previous = resource.previous_address.as_ref().filter(|_| resource.is_moved());
    let origin = previous.map(|address| format!(" (was {address})")).unwrap_or_default();
    Some(format!("{action:<10} {}{origin}", resource.address))
}
