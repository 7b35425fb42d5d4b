//! `declare` and its kin, and `unset`.

use super::listing::{self, ATTRIBUTES};
use crate::expand::has_braces;
use crate::flow::{Outcome, succeeds};
use crate::shell::Shell;
use crate::syntax::{Assignment, Kind, Parser, is_name};
use crate::variables::{FIRST, Item, OUTLASTS_CALL, Setting, Variable, WAS_TEMPORARY};
use crate::{Bytes, lossy};

/// A command's name and flags.
struct Declaration {
    command: String,
    on: String,
    off: String,
}

impl Declaration {
    /// Also returns the operands.
    fn read<'a>(shell: &Shell, words: &'a [Bytes]) -> Outcome<(Self, &'a [Bytes])> {
        let (command, mut operands) = (lossy(&words[0]).into_owned(), &words[1..]);
        let (mut on, mut off) = (String::new(), String::new());
        let (known_on, known_off) = match &*command {
            "export" => ("fnp", ""),
            "readonly" => ("aAp", ""),
            "local" => ("aAinrxlup", "inxlu"),
            _ => ("aAinrxlugpfF", "inxlu"),
        };
        while let Some([sign @ (b'-' | b'+'), letters @ ..]) =
            operands.first().map(Vec::as_slice).filter(|word| word.len() > 1)
        {
            operands = &operands[1..];
            let (given, known) =
                if *sign == b'-' { (&mut on, known_on) } else { (&mut off, known_off) };
            match lossy(letters) {
                letters if letters == "-" => break,
                letters if letters.chars().all(|letter| known.contains(letter)) => {
                    *given += &letters
                }
                letters => {
                    return Err(
                        shell.refuse(format_args!("`{command} {}{letters}`", char::from(*sign)))
                    );
                }
            }
        }
        let both = format!("{on}{off}");
        let conflicts = [("n", "aAilu"), ("a", "A"), ("l", "u"), ("fF", "aAinrlug")].iter().any(
            |(some, others)| {
                both.contains(|letter| some.contains(letter))
                    && both.contains(|letter| others.contains(letter))
            },
        );
        shell.refuse_if(
            conflicts || on.contains(|letter| off.contains(letter)),
            format_args!("these flags of `{command}` together"),
        )?;
        match &*command {
            "export" if on.contains('n') => (on, off) = (String::new(), "x".into()),
            "export" => on.push('x'),
            "readonly" => on.push('r'),
            _ => {}
        }
        Ok((Self { command, on, off }, operands))
    }

    /// `export` and `readonly` change the variable that is visible, and make no local one.
    fn only_marks(&self) -> bool {
        matches!(&*self.command, "export" | "readonly")
    }

    /// The scope in which it makes a local, if it does.
    fn local_scope(&self, shell: &Shell) -> Option<usize> {
        shell.variables.function_scope().filter(|_| !self.only_marks() && !self.on.contains('g'))
    }

    fn is_reference(&self) -> bool {
        self.on.contains('n') || self.off.contains('n')
    }

    /// Whether it exports what was assigned before the running function's call, which bash then keeps.
    fn outlasts_call(&self, shell: &Shell, target: &str) -> bool {
        let variables = &shell.variables;
        self.on == "x"
            && self.only_marks()
            && variables.scope_of(target).map(|scope| scope + 1) == variables.function_scope()
            && variables.scopes.iter().filter(|scope| scope.is_function).count() == 1
            && variables.is_temporary(target)
            && variables.is_plain_below(target)
    }

    /// Bash keeps a string as the first element in some cases, and drops it in others.
    fn check_new_array(&self, shell: &Shell, name: &str) -> Outcome<()> {
        let local = self.local_scope(shell);
        let is_string =
            shell.variables.get(name).is_some_and(|old| old.has_value && !old.is_array());
        let is_odd =
            local.map_or(self.on.contains('A'), |_| shell.variables.scope_of(name) == local);
        shell.refuse_if(is_string && is_odd, "turning a string into this kind of array")
    }

    /// Refuses where bash's result follows no rule. `target` is what `name` leads to, and `old` its state.
    fn check(
        &self,
        shell: &Shell,
        name: &str,
        target: &str,
        old: &Variable,
        assigns: bool,
    ) -> Outcome<()> {
        let (local, scope) = (self.local_scope(shell), shell.variables.scope_of(target));
        let is_new_local = local.is_some() && scope != local;
        let is_temporary = shell.variables.is_temporary(target);
        let makes_array = self.on.contains(['a', 'A']);
        if makes_array {
            self.check_new_array(shell, target)?;
        }
        shell.check_change(target, false)?;
        let is_plain = self.on.is_empty() && self.off.is_empty() && !old.is_array();
        shell.refuse_if(
            (old.is(WAS_TEMPORARY) && !(is_plain && assigns))
                || (is_new_local && !is_plain && is_temporary),
            "this declaration of a variable that was assigned before the call",
        )?;
        shell.refuse_if(
            shell.option("allexport")
                && self.command != "export"
                && (self.is_reference()
                    || !assigns
                    || old.is_array()
                    || !self.off.is_empty()
                    || makes_array),
            format_args!("`{}` of an array, a reference or no value under `set -a`", self.command),
        )?;
        let is_odd = (self.on.contains('g') && scope > Some(0))
            || (is_temporary && (!is_new_local || scope > local || old.is(OUTLASTS_CALL)))
            || (target != name && is_new_local)
            || (old.is('n') && !self.is_reference() && !is_new_local);
        shell.refuse_if(
            is_odd && !self.outlasts_call(shell, target),
            format_args!(
                "`{}` of `{name}` while it is hidden, temporary or a reference",
                self.command
            ),
        )
    }

    /// Makes the variable if need be, and gives it every attribute but `r`. Returns the name under which to assign.
    fn prepare(&self, shell: &mut Shell, name: &str, assigns: bool) -> Outcome<String> {
        let local = self.local_scope(shell);
        let follows =
            !self.is_reference() && (local.is_none() || shell.variables.scope_of(name) == local);
        let target = if follows { shell.variables.resolve(name) } else { name }.to_owned();
        let scope = shell.variables.scope_of(&target);
        let old = shell.variables.own(&target).map(Variable::without_elements).unwrap_or_default();
        self.check(shell, name, &target, &old, assigns)?;
        shell.script.option_cursor.take_if(|_| target == "OPTIND");
        if self.outlasts_call(shell, &target) {
            shell.variables.own_entry(&target).mark(OUTLASTS_CALL, true);
            return Ok(target);
        }
        let new_local = local.filter(|_| scope != local);
        if old.is('r') && if new_local.is_some() { scope == Some(0) } else { assigns } {
            if self.only_marks() {
                self.mark(shell, &target, assigns)?;
            }
            return Err(shell.abandon(format_args!("{name}: readonly variable")));
        }
        if let Some(local) = new_local {
            shell.variables.make_local(&target, local, old);
        }
        if scope.is_some() || !self.only_marks() || assigns || !self.on.is_empty() {
            self.mark(shell, &target, assigns)?;
        }
        Ok(target)
    }

    fn mark(&self, shell: &mut Shell, name: &str, assigns: bool) -> Outcome<()> {
        let variable = shell.variables.own_entry(name).without_elements();
        shell.refuse_if(
            (self.on.contains('a') && variable.is('A'))
                || (self.on.contains('A') && variable.is('a')),
            "changing an array between indexed and associative",
        )?;
        shell.refuse_if(
            self.on.contains('n') && (variable.is_array() || variable.is('r')),
            "turning an array or a readonly variable into a reference",
        )?;
        let variable = shell.variables.own_entry(name);
        let kinds = if self.only_marks() && !assigns { "rx" } else { ATTRIBUTES };
        for letter in self.on.chars().filter(|letter| *letter != 'r' && kinds.contains(*letter)) {
            variable
                .attributes
                .retain(|present| !matches!((letter, present), ('l', 'u') | ('u', 'l')));
            variable.mark(letter, true);
        }
        self.off.chars().for_each(|letter| variable.mark(letter, false));
        match variable.items.get(&FIRST).cloned().filter(|_| self.on.contains('n') && !assigns) {
            Some(target) => shell.set_reference(name, target),
            None => Ok(()),
        }
    }

    /// `name`, `name=value` or `name[subscript]+=value`. False if it is none of these.
    fn apply(&self, shell: &mut Shell, operand: &[u8]) -> Outcome<bool> {
        let name_length = operand
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
            .count();
        let (name, mut rest) = operand.split_at(name_length);
        let mut subscript = None;
        if rest.starts_with(b"[") && !self.only_marks() {
            let (variables, name) = (&shell.variables, lossy(name));
            let is_odd = variables.is_temporary(&name)
                || variables.own(&name).is_some_and(|it| it.is('n') || it.is(WAS_TEMPORARY));
            let end = (0..rest.len())
                .find(|at| matches!(rest[*at..], [b']', b'=', ..] | [b']', b'+', b'=', ..]));
            let end = end
                .filter(|_| !is_odd && !self.on.contains(['n', 'r']))
                .ok_or_else(|| shell.refuse("this declaration of an element"))?;
            self.check_new_array(shell, &name)?;
            subscript = rest.split_off(..=end);
        }
        let (append, text) = match rest {
            _ if !is_name(name) => return Ok(false),
            [] => (false, None),
            [b'=', text @ ..] => (false, Some(text)),
            [b'+', b'=', text @ ..] => (true, Some(text)),
            _ => return Ok(false),
        };
        let name = self.prepare(shell, &lossy(name), text.is_some())?;
        let takes_list = self.on.contains(['a', 'A'])
            || (!self.only_marks() && shell.variables.own_entry(&name).is_array());
        match (text, subscript) {
            (None, _) => {}
            (Some(text), None) if self.on.contains('n') && !append => {
                shell.set_reference(&name, text.into())?
            }
            (Some(_), _) if self.is_reference() => {
                return Err(shell.refuse("this assignment to a reference"));
            }
            (Some(list @ [b'(', .., b')']), _) if takes_list => {
                assign_list(shell, &name, subscript.is_some(), append, list)?
            }
            (Some(text), Some(subscript)) => {
                let place = shell.place(&[name.as_bytes(), subscript].concat())?;
                let (_, subscript) =
                    place.ok_or_else(|| shell.refuse("this declaration of an element"))?;
                shell.set_item(&name, Item { subscript, append, text: text.into() })?
            }
            (Some(text), None) => {
                shell.set_item(&name, Item { subscript: None, append, text: text.into() })?
            }
        }
        if self.on.contains('r') {
            shell.variables.own_entry(&name).mark('r', true);
        }
        Ok(true)
    }
}

