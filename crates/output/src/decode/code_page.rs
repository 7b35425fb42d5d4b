//! Code pages: finding one by its name, and decoding one character at a time.

use std::str::FromStr;

use encoding_rs::{DecoderResult, Encoding};
use oem_cp::code_table::DECODING_TABLE_CP_MAP;
use oem_cp::code_table_type::TableType;

/// A legacy encoding, used for lines that are not UTF-8.
#[derive(Clone, Copy, Debug)]
pub struct CodePage(Table);

#[derive(Clone, Copy, Debug)]
enum Table {
    Web(&'static Encoding),
    Oem(&'static TableType),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not a supported code page: give an ASCII-compatible one by label (such as \"gbk\", \
     \"shift_jis\" or \"windows-1252\") or by number (such as \"936\" or \"cp437\")"
)]
pub struct UnknownCodePage(String);

impl FromStr for CodePage {
    type Err = UnknownCodePage;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let label = name.trim().to_ascii_lowercase();
        let number = label.strip_prefix("cp").unwrap_or(&label).parse::<u16>().ok();
        let web = Encoding::for_label(label.as_bytes()).or_else(|| codepage::to_encoding(number?));
        // Lines are found, and ASCII is delivered, before a line's encoding is known.
        let web = web.filter(|encoding| encoding.is_ascii_compatible()).map(Table::Web);
        web.or_else(|| DECODING_TABLE_CP_MAP.get(&number?).map(Table::Oem))
            .map(CodePage)
            .ok_or_else(|| UnknownCodePage(name.to_owned()))
    }
}

impl CodePage {
    /// `None` for the code pages of DOS, which only consoles use.
    pub fn web_encoding(self) -> Option<&'static Encoding> {
        match self.0 {
            Table::Web(encoding) => Some(encoding),
            Table::Oem(_) => None,
        }
    }

    /// Puts the first character of `bytes`, which is not ASCII, into the empty `character` and
    /// gives its length in `bytes`, or `None` if it is incomplete.
    pub(super) fn decode_one(self, bytes: &[u8], character: &mut String) -> Option<usize> {
        let encoding = match self.0 {
            Table::Web(encoding) => encoding,
            Table::Oem(table) => {
                let decoded = table.decode_char_checked(bytes[0]);
                character.push(decoded.unwrap_or(char::REPLACEMENT_CHARACTER));
                return Some(1);
            }
        };
        // The decoder writes only into spare capacity.
        character.reserve(16);
        let mut decoder = encoding.new_decoder_without_bom_handling();
        for (index, &byte) in bytes.iter().enumerate() {
            match decoder.decode_to_string_without_replacement(&[byte], character, false).0 {
                DecoderResult::Malformed(length, _) => {
                    character.clear();
                    character.push(char::REPLACEMENT_CHARACTER);
                    return Some(usize::from(length));
                }
                _ if !character.is_empty() => return Some(index + 1),
                _ => {}
            }
        }
        None
    }
}
