//! The two fields of a certificate that rustls does not hand out.

const EXPLICIT_VERSION: u8 = 0xa0;

/// One element, and what follows it.
struct Element<'a> {
    whole: &'a [u8],
    content: &'a [u8],
    rest: &'a [u8],
}

fn element(bytes: &[u8]) -> Option<Element<'_>> {
    let (length, header) = match *bytes.get(1)? {
        short @ ..=0x7f => (usize::from(short), 2),
        long @ 0x81..=0x83 => {
            let header = 2 + usize::from(long & 3);
            (bytes.get(2..header)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)), header)
        }
        _ => return None,
    };
    let (whole, rest) = bytes.split_at_checked(header + length)?;
    Some(Element { whole, content: &whole[header..], rest })
}

/// The object identifier of the algorithm that signed a certificate.
pub(crate) fn signature_algorithm(certificate: &[u8]) -> Option<&[u8]> {
    let signed = element(element(certificate)?.content)?;
    Some(element(element(signed.rest)?.content)?.content)
}

/// A certificate's SubjectPublicKeyInfo, whatever its version.
pub(crate) fn public_key(certificate: &[u8]) -> Option<&[u8]> {
    let fields = element(element(certificate)?.content)?.content;
    // It follows the serial number, the algorithm, the issuer, the validity and the subject.
    let before = 5 + usize::from(fields.first() == Some(&EXPLICIT_VERSION));
    Some(element((0..before).try_fold(fields, |rest, _| Some(element(rest)?.rest))?)?.whole)
}
