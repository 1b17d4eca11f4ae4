//! What the repository's shape adds to a plan: order, readers, shared states, and what is not a root.

use super::disclosure::Disclosure;
use super::markdown::{bullets, code, folded, list, paragraphs, prose};
use super::{Reporter, mermaid};
use crate::gate::{Cause, Entry, Format, Inspection, Ledger, Stage, Step};
use crate::roots::{Note, Role};

/// Forges refuse to draw a graph much larger than this.
const LARGEST_GRAPH: usize = 4_000;
const MODULE_ROOM: usize = 2_500;
const MOST_MODULES: usize = 5;

impl Reporter {
    /// For a root's own comment.
    pub(super) fn root_notes(&self, entry: &Entry) -> String {
        let mut warnings_first: Vec<&Note> = entry.root.notes.iter().collect();
        warnings_first
            .sort_by_key(|note| matches!(note, Note::ReadsExternal(_) | Note::ReadsUnknown(_)));
        let mut notes: Vec<String> = warnings_first.into_iter().take(5).map(note).collect();
        if !entry.sequence.after.is_empty() {
            notes.push(format!(
                "**Comes after** {}.",
                list(entry.sequence.after.iter().map(code), 10)
            ));
        }
        notes.extend(readers(entry));
        let root = &entry.root;
        let is_guessed = root.uses_workspace && !root.is_declared && root.id.workspace.is_default();
        if is_guessed
            && matches!(&entry.stage, Stage::PlanFailed(_, failure) if failure.cause == Cause::Engine && failure.step >= Step::Validate)
        {
            notes.push(format!(
                "This root uses `terraform.workspace`, and was planned in `default`. If it is meant for \
                 other workspaces, name them in `mangrove.yaml`: {}.",
                code(&format!("projects: [{{dir: {}, workspaces: [staging, prod]}}]", root.id.dir))
            ));
        }
        paragraphs(notes)
    }

    /// For the overview.
    pub(super) fn shape_notes(&self, ledger: &Ledger) -> String {
        let summary = &ledger.summary;
        let mut notes = vec![order(ledger)];
        let findings = ledger
            .affected()
            .filter(|entry| !entry.is_root())
            .filter_map(|entry| self.findings(ledger, entry));
        notes.extend(findings.take(MOST_MODULES));
        // A root with a comment of its own has them there.
        let rows = ledger.roots().filter(|entry| !entry.has_comment);
        let warnings = rows.flat_map(|entry| {
            let warnings =
                entry.root.notes.iter().filter(|note| !matches!(note, Note::ReadsExternal(_)));
            warnings
                .map(note)
                .chain(readers(entry))
                .map(|text| format!("{}: {text}", code(&entry.root.id)))
        });
        notes.push(bullets(warnings, 2_000));
        let skipped =
            summary.skipped.iter().map(|dir| format!("{}: {}", code(&dir.dir), prose(&dir.reason)));
        if !summary.skipped.is_empty() {
            let advice = "To plan one of them, declare it under `projects` in `mangrove.yaml`.";
            notes.push(folded(
                "Changed directories that are not roots",
                &paragraphs([&bullets(skipped, 3_000), advice]),
            ));
        }
        if !summary.unclaimed.is_empty() {
            notes.push(folded(
                "Changed files that no root is known to read",
                &bullets(summary.unclaimed.iter().map(code), 3_000),
            ));
        }
        paragraphs(notes)
    }

    /// What went wrong with something that has no comment of its own.
    fn findings(&self, ledger: &Ledger, entry: &Entry) -> Option<String> {
        let shown = Disclosure::of(ledger, &entry.root.id, self.run_url(entry.latest_run()?));
        let (errors, format) = match &entry.stage {
            Stage::PlanFailed(_, failure) => (shown.failure(failure, MODULE_ROOM), &failure.format),
            Stage::Inspected(_, Inspection::Module(format @ Format::Diff(_))) => {
                (String::new(), format)
            }
            _ => return None,
        };
        Some(paragraphs([
            format!("**{}** {}:", kind(entry.root.role), code(&entry.root.id)),
            errors,
            shown.format_diff(format, MODULE_ROOM),
        ]))
    }
}

pub(super) fn kind(role: Role) -> &'static str {
    match role {
        Role::Live => "Root",
        Role::Deleted => "Deleted root",
        Role::Module => "Unused module",
        Role::VarFile => "Var file",
        Role::Workspaces => "Workspaces of",
    }
}

fn readers(entry: &Entry) -> Option<String> {
    let roots = list(entry.disturbs().map(code), 10);
    (!roots.is_empty()).then(|| {
        format!("**Changes outputs read by** {roots}, to be planned once this is applied.")
    })
}

fn note(note: &Note) -> String {
    match note {
        Note::SharesState(other) => format!(
            "⚠️ **{} has the same state.** Applying either would destroy what the other manages.",
            code(other)
        ),
        Note::ReadsExternal(source) => {
            format!("{} reads an external state: no root here owns it.", code(source))
        }
        Note::ReadsUnknown(source) => format!(
            "Which state {} reads cannot be told. If a root here owns it, name that in `depends_on`.",
            code(source)
        ),
        Note::MayHaveMovedTo(other) => format!(
            "⚠️ **This root may only have moved** to {}: the code does not say whether they share a \
             state. If they do, skip this plan, or it destroys what that root manages.",
            code(other)
        ),
        Note::StillReadBy(other) => {
            format!("⚠️ **{} still reads this root's state.**", code(other))
        }
    }
}

fn order(ledger: &Ledger) -> String {
    let comes_first =
        |entry: &Entry| ledger.roots().any(|other| other.sequence.after.contains(&entry.root.id));
    let ordered =
        ledger.roots().filter(|entry| !entry.sequence.after.is_empty() || comes_first(entry));
    let nodes: Vec<_> =
        ordered.map(|entry| (&entry.root.id, entry.sequence.after.iter().collect())).collect();
    match mermaid(&nodes) {
        _ if nodes.is_empty() => String::new(),
        graph if graph.len() > LARGEST_GRAPH => {
            "The roots are applied in the order that `mangrove roots` shows.".into()
        }
        graph => format!("Applied in this order:\n\n```mermaid\n{}\n```", graph.trim_end()),
    }
}
