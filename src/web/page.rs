//! What the HTML pages share.

use axum::http::{HeaderName, header};

const STYLE: &str = "html{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif}\
    body{max-width:70rem;margin:2rem auto;padding:0 1rem}h1{font-size:1.3rem;margin:0}\
    pre{padding:1rem;overflow-x:auto;border-radius:6px;background:#8881;font-size:13px}";

pub const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_TYPE, "text/html; charset=utf-8"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    ),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

pub const BOTTOM: &str = "</body></html>\n";

/// Up to and including the heading. `title` is text, and `head` is markup.
pub fn top(title: &str, head: &str) -> String {
    let title = text(title);
    format!(
        "<!doctype html><html lang=en><head><meta charset=utf-8>{head}\
         <meta name=viewport content='width=device-width'><meta name=robots content=noindex>\
         <title>{title}</title><style>{STYLE}</style></head><body><h1>{title}</h1>"
    )
}

pub fn text(text: &str) -> String {
    String::from_utf8_lossy(&escape(text.as_bytes())).into_owned()
}

pub fn link(label: &str, url: &str) -> String {
    if !url.starts_with("http") {
        return text(label);
    }
    format!("<a href=\"{}\">{}</a>", text(url).replace('"', "&quot;"), text(label))
}

/// Works on bytes, since a chunk may end inside a character.
pub fn escape(text: &[u8]) -> Vec<u8> {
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
