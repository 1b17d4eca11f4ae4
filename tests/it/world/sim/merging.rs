//! Merges, merge queues and deleted branches, in no forge's words.

use super::Sim;
use super::model::{Event, Model, Phase, PullEvent, User};

#[derive(Default)]
pub struct Merging {
    pub forbids_merge_commits: bool,
    /// GitHub's, for the default branch: each MR with its group's commit.
    pub queue: Option<Vec<(u64, String)>>,
}

impl Model {
    /// Moves the base branch in git, and returns its new tip. A squash leaves the head out of it.
    pub fn land(&mut self, by: User, number: u64, squash: bool) -> String {
        let pull = self.pull(number);
        let commit = self.combine(&self.tips[&pull.base], number, squash);
        self.git(&["update-ref", &format!("refs/heads/{}", pull.base), &commit]).unwrap();
        self.pull_mut(number).phase = Phase::Merged { commit: commit.clone() };
        self.events.push(Event::Pull { by, number, what: PullEvent::Merged });
        commit
    }

    pub fn land_as_bot(&mut self, number: u64, squash: bool) -> String {
        let (by, branch) = (self.bot(), self.pull(number).base.clone());
        let after = self.land(by, number, squash);
        let before = self.tips.insert(branch.clone(), after.clone());
        self.events.push(Event::Pushed { by, branch, before, after: after.clone() });
        after
    }

    /// Whether the request is for the head that the MR has. One that names none could merge anything.
    pub fn is_pinned(&mut self, number: u64, sha: Option<&str>) -> bool {
        if sha.is_none() {
            self.violations.push(format!("the merge of #{number} names no head"));
        }
        sha.is_none_or(|sha| sha == self.pull(number).head())
    }

    /// Returns whether there was one.
    pub fn delete_branch(&mut self, name: &str) -> bool {
        if name == self.default_branch {
            self.violations.push("the default branch was deleted".into());
        }
        self.git(&["update-ref", "-d", &format!("refs/heads/{name}")]).unwrap();
        self.tips.remove(name).is_some()
    }

    /// Builds its group on that of the MR ahead, and returns the commit.
    pub fn enqueue(&mut self, number: u64) -> String {
        let ahead = self.merging.queue.as_ref().expect("there is no merge queue").last();
        let base = ahead.map_or(&self.tips[&self.default_branch], |(_, commit)| commit).clone();
        let commit = self.combine(&base, number, false);
        self.merging.queue.as_mut().unwrap().push((number, commit.clone()));
        self.events.push(Event::Grouped { number, base, commit: commit.clone() });
        commit
    }

    fn combine(&self, base: &str, number: u64, squash: bool) -> String {
        let (head, message) = (self.pull(number).head(), format!("Merge #{number}"));
        let tree = self.git(&["merge-tree", "--write-tree", base, head]).unwrap();
        let args = ["commit-tree", &tree, "-m", &message, "-p", base, "-p", head];
        self.git(if squash { &args[..6] } else { &args }).unwrap()
    }
}

impl Sim {
    pub fn forbid_merge_commits(&self) {
        self.model().merging.forbids_merge_commits = true;
    }

    /// Gives the default branch a merge queue, or empties the one that it has.
    pub fn start_queue(&self) {
        self.model().merging.queue = Some(Vec::new());
    }

    /// Whatever its statuses, as where the branch requires none of a pull request. Returns its group.
    pub fn enqueue(&self, number: u64) -> String {
        self.update(|model| model.enqueue(number))
    }

    /// Each MR in the queue, with its group.
    pub fn queue(&self) -> Vec<(u64, String)> {
        self.model().merging.queue.clone().unwrap_or_default()
    }

    pub fn merge_first_in_queue(&self) {
        self.update(|model| {
            let (number, _) = model.merging.queue.as_mut().unwrap().remove(0);
            model.land_as_bot(number, false);
        });
    }
}
