use super::rig::{Rig, run};

#[test]
fn a_client_with_any_password_gets_a_tunnel() {
    run(async {
        let rig = Rig::start(&["a.test"]).await;
        let mut client = rig.client([5, 1, 2]).await;
        client.expect([5, 2]).await;
        client.send(b"\x01\x02me\x02pw").await;
        client.expect([1, 0]).await;
        client.send(b"\x05\x01\0\x03\x06a.test\0\x16hello").await;
        client.expect([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await;
        rig.server().await.expect("hello").await;
        assert_eq!(rig.dialled.take(), ["203.0.113.1:22"]);
    });
}

#[test]
fn each_failure_has_its_code() {
    run(async {
        let rig = Rig::start(&["a.test", "unknown.test"]).await;
        for (request, code) in [
            (&b"\x01\0\x03\x06b.test\0\x16"[..], 2),
            (b"\x01\0\x01\x0a\0\0\x05\0\x50", 2),
            (b"\x01\0\x04\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\0\x50", 2),
            (b"\x01\0\x03\x0cunknown.test\0\x16", 4),
            (b"\x03\0\x03\x06a.test\0\x16", 7),
            (b"\x01\0\x03\x03a;b\0\x16", 8),
        ] {
            rig.client([&[5, 1, 0, 5], request].concat()).await.expect([5, 0, 5, code]).await;
        }
        rig.client([5, 1, 1]).await.expect([5, 0xff]).await;
        assert_eq!(rig.refused(), ["b.test:22", "10.0.0.5", "[::1]:80"]);
        assert!(rig.dialled.take().is_empty());
    });
}
