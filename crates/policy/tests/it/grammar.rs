//! Bash's less common forms. In each line, `X` stands where a command runs.

use runward_policy::{Policy, Subject};

use crate::{attached, each, judge};

#[test]
fn rare_forms_are_parsed_and_not_skimmed() {
    let strict: Policy = toml::from_str(
        "strict = true
        rules = [
            { command = ['ls'], decision = 'allow' },
            { command = ['let'], decision = 'allow' },
            { command = ['time'], decision = 'allow' },
            { command = ['declare'], decision = 'allow' },
        ]",
    )
    .unwrap();
    let table = r#"
        coproc X
        coproc name { X; }
        coproc name ( X )
        coproc while X; do ls; done
        select a in b; do X; done
        select a in $(X); { ls; }
        time -p -- X
        time -f %e X
        ls | time X
        time⏎X
        ! ; !(X)
        function f ( X )
        function a::b-c() { X; }
        $name() { X; }
        case a in @(a|b)) ls;& c) ls;;& (esac) X; esac
        ls |& X
        {fd}>/dev/null {fds[1]}<&- X
        for ((;;)) { X; }
        {\⏎ X; }
        ls "$\⏎(X)"
        a\⏎b\⏎=1 X
        ls &\⏎& X
        i\⏎f X; th\⏎en ls; fi
        ls <\⏎(X)
        ls <<"E\⏎F"⏎text⏎EF⏎X
        ls ${a:-<(X)}
        ls ${a~$(X)}
        ls ${a['$(X)']}
        ls $(( $(X) + (1<(2)) ))
        ls ${a@}; f() { X; }
        [[ -N a && b =~ <(X) ]]
        let a=(1+2); X
        a=(1)#; X
        declare a[ ; X; ls ]=1
        ls <<$'E'⏎text⏎E⏎X
        ls <<"E\"F"⏎text⏎E"F⏎X
        ls <<EF⏎E\⏎F⏎X
        ls <<A <(ls⏎)⏎text⏎A⏎X
    "#;
    each(table, "git-push", |line| {
        strict.judge(Subject::Shell(&line.replace('X', "git push")), &attached())
    });
}

#[test]
fn errors_and_ambiguities_hide_nothing() {
    let table = r#"
        c='X'⏎$c⏎fi
        c='X'; $c `if`
        c='X'; a | time ($c)
        c='X'; cat <<E⏎$($c) $(if)⏎E
        echo $(( '$(c='X'; $c)' ))
        a[ X
        cat <<'E⏎X
        echo ${a[}⏎X⏎echo ]}
        echo "${a:-'"'}"; X; echo "${a:-'"'}"
        sh -c "echo \"\${a:-'}\"; X; echo \"\${a:-'}\""
        sh <<E⏎echo ${a:-<(X)}⏎E
        sh {fd}<<<'X' <&$fd
    "#;
    each(table, "git-push", |line| judge(&line.replace('X', "git push"), &attached()));
}
