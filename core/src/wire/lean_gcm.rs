//! AES-GCM that keeps only its key, and expands that for each datagram.
//!
//! A microcontroller cannot spare 370 bytes to keep the expansion, nor the stack to move it about.

use aes::Aes128Enc;
use aes_gcm::aead::consts::U12;
use aes_gcm::aead::inout::InOutBuf;
use aes_gcm::{AeadInOut, AesGcm, Error, Key, KeyInit, Nonce, Tag};

type Expanded<'a> = AesGcm<&'a Aes128Enc, U12, U12>;

/// Its methods are those of [`AesGcm`].
pub(super) struct Gcm(Key<Aes128Enc>);

impl Gcm {
    pub(super) fn new(key: &Key<Aes128Enc>) -> Self {
        Self(*key)
    }

    #[inline(never)]
    pub(super) fn encrypt_inout_detached(
        &self,
        nonce: &Nonce<U12>,
        context: &[u8],
        text: InOutBuf<'_, '_, u8>,
    ) -> Result<Tag<U12>, Error> {
        Expanded::from(&Aes128Enc::new(&self.0)).encrypt_inout_detached(nonce, context, text)
    }

    #[inline(never)]
    pub(super) fn decrypt_inout_detached(
        &self,
        nonce: &Nonce<U12>,
        context: &[u8],
        text: InOutBuf<'_, '_, u8>,
        tag: &Tag<U12>,
    ) -> Result<(), Error> {
        Expanded::from(&Aes128Enc::new(&self.0)).decrypt_inout_detached(nonce, context, text, tag)
    }
}
