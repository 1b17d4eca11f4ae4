//! A run's full log. For a private repository its address is the only key to it, so the page gives
//! that to nobody. A public repository's comments do, so its logs need a login.

use std::io;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::{Unavailable, login};
use crate::flow::App;
use crate::gate::{Action, Cause, Outcome};
use crate::model::{RunId, Visibility};
use crate::redact::Stream;
use crate::store::{Artifact, Run, RunState};

const STYLE: &str = "html{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif}\
    body{max-width:70rem;margin:2rem auto;padding:0 1rem}h1{font-size:1.3rem;margin:0}\
    pre{padding:1rem;overflow-x:auto;border-radius:6px;background:#8881;font-size:13px}";

pub async fn show(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    request: HeaderMap,
) -> Result<Response, Unavailable> {
    let run = match id.parse::<RunId>() {
        Ok(id) => app.store.find_run(&id).await?,
        Err(_) => None,
    };
    let Some(run) = run else {
        return Ok((
            StatusCode::NOT_FOUND,
            "There is no such run, or its log has made room for newer ones.\n",
        )
            .into_response());
    };
    let ledger = app.store.begin().await?.ledger(run.subject).await?;
    if ledger.is_none_or(|ledger| ledger.mr().visibility == Visibility::Public)
        && let Some(refusal) = login::refusal(app.settings.api_secret.as_ref(), &request)
    {
        return Ok(refusal);
    }
    let top = stream::iter([Ok(Bytes::from(top(&run)))]);
    let log = log(app, run.task.run).await.map_ok(|chunk| Bytes::from(escape(&chunk)));
    let page = top.chain(log).chain(stream::iter([Ok(Bytes::from("</pre></body></html>\n"))]));
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
        ),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Body::from_stream(page)).into_response())
}

fn top(run: &Run) -> String {
    let text = |text: &str| String::from_utf8_lossy(&escape(text.as_bytes())).into_owned();
    let verb = match run.task.action {
        Action::Plan { .. } => "Plan",
        Action::Inspect | Action::FindLock => "Check",
        Action::ForceUnlock(_) => "Unlocking",
        Action::Apply { .. } => "Apply",
    };
    let title = text(&format!("{verb} of {}", run.task.root.id));
    let state = match &run.state {
        RunState::Queued | RunState::Vetting | RunState::Cleared => "Waiting to start".into(),
        RunState::Running => "Running".into(),
        RunState::Finished(Outcome::Failed(failure)) if failure.cause == Cause::Stopped => {
            "Stopped".into()
        }
        RunState::Finished(Outcome::Failed(failure)) => format!("Failed in {}", failure.step),
        RunState::Finished(_) => "Finished".into(),
    };
    let refresh = if matches!(run.state, RunState::Finished(_)) {
        ""
    } else {
        "<meta http-equiv=refresh content=3>"
    };
    format!(
        "<!doctype html><html lang=en><head><meta charset=utf-8>{refresh}\
         <meta name=viewport content='width=device-width'><meta name=robots content=noindex>\
         <title>{title}</title><style>{STYLE}</style></head><body><h1>{title}</h1>\
         <p>{state}, at commit <code>{}</code>.</p><pre>",
        run.task.revision.head.short()
    )
}

/// From the run's directory while that exists, and from the store after.
async fn log(app: Arc<App>, run: RunId) -> BoxStream<'static, io::Result<Bytes>> {
    if let Ok(file) = File::open(app.data.run(&run).log()).await {
        // The run could not mask the server's own secrets. `None` stands for the end.
        let parts = ReaderStream::with_capacity(file, 64 << 10).map_ok(Some);
        let mut text = Stream::default();
        let redact = move |part: Option<Bytes>| match part {
            Some(bytes) => text.push(app.store.secrets(), &bytes).into(),
            None => text.finish(app.store.secrets()).into(),
        };
        return parts.chain(stream::iter([Ok(None)])).map_ok(redact).boxed();
    }
    stream::try_unfold((app, run, 0), |(app, run, seq)| async move {
        let chunk =
            app.store.artifact_chunk(&run, Artifact::Log, seq).await.map_err(io::Error::other)?;
        Ok(chunk.map(|chunk| (Bytes::from(chunk), (app, run, seq + 1))))
    })
    .boxed()
}

/// Works on bytes, since a chunk may end inside a character.
fn escape(text: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len());
    for byte in text {
        match byte {
            b'&' => escaped.extend(b"&amp;"),
            b'<' => escaped.extend(b"&lt;"),
            b'>' => escaped.extend(b"&gt;"),
            other => escaped.push(*other),
        }
    }
    escaped
}
