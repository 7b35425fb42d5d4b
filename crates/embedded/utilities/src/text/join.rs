//! join.

use std::cmp::Ordering;

use crate::context::{Cx, Result, invalid, invalid_if, refuse, refuse_if, show};
use crate::options::{Options, number};
use crate::streams::Input;

type Row = Vec<Vec<u8>>;

struct Side<'a> {
    input: Input<'a>,
    separator: Option<u8>,
    key: usize,
    next: Option<Row>,
    is_disordered: bool,
}

impl Side<'_> {
    fn key_of<'r>(&self, row: &'r Row) -> &'r [u8] {
        row.get(self.key).map_or(&[], Vec::as_slice)
    }

    fn next_key(&self) -> Option<&[u8]> {
        self.next.as_ref().map(|row| self.key_of(row))
    }

    fn advance(&mut self) -> Result<Option<Row>> {
        let separator = self.separator;
        let split = |line: &[u8]| -> Row {
            match separator {
                _ if line.is_empty() => Vec::new(),
                Some(mark) => line.split(|byte| *byte == mark).map(Vec::from).collect(),
                None => {
                    let cells = line.split(|byte| b" \t".contains(byte));
                    let mut row: Row =
                        cells.filter(|cell| !cell.is_empty()).map(Vec::from).collect();
                    if !row.is_empty() && matches!(line.last(), Some(b' ' | b'\t')) {
                        row.push(Vec::new());
                    }
                    row
                }
            }
        };
        let following = self.input.line(b'\n')?.map(split);
        Ok(std::mem::replace(&mut self.next, following))
    }

    /// The next row, or with `whole` all that share its key. Order matters only once a row has lacked a partner.
    fn take(&mut self, whole: bool, checks_order: bool) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while let Some(row) = self.advance()? {
            let order = self.next_key().map(|next| next.cmp(self.key_of(&row)));
            self.is_disordered |= checks_order && order == Some(Ordering::Less);
            rows.push(row);
            if !whole || order != Some(Ordering::Equal) {
                break;
            }
        }
        Ok(rows)
    }
}

fn field(text: &[u8]) -> Result<usize> {
    number::<usize>(text)?.checked_sub(1).map_or_else(|| invalid("invalid field number: '0'"), Ok)
}

/// A side and a field of it, or `None` for the key.
fn column(text: &[u8]) -> Result<Option<(usize, usize)>> {
    match text {
        b"0" => Ok(None),
        [side @ (b'1' | b'2'), b'.', rest @ ..] => {
            Ok(Some((usize::from(side - b'1'), field(rest)?)))
        }
        _ => refuse(format!("-o {}", show(text))),
    }
}

pub fn join(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "1= 2= j= a= v= e= o= t= header nocheck-order")?;
    let is_old_form = options.operands.len() > 2 && options.last(&["j", "o"]).is_some();
    refuse_if(is_old_form, "several words after -j or -o")?;
    let [left, right] = options.operands[..] else { return invalid("two files are needed") };
    for names in [&["1", "j"][..], &["2", "j"], &["t"], &["e"]] {
        options.at_most_one(names)?;
    }
    invalid_if(left == b"-" && right == b"-", "both files cannot be standard input")?;
    let separator = match options.value("t") {
        None => None,
        Some(&[mark]) => Some(mark),
        Some(_) => return refuse("a separator that is not one byte"),
    };
    let layout =
        options.values("o").into_iter().flat_map(|list| list.split(|byte| b", ".contains(byte)));
    let layout = layout.map(column).collect::<Result<Vec<_>>>()?;
    let lonely = [options.values("a"), options.values("v")].concat();
    refuse_if(lonely.iter().any(|side| side.len() > 1), "a file number that is not one digit")?;
    invalid_if(lonely.iter().any(|side| !matches!(*side, b"1" | b"2")), "invalid file number")?;
    let open = |name, flag| -> Result<Side<'_>> {
        let key = options.last(&[flag, "j"]).map_or(Ok(0), |(_, text)| field(text))?;
        let input = Input::require(cx, name)?;
        let mut side = Side { input, separator, key, next: None, is_disordered: false };
        side.advance().map(|_| side)
    };
    let mut sides = [open(left, "1")?, open(right, "2")?];
    let keys = [sides[0].key, sides[1].key];
    let print = |rows: [Option<&Row>; 2]| {
        let first = usize::from(rows[0].is_none());
        let others = |side: usize| {
            let count = rows[side].map_or(0, Vec::len);
            (0..count).filter(move |at| *at != keys[side]).map(move |at| Some((side, at)))
        };
        let usual: Vec<_> = [None].into_iter().chain(others(0)).chain(others(1)).collect();
        let cells = if layout.is_empty() { &usual } else { &layout }.iter().map(|column| {
            let (side, at) = column.unwrap_or((first, keys[first]));
            let cell = rows[side].and_then(|row| row.get(at)).filter(|cell| !cell.is_empty());
            cell.map(Vec::as_slice).or(options.value("e")).unwrap_or_default()
        });
        cx.put_line(&cells.collect::<Vec<_>>().join(&separator.unwrap_or(b' ')), b'\n')
    };
    if options.has("header") {
        let titles = [sides[0].advance()?, sides[1].advance()?];
        if titles.iter().any(Option::is_some) {
            print([titles[0].as_ref(), titles[1].as_ref()])?;
        }
    }
    let mut checks_order = false;
    loop {
        let order = match (sides[0].next_key(), sides[1].next_key()) {
            (None, None) => break,
            (Some(left), Some(right)) => left.cmp(right),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        };
        if order == Ordering::Equal {
            let groups = [sides[0].take(true, checks_order)?, sides[1].take(true, checks_order)?];
            for left in groups[0].iter().filter(|_| !options.has("v")) {
                groups[1].iter().try_for_each(|right| print([Some(left), Some(right)]))?;
            }
            continue;
        }
        let side = usize::from(order == Ordering::Greater);
        let rows = sides[side].take(false, checks_order)?;
        checks_order |= sides[1 - side].next.is_some() && !options.has("nocheck-order");
        if lonely.contains(&[b"1", b"2"][side].as_slice()) {
            print([0, 1].map(|at| rows.first().filter(|_| at == side)))?;
        }
    }
    if sides.iter().any(|side| side.is_disordered) {
        invalid("input is not in sorted order")
    } else {
        Ok(())
    }
}
