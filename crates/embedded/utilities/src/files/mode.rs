//! Permission bits, as `chmod` reads them and `ls` shows them.

use runward_workspace::FileType;

use crate::context::{Result, invalid, refuse, show};

pub struct ModeChange(Vec<Step>);

struct Step {
    /// None: everyone, less the umask.
    who: Option<u32>,
    operator: u8,
    letters: Vec<u8>,
    bits: u32,
}

impl Step {
    /// `u`, `g` and `o`, which copy permissions, stand alone.
    fn takes(&self, letter: u8) -> bool {
        let is_copy = matches!(self.letters[..], [b'u' | b'g' | b'o']);
        let known: &[u8] = if self.letters.is_empty() { b"rwxXstugo" } else { b"rwxXst" };
        known.contains(&letter) && !is_copy
    }
}

impl ModeChange {
    pub fn parse(text: &[u8]) -> Result<Self> {
        if let (Some(b'0'..=b'7'), Ok(bits @ ..=0o7777)) =
            (text.first(), u32::from_str_radix(&show(text), 8))
        {
            let step = Step { who: Some(0o7777), operator: b'=', letters: Vec::new(), bits };
            return Ok(Self(vec![step]));
        }
        let mut steps = Vec::new();
        for clause in text.split(|&byte| byte == b',') {
            let (mut who, first) = (None, steps.len());
            for &byte in clause {
                match (byte, steps[first..].last_mut()) {
                    (b'+' | b'-' | b'=', _) => {
                        steps.push(Step { who, operator: byte, letters: Vec::new(), bits: 0 })
                    }
                    (b'u', None) => *who.get_or_insert(0) |= 0o4700,
                    (b'g', None) => *who.get_or_insert(0) |= 0o2070,
                    (b'o', None) => *who.get_or_insert(0) |= 0o1007,
                    (b'a', None) => who = Some(0o7777),
                    (_, Some(step)) if step.takes(byte) => step.letters.push(byte),
                    (b'0'..=b'7', Some(_)) => {
                        return refuse("a number after an operator in a mode");
                    }
                    _ => return invalid(format!("invalid mode: '{}'", show(text))),
                }
            }
            if steps.len() == first {
                return invalid(format!("invalid mode: '{}'", show(text)));
            }
        }
        Ok(Self(steps))
    }

    pub fn apply(&self, mode: u32, is_dir: bool, umask: u32) -> u32 {
        self.0.iter().fold(mode & 0o7777, |mode, step| {
            let bits_of = |letter: &u8| match letter {
                b'r' => 0o444,
                b'w' => 0o222,
                b'X' if !is_dir && mode & 0o111 == 0 => 0,
                b'x' | b'X' => 0o111,
                b's' => 0o6000,
                b't' => 0o1000,
                b'u' => (mode >> 6 & 7) * 0o111,
                b'g' => (mode >> 3 & 7) * 0o111,
                _ => (mode & 7) * 0o111,
            };
            let bits = step.letters.iter().map(bits_of).fold(step.bits, |all, bits| all | bits)
                & step.who.unwrap_or(!umask);
            match step.operator {
                b'+' => mode | bits,
                b'-' => mode & !bits,
                _ => mode & !step.who.unwrap_or(0o7777) | bits,
            }
        })
    }
}

/// As `find -type` spells it.
pub fn type_letter(kind: FileType) -> u8 {
    match kind {
        FileType::Directory => b'd',
        FileType::Symlink => b'l',
        FileType::Fifo => b'p',
        FileType::Socket => b's',
        FileType::BlockDevice => b'b',
        FileType::CharacterDevice => b'c',
        _ => b'f',
    }
}

pub fn mode_string(mode: u32) -> String {
    let mut text = vec![match type_letter(FileType::from_raw_mode(mode)) {
        b'f' => b'-',
        letter => letter,
    }];
    let letters = b"rwxrwxrwx".iter().enumerate();
    text.extend(letters.map(|(at, &letter)| if mode & (0o400 >> at) == 0 { b'-' } else { letter }));
    for (bit, at, letter) in [(0o4000, 3, b's'), (0o2000, 6, b's'), (0o1000, 9, b't')] {
        if mode & bit != 0 {
            text[at] = if text[at] == b'x' { letter } else { letter.to_ascii_uppercase() };
        }
    }
    show(&text).into()
}
