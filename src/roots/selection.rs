//! Which of the changes to what a root reads select it. All do, unless configuration says otherwise.

use std::collections::{BTreeMap, BTreeSet};

use super::changes::Changes;
use super::contents::Region;
use super::reason::{Cause, MAX_REASONS};
use super::trace::Footprint;
use super::{Reason, TreeEntry, names};
use crate::config::{Origin, Project, RootFlags, WhenModified};
use crate::model::RepoPath;

#[derive(Clone, Copy)]
pub struct Selection<'a> {
    project: &'a Project,
    flags: &'a RootFlags,
}

impl<'a> Selection<'a> {
    pub fn of(project: &'a Project, flags: &'a RootFlags) -> Self {
        Self { project, flags }
    }

    /// The only files that count. `--autoplan-file-list` has no say over a declared project.
    pub fn file_list(self) -> Option<&'a WhenModified> {
        let is_found = matches!(self.project.origin, Origin::Discovered | Origin::Environment);
        self.flags.file_list().filter(|_| is_found)
    }

    /// Those of the `touched` regions that select the root. `files` are those of its directory.
    pub fn regions<'t>(
        self,
        touched: &[Region],
        modules: &BTreeSet<RepoPath>,
        mut files: impl Iterator<Item = &'t TreeEntry>,
    ) -> Vec<Region> {
        if self.project.when_modified.is_none() {
            return touched.to_vec();
        }
        let follows_modules = self.flags.module_users().is_some_and(|marks| {
            marks.is_none_or(|marks| files.any(|file| marks.matches(&file.path)))
        });
        let is_module = |region: &&Region| follows_modules && modules.contains(&region.path);
        touched.iter().filter(is_module).cloned().collect()
    }

    pub fn reasons(
        self,
        footprint: &Footprint,
        selecting: &[Region],
        changes: &mut Changes,
    ) -> Vec<Reason> {
        let (project, list) = (self.project, self.file_list());
        let directly = std::slice::from_ref(&project.id.dir);
        let mut reasons = BTreeMap::new();
        let mut add = |path: &RepoPath, chain: &[RepoPath], cause| {
            if reasons.len() < MAX_REASONS && !reasons.contains_key(path) {
                reasons.insert(path.clone(), Reason::new(path, chain, cause));
            }
        };
        if let Some(patterns) = &project.when_modified {
            let extra = project.extra_inputs.iter().map(|patterns| (patterns, Cause::Input));
            for (patterns, cause) in [(patterns, Cause::WhenModified)].into_iter().chain(extra) {
                for path in patterns.select(changes.sorted()).take(MAX_REASONS) {
                    add(path, directly, cause);
                }
            }
        }
        let regions = selecting.iter().filter_map(|region| footprint.regions.get_key_value(region));
        let mut regions = Vec::from_iter(regions);
        regions.sort_by_key(|(_, chain)| chain.len());
        for (region, chain) in regions {
            let counts = |path: &&RepoPath| list.is_none_or(|list| list.matches(path));
            for path in changes.within(region).iter().filter(counts).take(MAX_REASONS) {
                add(path, chain, Cause::Input);
            }
        }
        for path in self.listed(changes.sorted()).take(MAX_REASONS) {
            add(path, directly, Cause::Listed);
        }
        reasons.into_values().collect()
    }

    /// What the file list names in the root's own directory, whether or not the code reads it. A
    /// var file counts only for the roots that load it.
    pub fn listed(self, sorted: &[RepoPath]) -> impl Iterator<Item = &RepoPath> {
        let dir = &self.project.id.dir;
        self.file_list().into_iter().flat_map(move |list| {
            let own = dir.among(sorted).filter(move |path| path.parent().as_ref() == Some(dir));
            own.filter(|path| list.matches(path) && !names::is_var_file(path))
        })
    }
}
