//! What the operator and the repo file ask to be left out. A failure never is, and neither is a plan
//! that can be applied: without a comment of its own, it is a row of the overview.

use super::{Answer, Post, Reporter, markdown};
use crate::config::Silenced;
use crate::gate::{End, Entry, Ledger, NoMatch, Notice, Stage};
use crate::model::Verb;

impl Reporter {
    /// Whether a root that has a result is to get a comment of its own.
    pub(super) fn wants_comment(&self, entry: &Entry) -> bool {
        let has_failed = matches!(entry.stage, Stage::PlanFailed(..)) || entry.is_blocked();
        let is_silenced = entry.root.config.silenced.contains(&Silenced::Plan);
        has_failed || !(is_silenced || self.hides_as_unchanged(entry))
    }

    pub(super) fn hides_as_unchanged(&self, entry: &Entry) -> bool {
        self.settings.hide_unchanged_plan_comments
            && matches!(entry.stage, Stage::Planned(_))
            && entry.is_settled()
    }

    pub(super) fn most_root_comments(&self) -> usize {
        match self.settings.max_comments_per_command {
            0 => self.max_root_comments,
            most => most.min(self.max_root_comments),
        }
    }

    pub fn tells_result(&self, ledger: &Ledger, notice: &Notice) -> bool {
        let is_silenced = |entry: &Entry| entry.root.config.silenced.contains(&Silenced::Apply);
        !(matches!(notice.end, End::Ran { result: Ok(_), .. })
            && ledger.entries.get(&notice.root).is_some_and(is_silenced))
    }

    /// With `--silence-no-projects`, a command that matches nothing is taken to be for another server.
    pub fn tells_answer(&self, ledger: &Ledger, answer: &Answer) -> bool {
        let matches_nothing = match answer {
            Answer::NoMatch(_, _, no_match) => matches!(no_match, NoMatch::Unknown(_)),
            Answer::NothingToDo(verb) => {
                *verb != Verb::Cancel && ledger.affected().next().is_none()
            }
            _ => false,
        };
        !(self.settings.silence_no_projects && matches_nothing)
    }

    pub(super) fn sets_no_status(&self, ledger: &Ledger) -> bool {
        let settings = &self.settings;
        (settings.silence_vcs_status_no_plans || settings.silence_vcs_status_no_projects)
            && ledger.summary.sight.is_ok()
            && ledger.summary.hidden.is_empty()
            && ledger.affected().next().is_none()
    }