/// `declare -a name='(a b)'`, where the value is read as an array's parentheses.
fn assign_list(
    shell: &mut Shell,
    name: &str,
    has_subscript: bool,
    append: bool,
    list: &[u8],
) -> Outcome<()> {
    let text = [name.as_bytes(), if append { b"+=" } else { b"=" }, list].concat();
    let mut parser = Parser::new(&text);
    if let Ok(Some([line])) = parser.next_line().as_ref().map(Option::as_deref)
        && let ([only], [], false) = (&line.first.commands[..], &line.rest[..], has_subscript)
        && let Kind::Simple { assignments, arguments } = &only.kind
        && let ([assignment], [], true) =
            (&assignments[..], &arguments[..], parser.position() == text.len())
    {
        return shell.assign(assignment);
    }
    Err(shell.refuse("this text as the elements of an array"))
}

/// An argument that was written as an assignment. As in bash, an array is assigned here, while the words are being
/// expanded, and the command gets only its name. `before` are the words so far.
pub fn expand_argument(
    shell: &mut Shell,
    before: &[Bytes],
    assignment: &Assignment,
) -> Outcome<Bytes> {
    let Assignment { name, element, array } = assignment;
    if has_braces(&element.value)
        || (array.is_some() && shell.script.functions.contains_key(&before[0]))
    {
        return Err(shell.refuse(format_args!("this value after `{}`", lossy(&before[0]))));
    }
    if array.is_none() {
        let subscript =
            element.subscript.as_ref().map(|word| shell.text_without_tildes(word)).transpose()?;
        let subscript = subscript.map(|text| [b"[", &text[..], b"]"].concat()).unwrap_or_default();
        let operator: &[u8] = if element.append { b"+=" } else { b"=" };
        return Ok(
            [name.as_bytes(), &subscript, operator, &shell.assigned_text(&element.value)?].concat()
        );
    }
    let (declaration, _) = Declaration::read(shell, before)?;
    let is_local = declaration.local_scope(shell).is_some();
    let (scope, own_scope) = (shell.variables.scope_of(name), shell.variables.function_scope());
    let (is_new, is_callers) =
        (is_local && scope != own_scope, scope > Some(0) && scope != own_scope);
    let is_refused = declaration.on.contains(['n', 'p', 'f', 'F'])
        || !declaration.off.is_empty()
        || shell.option("allexport")
        || shell.variables.is_temporary(name)
        || (declaration.only_marks() && is_callers)
        || (!is_local && shell.variables.own(name).is_some_and(|found| found.is('n')));
    shell.refuse_if(
        is_refused
            || (declaration.command == "local" && !is_local)
            || shell.variables.get(name).is_some_and(|old| old.is('r')),
        format_args!("this array after `{}`", declaration.command),
    )?;
    let is_pairs = array.iter().flatten().any(|element| element.subscript.is_none());
    let is_associative = declaration.on.contains('A') || (!is_new && shell.is_associative(name));
    shell.refuse_if(
        is_associative
            && !declaration.on.contains('A')
            && (declaration.only_marks() || is_pairs || declaration.on.contains('g')),
        format_args!("an associative array after `{}`", declaration.command),
    )?;
    declaration.check_new_array(shell, name)?;
    let Setting { append, value, .. } = shell.setting(assignment, is_associative)?;
    let target = declaration.prepare(shell, name, true)?;
    shell.apply(Setting { name: target, append, value })?;
    Ok(name.clone().into())
}

