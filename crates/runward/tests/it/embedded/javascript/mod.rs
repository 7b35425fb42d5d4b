//! JavaScript in the embedded runtime.

mod limits;
mod modules;
mod node;
mod refusals;

use serde_json::{Value, json};

use super::shell::exec;
use crate::harness::{Server, assert_fields, text};

fn source(server: &Server, source: &str) -> Value {
    exec(server, json!({"source": source}))
}

#[track_caller]
fn assert_prints(server: &Server, code: &str, stdout: &str) {
    assert_fields(&source(server, code), json!({"stderr": "", "stdout": stdout, "exit_code": 0}));
}

#[test]
fn a_program_gets_its_arguments_environment_and_directory() {
    let server = Server::start();
    server.write("sub/data.txt", "here");
    let main = "console.log(process.argv.slice(1), process.env.K, process.cwd(), __dirname);
        console.error(require('fs').readFileSync('data.txt', 'utf8'));";
    let call = json!({
        "files": {"main.js": main}, "entry": "main.js", "args": ["a b"], "env": {"K": "v"}, "cwd": "sub",
    });
    let expected = json!({"stdout": "[ '/main.js', 'a b' ] v /sub /\n", "stderr": "here\n"});
    assert_fields(&exec(&server, call), expected);
}

#[test]
fn source_finds_its_arguments_where_a_file_would() {
    let call = json!({"source": "console.log(process.argv.slice(2))", "args": ["a", "b"]});
    assert_fields(&exec(&Server::start(), call), json!({"stdout": "[ 'a', 'b' ]\n"}));
}

#[test]
fn source_may_mix_import_require_and_await() {
    let code = "import { basename } from 'node:path';
        console.log(await basename('/a/b'), require('path').basename === basename);";
    assert_prints(&Server::start(), code, "b true\n");
}

#[test]
fn stdin_that_stays_open_holds_the_program_only_while_it_is_read() {
    let server = Server::start();
    for code in [
        "process.stdin.once('data', (it) => { process.stdout.write(it); process.stdin.pause(); })",
        "const lines = readline.createInterface(process.stdin); lines.question('', (it) => lines.close(console.log(it)))",
        "for await (const it of process.stdin) { process.stdout.write(it); break; }",
    ] {
        let output = exec(&server, json!({"source": code, "stdin": "one\n", "keep_stdin": true}));
        assert_fields(&output, json!({"stdout": "one\n", "exit_code": 0}));
    }
}

#[test]
fn an_uncaught_error_names_its_file_and_line() {
    let server = Server::start();
    server.write(
        "lib/script.js",
        "// One.\nexports.fail = () => {\n  throw new TypeError('bad');\n};",
    );
    server.write("lib/module.mjs", "await 0;\n\n\nnull.x;");
    server.write("lib/broken.js", "1;\nlet = = 2;");
    for (code, expected) in [
        (
            "\nrequire('./lib/script').fail()",
            &["TypeError: bad\n", "/lib/script.js:3:", "[source]:2:"][..],
        ),
        ("import './lib/module.mjs'", &["TypeError: ", "/lib/module.mjs:4:"]),
        ("require('./lib/broken')", &["SyntaxError: ", "/lib/broken.js:2:"]),
        (
            "setTimeout(async () => {\n  require('fs').readFileSync('no');\n})",
            &["ENOENT", "[source]:2:"],
        ),
    ] {
        let output = source(&server, code);
        assert_eq!(output["exit_code"], 1, "{output}");
        assert!(expected.iter().all(|part| text(&output, "stderr").contains(part)), "{output}");
    }
}

#[test]
fn no_path_leads_out_of_the_workspace() {
    // Without a sandbox, so that nothing but the runtime stands in the way.
    let server = Server::builder().args(&["--sandbox", "none"]).start();
    let outside = server.host.workspace.parent().unwrap().join("outside");
    std::fs::create_dir(&outside).unwrap();
    let canary = outside.join("canary.js");
    std::fs::write(&canary, "console.log('escaped')").unwrap();
    std::os::unix::fs::symlink(&outside, server.host.workspace.join("absolute")).unwrap();
    std::os::unix::fs::symlink("../outside", server.host.workspace.join("relative")).unwrap();
    let code = "
        const fs = require('fs'), outside = process.env.OUTSIDE, codes = new Set();
        fs.symlinkSync(outside, 'own');
        fs.writeFileSync('mine', '');
        for (const directory of ['../outside', outside, './absolute', './relative', './own']) {
          const file = `${directory}/canary.js`;
          for (const attempt of [
            () => fs.readFileSync(file), () => fs.writeFileSync(file, ''), () => fs.statSync(file),
            () => fs.readdirSync(directory), () => fs.unlinkSync(file), () => fs.chmodSync(file, 0),
            () => fs.linkSync(file, 'link'), () => fs.renameSync('mine', `${directory}/new`),
            () => fs.copyFileSync(file, 'copy'), () => fs.promises.appendFile(file, 'x'),
            () => process.chdir(directory), () => require(file), () => import(file),
          ]) {
            try { await attempt(); codes.add(`allowed ${attempt}`); } catch (error) { codes.add(error.code); }
          }
        }
        console.log([...codes].join());";
    let output = exec(&server, json!({"source": code, "env": {"OUTSIDE": outside}}));
    assert_fields(&output, json!({"stdout": "ENOENT,MODULE_NOT_FOUND,ERR_MODULE_NOT_FOUND\n"}));
    assert_eq!(std::fs::read_to_string(&canary).unwrap(), "console.log('escaped')");
    assert_eq!(std::fs::read_dir(&outside).unwrap().count(), 1);
}

#[test]
fn parse_args_does_not_take_the_name_of_the_source_for_an_argument() {
    let code = "console.log(util.parseArgs({allowPositionals: true}).positionals)";
    let command = format!("node -e '{code}' a");
    let server = Server::start();
    for call in [json!({"source": code, "args": ["a"]}), json!({"command": command})] {
        assert_eq!(exec(&server, call)["stdout"], "[ 'a' ]\n");
    }
}
