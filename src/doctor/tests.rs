use jiff::civil::date;

use super::access;
use super::finding::Level::{self, Failure, Ok, Unchecked, Warning};
use super::finding::{Finding, Report, Uses};
use super::mend::{Remedy, remedy};
use super::statuses::{self, Posted};
use super::webhook::Expected;
use crate::forge::admin::*;

const OURS: &str = "https://bot.test/events";
const PLAIN: Uses = Uses { automerge: false, queue: Some(false) };

/// Whatever is not fine says what to do.
fn levels(findings: &[Finding]) -> Vec<Level> {
    assert!(findings.iter().all(|it| it.fix.is_some() == (it.level != Ok)), "{findings:?}");
    findings.iter().map(|finding| finding.level).collect()
}

fn hook(owner: Owner, url: &str) -> Hook {
    Hook {
        id: 1,
        owner,
        url: url.into(),
        is_active: true,
        has_secret: None,
        filters_branches: false,
        events: Vec::new(),
        missing: Vec::new(),
    }
}

fn group() -> Owner {
    Owner::Group("acme".into())
}

#[test]
fn a_login_must_be_the_named_one_and_not_about_to_expire() {
    let today = date(2030, 1, 1);
    for (assumed, expires, level) in [
        ("Bot", None, Ok),
        ("other", None, Failure),
        ("bot", Some(date(2030, 1, 15)), Warning),
        ("bot", Some(date(2030, 1, 16)), Ok),
    ] {
        let identity = Identity { login: "bot".into(), flag: "--user", expires };
        assert_eq!(levels(&[access::login(&identity, assumed, today)]), [level], "{expires:?}");
    }
}

#[test]
fn a_missing_right_fails_only_where_it_is_known_to_matter() {
    for (need, is_held, uses, expected) in [
        (Need::Always, Some(true), PLAIN, &[Ok][..]),
        (Need::Always, Some(false), PLAIN, &[Failure]),
        (Need::Always, None, PLAIN, &[Unchecked]),
        (Need::Teams, Some(false), PLAIN, &[Warning]),
        (Need::Automerge, Some(false), PLAIN, &[Warning]),
        (Need::Automerge, Some(false), Uses { automerge: true, ..PLAIN }, &[Failure]),
        (Need::MergeQueue, Some(false), PLAIN, &[]),
        (Need::MergeQueue, Some(false), Uses { queue: None, ..PLAIN }, &[Warning]),
        (Need::MergeQueue, Some(false), Uses { queue: Some(true), ..PLAIN }, &[Failure]),
    ] {
        let right = Right { name: "it".into(), need, is_held, fix: "grant it".into() };
        assert_eq!(levels(&access::rights(&[right], uses)), expected, "{need:?} {is_held:?}");
    }
}

#[test]
fn the_branch_waits_for_our_statuses_and_for_no_orphan() {
    let list = |text: &str| text.split_whitespace().map(String::from).collect();
    let (names, globs) = (|it| Required::Names(list(it)), |it| Required::Globs(list(it)));
    let posted = |prefix, has_policy_check, has_company| Posted {
        prefix,
        has_policy_check,
        has_company,
        is_silenced: false,
    };
    let usual = || posted("mangrove", false, false);
    let old = "atlantis/plan atlantis/apply atlantis/policy_check";
    for (required, posted, expected) in [
        (names("ci Mangrove/Plan mangrove/apply"), usual(), &[Ok][..]),
        (names("mangrove/plan"), usual(), &[Warning]),
        (names("mangrove/*"), usual(), &[Warning, Failure]),
        (globs("mangrove/*"), usual(), &[Ok]),
        (globs("* atlantis/*"), usual(), &[Ok, Failure]),
        (Required::Everything, usual(), &[Ok]),
        (globs("mangrove/*"), Posted { is_silenced: true, ..usual() }, &[Ok, Warning]),
        (names(old), usual(), &[Warning, Failure]),
        (names(old), posted("mangrove", false, true), &[Warning, Warning]),
        (names(old), posted("atlantis", true, false), &[Ok]),
        (names(old), posted("atlantis", false, false), &[Ok, Failure]),
    ] {
        let rules = MergeRules { branch: "main".into(), required, has_queue: None, place: "there" };
        let findings = statuses::judge(&rules, &posted);
        assert_eq!(levels(&findings), expected, "{findings:?}");
    }
}

