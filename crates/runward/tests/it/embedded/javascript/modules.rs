//! Finding and loading modules.

use serde_json::json;

use super::{assert_prints, source};
use crate::harness::{Server, assert_fields, text};

fn server_with(files: &[(&str, &str)]) -> Server {
    let server = Server::start();
    files.iter().for_each(|(name, content)| server.write(name, content));
    server
}

#[test]
fn the_kind_of_a_file_comes_from_its_extension_package_or_syntax() {
    let kind = "console.log(typeof exports, this === undefined);";
    let server = server_with(&[
        ("typed/package.json", r#"{"type": "module"}"#),
        ("typed/a.js", kind),
        ("typed/b.cjs", kind),
        ("c.js", &format!("#!/usr/bin/env node\n{kind}")),
        ("d.js", &format!("{kind} export {{}};")),
    ]);
    let code = "delete globalThis.exports;
        for (const name of ['typed/a.js', 'typed/b.cjs', 'c.js', 'd.js']) await import(`./${name}`);";
    assert_prints(&server, code, "undefined true\nobject false\nobject false\nundefined true\n");
}

#[test]
fn the_two_kinds_load_each_other_and_json() {
    let server = server_with(&[
        ("first.mjs", "console.log('first'); export default import.meta.url; export const n = 1;"),
        (
            "script.js",
            "console.log('second'); module.exports = { a: [1, 2], ...require('./more') };",
        ),
        ("more.js", "exports.b = 2;"),
        ("data.json", r#"{"k": 3}"#),
        ("plain.mjs", "export const n = 4;"),
        ("waits.mjs", "await 0;"),
    ]);
    let code = "import url from './first.mjs';
        import all, { a, b } from './script.js';
        import data from './data.json' with { type: 'json' };
        console.log(url, a, b, all === require('./script'), data === require('./data'), require('./plain.mjs').n);
        try { require('./waits.mjs'); } catch (error) { console.log(error.code); }";
    let expected =
        "first\nsecond\nfile:///first.mjs [ 1, 2 ] 2 true true 4\nERR_REQUIRE_ASYNC_MODULE\n";
    assert_prints(&server, code, expected);
}

#[test]
fn packages_are_found_by_exports_main_and_imports() {
    let dual = json!({"exports": {
        ".": {"browser": "./no.js", "import": "./m.mjs", "default": "./c.js"},
        "./parts/*": "./lib/*.js",
        "./parts/secret": null,
    }});
    let server = server_with(&[
        ("package.json", r##"{"imports": {"#own/*": "./src/*.js"}}"##),
        ("src/x.js", "module.exports = 'own';"),
        ("node_modules/@s/dual/package.json", &dual.to_string()),
        ("node_modules/@s/dual/m.mjs", "export default 'imported';"),
        ("node_modules/@s/dual/c.js", "module.exports = 'required';"),
        ("node_modules/@s/dual/lib/p.js", "module.exports = 'part';"),
        ("node_modules/@s/dual/lib/secret.js", ""),
        ("node_modules/old/package.json", r#"{"main": "lib"}"#),
        ("node_modules/old/lib/index.js", "module.exports = require('dep');"),
        ("node_modules/old/node_modules/dep/index.js", "module.exports = 'nearest';"),
        ("node_modules/dep/index.js", "module.exports = 'top';"),
    ]);
    let code = "import dual from '@s/dual'; import old from 'old';
        console.log(dual, old, ...['@s/dual', '@s/dual/parts/p', 'dep', '#own/x'].map((name) => require(name)));
        for (const name of ['@s/dual/c.js', '@s/dual/parts/secret', 'none', './src/x', './src']) {
          await import(name).catch((error) => console.log(error.code));
        }";
    let expected = "imported nearest required part top own\nERR_PACKAGE_PATH_NOT_EXPORTED\n\
        ERR_PACKAGE_PATH_NOT_EXPORTED\nERR_MODULE_NOT_FOUND\nERR_MODULE_NOT_FOUND\nERR_UNSUPPORTED_DIR_IMPORT\n";
    assert_prints(&server, code, expected);
}

#[test]
fn cycles_load_and_a_broken_one_stays_broken() {
    let server = server_with(&[
        ("a.js", "exports.early = 1; exports.seen = require('./b'); exports.late = 2;"),
        ("b.js", "module.exports = Object.keys(require('./a'));"),
        (
            "c.mjs",
            "import { d } from './d.mjs'; export function c() { return 'c'; } console.log(d);",
        ),
        ("d.mjs", "import { c } from './c.mjs'; export const d = c();"),
        ("e.mjs", "import './f.mjs'; import './missing.mjs';"),
        ("f.mjs", "import './e.mjs';"),
    ]);
    let code = "import './c.mjs'; console.log(require('./a').seen);
        for (const name of ['./e.mjs', './f.mjs']) await import(name).catch((error) => console.log(error.code));";
    assert_prints(&server, code, "c\n[ 'early' ]\nERR_MODULE_NOT_FOUND\nERR_MODULE_NOT_FOUND\n");
}

#[test]
fn evaluated_code_imports_from_the_file_that_made_it_or_is_refused() {
    let makers = r#"module.exports = [
        new Function("m", "return import(m)"), (m) => eval("import(m)"), (0, eval)("(m) => import(m)"),
        (async () => {}).constructor("m", "return import(m)"),
    ];"#;
    let server = server_with(&[
        ("m.mjs", "export default 'top';"),
        ("p/m.mjs", "export default 'p';"),
        ("p/a.cjs", makers),
        ("b.cjs", makers),
    ]);
    let each = "for (const load of require('./p/a.cjs')) console.log((await load(NAME)).default);";
    assert_prints(&server, &each.replace("NAME", "'./m.mjs'"), "p\np\np\np\n");
    let among_two = |name| format!("require('./b.cjs'); {}", each.replace("NAME", name));
    assert_prints(&server, &among_two("'file:///m.mjs'"), "top\ntop\ntop\ntop\n");
    let output = source(&server, &among_two("'./m.mjs'"));
    assert_fields(&output, json!({"exit_code": 2, "stdout": ""}));
    assert!(text(&output, "message").contains("in evaluated code"), "{output}");
}
