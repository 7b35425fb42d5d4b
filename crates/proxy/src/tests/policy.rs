use super::rig::{ESTABLISHED, Rig, run};

#[test]
fn an_unlisted_name_is_refused_unresolved_until_it_is_allowed() {
    run(async {
        let rig = Rig::start(&["b.test"]).await;
        let mut client = rig.tunnel("a.test:443").await;
        client.expect("HTTP/1.1 403 ").await;
        assert_eq!(rig.policy.refused.take(), [(client.0.local_addr().unwrap(), "a.test".into())]);
        assert!(client.rest().await.ends_with("`runward allow a.test`\n"));
        assert!(rig.resolved.take().is_empty() && rig.dialled.take().is_empty());

        rig.allow("a.test");
        rig.tunnel("a.test:443").await.expect(ESTABLISHED).await;
        assert_eq!(rig.resolved.take(), ["a.test"]);
        assert_eq!(rig.dialled.take(), ["203.0.113.1:443"]);
    });
}

#[test]
fn a_private_address_must_be_listed_itself() {
    run(async {
        let rig = Rig::start(&["*.test"]).await;
        for (asked, blocked) in [
            ("private.test:443", "10.0.0.5"),
            ("loop.test:443", "127.0.0.1:443"),
            ("own.test:22", "203.0.113.99:22"),
        ] {
            rig.tunnel(asked).await.expect("HTTP/1.1 403 ").await;
            assert_eq!(rig.refused(), [blocked]);
            assert!(rig.dialled.take().is_empty());
            rig.allow(blocked);
            rig.tunnel(asked).await.expect(ESTABLISHED).await;
            assert!(rig.dialled.take()[0].starts_with(blocked));
        }
    });
}

#[test]
fn only_the_addresses_that_passed_are_dialled() {
    run(async {
        let rig = Rig::start(&["mixed.test"]).await;
        rig.tunnel("mixed.test:443").await.expect(ESTABLISHED).await;
        assert_eq!(rig.dialled.take(), ["203.0.113.1:443"]);
    });
}

#[test]
fn silent_and_closed_addresses_are_passed_over() {
    run(async {
        let rig = Rig::start(&["flaky.test"]).await;
        rig.tunnel("flaky.test:443").await.expect(ESTABLISHED).await;
        assert_eq!(rig.dialled.take().len(), 3);
    });
}

#[test]
fn an_unreachable_host_is_not_a_refusal() {
    run(async {
        let rig = Rig::start(&["unknown.test", "203.0.113.41"]).await;
        rig.tunnel("unknown.test:443").await.expect("HTTP/1.1 502 ").await;
        rig.tunnel("203.0.113.41:443").await.expect("HTTP/1.1 502 ").await;
        assert!(rig.refused().is_empty());
    });
}
