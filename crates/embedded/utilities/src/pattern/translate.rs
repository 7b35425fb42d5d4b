//! From the dialects that the utilities take to the syntax of the regex crates.

use crate::context::{Result, invalid, invalid_if, refuse, refuse_if, show};
use crate::format::{char_len, take_escape, take_radix};
use crate::options::take_number;

const MOST_REPEATS: usize = 32_767;
/// The letters after a backslash that mean to the regex crates what they do to PCRE.
const PERL_ESCAPES: &[u8] = b"aAbBdDefkKnpPrsStwWxz123456789";
const ASCII_BOUNDARY: &str = "(?:(?<=[[:word:]])(?![[:word:]])|(?<![[:word:]])(?=[[:word:]]))";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Basic,
    Extended,
    Awk,
    Fixed,
    Perl,
}

#[derive(Clone, Copy)]
pub struct Syntax {
    pub dialect: Dialect,
    pub utf8: bool,
    pub ignore_case: bool,
    /// `^` and `$` match at line breaks.
    pub multi_line: bool,
    /// Nothing matches a line break, so that many lines can be searched at once.
    pub within_lines: bool,
    /// `\n`, `\t` and `\x41` stand for characters, as in sed.
    pub escapes: bool,
}

#[derive(Default)]
pub struct Translated {
    pub text: String,
    pub groups: usize,
    pub backtracks: bool,
    /// The first match found may not be the longest.
    pub ambiguous: bool,
    /// A `^` or `$` in the middle of a branch.
    pub has_inner_anchor: bool,
    /// A `{` with nothing before it to repeat. GNU grep selects lines with it, and finds the match without it.
    pub has_leading_brace: bool,
}

impl Syntax {
    pub fn new(dialect: Dialect, utf8: bool) -> Self {
        Self {
            dialect,
            utf8,
            ignore_case: false,
            multi_line: false,
            within_lines: false,
            escapes: dialect == Dialect::Awk,
        }
    }

    /// `groups_before` counts those of the patterns that this one will be joined to.
    pub fn translate(self, text: &[u8], groups_before: usize) -> Result<Translated> {
        let mut translator = Translator {
            syntax: self,
            rest: text,
            out: Translated::default(),
            atom: None,
            open: Vec::new(),
            in_class: false,
            groups_before,
            out_of_reach: 0,
        };
        while !translator.rest.is_empty() {
            match self.dialect {
                Dialect::Fixed => translator.literal(),
                Dialect::Perl => translator.perl_item()?,
                _ => translator.posix_item()?,
            }
        }
        invalid_if(translator.in_class, "missing terminating ] for character class")?;
        invalid_if(!translator.open.is_empty(), "Unmatched ( or \\(")?;
        translator.out.backtracks |= self.dialect == Dialect::Perl;
        Ok(translator.out)
    }
}

struct Translator<'a> {
    syntax: Syntax,
    rest: &'a [u8],
    out: Translated,
    /// Where the thing that a repetition would apply to begins.
    atom: Option<usize>,
    /// Where each open group begins, and its number.
    open: Vec<(usize, usize)>,
    in_class: bool,
    groups_before: usize,
    /// How many groups lie in earlier branches of the whole pattern.
    out_of_reach: usize,
}

