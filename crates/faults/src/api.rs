//! The plane over plain HTTP.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

const TIMEOUT: Duration = Duration::from_secs(15);
pub const MOST_POOLED: usize = 6;

#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    pub url: String,
    pub token: String,
}

impl Api {
    /// Keeps its connections open, as agents do.
    pub fn pooled(address: SocketAddr, token: &str) -> Result<Self> {
        Self::new(address, token, MOST_POOLED)
    }

    /// Connects anew for each call, as the command line does.
    pub fn unpooled(address: SocketAddr, token: &str) -> Result<Self> {
        Self::new(address, token, 0)
    }

    fn new(address: SocketAddr, token: &str, pooled: usize) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT);
        let http = http.pool_max_idle_per_host(pooled);
        Ok(Self { http: http.build()?, url: format!("http://{address}"), token: token.into() })
    }

    pub async fn post<T: DeserializeOwned>(&self, call: &str, body: impl Serialize) -> Result<T> {
        let request = self.http.post(format!("{}/v1/{call}", self.url)).bearer_auth(&self.token);
        let response = request.json(&body).send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{call}: {status} {text}");
        serde_json::from_str(&text).with_context(|| format!("{call}: {text}"))
    }
}
