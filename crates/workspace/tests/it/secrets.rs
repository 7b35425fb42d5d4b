//! Secrets are never shown, and never lost by writing their markers back.

use crate::site::{KEY, Site, TOKEN};

fn site() -> Site {
    Site::new(&[("f", &format!("token={TOKEN}\nkey={KEY}\nport=1\n"))])
}

#[test]
fn no_cut_shows_part_of_a_secret() {
    let site = site();
    let whole = "token=[secret:TOKEN]\nkey=[secret:KEY]\nport=1\n";
    for max in 0..100 {
        let reply = site.read("f", None, max).unwrap();
        assert!(
            whole.starts_with(&reply.content) && (reply.truncated || reply.content == whole),
            "{reply:?}"
        );
    }
    let lines = [2, 3, 4, 5].map(|line| site.read("f", Some([line, line]), 100).unwrap().content);
    assert_eq!(lines, ["key=[secret:KEY]", "[secret:KEY]", "[secret:KEY]\n", "port=1\n"]);
}

#[test]
fn a_marker_is_not_written() {
    let site = site();
    let before = site.text("f");
    let mut upload = site.workspace.upload("f").unwrap();
    b"x [secret:TOKEN] y".chunks(3).for_each(|piece| upload.write(piece).unwrap());
    let errors = [
        upload.finish().unwrap_err(),
        site.write("f", &site.read("f", None, 100).unwrap().content).unwrap_err(),
        site.replace("f", "port=1", "[secret:TOKEN]").unwrap_err(),
        site.patch("*** Add File: g\n+[secret:TOKEN]\n").unwrap_err(),
    ];
    errors.iter().for_each(|error| assert!(error.message.contains("[secret:TOKEN]"), "{error}"));
    assert_eq!((site.text("f"), site.names().len()), (before, 1));

    site.put("doc", "It shows as [secret:TOKEN].\n");
    site.write("doc", "It appears as [secret:TOKEN] or [secret:OTHER].\n").unwrap();
}

#[test]
fn markers_in_context_match_the_real_values() {
    let site = site();
    let files = site
        .patch_file("f", "@@\n token=[secret:TOKEN]\n key=[secret:KEY]\n-port=1\n+port=2\n")
        .unwrap();
    assert_eq!(site.text("f"), format!("token={TOKEN}\nkey={KEY}\nport=2\n"));
    let conflict = site.replace("f", "token=x\nkey=y\nz", "").unwrap_err().message;
    let removed = site.replace("f", "token=[secret:TOKEN]\n", "").unwrap();
    assert_eq!(site.text("f"), format!("key={KEY}\nport=2\n"));
    for shown in [&files[0].diff, &conflict, &removed[0].diff] {
        assert!(
            shown.contains("[secret:KEY]")
                && !shown.contains(TOKEN)
                && !shown.contains("of the key"),
            "{shown}"
        );
    }
}
