//! Dropping a database, schema or table through a client.

use super::Call;
use crate::scope::Input;
use crate::words::has_word;

#[rustfmt::skip]
const CLIENTS: &[&str] = &[
    "psql", "pgcli", "dropdb", "mysql", "mariadb", "mycli", "mysqladmin", "mariadb-admin", "sqlite3",
    "sqlite", "duckdb", "sqlcmd", "invoke-sqlcmd", "sqlplus", "clickhouse", "clickhouse-client",
    "cockroach", "cqlsh", "mongo", "mongosh",
];

pub(crate) fn is_client(program: &str) -> bool {
    CLIENTS.contains(&program)
}

pub(super) fn check(call: &Call<'_>) -> bool {
    match call.program {
        "dropdb" => true,
        "mysqladmin" | "mariadb-admin" => has_word(call.args, &["drop"]),
        program if is_client(program) => {
            // `-e"DROP TABLE t"` arrives as one word.
            let statements = call.args.iter().map(|arg| {
                arg.text.strip_prefix("-e").or(arg.text.strip_prefix("-c")).unwrap_or(&arg.text)
            });
            statements.into_iter().any(drops)
                || call.scope.stdin.as_deref().is_some_and(input_drops)
        }
        _ => false,
    }
}

pub(crate) fn input_drops(input: &Input) -> bool {
    *input.drops_data.get_or_init(|| drops(&input.text))
}

/// Strings and comments are not told apart: dialects differ on both, and `EXECUTE` runs strings.
pub(crate) fn drops(statements: &str) -> bool {
    let mut words = statements.split(|c: char| !c.is_alphanumeric() && c != '_');
    let mut after_drop = false;
    let is_object = |word: &str| {
        ["database", "schema", "table", "keyspace"].iter().any(|o| word.eq_ignore_ascii_case(o))
    };
    words.any(|word| {
        let found = after_drop && is_object(word) || word == "dropDatabase";
        after_drop = word.eq_ignore_ascii_case("drop") || after_drop && word.is_empty();
        found
    }) || statements.contains(".drop()")
}
