//! Images made with umoci, and tar streams that no tool would make.

use tar::{EntryType, Header};

use super::sh;
use crate::harness::Host;

/// Makes `layout:busybox` in the host's root, and returns its reference. Its later layers remove `/data/gone` and
/// replace `/opaque`.
pub fn busybox(host: &Host) -> String {
    sh(
        host,
        r#"
        mkdir -p root/{bin,app,data/dir,opaque/sub,root,etc} new
        cp "$(type -P busybox)" root/bin
        for name in $(busybox --list); do [[ -e root/bin/$name ]] || ln -s busybox "root/bin/$name"; done
        echo root:x:0:0::/root:/bin/sh >root/etc/passwd
        echo one >root/app/main; echo hash >root/etc/shadow; chmod 0 root/etc/shadow; chmod 550 root/root
        touch root/data/{gone,kept,dir/inner} root/opaque/{old,sub/old}
        echo unpadded >new/fresh
        ln -s /data root/link
        umoci init --layout layout; umoci new --image layout:busybox
        umoci insert --image layout:busybox root /
        umoci insert --image layout:busybox --whiteout /data/gone
        umoci insert --image layout:busybox --opaque new /opaque
        umoci config --image layout:busybox --config.workingdir /app --config.env FROM_IMAGE=yes --config.env PATH=/bin
        chmod -R a+rX layout
    "#,
    );
    format!("oci:{}/layout:busybox", host.root.display())
}

/// Each member is its type, its name, and its target or its content. Names are written as they are.
pub fn tar_of(members: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (kind, name, rest) in members {
        let (mut header, content) = (Header::new_gnu(), if kind.is_file() { *rest } else { "" });
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        if !kind.is_file() {
            header.set_link_name_literal(rest).unwrap();
        }
        header.set_entry_type(*kind);
        header.set_mode(0o755);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}
