//! What a server remembers of its clients, such as sessions. It is in the store, so that every node knows it.

use std::time::Duration;

use jiff::Timestamp;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::SystemRandom;
use sha2::{Digest, Sha256};
use skillway_skill::{Code, Problem, Result};
pub use skillway_store::Ticket;

use crate::Runtime;

/// The tickets of one kind. An id may be a secret, so the store sees only its hash.
#[derive(Clone)]
pub struct Tickets {
    runtime: Runtime,
    kind: &'static str,
    life: Duration,
}

fn hash(id: &str) -> String {
    skillway_engine::fingerprint(id.into())
}

fn cipher(id: &str) -> Result<LessSafeKey, ring::error::Unspecified> {
    UnboundKey::new(&CHACHA20_POLY1305, &Sha256::digest(format!("cipher of {id}"))).map(LessSafeKey::new)
}

impl Runtime {
    /// The tickets of one kind, each of which lasts for `life` unless it is renewed.
    pub fn tickets(&self, kind: &'static str, life: Duration) -> Tickets {
        Tickets { runtime: self.clone(), kind, life }
    }

    /// The first value that any node proposed under this name.
    pub async fn agree_on(&self, name: &str, proposal: &str) -> Result<String> {
        let ticket = Ticket { owner: String::new(), body: proposal.to_owned() };
        self.store().await?.put_ticket("agreed", name, &ticket, Timestamp::MAX).await
    }
}

impl Tickets {
    fn until(&self) -> Timestamp {
        Timestamp::now() + self.life
    }

    /// A second secret that only the holder of `id` can know, and that does not give `id` away.
    pub fn token(&self, id: &str) -> String {
        hex::encode(Sha256::digest(format!("token of {id}")))
    }

    /// Issuing one again only renews it.
    pub async fn issue(&self, id: &str, owner: &str, body: &str) -> Result<()> {
        let ticket = Ticket { owner: owner.to_owned(), body: body.to_owned() };
        self.runtime.store().await?.put_ticket(self.kind, &hash(id), &ticket, self.until()).await.map(drop)
    }

    /// Leaves a text that only the holder of a long, random `id` can read, in place of any earlier one.
    pub async fn seal(&self, id: &str, owner: &str, text: &str) -> Result<()> {
        let encrypt = || {
            let nonce: [u8; NONCE_LEN] = ring::rand::generate(&SystemRandom::new())?.expose();
            let mut bytes = text.as_bytes().to_vec();
            cipher(id)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)?;
            Ok(hex::encode(nonce) + &hex::encode(bytes))
        };
        let body = encrypt().map_err(|_: ring::error::Unspecified| Problem::new(Code::Internal, "cannot encrypt"))?;
        self.end(id).await?;
        self.issue(id, owner, &body).await
    }

    /// What [`Self::seal`] left, which is gone afterwards.
    pub async fn take_sealed(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let decrypt = |body: String| {
            let mut bytes = hex::decode(body).ok()?;
            let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            let nonce = Nonce::assume_unique_for_key(*nonce);
            Some(cipher(id).ok()?.open_in_place(nonce, Aad::empty(), sealed).ok()?.to_vec())
        };
        Ok(self.runtime.store().await?.remove_ticket(self.kind, &hash(id)).await?.and_then(decrypt))
    }

    /// `None` when the ticket is unknown or has ended.
    pub async fn find(&self, id: &str) -> Result<Option<Ticket>> {
        self.runtime.store().await?.ticket(self.kind, &hash(id)).await
    }

    /// False when the owner has no such ticket.
    pub async fn renew(&self, id: &str, owner: &str) -> Result<bool> {
        self.runtime.store().await?.renew_ticket(self.kind, &hash(id), owner, self.until()).await
    }

    /// Ends a ticket before its time. An unknown one is no error.
    pub async fn end(&self, id: &str) -> Result<()> {
        self.runtime.store().await?.remove_ticket(self.kind, &hash(id)).await.map(drop)
    }

    /// The bodies of an owner's tickets.
    pub async fn held_by(&self, owner: &str) -> Result<Vec<String>> {
        self.runtime.store().await?.tickets_of(self.kind, owner).await
    }

    /// How many tickets of this kind an owner holds.
    pub async fn count(&self, owner: &str) -> Result<usize> {
        Ok(self.runtime.store().await?.count_tickets(self.kind, owner).await? as usize)
    }

    /// Ends all but an owner's newest.
    pub async fn trim(&self, owner: &str, most: u32) -> Result<()> {
        self.runtime.store().await?.trim_tickets(self.kind, owner, most).await
    }
}