#[test]
fn the_soundest_webhook_to_the_server_is_judged_and_only_our_own_is_mended() {
    let url = OURS.parse().unwrap();
    let expected = Expected { url: Some(&url), uses: PLAIN, setup: "setup".into() };
    let own = || hook(Owner::Repository, OURS);
    let off = |hook| Hook { is_active: false, ..hook };
    let missing = vec![Trigger::always("push", "Push")];
    for (seen, hidden, judged, mended) in [
        (vec![own()], vec![group()], &[Ok][..], "update"),
        (
            vec![hook(Owner::Repository, "https://a:b@BOT.test:443/events?c")],
            vec![],
            &[Ok],
            "update",
        ),
        (vec![off(own()), hook(group(), OURS)], vec![], &[Ok], "update"),
        (vec![hook(group(), OURS)], vec![], &[Ok], "leave"),
        (vec![off(hook(group(), OURS))], vec![], &[Failure], "create"),
        (vec![Hook { has_secret: Some(false), missing, ..own() }], vec![], &[Failure; 2], "update"),
        (vec![Hook { filters_branches: true, ..own() }], vec![], &[Warning], "update"),
        (vec![hook(Owner::Repository, "https://old.test/events")], vec![], &[Failure], "create"),
        (vec![], vec![group()], &[Failure], "create"),
        (vec![], vec![Owner::Repository], &[Unchecked], "create"),
        (vec![hook(Owner::App, "")], vec![Owner::Repository], &[Failure], "refuse"),
    ] {
        let hooks = Hooks { seen, hidden };
        let findings = expected.judge(&hooks);
        let remedy = match remedy(&expected, &hooks) {
            Remedy::Create => "create",
            Remedy::Update(_) => "update",
            Remedy::Refuse => "refuse",
            Remedy::Leave => "leave",
        };
        assert_eq!((&levels(&findings)[..], remedy), (judged, mended), "{findings:?}");
    }

    let hooks = Hooks { seen: vec![own()], hidden: Vec::new() };
    assert_eq!(levels(&Expected { url: None, ..expected }.judge(&hooks)), [Unchecked]);
}

#[test]
fn only_an_accepted_delivery_proves_a_webhook() {
    use Delivery::*;
    let expected = Expected { url: None, uses: PLAIN, setup: "setup".into() };
    let all = [Answered(202), Answered(302), Answered(401), Unanswered, NoneLately, Untold];
    assert_eq!(
        levels(&all.map(|delivery| expected.delivery(delivery))),
        [Ok, Failure, Failure, Failure, Unchecked, Unchecked]
    );
}

#[test]
fn no_secret_is_printed_be_it_ours_or_in_another_webhooks_address() {
    let url = "https://me:hunter2@bot.test/events".parse().unwrap();
    let expected = Expected { url: Some(&url), uses: PLAIN, setup: "setup".into() };
    let others = ["https://chat.test/hunter2", "https://a:hunter2@old.test/events?t=hunter2"];
    let seen = others.map(|url| hook(Owner::Repository, url)).into();
    let mut findings = expected.judge(&Hooks { seen, hidden: Vec::new() });
    findings.push(Finding::failed("Login", "\u{1b}[2J our-own-secret"));
    let text = Report::new(&["our-own-secret".into()]).section("acme/infra", &findings);
    assert!(text.contains("https://old.test/events"), "{text}");
    assert!(!["hunter2", "our-own", "\u{1b}"].iter().any(|it| text.contains(it)), "{text}");
}
