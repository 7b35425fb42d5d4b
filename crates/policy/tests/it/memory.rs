//! Judging takes under 30 times the text's size in memory, and still finds what follows the bulk.

use runward_policy::{Policy, Subject};

use crate::allocator::measure;
use crate::{attached, rules};

const FACTOR: usize = 30;
/// Shorter text may use as much as text of this size, so this is the hardest size.
const SIZE: usize = 256 << 10;

/// What is wrong with the judgement of `subject`, which must contain a push.
fn fault(subject: Subject<'_>, size: usize) -> Option<String> {
    let (verdict, usage) = measure(|| Policy::default().judge(subject, &attached()));
    if usage.peak >= FACTOR * size.max(SIZE) {
        return Some(format!("{} bytes for {size}", usage.peak));
    }
    (!rules(&verdict).contains("git-push")).then(|| "the push went unseen".into())
}

/// In each line of `table`, ⏎ is a newline, and what is between « and » is repeated to fill [`SIZE`].
#[track_caller]
fn within_the_bound(table: &str, fault: impl Fn(&str) -> Option<String>) {
    let fill = |line: &str| {
        let share = SIZE / line.matches('«').count().max(1);
        let pieces = line.split(['«', '»']).enumerate();
        let times =
            |index: usize, piece: &str| if index % 2 == 1 { share / piece.len() } else { 1 };
        pieces.map(|(index, piece)| piece.repeat(times(index, piece))).collect::<String>()
    };
    let faults: Vec<_> = (table.lines().map(str::trim).filter(|line| !line.is_empty()))
        .filter_map(|line| Some(format!("{line:.80}: {}", fault(&fill(&line.replace('⏎', "\n")))?)))
        .collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[track_caller]
fn shell(table: &str) {
    within_the_bound(table, |text| fault(Subject::Shell(&format!("{text}\ngit push")), text.len()));
}

#[test]
fn half_a_million_words() {
    let text = format!("echo {}", "a ".repeat(500_000));
    let (verdict, usage) = measure(|| crate::judge(&text, &attached()));
    assert_eq!(rules(&verdict), "");
    assert!(usage.peak < FACTOR * text.len(), "{} bytes", usage.peak);
}

#[test]
fn many_commands() {
    shell(
        "
        «a;»
        { «a;» }
        «a|»a
        «a&&»a
        «f(){ a;};»
        case a in «a);;» esac
        [[ «a&&»a ]]
        «a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a $(»
        ",
    );
}

#[test]
fn many_words_and_parts() {
    shell(
        r#"
        rm -rf «a »
        echo «''a»
        echo "«$a»"
        echo «`a`»
        «a= »
        a=(«a »)
        a «>a»
        a «<<a»⏎«a⏎»
        rm -rf «/tmp/{a,b}{a,b} »
        cat <<E | sh⏎«a »⏎E
        cat <<E⏎«$a⏎»E
        find «a » -name aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.o
        "#,
    );
}

#[test]
fn text_that_is_copied_at_each_level() {
    let documents: String = (0..30).map(|level| format!("a <<E{level}⏎$(")).collect();
    let ends: String = (0..30).rev().map(|level| format!("⏎)⏎E{level}")).collect();
    shell(&format!("{documents}«a»{ends}"));
    for wrapper in ["eval ", "xargs ", "pwsh -c ", "cmd /c "] {
        shell(&format!("{0}«a»\n{0}{1}", wrapper.repeat(40), "a ".repeat(4000)));
    }
}

#[test]
fn short_text_that_expands() {
    let (words, long) = ("a ".repeat(2000), "a".repeat(4000));
    let remotes: String = (0..4000).map(|n| format!("git remote add r{n} u;")).collect();
    let copies: String = (0..60).map(|n| format!("v{n}=$a;")).collect();
    shell(&format!(
        "
        a='{words}'; echo {many}
        a={long}; echo {many}
        a={long}; {{ {echoes} }}
        a={long}; {traps}
        a={long}; {subshells}a{closers}
        printf {long}%s {words}
        f() {{ f2 $@ $@ $@ $@; }}; f2() {{ a {arguments}; }}; f {words}
        find {words} -exec a {markers} +
        cd /{long} || exit; {remotes}
        ",
        many = "$a".repeat(2000),
        echoes = "echo $a;".repeat(2000),
        traps = "trap $a 0;".repeat(2000),
        subshells = format!("( {copies}").repeat(40),
        closers = " )".repeat(40),
        arguments = "$@ ".repeat(100),
        markers = "{} ".repeat(200),
    ));
}

#[test]
fn other_languages() {
    within_the_bound(
        "
        echo «a »; git push
        «a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a a (»; git push
        cmd /c rd «/a»; git push
        «“a” »; git push
        ",
        |text| fault(Subject::PowerShell(text), text.len()),
    );
    within_the_bound(
        "
        subprocess.run(['git', 'push', «,»])
        subprocess.run(['env', «'a=1',» 'git', 'push'])
        os.system('«a »; git push')
        !echo «{}»; git push
        %%bash⏎echo «a »; git push
        ",
        |text| fault(Subject::Python(text), text.len()),
    );
}

#[test]
fn arguments() {
    let split = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
    let table = "git push «a »\ngit push « »\nenv «a= »git push\nxargs git push «a »";
    within_the_bound(table, |text| fault(Subject::Argv(&split(text)), text.len()));
    within_the_bound(table, |text| {
        fault(Subject::Script { text: "\"$@\"", args: &split(text) }, text.len())
    });
}

/// The parser reads these twice, since the first reading turns out wrong.
#[test]
fn backtracking_is_linear() {
    let allocated = |text: String| measure(|| crate::judge(&text, &attached())).1.total;
    for (open, close) in [("a[;", ""), ("a[$(", ")]"), ("((:'(' ) );", ""), ("a <<a $(a)", "")] {
        let [short, long] = [500, 4000].map(|n| allocated(open.repeat(n) + &close.repeat(n)));
        assert!(long < 16 * short, "{open}: {short} bytes, then {long}");
    }
    let nest = |depth: usize| allocated("a[$(".repeat(depth) + &")]".repeat(depth));
    assert!(nest(18) < 8 * nest(9), "{} bytes, then {}", nest(9), nest(18));
}

/// Each of many readers could copy the one long text.
#[test]
fn a_long_value_is_not_copied_for_each_use() {
    for (before, reader, after) in [
        ("f() { a ${b:-", "$1", "}; }; f TEXT"),
        ("f() { for a in ", "$1 ", "; do b; done; }; f TEXT"),
        ("echo TEXT | { ", "cmd;", " }"),
    ] {
        let [short, long] = [500, 4000].map(|readers| {
            let text = [before, &reader.repeat(readers), after].concat();
            let text = text.replace("TEXT", &"a".repeat(SIZE));
            measure(|| crate::judge(&text, &attached())).1.total
        });
        assert!(long < 2 * short, "{reader}: {short} bytes, then {long}");
    }
}
