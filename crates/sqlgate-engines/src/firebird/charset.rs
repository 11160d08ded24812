//! The character set of a connection.
//!
//! Firebird converts all text to it, except in columns of character set NONE, which it stores, compares and returns as
//! bytes. So the connection must use the character set that the database's own application writes in.

use std::borrow::Cow;

use encoding_rs::{Encoding, mem};

use super::blr;
use crate::endpoint::Endpoint;
use crate::error::{Error, Result};

/// The URL's option.
pub(super) const OPTION: &str = "charset";

pub(super) const ADVICE: &str = "An administrator must add the character set that the application writes in to the \
    database's URL, as in ?charset=WIN1252 or ?charset=UTF8.";

#[derive(Clone, Copy)]
pub(super) struct Charset {
    /// Firebird's name for it.
    pub name: &'static str,
    /// Firebird's number for it.
    pub id: u8,
    /// The most bytes that a character takes.
    pub width: usize,
    /// `None` is ISO 8859-1, which the Encoding Standard treats as Windows-1252.
    encoding: Option<&'static Encoding>,
    /// The URL names it, so text of character set NONE is known to be in it.
    pub is_stated: bool,
}

const fn stated(name: &'static str, id: u8, width: usize, encoding: &'static Encoding) -> Charset {
    Charset { name, id, width, encoding: Some(encoding), is_stated: true }
}

const UTF8: Charset = stated("UTF8", blr::UTF8, 4, encoding_rs::UTF_8);

const ALL: &[Charset] = &[
    UTF8,
    Charset { name: "ISO8859_1", id: 21, width: 1, encoding: None, is_stated: true },
    stated("ISO8859_2", 22, 1, encoding_rs::ISO_8859_2),
    stated("ISO8859_3", 23, 1, encoding_rs::ISO_8859_3),
    stated("ISO8859_4", 34, 1, encoding_rs::ISO_8859_4),
    stated("ISO8859_5", 35, 1, encoding_rs::ISO_8859_5),
    stated("ISO8859_13", 40, 1, encoding_rs::ISO_8859_13),
    stated("WIN1250", 51, 1, encoding_rs::WINDOWS_1250),
    stated("WIN1251", 52, 1, encoding_rs::WINDOWS_1251),
    stated("WIN1252", 53, 1, encoding_rs::WINDOWS_1252),
    stated("WIN1253", 54, 1, encoding_rs::WINDOWS_1253),
    stated("WIN1254", 55, 1, encoding_rs::WINDOWS_1254),
    stated("WIN1255", 58, 1, encoding_rs::WINDOWS_1255),
    stated("WIN1256", 59, 1, encoding_rs::WINDOWS_1256),
    stated("WIN1257", 60, 1, encoding_rs::WINDOWS_1257),
    stated("WIN1258", 65, 1, encoding_rs::WINDOWS_1258),
    stated("DOS866", 48, 1, encoding_rs::IBM866),
    stated("KOI8R", 63, 1, encoding_rs::KOI8_R),
    stated("SJIS_0208", 5, 2, encoding_rs::SHIFT_JIS),
    stated("KSC_5601", 44, 2, encoding_rs::EUC_KR),
    stated("BIG_5", 56, 2, encoding_rs::BIG5),
    stated("GBK", 67, 2, encoding_rs::GBK),
];

impl Charset {
    pub fn of(endpoint: &Endpoint) -> Result<Self> {
        let Some(name) = endpoint.options.get(OPTION) else { return Ok(Self { is_stated: false, ..UTF8 }) };
        ALL.iter().find(|charset| charset.name.eq_ignore_ascii_case(name)).copied().ok_or_else(|| {
            let names: Vec<_> = ALL.iter().map(|charset| charset.name).collect();
            Error::settings("The URL's charset is not supported").hint(format!("Use one of {}.", names.join(", ")))
        })
    }

    /// Fails rather than replace a character with a similar one.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>> {
        let bytes = self.encode_lossy(text);
        if self.id == blr::UTF8 || self.decode_lossy(&bytes) == text {
            return Ok(bytes);
        }
        Err(Error::other(format!("The statement has a character that {} lacks", self.name))
            .hint("Leave that character out. The connection uses the character set that the database's URL names."))
    }

    /// `None` unless the text would be encoded as these same bytes, so that it can find its row again.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        if self.id == blr::UTF8 {
            return str::from_utf8(bytes).ok().map(Cow::Borrowed);
        }
        Some(self.decode_lossy(bytes)).filter(|text| self.encode_lossy(text) == bytes)
    }

    pub fn decode_lossy(self, bytes: &[u8]) -> Cow<'_, str> {
        match self.encoding {
            Some(encoding) => encoding.decode_without_bom_handling(bytes).0,
            None => mem::decode_latin1(bytes),
        }
    }

    fn encode_lossy(self, text: &str) -> Cow<'_, [u8]> {
        match self.encoding {
            Some(encoding) => encoding.encode(text).0,
            None => text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect(),
        }
    }
}
