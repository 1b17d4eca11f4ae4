//! The summary of a plan, and the digest that approvals are bound to.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Action, Change, Plan, Resource};
use crate::model::{Digest, Hasher, RunId};

/// What a plan would do. Holds no attribute value, so it is safe to store and to show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    /// As the engine counts: a replacement is in both `add` and `destroy`.
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub import: usize,
    pub moved: usize,
    pub forget: usize,
    /// The names of the outputs that change.
    pub outputs: Vec<String>,
    /// Sorted addresses of what is destroyed and not replaced.
    pub destroyed: Vec<String>,
    pub replaced: Vec<String>,
    /// For those of both that the plan also moves: the new address, and the old.
    pub formerly: Vec<(String, String)>,
    /// A workflow made it, and left nothing that can be read. The rest then says nothing.
    pub is_unseen: bool,
    /// Equal for two plans that would do the same, whenever they were made.
    pub digest: Digest,
}

impl Changes {
    /// No other plan is known to be the same, so an approval covers this one alone.
    pub fn unseen(run: &RunId) -> Self {
        Self {
            add: 0,
            change: 0,
            destroy: 0,
            import: 0,
            moved: 0,
            forget: 0,
            outputs: Vec::new(),
            destroyed: Vec::new(),
            replaced: Vec::new(),
            formerly: Vec::new(),
            is_unseen: true,
            digest: Hasher::new("unseen").field(run.as_str()).finish(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.digest == Hasher::new("changes").finish()
    }
}

impl Plan {
    pub fn changes(&self) -> Changes {
        use Action::*;
        let doing = |actions: &'static [Action]| {
            self.resources().filter(move |resource| actions.contains(&resource.action()))
        };
        let addresses = |actions| sorted(doing(actions).map(|resource| resource.address.clone()));
        let destroyed = addresses(&[Delete]);
        let replaced = addresses(&[DeleteThenCreate, CreateThenDelete]);
        Changes {
            add: doing(&[Create, ForgetAndCreate]).count() + replaced.len(),
            change: doing(&[Update]).count(),
            destroy: destroyed.len() + replaced.len(),
            import: self.resources().filter(|resource| resource.change.importing.is_some()).count(),
            moved: self.resources().filter(|resource| resource.is_moved()).count(),
            forget: doing(&[Forget, ForgetAndCreate]).count(),
            outputs: self.changed_outputs().map(|(name, _)| name.clone()).collect(),
            formerly: doing(&[Delete, DeleteThenCreate, CreateThenDelete])
                .filter_map(|it| Some((it.address.clone(), it.previous_address.clone()?)))
                .collect(),
            destroyed,
            replaced,
            is_unseen: false,
            digest: self.digest(),
        }
    }

    pub(super) fn changed_outputs(&self) -> impl Iterator<Item = (&String, &Change)> {
        self.0.output_changes.iter().filter(|(_, change)| change.actions != Action::Keep)
    }

    fn digest(&self) -> Digest {
        let resources = self.0.resource_changes.iter().filter_map(resource_digest);
        let outputs = self
            .changed_outputs()
            .map(|(name, change)| with_values(Hasher::new("output").field(name), change));
        let invocations = (self.0.action_invocations.iter())
            .map(|invocation| Hasher::new("invocation").field(invocation.get()).finish());

        let mut hasher = Hasher::new("changes");
        for part in sorted(resources.chain(outputs).chain(invocations)) {
            hasher.field(part.as_str());
        }
        hasher.finish()
    }
}

/// `None` for an object that the plan leaves alone.
fn resource_digest(resource: &Resource) -> Option<Digest> {
    let mut hasher = Hasher::new("resource");
    hasher
        .field(&resource.address)
        .field(resource.previous_address.as_ref().unwrap_or(&resource.address))
        .field(resource.deposed.as_deref().unwrap_or_default())
        .field(&resource.provider_name);
    if resource.action() != Action::Keep || resource.change.importing.is_some() {
        Some(with_values(&mut hasher, &resource.change))
    } else {
        // A move alone touches no value, so drift in the moved object does not count.
        resource.is_moved().then(|| hasher.finish())
    }
}

/// Both engines write keys and set members in a fixed order, so equal values are equal text.
fn with_values(hasher: &mut Hasher, change: &Change) -> Digest {
    let Change {
        actions,
        before,
        after,
        after_unknown,
        before_sensitive,
        after_sensitive,
        importing,
    } = change;
    hasher.field(actions.name());
    for value in [before, after, after_unknown, before_sensitive, after_sensitive, importing] {
        hasher.field(value.as_deref().map_or("null", RawValue::get));
    }
    hasher.finish()
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items
}