pub fn declare(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (declaration, operands) = Declaration::read(shell, words)?;
    let Declaration { command, on, off } = &declaration;
    let is_local = command == "local";
    match operands {
        _ if is_local && shell.variables.function_scope().is_none() => {
            shell.fail(1, "local: can only be used in a function")
        }
        [_, ..] if on.contains('f') && on.contains('x') => {
            operands.iter().try_fold(0, |status, name| {
                shell
                    .script
                    .exported_functions
                    .extend(shell.script.functions.contains_key(name).then(|| name.clone()));
                Ok(status | i32::from(!shell.script.functions.contains_key(name)))
            })
        }
        _ if on.contains(['f', 'F']) && (on.contains(['x', 'p']) || !off.is_empty()) => {
            Err(shell.refuse("this listing of functions"))
        }
        _ if on.contains(['f', 'F']) => listing::functions(shell, operands, !on.contains('F')),
        [] if !off.is_empty() || (is_local && on.contains(|letter| letter != 'p')) => {
            Err(shell.refuse(format_args!("this listing with `{command}`")))
        }
        [] if !is_local && on.chars().all(|letter| letter == 'g') => listing::assignments(shell),
        [] => listing::all(shell, on, is_local),
        _ if on.contains('p') && !declaration.only_marks() => {
            listing::named(shell, operands, is_local)
        }
        _ => operands.iter().try_fold(0, |status, operand| {
            let mut is_valid = true;
            match succeeds(declaration.apply(shell, operand).map(|valid| is_valid = valid))? {
                _ if is_local && operand == b"-" => Err(shell.refuse("`local -`")),
                _ if !is_valid => shell.fail(
                    1,
                    format_args!("{command}: `{}': not a valid identifier", lossy(operand)),
                ),
                true => Ok(status),
                false if shell.script.subshell_level.is_none() => {
                    Err(shell.refuse(format_args!("a failing `{command}` in a pipeline or a job")))
                }
                false => Ok(1),
            }
        }),
    }
}

