use axum::http::{HeaderMap, StatusCode, header};
use tokio::net::TcpListener;
use url::Url;

use super::*;

#[tokio::test]
async fn a_failed_fetch_does_not_repeat_its_login() {
    let quote = async |headers: HeaderMap| {
        let login = headers[header::AUTHORIZATION].to_str().unwrap();
        (StatusCode::BAD_GATEWAY, format!("cannot forward {login}"))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base: Url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(quote)).into_future());

    let dir = tempfile::tempdir().unwrap();
    let mirror = Mirror::at(dir.path().into());
    let url = base.join("infra.git").unwrap();
    let credentials = Credentials { base, username: "bot".into(), password: "a-token-1".into() };
    let fetch = move || mirror.fetch(&Remote { url, credentials }, ["refs/heads/main"]);
    let error = format!("{:#}", tokio::task::spawn_blocking(fetch).await.unwrap().unwrap_err());
    assert!(error.contains("cannot forward Basic (redacted)"), "{error}");
}
