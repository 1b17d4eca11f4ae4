//! Wrong settings name the flag to change.

use tokio::net::TcpSocket;

use super::{all_three, forges};
use crate::forge::ForgeError;

#[test]
fn each_mistake_names_its_flag() {
    let gitea = "--gitea-token t --gitea-webhook-secret s";
    for (flags, expected) in [
        ("", "no forge is configured"),
        ("--gh-token '' --gitlab-user ''", "no forge is configured"),
        ("--gh-token t", "--gh-webhook-secret is missing"),
        ("--gh-token t --gh-webhook-secret ' '", "--gh-webhook-secret is missing or empty"),
        ("--gh-token 'a hunter2' --gh-webhook-secret s", "--gh-token holds a space"),
        ("--gh-user u", "set --gh-token"),
        ("--gh-webhook-secret s", "set --gh-token"),
        ("--gh-app-id 1", "set --gh-app-key-file"),
        ("--gh-app-id 1 --gh-token t", "keep either --gh-token"),
        ("--gh-app-id 1 --gh-app-key '-----BEGIN hunter2'", "--gh-app-key is not an RSA"),
        ("--gh-token t --gh-webhook-secret s --gh-hostname ssh://h", "--gh-hostname must"),
        ("--gitlab-user u", "set --gitlab-token"),
        ("--gitlab-token t", "--gitlab-webhook-secret is missing"),
        ("--gitlab-token t --gitlab-webhook-signing-token hunter2", "signing-token is not whsec_"),
        ("--gitlab-token t --gitlab-webhook-signing-token whsec_", "signing-token is not whsec_"),
        ("--gitea-user u", "set --gitea-token"),
        (gitea, "set --gitea-base-url"),
        ("--gitea-token t --gitea-base-url h", "--gitea-webhook-secret is missing"),
        (
            &format!(
                "{gitea} --gitea-base-url https://h/tea \
                 --gitlab-token t --gitlab-webhook-secret s --gitlab-hostname H"
            ),
            "two forges are configured at h",
        ),
    ] {
        let message = format!("{:#}", forges(flags).err().expect(flags));
        assert!(message.contains(expected) && !message.contains("hunter2"), "{flags}: {message}");
    }
}

#[test]
fn several_forges_are_told_apart_by_host() {
    let forges = all_three();
    let head_ref = |host: &str| {
        forges.at(&host.parse().unwrap()).map(|forge| forge.head_ref(crate::model::MrNumber(1)))
    };
    assert_eq!(forges.iter().count(), 3);
    assert_eq!(head_ref("lab.test").unwrap(), "refs/merge-requests/1/head");
    assert_eq!(head_ref("hub.test").unwrap(), "refs/pull/1/head");
    assert!(head_ref("other.test").is_err());
}

#[tokio::test]
async fn an_unreachable_forge_names_the_host_the_cause_and_the_flag() {
    // Bound but not listening, so the port is ours and refuses connections.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let host = socket.local_addr().unwrap().to_string();
    for (forge, flag) in
        [("gh", "--gh-hostname"), ("gitlab", "--gitlab-hostname"), ("gitea", "--gitea-base-url")]
    {
        let flags =
            format!("--{forge}-token hunter2 --{forge}-webhook-secret s {flag} http://{host}");
        let forges = forges(&flags).unwrap();
        let error = forges.iter().next().unwrap().login().await.unwrap_err();
        let ForgeError::Unavailable(message) = error else { panic!("{error:?}") };
        assert!([&host, "refused", flag].iter().all(|part| message.contains(part)), "{message}");
        assert!(!message.contains("hunter2"));
    }
}
