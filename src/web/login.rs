//! The one login that there is: `--api-secret`, as a bearer token or as any user's password.

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// The answer to a request that is not logged in.
pub fn refusal(secret: Option<&SecretString>, headers: &HeaderMap) -> Option<Response> {
    let Some(secret) = secret.map(ExposeSecret::expose_secret).filter(|it| !it.is_empty()) else {
        let text = "The logs of a public repository need a login, and this server has none. \
            Its operator can set one with --api-secret.\n";
        return Some((StatusCode::FORBIDDEN, text).into_response());
    };
    // Digests have one length, so the time taken does not even give that away.
    let is_right = |offered| Sha256::digest(offered)[..].ct_eq(&Sha256::digest(secret)[..]).into();
    let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="Mangrove", charset="UTF-8""#)];
    let text = "The logs of a public repository need a login. \
        Give the server's --api-secret as the password, with any user name.\n";
    (!offered(headers).is_some_and(is_right))
        .then(|| (StatusCode::UNAUTHORIZED, challenge, text).into_response())
}

fn offered(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let login = String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?;
            Some(login.split_once(':')?.1.into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_secret_logs_in() {
        let basic = |login| format!("Basic {}", STANDARD.encode(login));
        for (secret, authorization, status) in [
            (Some("se:cret"), "bearer se:cret".into(), None),
            (Some("se:cret"), basic("anyone:se:cret"), None),
            (Some("se:cret"), basic("se:cret"), Some(401)),
            (Some("se:cret"), "Bearer se:cre".into(), Some(401)),
            (Some("se:cret"), "Basic !".into(), Some(401)),
            (Some(""), basic("anyone:"), Some(403)),
            (None, "Bearer ".into(), Some(403)),
        ] {
            let headers =
                HeaderMap::from_iter([(header::AUTHORIZATION, authorization.parse().unwrap())]);
            let answer = refusal(secret.map(SecretString::from).as_ref(), &headers);
            assert_eq!(answer.map(|it| it.status().as_u16()), status, "{authorization}");
        }
    }
}
