use crate::address::is_private;
use crate::{HostRule, Target};

fn rule(text: &str) -> HostRule {
    text.parse().unwrap()
}

fn target(text: &str) -> Target {
    Target::from_authority(text, None).unwrap()
}

#[test]
fn rules_are_normalised_and_stored_as_strings() {
    for (written, normal) in [
        ("Packages.Example.COM.", "packages.example.com"),
        ("*.Example.org.:8443", "*.example.org:8443"),
        ("[0::1]:80", "[::1]:80"),
        ("fd00::5", "[fd00::5]"),
        ("[::ffff:10.0.0.5]", "10.0.0.5"),
    ] {
        let json = serde_json::to_value(rule(written)).unwrap();
        assert_eq!(json, normal);
        assert_eq!(serde_json::from_value::<HostRule>(json).unwrap(), rule(written));
    }
}

#[test]
fn a_bad_rule_is_shown_the_right_form() {
    let error = |text: &str| text.parse::<HostRule>().unwrap_err().to_string();
    assert_eq!(error("https://me:secret@a.test:8443/x"), "a URL is not a host: write a.test:8443");
    for text in ["localhost", "127.0.0.2", "::1", "0.0.0.0", "[::ffff:127.0.0.1]"] {
        assert!(error(text).contains("needs a port"), "{text}");
    }
    for text in [
        "",
        "*",
        "*:80",
        "a.*.test",
        "*.10.0.0.5",
        "*.localhost",
        "a:0",
        "a:65536",
        "a:",
        "010.0.0.1",
        "a/b",
    ] {
        assert!(error(text).contains("*.example.org"), "{text}");
    }
}

#[test]
fn rules_match_what_they_name_and_no_more() {
    for (listed, asked, expected) in [
        ("a.test", "A.test.:22", true),
        ("a.test", "x.a.test:443", false),
        ("a.test:443", "a.test:80", false),
        ("*.a.test", "x.y.a.test:443", true),
        ("*.a.test", "a.test:443", false),
        ("*.a.test", "xa.test:443", false),
        ("localhost:5432", "[::1]:5432", true),
        ("localhost:5432", "127.0.0.2:5432", false),
        ("127.0.0.1:5432", "localhost:5432", true),
        ("127.0.0.1:5432", "127.0.0.1:5433", false),
    ] {
        assert_eq!(rule(listed).matches(&target(asked)), expected, "{listed} {asked}");
    }
}

#[test]
fn loopback_rules_give_their_addresses() {
    let both = ["127.0.0.1:5432", "[::1]:5432"].map(|address| address.parse().unwrap());
    assert_eq!(rule("localhost:5432").loopback().unwrap(), both);
    assert_eq!(rule("[::1]:5432").loopback().unwrap(), both[1..]);
    assert_eq!(rule("10.0.0.5:5432").loopback(), None);
}

#[test]
fn a_target_suggests_a_rule_that_opens_it() {
    for (asked, suggested) in [
        ("a.test:443", "a.test"),
        ("a.test:22", "a.test:22"),
        ("localhost:80", "localhost:80"),
        ("0:80", "0.0.0.0:80"),
        ("0x7f.1:80", "127.0.0.1:80"),
        ("2130706433:80", "127.0.0.1:80"),
        ("012.0.5:80", "10.0.0.5"),
        ("[fd00::5]:443", "[fd00::5]"),
    ] {
        assert_eq!(target(asked).rule().to_string(), suggested);
        assert!(rule(suggested).matches(&target(asked)));
    }
    assert_eq!(rule("[::1]:80").shell_word(), "'[::1]:80'");
}

#[test]
fn a_target_is_only_ever_a_host() {
    let long = "a.".repeat(127) + "a";
    for host in [
        "",
        "a;b",
        "$(a)",
        "a b",
        "a\n",
        "a\0.b",
        "--always",
        "a..b",
        "é.test",
        "1.2.3.256",
        "1.2.3.4.5",
        &long,
    ] {
        assert_eq!(Target::new(host, 80), None, "{host:?}");
    }
}

#[test]
fn private_addresses_are_known_in_every_form() {
    let own = ["203.0.113.99".parse().unwrap()];
    let private = "0.0.0.0 127.9.9.9 10.0.0.1 172.31.0.1 192.168.0.1 169.254.0.1 100.64.0.0 100.127.255.255 224.0.0.1 \
        255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 \
        2002:c0a8:1::1 2001::1 203.0.113.99 64:ff9b::203.0.113.99";
    let public =
        "203.0.113.1 172.32.0.1 100.128.0.0 2001:db8::1 64:ff9b::203.0.113.1 2002:cb00:7101::1";
    for (addresses, expected) in [(private, true), (public, false)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_private(address.parse().unwrap(), &own), expected, "{address}");
        }
    }
}
