use redis::{ConnectionAddr, InfoDict};

use super::Examination;
use crate::connect::redis::{Redis, nodes};
use crate::{Cluster, Error, Result};

/// The first with `ZADD GT` and `ZMSCORE`.
const OLDEST: [u32; 2] = [6, 2];
const NEARLY_FULL: f64 = 0.8;

pub(super) async fn examine(exam: &mut Examination, cluster: &Cluster) -> Result<()> {
    let access = &cluster.access.redis;
    let nodes = nodes(&cluster.redis_url, access)?;
    let mut redis = Redis::connect(&cluster.redis_url, access).await?;
    // Uses the rights that a replica needs, on a key and a channel that nobody reads.
    let name = format!("{}:doctor", cluster.prefix);
    let script = "return redis.call('HDEL', KEYS[1], 'nothing')";
    let rights = async {
        redis::cmd("EVAL").arg(script).arg(1).arg(&name).exec_async(&mut redis).await?;
        redis::cmd("PUBLISH").arg(&name).arg("").exec_async(&mut redis).await?;
        redis.subscribe(&name).await.map(drop)
    };
    match rights.await {
        Ok(()) => exam.pass("connection", "it runs scripts, and passes messages"),
        Err(Error::Redis(error)) if !error.is_io_error() => {
            let prefix = &cluster.prefix;
            let mend = format!(
                "connect to a primary, as a user with ~{prefix}:* &{prefix}:* +@all -@admin"
            );
            exam.fail("rights", error, mend);
        }
        Err(error) => return Err(error),
    }

    let plain_hosts = || {
        nodes.iter().filter_map(|node| match node.addr() {
            ConnectionAddr::Tcp(host, _) => Some(host.as_str()),
            _ => None,
        })
    };
    let is_verified = nodes.iter().all(|it| matches!(it.addr(), ConnectionAddr::TcpTls { .. }));
    exam.encryption(is_verified, plain_hosts(), "use a rediss:// URL");
    let has_password = nodes.iter().all(|node| node.redis_settings().password().is_some());
    let is_remote = is_verified || !plain_hosts().all(super::is_local);
    if is_remote && !has_password && access.tls.identity.is_none() {
        let found = "whoever reaches it can kill agents, or wipe what the detectors know";
        exam.warn("password", found, "give Redis a password, and set FLEETWARD_REDIS_PASSWORD");
    }

    match redis.ask_primaries::<InfoDict>(redis::cmd("INFO")).await {
        Ok(primaries) => primaries.iter().for_each(|(node, info)| judge(exam, node, info)),
        Err(error) => exam.warn("settings", error, "let this user run INFO"),
    }
    Ok(())
}

fn judge(exam: &mut Examination, node: &str, info: &InfoDict) {
    let it = if node.is_empty() { "it" } else { node };
    let text = |name| info.get::<String>(name).unwrap_or_default();
    let number = |name| info.get::<u64>(name).unwrap_or_default();

    let version = text("redis_version");
    let parts: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    if parts[..] < OLDEST[..] {
        exam.fail("version", format_args!("{it} is Redis {version}"), "upgrade to 6.2 or later");
    }

    let (policy, limit) = (text("maxmemory_policy"), number("maxmemory"));
    let mend = "CONFIG SET maxmemory-policy noeviction, and the same in its configuration";
    if !policy.starts_with("allkeys") {
        exam.pass("eviction", format_args!("{it} evicts none of the plane's keys"));
    } else if limit > 0 {
        let found =
            format!("under {policy}, {it} may evict a kill that Postgres does not have yet");
        exam.fail("eviction", found, mend);
    } else {
        exam.warn("eviction", format_args!("{it} has {policy}, should it get a maxmemory"), mend);
    }
    let used = number("used_memory");
    if limit > 0 && used as f64 > limit as f64 * NEARLY_FULL {
        let found = format!("{it} uses {used} of its {limit} bytes, and takes no writes when full");
        exam.warn("memory", found, "raise maxmemory, or lower `limits.idle_run`");
    }
    if text("rdb_last_bgsave_status") == "err" || text("aof_last_write_status") == "err" {
        let found = format!("{it} cannot write to its disk, and by default then takes no writes");
        exam.fail("disk", found, "mend the disk, or turn persistence off: the plane needs none");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn troubles(lines: &str) -> Vec<String> {
        let sound = "redis_version:7.0.15\nmaxmemory_policy:noeviction\nused_memory:90";
        let mut exam = Examination::of("redis");
        judge(&mut exam, "", &InfoDict::new(&format!("{sound}\n{lines}")));
        exam.troubles()
    }

    #[test]
    fn each_danger_is_named() {
        assert_eq!(troubles("maxmemory_policy:volatile-lru\nmaxmemory:1000"), [""; 0]);
        assert_eq!(troubles("redis_version:6.2.0"), [""; 0]);
        for (lines, expected) in [
            ("redis_version:6.0.16", "version:Failure"),
            ("maxmemory_policy:allkeys-lfu\nmaxmemory:1000", "eviction:Failure"),
            ("maxmemory_policy:allkeys-lru", "eviction:Warning"),
            ("maxmemory:100", "memory:Warning"),
            ("rdb_last_bgsave_status:err", "disk:Failure"),
        ] {
            assert_eq!(troubles(lines), [expected], "{lines}");
        }
    }
}
