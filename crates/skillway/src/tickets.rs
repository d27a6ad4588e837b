//! What a server remembers of its clients, such as sessions. It is in the store, so that every node knows it.

use std::time::Duration;

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use skillway_skill::Result;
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

impl Runtime {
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

    pub async fn find(&self, id: &str) -> Result<Option<Ticket>> {
        self.runtime.store().await?.ticket(self.kind, &hash(id)).await
    }

    /// False when the owner has no such ticket.
    pub async fn renew(&self, id: &str, owner: &str) -> Result<bool> {
        self.runtime.store().await?.renew_ticket(self.kind, &hash(id), owner, self.until()).await
    }

    pub async fn end(&self, id: &str) -> Result<()> {
        self.runtime.store().await?.remove_ticket(self.kind, &hash(id)).await
    }

    /// The bodies of an owner's tickets.
    pub async fn held_by(&self, owner: &str) -> Result<Vec<String>> {
        self.runtime.store().await?.tickets_of(self.kind, owner).await
    }

    pub async fn count(&self, owner: &str) -> Result<usize> {
        Ok(self.runtime.store().await?.count_tickets(self.kind, owner).await? as usize)
    }

    /// Ends all but an owner's newest.
    pub async fn trim(&self, owner: &str, most: u32) -> Result<()> {
        self.runtime.store().await?.trim_tickets(self.kind, owner, most).await
    }
}