impl Translator<'_> {
    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// An operator that basic expressions spell with a backslash.
    fn operator(&mut self, symbol: u8) -> bool {
        if self.syntax.dialect == Dialect::Basic {
            self.eat(&[b'\\', symbol])
        } else {
            self.eat(&[symbol])
        }
    }

    fn push_atom(&mut self, text: &str) {
        self.atom = Some(self.out.text.len());
        self.out.text.push_str(text);
    }

    fn push_class(&mut self, class: &str) {
        if self.syntax.within_lines {
            self.push_atom(&format!(r"[{class}&&[^\n]]"))
        } else {
            self.push_atom(class)
        }
    }

    fn push_boundary(&mut self, text: &str) {
        self.atom = None;
        self.out.text.push_str(text);
    }

    fn spell(&self, letter: &[u8]) -> String {
        match letter {
            [byte] if byte.is_ascii_alphanumeric() => char::from(*byte).into(),
            [byte] if byte.is_ascii() || !self.syntax.utf8 => format!(r"\x{byte:02x}"),
            [byte] => format!(r"(?-u:\x{byte:02x})"),
            _ => show(letter).into(),
        }
    }

    fn take_char(&mut self) -> String {
        let letter =
            self.rest.split_off(..char_len(self.rest, self.syntax.utf8)).unwrap_or_default();
        self.spell(letter)
    }

    fn literal(&mut self) {
        let letter = self.take_char();
        self.push_atom(&letter);
    }

    fn perl_item(&mut self) -> Result {
        let is_unknown = match self.rest {
            [b'\\', b'0'..=b'9', b'0'..=b'9', ..] | [b'{', b',', b'0'..=b'9', ..] => true,
            [b'\\', b'd' | b's' | b'w', b'-', next, ..] => self.in_class && *next != b']',
            [b'[', b'.' | b'=', _, b'.' | b'=', b']', ..] => true,
            [b'[', b':', ..] => !self.in_class && memchr::memmem::find(self.rest, b":]").is_some(),
            [b'\\', b'b', b'{', ..] => true,
            // PCRE looks behind only by a fixed length.
            [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', b',', ..] if !self.in_class => {
                let (_, group) = self.out.text.rsplit_once('(').unwrap_or_default();
                (group.starts_with("?<=") || group.starts_with("?<!")) && !group.contains(')')
            }
            [b'\\', b'Q' | b'h', ..] => false,
            [b'\\', letter, ..] => letter.is_ascii_alphanumeric() && !PERL_ESCAPES.contains(letter),
            _ => false,
        };
        refuse_if(is_unknown, "this escape, class or repetition with -P")?;
        // In a class, the regex crates give these a meaning that Perl does not.
        let is_special = matches!(self.rest, [b'[' | b'&' | b'~' | b' ', ..] | [b'-', b'-', ..]);
        if !self.in_class && self.eat(b"[") {
            let negated = self.eat(b"^");
            self.push_atom(if negated { "[^" } else { "[" });
            self.in_class = true;
            if self.rest.starts_with(b"]") {
                self.literal();
            }
        } else if self.in_class
            && self.rest.starts_with(b"[:")
            && let Some(end) = memchr::memmem::find(self.rest, b":]")
        {
            self.out.text.push_str(&show(self.rest.split_off(..end + 2).unwrap_or_default()));
        } else if self.in_class && is_special {
            self.literal();
        } else if self.in_class && self.eat(b"]") {
            self.out.text.push(']');
            self.in_class = false;
        } else if self.eat(br"\Q") {
            while !self.rest.is_empty() && !self.eat(br"\E") {
                self.literal();
            }
        } else if self.eat(br"\h") {
            self.push_atom(r"[ \t]");
        } else if self.syntax.utf8
            && let [b'\\', letter, rest @ ..] = self.rest
            && let Some(at) = b"dDsSwWb".iter().position(|known| known == letter)
        {
            // In grep's PCRE these know only ASCII.
            let name = ["digit", "^digit", "space", "^space", "word", "^word"].get(at);
            self.out.text += &name.map_or(ASCII_BOUNDARY.into(), |name| format!("[[:{name}:]]"));
            self.rest = rest;
        } else if let [b'\\', b'<' | b'>' | b'\'' | b'"', ..] = self.rest {
            self.rest = &self.rest[1..];
            self.literal();
        } else if self.rest[0].is_ascii() {
            let length = if matches!(self.rest, [b'\\', 0..128, ..]) { 2 } else { 1 };
            self.out.text.push_str(&show(self.rest.split_off(..length).unwrap_or_default()));
        } else {
            self.literal();
        }
        Ok(())
    }

    fn posix_item(&mut self) -> Result {
        let basic = self.syntax.dialect == Dialect::Basic;
        let by_line = self.syntax.multi_line || self.syntax.within_lines;
        if self.operator(b'(') {
            self.out.groups += 1;
            self.open.push((self.out.text.len(), self.out.groups));
            self.push_boundary("(");
        } else if (self.is_strict() || !self.open.is_empty()) && self.operator(b')') {
            let Some((start, _)) = self.open.pop() else { return invalid("Unmatched ) or \\)") };
            self.out.text.push(')');
            self.atom = Some(start);
        } else if self.operator(b'|') {
            if self.open.is_empty() {
                self.out_of_reach = self.out.groups;
            }
            self.out.ambiguous = true;
            self.push_boundary("|");
        } else if let Some(repeat) = self.repetition()? {
            let Some(start) = self.atom else {
                // GNU grep passes over it, where the other tools object.
                if self.syntax.within_lines
                    && repeat == "*"
                    && !self.rest.starts_with(b")")
                    && (self.out.text.is_empty() || self.out.text.ends_with(['(', '|']))
                {
                    return Ok(());
                }
                return refuse("a repetition of nothing in a regular expression");
            };
            let is_stacked = self.out.text.ends_with(['*', '+', '?', '}']);
            refuse_if(is_stacked && basic && !self.syntax.within_lines, "a repeated repetition")?;
            // An optional group can be passed over after something else has taken its first character.
            self.out.ambiguous |= self.out.text.ends_with(')')
                || self.out.text[..start].contains(['*', '+', '?', '{']);
            self.out.text.insert_str(start, "(?:");
            self.out.text.push_str(&format!("){repeat}"));
        } else if (!basic || self.out.text.is_empty() || self.out.text.ends_with(['(', '|']))
            && self.eat(b"^")
        {
            self.out.has_inner_anchor |= !by_line && self.atom.is_some();
            self.push_boundary(if by_line { "(?m:^)" } else { r"\A" });
        } else if (!basic || matches!(self.rest, [_] | [_, b'\\', b')' | b'|', ..]))
            && self.eat(b"$")
        {
            let is_last = basic || matches!(self.rest, [] | [b')' | b'|', ..]);
            self.out.has_inner_anchor |= !by_line && !is_last;
            self.push_boundary(if by_line { "(?m:$)" } else { r"\z" });
        } else if self.eat(b".") {
            self.push_atom(if by_line { "." } else { "(?s:.)" });
        } else if self.rest[0] == b'[' {
            self.bracket()?;
        } else if self.eat(b"\\") {
            self.escape()?;
        } else {
            self.literal();
        }
        Ok(())
    }

    /// Whether a stray `)` or `{` is an error. In grep's and awk's extended expressions it is itself.
    fn is_strict(&self) -> bool {
        let Syntax { dialect, escapes, .. } = self.syntax;
        dialect == Dialect::Basic || (escapes && dialect != Dialect::Awk)
    }

    fn repetition(&mut self) -> Result<Option<String>> {
        let is_at_start = ["(", "|", r"\A", "(?m:^)"].iter().any(|it| self.out.text.ends_with(it));
        if self.syntax.dialect == Dialect::Basic
            && (is_at_start || self.out.text.is_empty())
            && !self.rest.starts_with(br"\{")
        {
            return Ok(None);
        }
        if self.eat(b"*") {
            return Ok(Some("*".into()));
        }
        if let Some(symbol) = [b'+', b'?'].into_iter().find(|&symbol| self.operator(symbol)) {
            return Ok(Some(char::from(symbol).into()));
        }
        let before = self.rest;
        if !self.operator(b'{') {
            return Ok(None);
        }
        let least = take_number(&mut self.rest);
        let comma = self.eat(b",");
        let most = if comma { take_number(&mut self.rest) } else { least };
        if !self.operator(b'}') || (least.is_none() && !comma) {
            refuse_if(self.rest.starts_with(b","), "two commas in a repetition")?;
            self.rest = before;
            self.out.has_leading_brace |= self.atom.is_none();
            refuse_if(before.starts_with(b"{}"), "{} in a regular expression")?;
            return invalid_if(self.is_strict(), "Invalid content of \\{\\}").map(|()| None);
        }
        let least = least.unwrap_or(0);
        if most.is_some_and(|most| most < least) || least.max(most.unwrap_or(0)) > MOST_REPEATS {
            return invalid("Invalid content of \\{\\}");
        }
        Ok(Some(format!("{{{least},{}}}", most.map(|most| most.to_string()).unwrap_or_default())))
    }

    /// After a backslash.
    fn character_escape(&mut self) -> Option<u8> {
        let awk = self.syntax.dialect == Dialect::Awk;
        let (&letter, mut rest) = self.rest.split_first().filter(|_| self.syntax.escapes)?;
        let byte = match letter {
            b'x' => take_radix(&mut rest, 16, 2)?,
            b'o' if !awk => take_radix(&mut rest, 8, 3)?,
            b'd' if !awk => take_radix(&mut rest, 10, 3)?,
            b'0'..=b'9' | b'b' if !awk => return None,
            _ => {
                rest = self.rest;
                take_escape(&mut rest)?
            }
        };
        self.rest = rest;
        Some(byte)
    }

    fn escape(&mut self) -> Result {
        let is_backslash = self.rest.starts_with(b"\\");
        if let Some(byte) = self.character_escape() {
            // GNU reads some of these as the operator, and others as the character.
            let is_operator = !is_backslash && br"\.*[]^$+?(){}|".contains(&byte);
            refuse_if(is_operator, "an operator given by its code")?;
            self.push_atom(&self.spell(&[byte]));
            return Ok(());
        }
        let Some(&letter) = self.rest.first() else { return invalid("Trailing backslash") };
        let within_lines = self.syntax.within_lines;
        match letter {
            b'1'..=b'9' if self.syntax.dialect != Dialect::Awk => {
                let group = usize::from(letter - b'0');
                let is_known = group > self.out_of_reach && group <= self.out.groups;
                if !is_known || self.open.iter().any(|open| open.1 == group) {
                    return invalid("Invalid back reference");
                }
                self.out.backtracks = true;
                self.push_atom(&format!(r"(?:\{})", group + self.groups_before));
            }
            b'w' | b'W' | b's' | b'S' => self.push_class(&format!(r"\{}", char::from(letter))),
            b'B' if self.out.text.ends_with(['*', '+', '?', '}']) => {
                return refuse("\\B after a repetition");
            }
            b'b' | b'B' | b'<' | b'>' => self.push_boundary(&format!(r"\{}", char::from(letter))),
            b'y' if self.syntax.dialect == Dialect::Awk => self.push_boundary(r"\b"),
            b'`' => self.push_boundary(if within_lines { "(?m:^)" } else { r"\A" }),
            b'\'' => self.push_boundary(if within_lines { "(?m:$)" } else { r"\z" }),
            b'c' if self.syntax.escapes => return refuse("\\c in a regular expression"),
            b'a'..=b'z' if self.syntax.ignore_case => {
                return refuse("a backslash before an ordinary letter while case is ignored");
            }
            _ => {
                self.literal();
                return Ok(());
            }
        }
        self.rest = &self.rest[1..];
        Ok(())
    }

    fn bracket(&mut self) -> Result {
        self.eat(b"[");
        let negated = self.eat(b"^");
        let inside = self.rest.split(|&byte| byte == b']').next();
        if self.syntax.dialect != Dialect::Awk && matches!(inside, Some([b':', _, .., b':'])) {
            refuse_if(inside.is_some_and(|text| text.contains(&b'[')), "a class after `[:`")?;
            refuse_if(!self.syntax.within_lines, "[:class:] outside brackets")?;
            return invalid("character class syntax is [[:space:]], not [:space:]");
        }
        let mut members = String::new();
        while members.is_empty() || !self.eat(b"]") {
            if self.rest.is_empty() {
                return invalid("Unmatched [, [^, [:, [., or [=");
            } else if self.eat(b"[:") {
                members += &self.named_class()?;
            } else if self.eat(b"[.") || self.eat(b"[=") {
                return refuse("collating elements in a regular expression");
            } else {
                let (low, first) = (self.rest[0].to_ascii_uppercase(), self.member()?);
                members += &first;
                if !self.is_at_range() {
                    continue;
                }
                self.eat(b"-");
                let is_reversed = low > self.rest[0].to_ascii_uppercase();
                refuse_if(is_reversed && self.syntax.ignore_case, "this range when ignoring case")?;
                let last = self.member()?;
                let collates = self.syntax.dialect != Dialect::Awk && !(first + &last).is_ascii();
                refuse_if(collates, "a range of characters that are not ASCII")?;
                members += &format!("-{last}");
            }
            invalid_if(self.is_at_range(), "Invalid range end")?;
        }
        let negation = if self.syntax.multi_line { r"^\n" } else { "^" };
        self.push_class(&format!("[{}{members}]", if negated { negation } else { "" }));
        Ok(())
    }

    fn is_at_range(&self) -> bool {
        matches!(self.rest, [b'-', next, ..] if *next != b']')
    }

    fn member(&mut self) -> Result<String> {
        let quotes = self.syntax.dialect == Dialect::Awk;
        let before = self.rest;
        let mut escaped = None;
        if self.eat(b"\\") {
            escaped = self.character_escape().map(|byte| self.spell(&[byte]));
            if escaped.is_none() && !quotes {
                self.rest = before;
            }
        }
        let member = escaped.unwrap_or_else(|| self.take_char());
        if member.starts_with('(') {
            refuse("a byte that is not UTF-8 in brackets, in a UTF-8 locale")
        } else {
            Ok(member)
        }
    }

    fn named_class(&mut self) -> Result<String> {
        let length = self.rest.iter().take_while(|byte| byte.is_ascii_lowercase()).count();
        let name = self.rest.split_off(..length).unwrap_or_default();
        let beyond_ascii = match name {
            b"alpha" | b"alnum" => r"\p{Alphabetic}",
            b"upper" => r"\p{Uppercase}",
            b"lower" => r"\p{Lowercase}",
            b"space" | b"blank" => r"[\p{Zs}--[\xa0\x{2007}\x{202f}]]",
            b"punct" => r"\p{P}\p{S}",
            b"print" => r"[^\p{Cc}\p{Cn}]",
            b"graph" => r"[^\p{Cc}\p{Cn}\s]",
            b"cntrl" => r"\p{Cc}",
            b"digit" | b"xdigit" => "",
            _ => return invalid("Invalid character class name"),
        };
        invalid_if(!self.eat(b":]"), "Unmatched [, [^, [:, [., or [=")?;
        Ok(format!("[:{}:]{}", show(name), if self.syntax.utf8 { beyond_ascii } else { "" }))
    }
}
