use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::stream::LONGEST_LINE;
use super::*;

fn streamed(redactor: &Redactor, text: &[u8], size: usize) -> String {
    let mut stream = Stream::default();
    let shown: String = text.chunks(size).map(|part| stream.push(redactor, part)).collect();
    shown + &stream.finish(redactor)
}

/// Put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

fn private_key(newline: &str) -> String {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    [&begin, &"MIIE".repeat(16), "c2hvcnQ=", &end].join(newline)
}

#[test]
fn the_environment_s_secrets_are_masked_and_its_plain_values_are_not() {
    let environment = [
        ("TF_VAR_db_password", "hunter2"),
        ("DEPLOY_KEY", "first-line\nsecond-line"),
        ("PG_CONN_STR", "postgres://app:p%40ss+word@db/states"),
        ("DSN", "host=db password=in-a-setting"),
        ("AWS_REGION", "eu-central-1"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "/var/run/token"),
        ("USE_TOKEN", "true"),
    ];
    let redactor = Redactor::of(in_environment(environment.map(|(k, v)| (k.into(), v.into()))));
    assert_eq!(
        redactor.redact("hunter2, + second-line, p@ss+word, in-a-setting"),
        "(redacted), + (redacted), (redacted), (redacted)"
    );
    let plain = "eu-central-1 /var/run/token true db/states";
    assert_eq!(redactor.redact(plain), plain);
}

#[test]
fn credentials_are_told_by_shape_name_and_pattern() {
    let redactor = Redactor::detecting(vec![Regex::new(r"^pin (\d+)$|acme-\d+").unwrap()]);
    for (text, expected) in [
        (&*format!("a {} b", token()), "a (redacted) b"),
        (
            r#"~ db_password = "old\"one" -> "new-one""#,
            r#"~ db_password = "(redacted)" -> "(redacted)""#,
        ),
        (r#"{"apiKey":"0123abcd"}"#, r#"{"apiKey":"(redacted)"}"#),
        ("https://ci:s3cr3t@!@git.test/a@b", "https://ci:(redacted)@git.test/a@b"),
        ("x\npin 12\nacme-7", "x\npin (redacted)\n(redacted)"),
    ] {
        assert_eq!(redactor.redact(text), expected);
    }
    for key in [private_key("\n"), private_key(r"\n")] {
        let shown = streamed(&redactor, key.as_bytes(), 1);
        assert!(!shown.contains("MIIE") && !shown.contains("c2hv"), "{shown}");
    }
    for plain in [
        r#"secret_name = "prod-db-1""#,
        r#"secret = "db-password""#,
        r#"secret = "arn:aws:secretsmanager:x""#,
        r#"password = "${var.prefix}-1""#,
        r#"password = "changeme""#,
        r#"token = "xxxxxxxx""#,
        r#"x = var.token == "something" ? var.token : "fallback""#,
        "postgres://postgres:postgres@db ssh://git@host:22/a",
        "AKIAIOSFODNN7EXAMPLE -----BEGIN PRIVATE KEY-----",
    ] {
        assert_eq!(redactor.redact(plain), plain);
    }
}

#[test]
fn a_line_that_is_cut_shows_no_half_of_a_secret() {
    let text = format!("{}top-secret-value{}\nnext", " ".repeat(LONGEST_LINE - 9), " ".repeat(99));
    let shown = streamed(&Redactor::of(["top-secret-value"]), text.as_bytes(), 50_000);
    assert_eq!(shown.trim(), "[The rest of this line is left out: it is longer than 1 MB.]\nnext");
}

#[test]
fn a_line_waits_only_while_a_secret_may_go_on() {
    let (redactor, mut stream) = (Redactor::of(["open sesame now"]), Stream::default());
    assert_eq!(stream.push(&redactor, b"one\nsay open\n"), "one\n");
    assert_eq!(stream.push(&redactor, b"  sesame now.\n"), "say (redacted)\n  (redacted).\n");
}

/// Every way in which output may carry `secret`, with `before` encoded along with it.
fn encodings(secret: &str, before: &str) -> Vec<String> {
    let json = serde_json::to_string(secret).unwrap();
    let base64 = STANDARD.encode(format!("{before}{secret}\n"));
    let rows = base64.as_bytes().chunks(20).map(String::from_utf8_lossy);
    vec![
        secret.into(),
        secret.replace(' ', "\n  "),
        json.replace("${", "$${"),
        json.replace('<', r"\u003c").replace('&', r"\u0026"),
        serde_json::to_string(&json).unwrap(),
        form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        URL_SAFE.encode(format!("{before}{secret}")),
        rows.map(|row| format!("(local-exec): {row}\n")).collect(),
        base64,
    ]
}

const NOISE: &str =
    r#"(\PC|[\n\r\\" ]|password = "|://a:|@|\(redacted\)|-exec\): |open|sesame){0,40}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_encoding_or_split_lets_a_secret_through(
        secret in r#"[A-Z0-9]{8}([A-Z0-9 "\\<&?~é\n]|\$\{){0,90}[A-Z]"#,
        before in "[a-z]{0,2}",
        size in 1..80_usize,
    ) {
        let redactor = Redactor::of([&secret]);
        for encoded in encodings(&secret, &before) {
            let text = format!("… {encoded} …\n");
            let shown = streamed(&redactor, text.as_bytes(), size);
            prop_assert_eq!(&shown, &redactor.redact(&text));
            // Base64 digits at either end also stand for the bytes next to the secret.
            let left = shown.replace(MASK, "").replace("(local-exec):", "");
            prop_assert!(left.matches(char::is_alphanumeric).count() <= 6, "{text} gave {shown}");
            prop_assert!(shown.starts_with("… ") && shown.ends_with(" …\n"), "{shown}");
        }
    }

    #[test]
    fn a_second_pass_changes_nothing(text in NOISE) {
        let mut redactor = Redactor::detecting(vec![Regex::new(r"\d+|act").unwrap()]);
        redactor.learn(["open sesame", "redacted"]);
        let once = redactor.redact(&text);
        prop_assert_eq!(redactor.redact(&once), once);
    }

    #[test]
    fn any_bytes_come_out_the_same_however_they_are_split(
        secret in NOISE,
        text in NOISE,
        junk in any::<Vec<u8>>(),
        size in 1..20_usize,
    ) {
        let mut redactor = Redactor::detecting(Vec::new());
        redactor.learn([&secret, "open sesame"]);
        let bytes = [text.as_bytes(), secret.as_bytes(), &junk].concat();
        let whole = redactor.redact(&String::from_utf8_lossy(&bytes));
        prop_assert_eq!(streamed(&redactor, &bytes, size), whole);
    }
}

