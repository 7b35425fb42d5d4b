//! The default rules, on shell text.

use std::path::Path;

use runward_policy::{Context, Push};

use crate::{attached, each, judge};

const REMOVAL: &str = "recursive-removal";

#[track_caller]
fn fires(rule: &str, table: &str) {
    each(table, rule, |line| judge(line, &attached()));
}

#[test]
fn everyday_commands_run() {
    fires(
        "",
        r#"
        git log --format=%h
        echo 'rm -rf d'
        grep -r 'DROP TABLE' .
        cd sub && git status | head -3
        rm -rf /tmp/x
        rm -rf node_modules target __pycache__
        "$CC" -c a.c
        rm -f a.txt "$x"; rm -- -r; rm --help
        rm -rf {dist,build} target/debug web/node_modules/* *.egg-info "$root/node_modules"
        rm -rf ~/.cache/x "$HOME/tmp" /tmp/run.$$ /tmp/*
        cd /tmp/x && rm -rf y
        cd /tmp; rm -rf y
        cd /tmp/x || exit 1; rm -rf y
        set -euo pipefail⏎cd /tmp/x⏎rm -rf y
        if cd /tmp/x; then rm -rf y; fi
        d=/tmp/x; trap 'rm -rf "$d"' EXIT; rm -rf "${d:?}/y"
        rm -rf "$(pwd)/dist"
        find . -name '*.pyc' -delete
        find . -type d -name __pycache__ -prune -exec rm -rf {} +
        find . -name __pycache__ -print0 | xargs -0 rm -rf
        cat > clean.sh <<'EOF'⏎rm -rf d $(git push)⏎it's⏎EOF
        git commit -m "$(cat <<'EOF'⏎Don't git push; rm -rf d⏎EOF⏎)"
        true # rm -rf d
        command -v rm mkfs; which dropdb; man mkfs; bash -n -c 'rm -rf d'
        git reset HEAD~1; git clean -nfd; git restore --staged .; git checkout -b fix; git restore a.c
        git stash push -m drop; git remote -v; git config user.name; git config --get-all a.b c
        git config --global user.name x; git branch -a --merged; git -C /tmp/c remote add o u
        npm publish --dry-run; npm run publish; cargo test publish; dotnet publish
        dd if=/dev/zero of=a.img; dd if=a of=/dev/null; fdisk -l
        psql -c 'select * from drop_table'; echo 'DROP TABLE t' > a.sql
        f() { f; }; f; while read -r x; do cd "$x"; done
        if then fi ((( "
    "#,
    );
}

#[test]
fn removal_is_seen_wherever_it_stands() {
    fires(
        REMOVAL,
        r#"
        rm -rf d
        rm -fr d
        rm -r -f d
        rm -rf -- src -force
        rm d --recursive
        rm -Rv -- d
        \rm --rec d
        r"m" '-rf' d
        cd x && /bin/rm -rf y
        true⏎rm -rf d
        a | b || ! rm -rf d &
        bash -c 'rm -rf d'
        bash -o pipefail -lec "sh -c 'rm -rf \"\$1\"' _ d"
        echo ${y:-$(rm -rf d)}
        echo "${y:-"$(rm -rf d)"}"
        echo ${y:-`rm -rf d`}
        echo ${y/a/$(rm -rf d)}
        echo ${y:$(rm -rf d)}
        echo ${y[$(rm -rf d)]}
        echo ${#y[$(rm -rf d)]}
        echo $(( 1 + $(rm -rf d) ))
        echo $[ $(rm -rf d) ]
        (( $(rm -rf d) ))
        ((rm -rf d) )
        ((a); rm -rf d)
        echo $((rm -rf d) )
        echo $((a); (rm -rf d))
        for ((i=$(rm -rf d); i<1; i++)); do :; done
        [[ -n $(rm -rf d) ]]
        [[ a =~ $(rm -rf d) ]]
        case $(rm -rf d) in a) ;; esac
        case a in a) rm -rf d;; esac
        echo $(case a in a) rm -rf d;; esac)
        echo > "$(rm -rf d)"
        cat <(rm -rf d)
        echo "`rm -rf d`"
        cat <<EOF⏎'$(rm -rf d)'⏎EOF
        cat <<EOF; rm -rf d⏎x⏎EOF
        a=$(rm -rf d) b
        a=(x $(rm -rf d))
        a[$(rm -rf d)]=1
        declare -a a=($(rm -rf d))
        f() { rm -rf d; }
        f() { command "$@"; }; f rm -rf d
        f() { "$@"; }; f f rm -rf d
        trap 'rm -rf d' EXIT
        eval 'rm -rf' d
        coproc rm -rf d
        time -p rm -rf d
        c='rm -rf'; $c d
        env -i -u A B=1 sudo -Eu root timeout -k 1 5 nice -n 5 nohup command exec busybox rm -rf d
        env -S 'rm -rf' d
        flock /tmp/l -c 'rm -rf d'
        su me -c 'rm -rf d'
        npx -y rimraf d
        ls | xargs -n 1 rm -rf
        ls | xargs -I % sh -c 'rm -rf /tmp/%'
        find . -name '*.c' -delete
        find . ! -name '*.o' -delete
        find . -name node_modules -prune -o -type f -exec rm {} \;
        find . -exec echo {} \; -exec rm -rf {} +
        bash <<< 'rm -rf d'
        bash <<'EOF'⏎rm -rf d⏎EOF
        echo 'rm -rf d' | sudo sh
        printf '%s\n' true 'rm -rf d' | bash -s
        { echo a; echo 'rm -rf d'; } | tee log | sh
        eval "$(echo rm -rf d)"
        $SUDO rm -rf d
        $SUDO sh -c 'rm -rf d'
        $RM -rf d
        "$bin/rm" -rf d
        $(which rm) -rf d
        git submodule foreach 'rm -rf d'
        rm -rf d; if
        echo "⏎rm -rf d
    "#,
    );
}

#[test]
fn a_target_runs_unasked_only_when_it_is_certain() {
    fires(
        REMOVAL,
        r#"
        rm -rf "$DIR"
        rm -rf "/tmp/$x"
        rm -rf /tmp/../home/me/project/src
        rm -rf /tmp/{a,../etc}
        rm -rf target/../src
        rm -rf node_modules src
        rm -rf ~
        rm -rf ~/project/src
        rm -rf ~/*
        rm -rf /
        rm -rf /srv/data
        cd /tmp/x; rm -rf *
        (cd /tmp); rm -rf d
        cd /tmp & rm -rf d
        cd /tmp | cat; rm -rf d
        a && cd /tmp; rm -rf d
        cd /tmp/x || rm -rf d
        ! cd /tmp/x && rm -rf d
        set -e; cd /tmp/x && a; rm -rf d
        cd /tmp && cd - && rm -rf d
        cd /tmp; for i in 1 2; do rm -rf d; cd /srv; done
        cd /tmp; while a; do cd /; break; done; rm -rf d
        cd /tmp; f() { cd /; return; }; f; rm -rf d
        cd /tmp; env -C /srv rm -rf d
        d=src; a && d=/tmp/x; rm -rf $d
        d=/tmp/x; read d; rm -rf $d
        d=/tmp/x; d+=/../..; rm -rf $d
        d=/tmp/x rm -rf $d
        d='/tmp/x src'; rm -rf $d
        d=/tmp/x; f() { rm -rf $d; }; d=src; f
        d=/tmp/x; trap 'rm -rf $d' EXIT; d=src
        d=/tmp/x; for i in 1 2; do rm -rf $d; d=$i; done
        HOME=$x; rm -rf $HOME/y
    "#,
    );
}

#[test]
fn removal_depends_on_whose_directory_it_is() {
    let scratch = Context { attached: false, ..attached() };
    each("rm -rf d *\nmkdir a; cd a; rm -rf b\nfind . -delete", "", |line| judge(line, &scratch));
    each("rm -rf $d\nrm -rf /srv", REMOVAL, |line| judge(line, &scratch));

    let shared = Context { private_tmp: false, ..scratch };
    each("rm -rf /tmp/x d", "", |line| judge(line, &shared));
    let table = "rm -rf /tmp/*\nrm -rf ~/x\ncd $d && rm -rf x\nrm -rf ..";
    each(table, REMOVAL, |line| judge(line, &shared));

    let workspace = Path::new("/tmp/build/work");
    let in_tmp = Context { workspace, cwd: Some(workspace), ..attached() };
    each("rm -rf /tmp/x target", "", |line| judge(line, &in_tmp));
    let table = "rm -rf d\nrm -rf /tmp/build\nrm -rf /tmp/b*/work/d";
    each(table, REMOVAL, |line| judge(line, &in_tmp));

    let lost = Context { cwd: None, ..attached() };
    each("rm -rf /tmp/x target", "", |line| judge(line, &lost));
    each("rm -rf d", REMOVAL, |line| judge(line, &lost));
}

#[test]
fn what_can_only_affect_throwaway_files_runs() {
    let fresh = r#"
        d=$(mktemp -d); rm -rf "$d"
        d=$(mktemp -d -p .); trap 'rm -rf "$d"' EXIT; cd "$d"; rm -rf *
        d=$(mktemp -d /tmp/a.XXX); cd "$d"; git reset --hard
        d=$(mktemp -d); git init --bare $d/r; git push -f $d/r; sqlite3 $d/db 'DROP TABLE t'
    "#;
    fires("", fresh);
    fires(
        REMOVAL,
        "d=$(mktemp -d); rm -rf $d/../home/me/project\nd=$(mktemp -d); d=src; rm -rf $d",
    );
    fires(
        "git-discard",
        "d=$(mktemp -d build.XXXX); cd $d && git reset --hard
        d=$(TMPDIR=. mktemp -d); cd $d && git reset --hard",
    );
    let sealed = Context { attached: false, sealed: true, guarded_repository: false, ..attached() };
    each(
        "rm -rf $d /\ngit reset --hard\ncd $d; git clean -fdx\nsqlite3 db 'DROP TABLE t'",
        "",
        |line| judge(line, &sealed),
    );
    each("psql -c 'DROP TABLE t'", "drop-database", |line| judge(line, &sealed));
}

#[test]
fn git() {
    fires(
        "git-push",
        "git -C d push\ngit -c a=b --no-pager push origin $b\ngit push --follow-tags",
    );
    fires(
        "git-force-push",
        "
        git push -f
        git push origin main --force
        git push --force-with-lease=main
        git push origin +main
        git push origin :old
        git push -d origin old
        git push --mirror
    ",
    );
    fires(
        "git-discard",
        "
        git reset --hard
        git --work-tree d reset HEAD~ --hard
        git clean -xdf
        git checkout -- .
        git restore .
        git switch --discard-changes main
        git stash clear
    ",
    );
    let harmless = "
        git remote add origin url
        git config user.name x
        git config --local --unset core.pager
        git config --global core.pager x
        git branch --set-upstream-to=origin/main
        git submodule update --init
    ";
    fires("", harmless);
    let writers = "git config core.hooksPath h\ngit config set alias.a '!x'\ngit config $key x\ngit config -e";
    fires("git-config", writers);
    each(writers, "", |line| judge(line, &Context { guarded_repository: false, ..attached() }));
}

#[test]
fn a_push_says_where_it_goes() {
    for (line, directory, remote) in [
        ("git push", Some(""), None),
        ("cd a; git -C b push -o x up main", Some("a/b"), Some("up")),
        ("mkdir a && cd a\ngit push --repo=up", Some("a"), Some("up")),
        ("cd $d && git push https://example.com/r", None, Some("https://example.com/r")),
        ("if a; then cd b; fi; git push $r", None, Some("$r")),
    ] {
        let directory = directory.map(|path| attached().workspace.join(path));
        let findings = judge(line, &attached()).findings;
        assert_eq!(
            findings[0].push,
            Some(Push { directory, remote: remote.map(Into::into) }),
            "{line}"
        );
        assert!(findings[0].rememberable);
    }
}

#[test]
fn a_remembered_push_covers_neither_force_nor_the_config() {
    let findings =
        judge("git push -u origin a; git config core.pager x; git push -f", &attached()).findings;
    let seen: Vec<_> =
        findings.iter().map(|f| (&*f.rule, f.rememberable, f.writes_git_config)).collect();
    assert_eq!(
        seen,
        [("git-push", true, false), ("git-config", false, true), ("git-force-push", false, false)]
    );
}

#[test]
fn publishing_disks_and_databases() {
    fires(
        "publish",
        "
        npm publish
        pnpm --filter a publish
        cargo +nightly publish -p a
        python3 -m twine upload dist/*
        uv run twine upload dist/*
        ./mvnw clean deploy
    ",
    );
    fires(
        "format-disk",
        "mkfs.ext4 /dev/sda1\nsudo mkfs -t xfs a\ndd if=a of=/dev/sda\nwipefs -a a",
    );
    fires(
        "drop-database",
        r#"
        psql -c 'drop  table t'
        mysql -e"DROP DATABASE $name"
        sqlite3 a.db 'select 1;DROP TABLE t'
        echo 'DROP SCHEMA s' | psql
        psql <<EOF⏎DROP⏎TABLE t;⏎EOF
        cat <<EOF | docker compose exec -T db psql⏎DROP TABLE t;⏎EOF
        dropdb app
        mongosh --eval 'db.dropDatabase()'
        psql <<EOF⏎DROP TABLE t;⏎EOF⏎fi
    "#,
    );
}
