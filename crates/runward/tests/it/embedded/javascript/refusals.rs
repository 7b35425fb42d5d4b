//! What the runtime lacks.

use serde_json::json;

use super::{assert_prints, exec, source};
use crate::harness::{Server, assert_fields, text};

#[test]
fn using_what_is_lacking_ends_the_program_and_cannot_be_caught() {
    let server = Server::start();
    server.write("a.odd", "");
    for (code, name) in [
        ("require('child_process').execSync('true')", "child_process.execSync"),
        ("new (class extends (await import('node:http')).Agent {})()", "http.Agent"),
        ("require('http').STATUS_CODES[200]", "http.STATUS_CODES"),
        ("require('node:test')('name', () => {})", "node:test"),
        ("require('fs').watch('.')", "fs.watch"),
        ("await fs.promises.writeFile('f', ['a'])", "writeFile from an iterable"),
        ("require('stream').Readable.from([]).map(String)", "readable.map"),
        ("require('constants').ECONNRESET", "constants.ECONNRESET"),
        ("require('module')._load = () => {}", "_load"),
        ("require.extensions['.odd'] = () => {}; require('./a.odd')", "require.extensions"),
        (
            "Error.prepareStackTrace = (_, sites) => sites[0].getTypeName(); new Error().stack",
            "CallSite.getTypeName",
        ),
        ("process.getuid()", "process.getuid"),
        ("performance.mark('a')", "performance.mark"),
        ("await fetch('data:,')", "fetch"),
        ("new Intl.NumberFormat()", "Intl.NumberFormat"),
        ("new Intl.Segmenter().segment('क्ष')", "Intl.Segmenter"),
        ("require('crypto').createHash('sha3-256')", "sha3-256"),
        ("(1).toLocaleString('de-DE')", "de-DE"),
        ("/(a)/.test('a') && RegExp.$1", "RegExp.$1"),
        ("module.paths.push('lib')", "module.paths"),
        ("fs.statSync('/dev/stdin')", "stat of /dev/stdin"),
        ("fs.utimesSync('a.odd', -1, -1)", "before 1970"),
        ("fs.read(0, () => {})", "without a buffer"),
        ("fs.symlinkSync('.', 'l'); fs.readdirSync('.', {recursive: true})", "link to a directory"),
        ("util.inspect({}, {showProxy: true})", "showProxy"),
    ] {
        let program = format!(
            "process.on('exit', () => console.log('exit')); console.log('before');
            try {{ {code} }} catch {{ console.log('caught') }} finally {{ fs.writeFileSync('after', '') }}"
        );
        let output = source(&server, &program);
        assert_fields(&output, json!({"exit_code": 2, "stdout": "before\n"}));
        assert!(
            ["stderr", "message"].iter().all(|it| text(&output, it).contains(name)),
            "{output}"
        );
        assert!(!server.host.workspace.join("after").exists(), "{code}");
    }
}

#[test]
fn variables_that_would_change_the_result_are_refused_where_they_count() {
    let server = Server::start();
    for (command, name) in [
        ("NODE_OPTIONS='--no-warnings -r ./a.js' node -p 1", "-r in NODE_OPTIONS"),
        ("mkdir lib; NODE_PATH=lib node -p 'require(`a`)'", "NODE_PATH"),
        ("TZ=Asia/Tokyo node -p 'new Date(0).getHours()'", "Asia/Tokyo"),
        ("TZ=Asia/Tokyo node -p '+new Date(`2024-01-05 10:00`)'", "Asia/Tokyo"),
        ("node -p 'Math.max(...Array(70000).keys())'", "65,535 arguments"),
    ] {
        let output = exec(&server, json!({"command": command}));
        assert_fields(&output, json!({"exit_code": 2, "stdout": ""}));
        assert!(text(&output, "message").contains(name), "{output}");
    }
    let command = "NODE_OPTIONS=--max-old-space-size=99 NODE_PATH=lib TZ=Asia/Tokyo node -p -e \
        'require(`path`).sep + new Date(`2024-01-05T10:00:00+09:00`).toISOString()'";
    let output = exec(&server, json!({"command": command}));
    assert_fields(&output, json!({"exit_code": 0, "stdout": "/2024-01-05T01:00:00.000Z\n"}));
}

#[test]
fn a_refusal_ends_the_script_around_it_and_an_exit_with_2_does_not() {
    let server = Server::start();
    let command =
        "node -e 'process.exit(2)'; echo $?; x=$(node -e 'fs.watch()') || true; touch after";
    let output = exec(&server, json!({"command": command}));
    assert_fields(&output, json!({"exit_code": 2, "stdout": "2\n"}));
    assert!(text(&output, "message").contains("fs.watch"), "{output}");
    assert!(!server.host.workspace.join("after").exists());
}

#[test]
fn every_module_loads_and_a_program_can_test_for_a_global() {
    let code = "for (const name of require('module').builtinModules) {
          if ((await import(name)).default !== require(`node:${name}`)) console.log(name);
        }
        console.log(typeof fetch, typeof Intl, !globalThis.WebAssembly, {} instanceof Response);";
    assert_prints(&Server::start(), code, "undefined undefined true false\n");
}

#[test]
fn a_global_that_packages_try_out_can_be_caught_but_is_named() {
    let server = Server::start();
    for (code, name) in [("new WebAssembly.Module()", "WebAssembly"), ("new Blob([])", "Blob")] {
        for (program, status) in [(code.into(), 2), (format!("try {{ {code} }} catch {{}}"), 0)] {
            let output = source(&server, &program);
            assert_eq!(output["exit_code"], status, "{output}");
            assert!(text(&output, "message").contains(name), "{output}");
        }
    }
}
