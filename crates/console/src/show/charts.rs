//! Charts, as shapes for an SVG that is 100 units high.

use fleetward_proto::Timestamp;
use fleetward_server::Outcome;
use fleetward_server::desk::{Activity, BUCKET, Desk, Stretch, start_of_last};
use serde::Deserialize;

use super::{Amount, When, error_rate};

const BARS: u32 = 48;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum Range {
    #[default]
    #[serde(rename = "4h")]
    Hours,
    #[serde(rename = "24h")]
    Day,
}

impl Range {
    pub const ALL: [Self; 2] = [Self::Hours, Self::Day];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hours => "4h",
            Self::Day => "24h",
        }
    }

    fn buckets_a_bar(self) -> u32 {
        match self {
            Self::Hours => 1,
            Self::Day => 6,
        }
    }
}

pub struct Bars {
    pub title: &'static str,
    pub tone: &'static str,
    pub total: String,
    pub aside: String,
    /// Each with its height and what it says when pointed at.
    pub bars: Vec<(u64, String)>,
}

/// Calls, errors and spend of an agent or of the fleet.
pub struct Charts {
    pub all: [Bars; 3],
    /// The name and address of each range, and whether it is the one shown.
    pub ranges: [(&'static str, String, bool); 2],
    pub range: Range,
}

impl Charts {
    /// `page` is the address of the page that they are on.
    pub async fn load(desk: &Desk, agent: &str, range: Range, page: &str) -> Outcome<Self> {
        let (width, now) = (range.buckets_a_bar(), Timestamp::now());
        let buckets = desk.activity(agent, BARS * width, now).await?;
        let series: Vec<Activity> =
            buckets.chunks(width as usize).map(|bar| bar.iter().sum()).collect();
        let (whole, start): (Activity, _) = (series.iter().sum(), start_of_last(BARS * width, now));
        let minutes = (BUCKET * width).as_secs() / 60;

        let chart = |title, tone, pick: fn(&Activity) -> u64, write: fn(&u64) -> String| {
            let peak = series.iter().map(pick).max().unwrap_or(0);
            let bars = (0_u32..).zip(&series).map(|(number, bar)| {
                let from = (start + BUCKET * width * number).written("%H:%M UTC");
                (height(pick(bar), peak), format!("{from}: {}", write(&pick(bar))))
            });
            let aside = format!("peak {} in {minutes} min", write(&peak));
            Bars { title, tone, total: write(&pick(&whole)), aside, bars: bars.collect() }
        };
        let rate = format!("{} of calls", error_rate(whole.failures, whole.calls));
        Ok(Self {
            all: [
                chart("Calls", "quiet", |it| it.calls, u64::grouped),
                Bars { aside: rate, ..chart("Errors", "bad", |it| it.failures, u64::grouped) },
                chart("Spend", "info", |it| it.cost_micros, u64::dollars),
            ],
            ranges: Range::ALL
                .map(|it| (it.name(), super::address(page, &[("range", it.name())]), it == range)),
            range,
        })
    }
}

/// Anything above nothing stays visible.
fn height(value: u64, peak: u64) -> u64 {
    let scaled = (value as f64 * 100.0 / peak.max(1) as f64).round() as u64;
    if value == 0 { 0 } else { scaled.max(4) }
}

/// A path of bars, each one unit apart, in which `peak` is the full height.
pub fn sparkline(values: impl Iterator<Item = u64>, peak: u64) -> String {
    let bar = |(at, value)| format!("M{at} 100v-{}h.7V100z", height(value, peak));
    values.enumerate().filter(|(_, value)| *value > 0).map(bar).collect()
}

/// A run's cost so far against time, 100 units wide.
pub struct CostLine {
    pub path: String,
    pub from: Timestamp,
    pub until: Timestamp,
}

impl CostLine {
    /// `None` for a run that has cost nothing.
    pub fn of(outline: &[Stretch]) -> Option<Self> {
        let total: f64 = outline.iter().map(|stretch| stretch.cost_micros as f64).sum();
        let times = outline.iter().map(|stretch| stretch.ends_at);
        let mut line =
            Self { path: "M0 100".into(), from: times.clone().min()?, until: times.max()? };
        let (mut spent, mut latest) = (0.0, line.from);
        for stretch in outline {
            (spent, latest) = (spent + stretch.cost_micros as f64, latest.max(stretch.ends_at));
            line.path +=
                &format!("L{} {:.1}", line.place(&Some(latest)), 100.0 - 96.0 * spent / total);
        }
        (total > 0.0).then_some(line)
    }

    pub fn place(&self, at: &Option<Timestamp>) -> String {
        let whole = self.until.since(self.from).as_secs_f64().max(1e-6);
        let part = at.unwrap_or_default().since(self.from).as_secs_f64();
        format!("{:.2}", (100.0 * part / whole).min(100.0))
    }
}