#[test]
fn only_added_credentials_are_placed() {
    let patch = format!(
        "diff --git a b.tf a b.tf\n--- a b.tf\n+++ a b.tf\t\n\
         @@ -1 +1 @@\n-password = \"removed-1\"\n+password = var.password\n\
         @@ -7,0 +8,3 @@ locals {{\n+++ not a header\n+token = \"{token}\"\n+db_password = \"added-1\"\n\
         diff --git notes.md notes.md\n--- /dev/null\n+++ notes.md\n\
         @@ -0,0 +1,6 @@\n+password = \"an-example\"\n+{token}\n+{}\n",
        private_key("\n+"),
        token = token(),
    );
    let found = added_literals(&patch);
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (&*it.file, it.line, it.kind))),
        [
            ("a b.tf", 9, Kind::Token),
            ("a b.tf", 10, Kind::Password),
            ("notes.md", 2, Kind::Token),
            ("notes.md", 4, Kind::PrivateKey),
        ]
    );
}

#[test]
fn a_private_key_that_a_provisioner_prints_is_masked_line_by_line() {
    let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj";
    let lines = ["-----BEGIN PRIVATE KEY-----", body, body, "AAAA==", "-----END PRIVATE KEY-----"];
    let (redactor, mut stream) = (Redactor::detecting(Vec::new()), Stream::default());
    let labelled = lines.map(|line| format!("terraform_data.x (local-exec): {line}\n"));
    let mut text = labelled.map(|line| stream.push(&redactor, line.as_bytes())).concat();
    text += &stream.finish(&redactor);
    assert!(!text.contains("MIIE") && !text.contains("AAAA") && text.contains("END"), "{text}");
}
