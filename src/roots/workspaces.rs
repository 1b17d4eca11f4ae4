//! A project whose workspaces are a pattern, and so are known only to its backend.

use std::collections::BTreeSet;
use std::io;

use super::Context;
use super::changes::Changes;
use super::describe::{Described, Reader};
use super::invocation::Invocation;
use super::reason::MAX_REASONS;
use crate::config::{ConfigError, Origin, Project, WorkspacePattern};
use crate::model::{Hasher, RepoPath, RootId, Workspace};

/// What the backend of this project was last found to have.
pub fn listed<'a>(context: &Context<'a>, id: &RootId) -> Option<&'a [Workspace]> {
    context.workspaces.iter().find(|(lister, _)| lister == id).map(|(_, names)| &names[..])
}

/// A project for each listed workspace that matches, unless it is among the `declared` already.
pub fn matched(declared: &[Project], context: &Context) -> Result<Vec<Project>, ConfigError> {
    let plain = declared.iter().filter(|project| project.is_declared());
    let mut taken = BTreeSet::from_iter(plain.map(|it| (&it.id.dir, &it.id.workspace, None)));
    let mut projects = Vec::new();
    for entry in declared {
        let Origin::Pattern(pattern) = &entry.origin else { continue };
        for name in listed(context, &entry.id).unwrap_or_default() {
            if pattern.matches(name) && taken.insert((&entry.id.dir, name, entry.label.as_ref())) {
                projects.push(pattern.project(entry, name.clone())?);
            }
        }
    }
    Ok(projects)
}

/// The pattern's root has been traced for an unknown workspace. This adds what the values in a
/// particular one's files lead to.
pub fn widen(
    reader: &mut Reader,
    entry: &mut Described,
    pattern: &WorkspacePattern,
    changes: &mut Changes,
) -> io::Result<()> {
    let listed = listed(reader.context, &entry.root.id);
    let mut inputs = Hasher::new("inputs of workspaces");
    inputs.field(entry.root.inputs.as_str());
    for name in named_by_files(reader, entry, pattern, changes) {
        let may_exist = listed.is_none_or(|names| names.contains(&name));
        let Ok(project) = pattern.project(&entry.project, name) else { continue };
        let one = reader.describe(project, changes)?;
        inputs.field(one.root.inputs.as_str());
        for reason in one.root.reasons {
            if entry.root.reasons.len() < MAX_REASONS && !entry.root.reasons.contains(&reason) {
                entry.root.reasons.push(reason);
            }
        }
        // The var file of a workspace that turns out not to exist is loaded by no root.
        entry.touched.extend(one.touched.into_iter().filter(|_| may_exist));
        entry.selecting.extend(one.selecting.into_iter().filter(|_| may_exist));
    }
    entry.root.inputs = inputs.finish();
    Ok(())
}

/// The matching workspaces that have a var file, or had one before the change.
fn named_by_files(
    reader: &Reader,
    Described { project, dir, .. }: &Described,
    pattern: &WorkspacePattern,
    changes: &Changes,
) -> BTreeSet<Workspace> {
    let mut names = BTreeSet::new();
    let probe = "*".parse().ok().and_then(|star| pattern.project(project, star).ok());
    let Some(probe) = probe else { return names };
    let run = Invocation::new(&probe.id, dir, &probe.config, reader.context, &reader.library);
    for file in run.var_files.iter().map(String::as_str).chain(["env/*.tfvars"]) {
        let Some((start, end)) = file.split_once('*') else { continue };
        let (folder, start) = start.rsplit_once('/').unwrap_or((".", start));
        let Some(folder) = reader.library.links.follow_from(dir, folder).end else { continue };
        let name_in = |path: &RepoPath| {
            let rest = path.below(&folder)?.strip_prefix(start)?;
            let name = match end.split_once('*') {
                Some((between, _)) => rest.split_once(between)?.0,
                None => rest.strip_suffix(end)?,
            };
            name.parse().ok().filter(|name| pattern.matches(name))
        };
        let files = reader.library.tree.walk(&folder, |_| end.contains('/'));
        let paths = files.iter().map(|file| &file.path).chain(folder.among(changes.sorted()));
        names.extend(paths.filter_map(name_in));
    }
    names
}
