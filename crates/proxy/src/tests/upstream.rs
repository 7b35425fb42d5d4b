use std::rc::Rc;

use super::rig::{ESTABLISHED, Rig, run};
use crate::{InvalidUpstream, Target, Upstream};

const LOGIN: &str = "Proxy-Authorization: Basic bWU6cEB3\r\n";

fn from_env(variables: &[(&str, &str)]) -> Result<Upstream, InvalidUpstream> {
    Upstream::from_env(|name| {
        variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
    })
}

async fn rig_behind(scheme: &str) -> Rc<Rig> {
    let rig = Rig::start(&["*.test", "127.0.0.1:5432"]).await;
    let url = format!("{scheme}://me:p%40w@proxy.test:3128/");
    rig.policy.upstream.replace(from_env(&[("ALL_PROXY", &url), ("no_proxy", "b.test")]).unwrap());
    rig
}

#[test]
fn variables_choose_the_proxy() {
    let upstream = from_env(&[
        ("http_proxy", ""),
        ("all_proxy", "all.test:1"),
        ("https_proxy", "socks5h://lower.test"),
        ("HTTPS_PROXY", "upper.test:1"),
        ("NO_PROXY", "<local>, .a.test,b.test:22,10.0.0.0/8"),
    ])
    .unwrap();
    for (asked, expected) in [
        ("xa.test:80", Some("all.test:1")),
        ("b.test:443", Some("lower.test:1080")),
        ("11.0.0.1:443", Some("lower.test:1080")),
        ("a.test:443", None),
        ("x.a.test:443", None),
        ("b.test:22", None),
        ("10.1.2.3:443", None),
        ("localhost:443", None),
    ] {
        let proxy = upstream.proxy_for(&Target::from_authority(asked, None).unwrap(), false);
        assert_eq!(proxy.map(|proxy| proxy.at.to_string()).as_deref(), expected, "{asked}");
    }
}

#[test]
fn credentials_are_kept_but_not_shown() {
    let with = |password: &str| {
        from_env(&[("http_proxy", &format!("http://me:{password}@proxy.test"))]).unwrap()
    };
    assert_eq!(format!("{:?}", with("one")), format!("{:?}", with("two")));
    assert_eq!(
        serde_json::from_value::<Upstream>(serde_json::to_value(with("one")).unwrap()).unwrap(),
        with("one")
    );
    let error = from_env(&[("HTTP_PROXY", "ftp://me:secret@proxy.test")]).unwrap_err().to_string();
    assert!(error.starts_with("HTTP_PROXY") && !error.contains("secret"));
}

#[test]
fn an_http_upstream_gets_the_login_and_unresolved_names() {
    run(async {
        let rig = rig_behind("http").await;
        for (answer, passed_on) in [("200 OK", ESTABLISHED), ("407 No", "HTTP/1.1 502 ")] {
            let mut client = rig.tunnel("unknown.test:443").await;
            let mut proxy = rig.server().await;
            proxy
                .expect(format!(
                    "CONNECT unknown.test:443 HTTP/1.1\r\nHost: unknown.test:443\r\n{LOGIN}\r\n"
                ))
                .await;
            proxy.send(format!("HTTP/1.1 {answer}\r\n\r\n")).await;
            client.expect(passed_on).await;
        }
        let _client = rig.client("TRACE http://a.test/x HTTP/1.1\r\nMax-Forwards: 0\r\n\r\n").await;
        let request = format!(
            "TRACE http://a.test/x HTTP/1.1\r\nHost: a.test\r\n{LOGIN}Connection: close\r\n\r\n"
        );
        rig.server().await.expect(request).await;
        assert_eq!(rig.dialled.take(), ["10.0.0.8:3128"; 3]);
    });
}

#[test]
fn a_socks_upstream_gets_a_name_or_the_checked_address() {
    run(async {
        for (scheme, address) in
            [("socks5h", &b"\x03\x06a.test"[..]), ("socks5", &[1, 203, 0, 113, 1])]
        {
            let rig = rig_behind(scheme).await;
            let mut client = rig.tunnel("a.test:22").await;
            let mut proxy = rig.server().await;
            proxy.send(b"\x05\x02\x01\0\x05\0\0\x01\0\0\0\0\0\0banner").await;
            proxy
                .expect([b"\x05\x02\0\x02\x01\x02me\x03p@w\x05\x01\0", address, &[0, 22]].concat())
                .await;
            client.expect(format!("{ESTABLISHED}banner")).await;
        }
    });
}

#[test]
fn an_upstream_opens_nothing_private_and_is_skipped_where_it_should_be() {
    run(async {
        let rig = rig_behind("http").await;
        for asked in ["private.test:443", "mixed.test:443", "10.0.0.8:3128"] {
            rig.tunnel(asked).await.expect("HTTP/1.1 403 ").await;
        }
        for asked in ["b.test:443", "localhost:5432", "loop.test:5432"] {
            rig.tunnel(asked).await.expect(ESTABLISHED).await;
        }
        assert_eq!(rig.dialled.take(), ["203.0.113.2:443", "127.0.0.1:5432", "127.0.0.1:5432"]);
    });
}
