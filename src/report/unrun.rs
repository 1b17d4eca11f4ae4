//! Replies to commands that were never tried.

use super::markdown::code;
use super::{Post, Reporter};
use crate::model::{Comment, CommentId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unrun {
    /// We learnt of it long after it was written.
    Missed,
    /// It was changed before we first read it.
    Edited,
    /// We had it in time, and then were down or could not reach the forge.
    Overdue,
}

impl Reporter {
    /// Names the comment, which may be far up the page by now.
    pub fn unrun(&self, comment: &Comment, why: Unrun) -> Post {
        let why = match why {
            Unrun::Missed => "did not reach Mangrove in time, and a command is never run late",
            Unrun::Edited => "was edited before Mangrove read it, and an edit never runs",
            Unrun::Overdue => "waited through an outage, and a command is never run late",
        };
        let line = code(comment.body.trim().lines().next().unwrap_or_default());
        let (author, time) =
            (code(&comment.author.login), comment.written_at.strftime("%F %R UTC"));
        let text = format!(
            "**Nothing was run.** {line}, from {author} at {time}, {why}. Comment again if you still want it."
        );
        Post::new("reply", comment.id, &text, Vec::new())
    }

    /// One reply for all that are turned away while `last` is the last in the queue.
    pub fn queue_is_full(&self, last: CommentId, limit: usize) -> Post {
        let text = format!(
            "**Too many commands.** {limit} are waiting here, which is the limit, so later ones are \
             not run and get no reply of their own. Comment again once those are answered."
        );
        Post::new("reply", format!("after-{last}"), &text, Vec::new())
    }
}
