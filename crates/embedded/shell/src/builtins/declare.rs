//! `declare` and its kin, and `unset`.

use crate::shell::{Flow, Outcome, Shell};
use crate::syntax::escapes::{double_quoted, word};
use crate::syntax::is_name;
use crate::variables::{FIRST, Setting, Value, Variable};
use crate::{Bytes, lossy};

const ATTRIBUTES: &str = "aAinrxlu";

/// `settings` are the arguments that were written as assignments.
pub fn with_settings(shell: &mut Shell, words: &[Bytes], settings: Vec<Setting>) -> Outcome {
    let command = lossy(&words[0]);
    let (mut on, mut off) = (String::new(), String::new());
    let mut operands = &words[1..];
    while let Some([sign @ (b'-' | b'+'), letters @ ..]) = operands.first().map(Vec::as_slice) {
        *if *sign == b'-' { &mut on } else { &mut off } += lossy(letters).trim_start_matches('-');
        operands = &operands[1..];
    }
    if let Some(letter) = on
        .chars()
        .chain(off.chars())
        .find(|letter| !ATTRIBUTES.contains(*letter) && !"gpfF".contains(*letter))
    {
        return Err(shell.refuse(format_args!("`{command} -{letter}`")));
    }
    match &*command {
        _ if on.contains(['f', 'F']) => {
            return functions(shell, command == "export" || on.contains('x'), &on, operands);
        }
        "export" if on.contains('n') => (on, off) = (String::new(), "x".into()),
        "export" => on.push('x'),
        "readonly" => on.push('r'),
        "local" if shell.script.calls.is_empty() => {
            return shell.fail(1, "local: can only be used in a function");
        }
        _ => {}
    }
    if settings.is_empty() && (operands.is_empty() || on.contains('p')) {
        return list(shell, &on, operands);
    }
    let scope = match &*command {
        "export" | "readonly" => None,
        _ if on.contains('g') => Some(0),
        _ => shell.variables.scopes.iter().rposition(|scope| scope.is_function),
    };
    let (mut declared, mut status) = (Vec::new(), 0);
    for operand in operands {
        let mut halves = operand.splitn(2, |byte| *byte == b'=');
        match shell.place(halves.next().unwrap_or_default())? {
            Some((name, subscript)) => {
                let value = halves.next().map(|text| Value::One { subscript, text: text.into() });
                declared.push((
                    name.clone(),
                    value.map(|value| Setting { name, append: false, value }),
                ));
            }
            None => {
                status = shell.fail(
                    1,
                    format_args!("{command}: `{}': not a valid identifier", lossy(operand)),
                )?
            }
        }
    }
    declared.extend(settings.into_iter().map(|setting| (setting.name.clone(), Some(setting))));
    for (name, setting) in declared {
        match declare(shell, &name, setting, scope, (&on, &off)) {
            Err(Flow::Abandon) => status = 1,
            outcome => outcome?,
        }
    }
    Ok(status)
}

fn declare(
    shell: &mut Shell,
    name: &str,
    setting: Option<Setting>,
    scope: Option<usize>,
    (on, off): (&str, &str),
) -> Outcome<()> {
    if setting.is_some() && shell.variables.own(name).is_some_and(|found| found.is('r')) {
        return Err(shell.abandon(format_args!("{name}: readonly variable")));
    }
    if let Some(scope) = scope {
        let attributes =
            if shell.variables.own(name).is_some_and(|outer| outer.is('x')) { "x" } else { "" };
        let fresh = Variable { attributes: attributes.into(), ..Variable::default() };
        shell.variables.scopes[scope].variables.entry(name.into()).or_insert(fresh);
    }
    let is_reference = on.contains('n') || off.contains('n');
    let variable =
        if is_reference { shell.variables.own_entry(name) } else { shell.variables.entry(name) };
    for attribute in ATTRIBUTES
        .chars()
        .filter(|letter| *letter != 'r' && (on.contains(*letter) || off.contains(*letter)))
    {
        variable.mark(attribute, on.contains(attribute));
    }
    match setting {
        Some(Setting { value: Value::One { text, .. }, .. }) if on.contains('n') => {
            if !is_name(&text) || text == name.as_bytes() {
                return Err(
                    shell.refuse(format_args!("a reference from `{name}` to `{}`", lossy(&text)))
                );
            }
            variable.items.insert(FIRST, text);
        }
        Some(Setting { value: Value::One { text, .. }, .. })
            if on.contains(['a', 'A']) && text.starts_with(b"(") =>
        {
            shell.run_script(&[name.as_bytes(), b"=", &text].concat())?;
        }
        Some(setting) => shell.apply(setting)?,
        None => {}
    }
    if on.contains('r') {
        shell.variables.entry(name).mark('r', true);
    }
    Ok(())
}

