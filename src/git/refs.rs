//! A remote's branches and tags. Unlike its other refs, only people with write access make those.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::command::Run;
use super::{Mirror, Remote};
use crate::model::CommitId;

const BRANCHES: &str = "refs/shared/heads/";
const TAGS: &str = "refs/shared/tags/";

#[derive(Debug, Default)]
pub struct Refs {
    pub default_branch: String,
    pub branches: BTreeMap<String, CommitId>,
    pub tags: BTreeMap<String, CommitId>,
}

impl Mirror {
    pub fn default_branch(&self, remote: &Remote) -> Result<String> {
        let listed =
            remote.ask(self.git().args(["ls-remote", "--symref", remote.url.as_str(), "HEAD"]))?;
        let listed = String::from_utf8_lossy(&listed);
        let branch = listed
            .lines()
            .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        Ok(branch.context("the repository has no default branch")?.into())
    }

    pub fn fetch_refs(&self, remote: &Remote) -> Result<Refs> {
        let _turn = self.prepare()?;
        let wanted = [format!("+refs/heads/*:{BRANCHES}*"), format!("+refs/tags/*:{TAGS}*")];
        self.fetch_from(remote, ["--prune".to_owned()].into_iter().chain(wanted))?;
        let mut refs = Refs { default_branch: self.default_branch(remote)?, ..Refs::default() };
        // An annotated tag is followed by what it points to.
        let format =
            "--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)";
        let listed = self.git().args(["for-each-ref", format, BRANCHES, TAGS]).bytes()?;
        for line in String::from_utf8_lossy(&listed).lines() {
            let fields: Vec<&str> = line.trim_end().split(' ').collect();
            let [name, .., "commit", id] = fields.as_slice() else { continue };
            if let Some(branch) = name.strip_prefix(BRANCHES) {
                refs.branches.insert(branch.into(), id.parse()?);
            } else if let Some(tag) = name.strip_prefix(TAGS) {
                refs.tags.insert(tag.into(), id.parse()?);
            }
        }
        Ok(refs)
    }

    /// Whether `id` is a commit in the history of a branch or a tag, as they were last fetched.
    pub fn is_published(&self, id: &CommitId) -> Result<bool> {
        if !self.has(id)? || self.git().args(["cat-file", "-t", id.as_str()]).line()? != "commit" {
            return Ok(false);
        }
        let mut holders = self.git();
        holders.args(["for-each-ref", "--count=1", "--contains", id.as_str(), BRANCHES, TAGS]);
        Ok(!holders.bytes()?.is_empty())
    }
}