    /// Whether a status is another server's, by `--ignore-vcs-status-names`.
    pub(super) fn is_ignored(&self, name: &str) -> bool {
        let mut prefixes = self.settings.ignore_vcs_status_names.iter().map(|it| it.trim());
        prefixes.any(|prefix| {
            let rest = name.strip_prefix(prefix).filter(|_| !prefix.is_empty());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// The last step for a comment that may have folds.
    pub fn styled(&self, post: Post) -> Post {
        match self.settings.disable_markdown_folding {
            true => Post { body: markdown::unfolded(&post.body), ..post },
            false => post,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::Target;
    use crate::config::ReportSettings;
    use crate::gate::testing::{planned, planning, root_id};
    use crate::gate::{Cause, Exhibit, Failure, Outcome, Step};
    use crate::report::tests::reporter;

    fn with(change: impl FnOnce(&mut ReportSettings)) -> Reporter {
        let mut reporter = reporter();
        change(&mut reporter.settings);
        reporter
    }

    fn unchanged() -> Outcome {
        let Outcome::Planned(mut plan) = planned(Vec::new(), "") else { panic!() };
        plan.changes = None;
        Outcome::Planned(plan)
    }

    /// The roots `changed`, `failed` and `same`.
    fn three_results(silenced: &[Silenced]) -> Ledger {
        let (mut ledger, tasks) = planning(["changed", "failed", "same"].map(root_id));
        ledger.entries.values_mut().for_each(|it| it.root.config.silenced = silenced.to_vec());
        ledger.finish(&tasks[0], planned(Vec::new(), "plan"));
        ledger.finish(&tasks[1], Failure::new(Step::Plan, Cause::Engine).into());
        ledger.finish(&tasks[2], unchanged());
        ledger
    }

    #[test]
    fn a_root_without_a_comment_is_still_on_show_and_keeps_its_statuses() {
        for (reporter, silenced, expected) in [
            (reporter(), &[Silenced::Apply][..], "changed failed same"),
            (reporter(), &[Silenced::Plan], "failed"),
            (with(|it| it.hide_unchanged_plan_comments = true), &[], "changed failed"),
            (with(|it| it.max_comments_per_command = 1), &[], "failed"),
        ] {
            let mut ledger = three_results(silenced);
            let posts = reporter.comments(&mut ledger);
            let commented = ledger.roots().filter(|entry| entry.has_comment);
            let commented = Vec::from_iter(commented.map(|entry| entry.root.id.to_string()));
            assert_eq!(commented.join(" "), expected);

            let id = root_id("changed");
            let plan = Exhibit::Plan(id.clone(), ledger.entries[&id].fingerprint());
            assert!(posts.iter().any(|post| post.exhibits.contains(&plan)), "{expected}");
            assert_eq!(reporter.statuses(&ledger).len(), 8, "{expected}");
        }
    }

    #[test]
    fn a_lone_unchanged_root_is_hidden_without_an_overview_in_its_place() {
        let (mut ledger, tasks) = planning([root_id("a")]);
        ledger.finish(&tasks[0], unchanged());
        assert_eq!(with(|it| it.hide_unchanged_plan_comments = true).comments(&mut ledger), []);
    }

    #[test]
    fn only_what_matches_no_root_goes_unanswered_and_without_statuses() {
        let (nothing, something) = (planning([]).0, three_results(&[]));
        let quiet = with(|it| it.silence_no_projects = true);
        let no_match = |why| Answer::NoMatch(Verb::Plan, Target::All, why);
        for (ledger, answer, is_told) in [
            (&nothing, Answer::NothingToDo(Verb::Plan), false),
            (&something, Answer::NothingToDo(Verb::Apply), true),
            (&something, no_match(NoMatch::Unknown(Vec::new())), false),
            (&something, no_match(NoMatch::Ambiguous(Vec::new())), true),
        ] {
            assert_eq!(quiet.tells_answer(ledger, &answer), is_told, "{answer:?}");
            assert!(reporter().tells_answer(ledger, &answer));
        }

        let mut broken = nothing.clone();
        broken.summary.sight = Err(crate::gate::Problem::OutOfReach);
        for quiet in [
            with(|it| it.silence_vcs_status_no_plans = true),
            with(|it| it.silence_vcs_status_no_projects = true),
        ] {
            let counts = [&nothing, &something, &broken].map(|it| quiet.statuses(it).len());
            assert_eq!(counts, [0, 2, 2]);
        }
    }

    #[test]
    fn another_servers_statuses_are_excused_by_their_whole_prefix() {
        let reporter = with(|it| it.ignore_vcs_status_names = vec![" other".into(), String::new()]);
        let names = ["other", "other/plan: a/default", "others/plan", "ci/other", "/"];
        let ledger = planning([]).0;
        let excused = names.map(|name| reporter.is_excused(&ledger, name));
        assert_eq!(excused, [true, true, false, false, false]);
    }

    #[test]
    fn unfolding_leaves_output_as_it_is() {
        let output = "````\n ```\n</details>\n````";
        let post = Post::new("root", 1, &markdown::folded("Plan", output), Vec::new());
        let plain = with(|it| it.disable_markdown_folding = true).styled(post.clone());
        assert_eq!(plain.body, format!("{}\n\n**Plan**\n\n{output}", post.marker));
        assert_eq!(reporter().styled(post.clone()), post);
    }
}
