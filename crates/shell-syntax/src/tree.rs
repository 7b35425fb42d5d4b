//! The syntax tree.

use std::sync::{Arc, OnceLock};

use crate::Bytes;

/// Commands separated by `;`, `&` or newlines.
pub type List = Vec<Item>;
/// Parts that are expanded and joined, such as `a"$b"c`.
pub type Word = Vec<Part>;

/// Pipelines joined by `&&` and `||`.
#[derive(Clone)]
pub struct Item {
    pub first: Pipeline,
    pub rest: Vec<(Joint, Pipeline)>,
    /// Ends with `&`.
    pub background: bool,
}

/// `&&` or `||`.
#[derive(Clone, Copy, PartialEq)]
pub enum Joint {
    And,
    Or,
}

/// Commands joined by `|`. The parser turns `|&` into a redirection.
#[derive(Clone)]
pub struct Pipeline {
    /// Starts with `!`.
    pub negated: bool,
    /// Starts with `time`.
    pub timed: bool,
    /// Never empty. Shared with the subshells that run the commands.
    pub commands: Arc<[Command]>,
}

/// One stage of a pipeline.
#[derive(Clone)]
pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
    /// What `$LINENO` gives: the line on which the command starts. For `( )`, `(( ))` and `[[ ]]` it is the last line,
    /// and for a simple command the line on which its second word ends.
    pub line: usize,
}

/// A command without its redirections.
#[derive(Clone)]
pub enum Kind {
    /// `name=value program argument`. Both lists may be empty.
    Simple { assignments: Vec<Assignment>, arguments: Vec<Argument> },
    /// `{ …; }`
    Group(List),
    /// `( … )`
    Subshell(List),
    /// Each branch is the condition and body of an `if` or `elif`.
    If { branches: Vec<(List, List)>, otherwise: List },
    /// `while` or `until`.
    While { until: bool, condition: List, body: List },
    /// Without `in`, `words` is `None` and the loop is over `"$@"`.
    For { name: String, words: Option<Vec<Word>>, body: List },
    /// `select`, whose parts are those of `for`.
    Select { name: String, words: Option<Vec<Word>>, body: List },
    /// `for ((start; condition; step))`
    ArithmeticFor { start: Word, condition: Word, step: Word, body: List },
    /// `case subject in … esac`
    Case { subject: Word, arms: Vec<Arm> },
    /// `(( … ))`
    Arithmetic(Word),
    /// `[[ … ]]`
    Condition(Condition),
    /// A function's definition. The body outlives the line that defines it.
    Function { name: Bytes, body: Arc<Command> },
    /// `coproc name body`
    Coprocess { name: Option<String>, body: Box<Command> },
}

/// A simple command's name, or one of its arguments.
#[derive(Clone)]
pub enum Argument {
    Word(Word),
    /// After `declare`, `export` and the like. Boxed, since nearly all arguments are words.
    Assignment(Box<Assignment>),
}

/// `name[subscript]+=value` or `name=(…)`.
#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    /// For an array, the value is empty.
    pub element: Element,
    pub array: Option<Vec<Element>>,
}

/// `[subscript]+=value`. In an array, the value may stand alone.
#[derive(Clone)]
pub struct Element {
    pub subscript: Option<Word>,
    pub append: bool,
    pub value: Word,
}

/// `pattern | pattern) body ;;`
#[derive(Clone)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: List,
    pub end: ArmEnd,
}

/// What `case` does after an arm's body.
#[derive(Clone, Copy, PartialEq)]
pub enum ArmEnd {
    /// `;;`
    Stop,
    /// `;&`
    RunNext,
    /// `;;&`
    TestNext,
}

/// What is between `[[` and `]]`.
#[derive(Clone)]
pub enum Condition {
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    /// The letter of a test such as `-f`, and its operand. A lone word is a test with `-n`.
    Unary(u8, Word),
    Binary(Word, &'static str, Word),
}

/// Connects a descriptor to a source.
#[derive(Clone)]
pub struct Redirect {
    pub descriptor: Descriptor,
    pub source: Source,
}

/// The left side of a redirection.
#[derive(Clone)]
pub enum Descriptor {
    /// As written, or the operator's default.
    Number(i32),
    /// `&>`: stdout and stderr.
    Both,
    /// `{name}>`
    Variable(String),
}

/// The operator and right side of a redirection.
#[derive(Clone)]
pub enum Source {
    File(Access, Word),
    /// `<&` or `>&`
    Duplicate(Word),
    /// `<<<`
    HereString(Word),
    /// `<<`. Filled in at the end of the line, so unset if the text ends first.
    HereDocument(Arc<OnceLock<Word>>),
}

/// How a redirection opens its file.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// `<`
    Read,
    /// `>`
    Write,
    /// `>|`
    Clobber,
    /// `>>`
    Append,
    /// `<>`
    Update,
}

/// A piece of a word.
#[derive(Clone)]
pub enum Part {
    /// Text as written. Outside double quotes it may hold patterns, braces and `~`.
    Literal(Bytes),
    /// The content of `'…'` or `$'…'`, or one byte after a backslash.
    Quoted(Bytes),
    /// `"…"`, or the body of a here-document that expands.
    DoubleQuoted(Word),
    /// `$name` or `${…}`
    Parameter(Arc<Parameter>),
    /// `$(…)` or backquotes.
    Command(Arc<List>),
    /// `$((…))` or `$[…]`
    Arithmetic(Word),
    /// `<(…)` if `is_read`, or else `>(…)`.
    Process { list: Arc<List>, is_read: bool },
}

/// `${!name[subscript]…}`
pub struct Parameter {
    pub name: String,
    pub subscript: Option<Word>,
    /// Starts with `!`.
    pub indirect: bool,
    /// Without braces, text that a brace expansion puts after the name becomes part of it.
    pub is_braced: bool,
    pub operation: Operation,
}

impl Parameter {
    /// `$name`
    pub fn bare(name: String) -> Self {
        Self {
            name,
            subscript: None,
            indirect: false,
            is_braced: false,
            operation: Operation::Value,
        }
    }
}

/// What an expansion does with its parameter.
pub enum Operation {
    /// `${name}`
    Value,
    /// `${#name}`
    Length,
    /// `${!prefix*}` if `joined`, or else `${!prefix@}`.
    Names { joined: bool },
    /// `${name:-word}`. The operator is one of `- = + ?`, and `or_empty` is the colon.
    Fallback { operator: u8, or_empty: bool, word: Word },
    /// `${name#pattern}`, or with `##`, `%` or `%%`.
    Trim { suffix: bool, longest: bool, pattern: Word },
    /// `${name/pattern/replacement}`
    Replace { place: Place, pattern: Word, replacement: Word },
    /// `${name:offset:length}`
    Slice { offset: Word, length: Option<Word> },
    /// `${name^pattern}`, or with `^^`, `,` or `,,`.
    Case { upper: bool, all: bool, pattern: Word },
    /// `${name@Q}` and the other letters.
    Transform(u8),
    /// Any other form, with the text that was not understood. Bash too fails only on expanding it.
    Invalid(Word),
}

/// Which matches of a pattern are replaced.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// `/`
    First,
    /// `//`
    All,
    /// `/#`
    Start,
    /// `/%`
    End,
}

/// The text of a word that has no quotes and no expansions.
pub fn plain(word: &[Part]) -> Option<&[u8]> {
    match word {
        [Part::Literal(text)] => Some(text),
        _ => None,
    }
}
