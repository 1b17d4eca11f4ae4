//! Roots that exist only because a comment names them: a directory that discovery is kept from, or
//! another workspace of a discovered one. They have the server's settings.

use super::changes::Changes;
use super::describe::{Described, Reader};
use super::discover::Others;
use super::kinds::Skip;
use super::{Root, SurveyError};
use crate::config::{Origin, RepoConfig};
use crate::model::RootId;

/// No change selects one, so it lasts only as long as the request for it.
pub fn roots(
    reader: &mut Reader,
    config: &RepoConfig,
    others: &Others,
    known: &[Described],
    changes: &mut Changes,
) -> Result<Vec<Root>, SurveyError> {
    let is_discovered =
        |it: &Described| matches!(it.project.origin, Origin::Discovered | Origin::Environment);
    let is_open = |id: &&RootId| {
        let mut neighbours = known.iter().filter(|it| it.root.id.dir == id.dir).peekable();
        match neighbours.peek() {
            None => matches!(others.skipped.get(&id.dir), Some(Skip::Undeclared)),
            // A declared directory has the workspaces that are declared, and no others.
            Some(_) => {
                !id.workspace.is_default()
                    && neighbours
                        .all(|it| is_discovered(it) && it.root.id.workspace != id.workspace)
            }
        }
    };
    let mut roots = Vec::new();
    for id in reader.context.requested.iter().filter(|id| id.name.is_none()).filter(is_open) {
        let Described { root, .. } = reader.describe(config.discovered(id.clone())?, changes)?;
        roots.push(Root { reasons: Vec::new(), ..root });
    }
    Ok(roots)
}