fn functions(shell: &mut Shell, exports: bool, on: &str, names: &[Bytes]) -> Outcome {
    let (known, unknown): (Vec<_>, Vec<_>) =
        names.iter().cloned().partition(|name| shell.script.functions.contains_key(name));
    if exports {
        shell.script.exported_functions.extend(known);
    } else if on.contains('F') && !names.is_empty() {
        known.iter().try_fold(0, |_, name| shell.print_line(name))?;
    } else if on.contains('F') {
        shell
            .script
            .functions
            .keys()
            .try_fold(0, |_, name| shell.print_line([b"declare -f ", &name[..]].concat()))?;
    } else if (names.is_empty() || !known.is_empty()) && shell.stream(1).file().is_some() {
        return Err(shell.refuse("printing a function's definition"));
    }
    Ok((!unknown.is_empty()).into())
}

fn definition(name: &str, variable: &Variable) -> Bytes {
    let letters: String = ATTRIBUTES.chars().filter(|letter| variable.is(*letter)).collect();
    let mut line =
        format!("declare -{} {name}", if letters.is_empty() { "-" } else { &letters }).into_bytes();
    if variable.is('a') || variable.is('A') {
        let entry = |(key, value): (&crate::variables::Key, &Bytes)| {
            let key = key.text();
            let key = if word(&key) == key { key } else { double_quoted(&key) };
            [b"[", &key[..], b"]=", &double_quoted(value)].concat()
        };
        let entries: Vec<_> = variable.entries().into_iter().map(entry).collect();
        let end: &[u8] = if variable.is('A') && !entries.is_empty() { b" )" } else { b")" };
        line.extend([b"=(", &entries.join(&b' ')[..], end].concat());
    } else if let Some(value) = variable.items.get(&FIRST) {
        line.extend([b"=", &double_quoted(value)[..]].concat());
    }
    line
}

fn list(shell: &Shell, on: &str, names: &[Bytes]) -> Outcome {
    if names.is_empty() {
        let is_wanted =
            |variable: &Variable| on.chars().all(|letter| letter == 'p' || variable.is(letter));
        let mut wanted =
            shell.variables.visible().into_iter().filter(|(_, variable)| is_wanted(variable));
        return wanted
            .try_fold(0, |_, (name, variable)| shell.print_line(definition(name, variable)));
    }
    names.iter().map(|name| lossy(name)).try_fold(0, |status, name| {
        match shell.variables.own(&name) {
            Some(variable) => Ok(status | shell.print_line(definition(&name, variable))?),
            None => shell.fail(1, format_args!("declare: {name}: not found")),
        }
    })
}

pub fn unset(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (flags, mut status) = (shell.flags(words, "+f v n")?, 0);
    for operand in &flags.operands {
        let place = shell
            .place(operand)?
            .filter(|(name, _)| !flags.has("f") && shell.variables.own(name).is_some());
        let Some((name, subscript)) = place else {
            shell.script.functions.retain(|name, _| name != operand || flags.has("v"));
            continue;
        };
        let name = if flags.has("n") { name } else { shell.variables.resolve(&name).to_owned() };
        match subscript {
            _ if shell.variables.own(&name).is_some_and(|found| found.is('r')) => {
                status = shell
                    .fail(1, format_args!("unset: {name}: cannot unset: readonly variable"))?;
            }
            None => shell.variables.remove(&name),
            Some(all) if all == b"@" || all == b"*" => shell.variables.entry(&name).items.clear(),
            Some(subscript) => {
                let key = shell.key(&name, Some(&subscript))?;
                shell.variables.entry(&name).items.remove(&key);
            }
        }
    }
    Ok(status)
}
