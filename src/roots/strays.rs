//! Changes that reach no root: unused modules, var files that nothing loads, and the rest.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::iter::successors;

use super::changes::Changes;
use super::contents::{Extent, Region};
use super::describe::{Described, Reader};
use super::discover::Others;
use super::kinds::{Skip, is_fixture};
use super::reason::Cause;
use super::selection::Selection;
use super::{Reason, Role, Root, Skipped, Tree, names};
use crate::config::{RepoConfig, RepoRules};
use crate::model::{Hasher, RepoPath, StateKey};

/// The changed modules among those that no root reaches.
pub fn modules(
    head: &mut Reader,
    config: &RepoConfig,
    others: &Others,
    changes: &mut Changes,
) -> io::Result<Vec<Described>> {
    let mut modules = Vec::new();
    for dir in &others.modules {
        if !changes.within(&Region { path: dir.clone(), extent: Extent::Own }).is_empty() {
            modules.push(stateless(head, config, dir, Role::Module, changes)?);
        }
    }
    Ok(modules)
}

/// The added or changed var files that none of the `roots` loads or reads.
pub fn var_files(
    head: &mut Reader,
    config: &RepoConfig,
    others: &Others,
    roots: &[Described],
    changes: &mut Changes,
) -> io::Result<Vec<Root>> {
    let tree = head.library.tree;
    // Lying in a root's directory is not being loaded.
    let regions = roots.iter().flat_map(|root| &root.touched);
    let read = changes.within_any(regions.filter(|region| region.extent != Extent::Own));
    let list = head.context.rules.flags.file_list();
    let is_stray = |path: &&RepoPath| {
        names::is_var_file(path)
            && list.is_none_or(|list| list.matches(path))
            && tree.entry(path).is_some()
            && !(read.contains(*path) || config.ignores_file(path))
            && !names::is_example_var_file(path)
            && !path.parent().is_some_and(|dir| is_fixture(tree, &dir))
            && skipped_dir_of(tree, others, path)
                .is_none_or(|dir| matches!(others.skipped.get(&dir), Some(Skip::Linked)))
    };
    let paths = Vec::from_iter(changes.sorted().iter().filter(is_stray).cloned());
    let describe = |path: &RepoPath| {
        let root = stateless(head, config, path, Role::VarFile, changes)?.root;
        Ok(Root { reasons: vec![Reason::new(path, &[], Cause::NotLoaded)], ..root })
    };
    paths.iter().map(describe).collect()
}

/// Describes a thing that is never planned, and so must never share a lock.
fn stateless(
    head: &mut Reader,
    config: &RepoConfig,
    path: &RepoPath,
    role: Role,
    changes: &mut Changes,
) -> io::Result<Described> {
    let mut described = head.describe(config.without_arguments(path.clone()), changes)?;
    let repo = head.context.repo;
    let mut state = Hasher::new("no state");
    state.field(repo.host.as_str()).field(repo.id.to_string()).field(path.as_str());
    let state = StateKey(state.finish());
    described.root = Root { role, state, reads: Vec::new(), ..described.root };
    Ok(described)
}

pub fn skipped(tree: &Tree, others: &Others, changes: &Changes) -> Vec<Skipped> {
    let changed: BTreeSet<_> =
        changes.sorted().iter().filter_map(|path| skipped_dir_of(tree, others, path)).collect();
    let describe = |(dir, why): (&RepoPath, &Skip)| Skipped {
        dir: dir.clone(),
        reason: why.to_string(),
        is_changed: changed.contains(dir),
    };
    others.skipped.iter().map(describe).collect()
}

fn skipped_dir_of(tree: &Tree, others: &Others, path: &RepoPath) -> Option<RepoPath> {
    let mut above = successors(path.parent(), RepoPath::parent).enumerate();
    let (depth, dir) =
        above.find(|(_, dir)| tree.holds_code(dir) || others.skipped.contains_key(dir))?;
    // These sit above other things' files.
    let is_shallow =
        matches!(others.skipped.get(&dir)?, Skip::Included | Skip::Linked | Skip::OnlyVariables)
            || dir.is_top();
    (depth == 0 || !is_shallow).then_some(dir)
}

/// The changed files, other than var files and the repo file, that select none of the `roots`.
pub fn unclaimed<'r>(
    roots: impl Iterator<Item = &'r Described> + Clone,
    rules: &RepoRules,
    changes: &mut Changes,
) -> Vec<RepoPath> {
    let selection = |root: &'r Described| Selection::of(&root.project, &rules.flags);
    let (limited, free): (Vec<_>, Vec<_>) =
        roots.clone().partition(|root| selection(root).file_list().is_some());
    let mut claimed = changes.within_any(limited.iter().flat_map(|root| &root.selecting));
    claimed.retain(|path| rules.flags.file_list().is_some_and(|list| list.matches(path)));
    claimed.extend(changes.within_any(free.iter().flat_map(|root| &root.selecting)));
    let sorted = changes.sorted();
    let listed = roots.flat_map(|root| [&root.project.when_modified, &root.project.extra_inputs]);
    let mut matched: HashSet<_> = listed.flatten().flat_map(|it| it.select(sorted)).collect();
    matched.extend(limited.iter().flat_map(|root| selection(root).listed(sorted)));
    let repo_files = rules.repo_files();
    let is_unclaimed = |path: &&RepoPath| {
        let is_claimed = claimed.contains(*path) || matched.contains(path);
        !(is_claimed || names::is_var_file(path) || repo_files.contains(&path.as_str()))
    };
    sorted.iter().filter(is_unclaimed).cloned().collect()
}

/// Takes out the projects whose directory does not exist, and says so of each.
pub fn missing(head: &Reader, roots: &mut Vec<Described>) -> Vec<Skipped> {
    let tree = head.library.tree;
    // What lies behind a link that leads outside, or in a submodule, cannot be seen.
    let may_exist = |dir: &RepoPath| {
        tree.has(dir)
            || successors(dir.parent(), RepoPath::parent).any(|up| tree.entry(&up).is_some())
    };
    let mut missing = BTreeMap::new();
    for gone in roots.extract_if(.., |root| !may_exist(&root.dir)) {
        *missing.entry(gone.root.id.dir).or_default() |= !gone.root.reasons.is_empty();
    }
    let reason = "it is declared, but does not exist";
    let skipped = |(dir, is_changed)| Skipped { dir, reason: reason.into(), is_changed };
    missing.into_iter().map(skipped).collect()
}
