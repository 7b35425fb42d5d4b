//! The `Range` header, for one range of bytes.

use std::ops::Range;

#[derive(Debug, PartialEq, Eq)]
pub enum RangeError {
    Malformed,
    PastTheEnd,
}

/// The bytes that `header` asks for out of `total`. The result is never empty.
pub fn parse(header: &str, total: u64) -> Result<Range<u64>, RangeError> {
    let (first, last) = header
        .split_once('=')
        .filter(|(unit, _)| unit.eq_ignore_ascii_case("bytes"))
        .and_then(|(_, range)| range.trim().split_once('-'))
        .ok_or(RangeError::Malformed)?;
    let range = match (first, last) {
        ("", count) => total.saturating_sub(number(count)?)..total,
        (first, "") => number(first)?..total,
        (first, last) if number(last)? < number(first)? => return Err(RangeError::Malformed),
        (first, last) => number(first)?..number(last)?.saturating_add(1).min(total),
    };
    if range.is_empty() { Err(RangeError::PastTheEnd) } else { Ok(range) }
}

fn number(digits: &str) -> Result<u64, RangeError> {
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(RangeError::Malformed);
    }
    // Only overflow is left, and such a position is past any end.
    Ok(digits.parse().unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_clipped_to_the_end() {
        for (header, expected) in [
            ("bytes=0-0", 0..1),
            ("bytes=2-", 2..10),
            ("Bytes=-3", 7..10),
            ("bytes=-30", 0..10),
            ("bytes=9-99999999999999999999999", 9..10),
        ] {
            assert_eq!(parse(header, 10), Ok(expected), "{header}");
        }
    }

    #[test]
    fn what_selects_nothing_is_refused() {
        for (header, total) in [("bytes=10-", 10), ("bytes=-0", 10), ("bytes=-1", 0)] {
            assert_eq!(parse(header, total), Err(RangeError::PastTheEnd), "{header}");
        }
        for header in ["", "bytes=-", "bytes=3-2", "bytes=+1-2", "lines=1-2", "bytes=0-1,3-4"] {
            assert_eq!(parse(header, 10), Err(RangeError::Malformed), "{header}");
        }
    }
}
