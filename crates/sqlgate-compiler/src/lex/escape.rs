//! Undoes the escapes inside a string.

use std::borrow::Cow;
use std::str::Chars;

use crate::dialect::syntax::Backslash;

/// A value, or what is wrong with it.
pub(super) type Decoded<'a> = Result<Cow<'a, str>, &'static str>;

/// Stands between the parts of a continued string for [`c_style`], which drops it. No statement holds a NUL.
pub(super) const JOINT: &str = "\0";

const BAD_ESCAPE: &str = "This string has an escape that gives no valid character";

pub(super) fn digits(text: Cow<'_, str>, radix: u32) -> Decoded<'_> {
    match radix {
        _ if text.chars().all(|c| c.is_digit(radix)) => Ok(text),
        2 => Err("A bit string holds only 0 and 1"),
        _ => Err("A hexadecimal string holds only 0 to 9 and A to F"),
    }
}

/// A string with no prefix.
pub(super) fn ordinary(text: Cow<'_, str>, backslash: Backslash) -> Cow<'_, str> {
    if backslash == Backslash::Nothing || !text.contains('\\') {
        return text;
    }
    let mut value = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        if c != '\\' {
            value.push(c);
        } else if backslash == Backslash::JoinsLines {
            match rest.strip_prefix("\r\n").or_else(|| rest.strip_prefix('\n')) {
                Some(after) => chars = after.chars(),
                None => value.push(c),
            }
        } else {
            // https://dev.mysql.com/doc/refman/8.4/en/string-literals.html
            match chars.next().unwrap_or(c) {
                '0' => value.push('\0'),
                'Z' => value.push('\x1a'),
                wildcard @ ('%' | '_') => value.extend([c, wildcard]),
                other => value.push(control(other)),
            }
        }
    }
    Cow::Owned(value)
}

fn control(letter: char) -> char {
    match letter {
        'b' => '\x08',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other => other,
    }
}

/// `E'...'`, whose octal and hexadecimal escapes give bytes.
pub(super) fn c_style(text: Cow<'_, str>) -> Decoded<'_> {
    if !text.contains(['\\', '\0']) {
        return Ok(text);
    }
    let mut bytes = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(mut c) = chars.next() {
        if c == '\0' {
            continue;
        }
        if c == '\\' {
            let hex = chars.as_str().strip_prefix('x').map(str::chars).filter(|rest| starts_with_digit(rest, 16));
            if let Some(rest) = hex {
                chars = rest;
                bytes.push(number(&mut chars, 16, 2).0.to_le_bytes()[0]);
                continue;
            }
            if starts_with_digit(&chars, 8) {
                bytes.push(number(&mut chars, 8, 3).0.to_le_bytes()[0]);
                continue;
            }
            c = match chars.next().unwrap_or(c) {
                'u' => code_point(&mut chars, 4, "\\u")?,
                'U' => code_point(&mut chars, 8, "\\u")?,
                'f' => '\x0c',
                // A vertical tab from PostgreSQL 17 on, and the letter before.
                'v' => return Err("The escape \\v differs between server versions; write \\x0b or v"),
                other => control(other),
            };
        }
        bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
    }
    String::from_utf8(bytes).map(Cow::Owned).map_err(|_| BAD_ESCAPE)
}

/// `U&'...'`.
pub(super) fn unicode(text: &str, mark: char) -> Decoded<'static> {
    let mut value = String::with_capacity(text.len());
    let mut chars = text.chars();
    let low = mark.to_string();
    while let Some(c) = chars.next() {
        value.push(match chars.clone().next() {
            _ if c != mark => c,
            Some(next) if next == mark => chars.next().unwrap_or(mark),
            Some('+') => {
                chars.next();
                code_point(&mut chars, 6, &low)?
            }
            _ => code_point(&mut chars, 4, &low)?,
        });
    }
    Ok(Cow::Owned(value))
}

fn starts_with_digit(chars: &Chars<'_>, radix: u32) -> bool {
    chars.as_str().starts_with(|c: char| c.is_digit(radix))
}

/// Reads at most `most` digits, and says how many there were.
fn number(chars: &mut Chars<'_>, radix: u32, most: usize) -> (u32, usize) {
    let digits = chars.clone().take(most).map_while(|c| c.to_digit(radix));
    let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
    *chars = chars.as_str()[count..].chars();
    (value, count)
}

/// Reads `length` hexadecimal digits. The second half of a surrogate pair follows behind `low_prefix`.
fn code_point(chars: &mut Chars<'_>, length: usize, low_prefix: &str) -> Result<char, &'static str> {
    let (mut value, count) = number(chars, 16, length);
    if (0xd800..0xdc00).contains(&value) {
        *chars = chars.as_str().strip_prefix(low_prefix).ok_or(BAD_ESCAPE)?.chars();
        let low = number(chars, 16, 4).0.checked_sub(0xdc00).filter(|low| *low < 0x400).ok_or(BAD_ESCAPE)?;
        value = 0x10000 + ((value - 0xd800) << 10) + low;
    }
    char::from_u32(value).filter(|_| count == length).ok_or(BAD_ESCAPE)
}
