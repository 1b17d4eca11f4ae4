//! Which roots come before which.

use std::collections::{BTreeMap, HashMap};

use super::describe::Described;
use super::reason::MAX_REASONS;
use super::{Dependency, Note, Outputs, Role, Root};
use crate::model::{RepoPath, RootId, StateKey};

/// Roots, by each of the ways in which another can name them.
#[derive(Default)]
pub struct Index {
    by_state: HashMap<StateKey, Vec<RootId>>,
    by_dir: HashMap<RepoPath, Vec<RootId>>,
    by_label: HashMap<String, Vec<RootId>>,
}

impl Index {
    pub fn add(&mut self, Described { root, project, dir, .. }: &Described) {
        self.by_state.entry(root.state.clone()).or_default().push(root.id.clone());
        self.by_dir.entry(dir.clone()).or_default().push(root.id.clone());
        if *dir != root.id.dir {
            self.by_dir.entry(root.id.dir.clone()).or_default().push(root.id.clone());
        }
        if let Some(label) = &project.label {
            self.by_label.entry(label.clone()).or_default().push(root.id.clone());
        }
    }

    pub fn owners(&self, state: &StateKey) -> &[RootId] {
        self.by_state.get(state).map_or(&[], Vec::as_slice)
    }

    /// Fills in what the root depends on, and notes what it reads that gives no order.
    pub fn link(&self, Described { root, project, upstream, units, .. }: &mut Described) {
        let mut before = BTreeMap::<&RootId, Outputs>::new();
        let mut add = |ids, outputs: &Outputs| {
            for id in <[RootId]>::iter(ids).filter(|id| **id != root.id) {
                before.entry(id).or_insert_with(Outputs::none).extend(outputs);
            }
        };
        let mut notes = Vec::new();
        for read in upstream.iter() {
            match read.state.as_ref().map(|state| self.owners(state)) {
                None => notes.push(Note::ReadsUnknown(read.address.clone())),
                Some([]) => notes.push(Note::ReadsExternal(read.address.clone())),
                Some(owners) => add(owners, &read.outputs),
            }
        }
        for (dir, outputs) in units.iter() {
            match self.by_dir.get(dir) {
                Some(ids) => add(ids, outputs),
                None => notes.push(Note::ReadsExternal(dir.to_string())),
            }
        }
        for reference in &project.depends_on {
            let in_dir = || self.by_dir.get(&reference.dir()?);
            if let Some(ids) = self.by_label.get(&reference.text).or_else(in_dir) {
                add(ids, &Outputs::none());
            }
        }
        if root.role == Role::Live {
            let others = self.owners(&root.state).iter().filter(|id| **id != root.id);
            notes.extend(others.take(MAX_REASONS).cloned().map(Note::SharesState));
        }
        root.notes.extend(notes);
        root.notes.sort();
        root.notes.dedup();
        let dependency = |(id, outputs): (&RootId, _)| Dependency { root: id.clone(), outputs };
        root.depends_on = before.into_iter().map(dependency).collect();
    }
}

impl Outputs {
    fn none() -> Self {
        Self::Named(Default::default())
    }

    fn extend(&mut self, more: &Self) {
        match (&mut *self, more) {
            (Self::Named(names), Self::Named(more)) => names.extend(more.iter().cloned()),
            _ => *self = Self::Any,
        }
    }
}

/// A cycle that one of the `wanted` roots is on, or depends on.
pub fn cycle_from(roots: &[Root], wanted: impl Fn(&Root) -> bool) -> Option<Vec<RootId>> {
    #[derive(PartialEq)]
    enum Visit {
        Open,
        Done,
    }

    let live = || roots.iter().filter(|root| root.role == Role::Live);
    let by_id: HashMap<&RootId, &Root> = live().map(|root| (&root.id, root)).collect();
    let before = |root| Root::dependencies(root).filter_map(|id| by_id.get(id).copied());
    let mut visits = HashMap::new();
    for start in live().filter(|root| wanted(root)) {
        // A chain of roots may be longer than the stack is deep.
        let mut path = vec![(start, before(start))];
        visits.entry(&start.id).or_insert(Visit::Open);
        while let Some((root, rest)) = path.last_mut() {
            let Some(next) = rest.next() else {
                visits.insert(&root.id, Visit::Done);
                path.pop();
                continue;
            };
            match visits.get(&next.id) {
                Some(Visit::Done) => {}
                Some(Visit::Open) => {
                    let around = path.iter().map(|(root, _)| &root.id);
                    let around = around.skip_while(|id| **id != next.id);
                    return Some(around.chain([&next.id]).cloned().collect());
                }
                None => {
                    visits.insert(&next.id, Visit::Open);
                    path.push((next, before(next)));
                }
            }
        }
    }
    // Any cycle through groups has a dependency on a later group, which is a cycle by itself.
    let mut edges = live().flat_map(|root| before(root).map(move |other| (root, other)));
    let (root, later) =
        edges.find(|(root, other)| other.group > root.group && visits.contains_key(&other.id))?;
    Some([root, later, root].map(|root| root.id.clone()).into())
}

impl Root {
    fn dependencies(&self) -> impl Iterator<Item = &RootId> {
        self.depends_on.iter().map(|dependency| &dependency.root)
    }
}
