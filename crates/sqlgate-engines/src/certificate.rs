//! Reads the two fields of an X.509 certificate that rustls does not hand out.
//!
//! Only the outer structure of RFC 5280, section 4.1, is decoded. A full X.509 parser would also judge the names, dates
//! and serial number, and `sslmode=require` must take a certificate whatever those hold.

use der::asn1::{AnyRef, ObjectIdentifier};
use der::{Decode, Encode, Tagged};

/// The fields of a `SEQUENCE`, each still encoded.
type Sequence<'a> = Vec<AnyRef<'a>>;

/// The algorithm that signed a certificate.
pub(crate) fn signature_algorithm(certificate: &[u8]) -> Option<ObjectIdentifier> {
    let [_signed_part, algorithm, _signature] = Sequence::from_der(certificate).ok()?[..] else { return None };
    algorithm.decode_as::<Sequence<'_>>().ok()?.first()?.decode_as().ok()
}

/// A certificate's `SubjectPublicKeyInfo`, in DER.
pub(crate) fn public_key(certificate: &[u8]) -> Option<Vec<u8>> {
    let signed_part: Sequence<'_> = Sequence::from_der(certificate).ok()?.first()?.decode_as().ok()?;
    // A version 1 certificate leaves out the first field, which is the version.
    let has_version = signed_part.first()?.tag().is_context_specific();
    let [_serial_number, _algorithm, _issuer, _validity, _subject, key, ..] = &signed_part[usize::from(has_version)..]
    else {
        return None;
    };
    key.to_der().ok()
}