pub fn unset(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+f v n")?;
    if flags.has("f") && flags.has("v") {
        return shell.fail(1, "unset: cannot simultaneously unset a function and a variable");
    }
    flags.operands.iter().try_fold(0, |status, operand| {
        let name = operand.split(|byte| *byte == b'[').next().unwrap_or_default();
        let given = lossy(name);
        let target =
            if flags.has("n") { &given } else { shell.variables.resolve(&given) }.to_owned();
        if !flags.has("f") {
            shell.check_change(&target, true)?;
        }
        let is_variable = !flags.has("f") && is_name(name) && shell.look_up_own(&given)?.is_some();
        let place = if is_variable { shell.place(operand)? } else { None };
        let complaint = match place {
            Some((_, subscript)) => unset_variable(shell, &target, subscript, flags.has("n"))?,
            None if flags.has("v") => {
                let is_unclosed = name.len() < operand.len() && !operand.ends_with(b"]");
                (!is_name(name) || is_variable || is_unclosed).then_some("not a valid identifier")
            }
            None => {
                shell.script.functions.remove(operand);
                shell.script.exported_functions.remove(operand);
                None
            }
        };
        complaint.map_or(Ok(status), |why| {
            shell.fail(1, format_args!("unset: {}: {why}", lossy(operand)))
        })
    })
}

/// Returns why it cannot be done.
fn unset_variable(
    shell: &mut Shell,
    name: &str,
    subscript: Option<Bytes>,
    is_reference: bool,
) -> Outcome<Option<&'static str>> {
    let Some(found) = shell.variables.own(name) else { return Ok(None) };
    shell.refuse_if(
        found.is(OUTLASTS_CALL),
        "`unset` of what was assigned before a call and exported",
    )?;
    let is_array = found.is_array();
    match subscript.as_deref() {
        _ if found.is('r') => return Ok(Some("cannot unset: readonly variable")),
        _ if is_reference && !found.is('n') => {}
        None => shell.variables.remove(name),
        Some(b"@" | b"*") if !is_array => return Ok(Some("not an array variable")),
        Some(b"@" | b"*") if found.is('a') => shell.variables.entry(name).items.clear(),
        subscript => match shell.key(name, subscript)? {
            Some(key) if is_array => shell.variables.entry(name).remove(&key),
            Some(FIRST) => shell.variables.remove(name),
            _ => return Ok(Some("bad array subscript")),
        },
    }
    if name == "OPTIND" {
        shell.script.option_cursor = None;
    }
    Ok(None)
}
