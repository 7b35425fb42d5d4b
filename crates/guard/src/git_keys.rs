//! Which of git's settings can make it run a program, or send the owner's credentials or files somewhere else.

/// Every key in these sections is risky, apart from the ones that are listed. Names are in lower case.
#[rustfmt::skip]
const RISKY_SECTIONS: [(&str, &str); 28] = [
    ("browser", ""),
    ("core", "abbrev attributesfile autocrlf bare bigfilethreshold checkstat commentchar commitgraph compression eol \
              excludesfile filemode fscache hidedotfiles ignorecase ignorestat logallrefupdates longpaths \
              multipackindex precomposeunicode preloadindex quotepath repositoryformatversion safecrlf \
              sharedrepository sparsecheckout sparsecheckoutcone splitindex symlinks trustctime untrackedcache \
              whitespace"),
    ("credential", "usehttppath username"),
    ("diff", "algorithm binary colormoved colormovedws context ignoresubmodules indentheuristic mnemonicprefix noprefix \
              renamelimit renames submodule wordregex wserrorhighlight xfuncname"),
    ("difftool", "prompt"),
    ("filter", "required"),
    ("gpg", "format"),
    ("guitool", ""),
    ("help", ""),
    ("hook", ""),
    ("http", "lowspeedlimit lowspeedtime postbuffer version"),
    ("imap", ""),
    ("include", ""),
    ("includeif", ""),
    ("instaweb", ""),
    ("man", ""),
    ("merge", "autostash conflictstyle defaulttoupstream directoryrenames ff log name renamelimit renames renormalize \
               stat verbosity"),
    ("mergetool", "keepbackup prompt"),
    ("pager", ""),
    ("protocol", "version"),
    ("remote", "fetch followremotehead gh-resolved mirror partialclonefilter promisor prune prunetags push pushdefault \
                pushurl skipdefaultupdate skipfetchall tagopt url"),
    ("safe", ""),
    ("sendemail", ""),
    ("ssh", ""),
    ("tar", "umask"),
    ("tig", ""),
    ("uploadpack", "allowanysha1inwant allowfilter allowreachablesha1inwant"),
    ("web", ""),
];

/// In any other section, git's and its add-ons' keys that name a program end in one of these.
#[rustfmt::skip]
const PROGRAM_ENDINGS: [&str; 17] = [
    "args", "browser", "clean", "cmd", "command", "difffilter", "driver", "editor", "exec", "helper", "hook", "pager",
    "path", "program", "smudge", "templatedir", "transferagent",
];

/// What `git lfs install` writes.
const LFS_FILTERS: [&str; 3] =
    ["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];

/// `key` is `section.name` or `section.subsection.name`.
pub fn is_risky(key: &str, value: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let (Some((section, _)), Some((_, name))) = (key.split_once('.'), key.rsplit_once('.')) else {
        return true;
    };
    // `helper::address` starts `git-remote-helper`, and `ext::` any program.
    let names_helper = |url: &str| {
        url.split_once("::").is_some_and(|(before, _)| !before.contains(['/', '[', ':', '@']))
    };
    let is_plain_word =
        |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    match (section, name) {
        (
            "remote" | "submodule" | "branch",
            "url" | "pushurl" | "remote" | "pushremote" | "pushdefault",
        ) => names_helper(value),
        ("url", _) => names_helper(&key["url.".len()..]),
        ("submodule", "update") => value.starts_with('!'),
        ("submodule", "path") => false,
        // Options can name programs, as in `rebase -x`.
        ("alias", _) => !is_plain_word(value),
        ("core", "fsmonitor") | ("pager", _) => !matches!(value, "false" | "true"),
        ("filter", _) if key.starts_with("filter.lfs.") && LFS_FILTERS.contains(&value) => false,
        _ => match RISKY_SECTIONS.iter().find(|(known, _)| *known == section) {
            Some((_, harmless)) => !harmless.split(' ').any(|known| known == name),
            None => PROGRAM_ENDINGS.iter().any(|ending| name.ends_with(ending)),
        },
    }
}

#[cfg(test)]
mod tests {
    fn assert_all(settings: &str, expected: bool) {
        for (key, value) in settings.lines().filter_map(|line| line.trim().split_once('=')) {
            assert_eq!(super::is_risky(key, value), expected, "{key}={value}");
        }
    }

    #[test]
    fn what_names_a_program_is_risky() {
        let settings = "core.fsmonitor=./x
            Core.HooksPath=h
            core.sshCommand=x
            core.worktree=/home
            core.aKeyOfTheFuture=x
            alias.st=!sh x
            alias.r=rebase -x x
            diff.a.textconv=x
            diff.external=x
            merge.a.driver=x
            filter.lfs.smudge=x
            credential.https://example.com.helper=x
            remote.origin.uploadpack=x
            remote.origin.url=ext::sh -c x
            url.ext::sh.insteadOf=https:
            submodule.a.update=!x
            includeIf.onbranch:main.path=x
            pager.log=x
            sequence.editor=x
            interactive.diffFilter=x
            trailer.a.cmd=x
            gc.recentObjectsHook=x
            lfs.customtransfer.a.path=x
            http.proxy=example.com";
        assert_all(settings, true);
    }

    #[test]
    fn what_ordinary_git_commands_write_is_harmless() {
        let settings = "user.name=A
            branch.a/b.c.remote=origin
            branch.main.merge=refs/heads/main
            remote.origin.url=ssh://git@[::1]/a.git
            remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*
            submodule.a.url=../a
            submodule.a.active=true
            core.sparseCheckout=true
            extensions.worktreeConfig=true
            filter.lfs.clean=git-lfs clean -- %f
            lfs.repositoryformatversion=0
            pull.rebase=true
            commit.gpgsign=false
            alias.co=checkout
            gitflow.prefix.feature=feature/";
        assert_all(settings, false);
    }
}
