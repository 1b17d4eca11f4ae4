//! What a command goes through before it is carried out: the trust in a fork, and the hooks.

use anyhow::Result;

use super::comment::Request;
use super::turn::Turn;
use crate::command::{Command, Target};
use crate::gate::{Occasion, Order, Passage, Unmet, Wait};
use crate::report::{Answer, Verb};

/// The command as hooks know it, by Atlantis's name where it has one.
pub(super) fn occasion(command: &Command, target: &Target, order: &Order) -> Occasion {
    let (name, args) = match command {
        Command::Plan { args, .. } => ("plan", &args[..]),
        Command::Apply { .. } => ("apply", &[][..]),
        Command::Skip { .. } => ("skip", &[][..]),
        Command::Unlock { .. } => ("unlock", &[][..]),
        Command::Cancel { .. } => ("cancel", &[][..]),
        Command::ForceUnlock { .. } => ("force-unlock", &[][..]),
        Command::Waive { .. } => ("approve_policies", &[][..]),
        Command::Help => ("help", &[][..]),
    };
    Occasion {
        via: Some(order.via),
        command: name.into(),
        user: order.by.login.clone(),
        args: args.to_vec(),
        project: if let Target::Name(name) = target { Some(name.clone()) } else { None },
    }
}

impl Request<'_> {
    /// Whether the command can be carried out now. If not, it has been answered, or comes again
    /// when its hooks have ended.
    pub async fn passes_hooks(&self, verb: Verb) -> Result<bool> {
        let rules = self.app.rules.for_repo(&self.job.subject.repo).workflows;
        if !rules.has_pre_hooks() {
            return Ok(true);
        }
        let mut turn = Turn::begin(self.app, self.job, &self.observation).await?;
        if verb == Verb::Plan
            && let Some(refusal) = self.trust_fork(&mut turn).await?
        {
            return self.answer(turn, refusal).await.map(|()| false);
        }
        match turn.ledger.admit(self.order.via, &self.occasion, &rules) {
            Passage::Go => return Ok(true),
            Passage::Wait => turn.commit_and_hold().await?,
            Passage::Refuse(why) => {
                turn.ledger.note_command(&self.occasion, &rules);
                self.answer(turn, Answer::Stopped(verb, vec![why])).await?;
            }
        }
        Ok(false)
    }

    /// A writer's `plan` lets a fork's head run. Returns the refusal, if it does not.
    pub async fn trust_fork(&self, turn: &mut Turn<'_>) -> Result<Option<Answer>> {
        if !turn.ledger.is_untrusted_fork() {
            return Ok(None);
        }
        if !self.app.settings.allow_fork_prs {
            let forbidden = vec![Unmet::Unplanned(Wait::ForksForbidden)];
            return Ok(Some(Answer::Stopped(Verb::Plan, forbidden)));
        }
        // Otherwise a push just after the comment would be trusted in place of what was read.
        let (history, head) =
            (turn.tx.history(self.job.subject.id).await?, &self.observation.mr.head);
        if history.head_on_show(self.order.moment) != Some(head) {
            return Ok(Some(Answer::UnseenHead));
        }
        turn.ledger.summary.trusted_head = Some(head.clone());
        Ok(None)
    }
}
