//! Times, in UTC as logs and the command line have them.

use fleetward_proto::Timestamp;

pub trait When {
    fn moment(&self) -> Option<Timestamp>;

    /// Such as `3 min ago` or `in 2 h`.
    fn relative(&self) -> String {
        let Some(at) = self.moment() else { return String::new() };
        let now = Timestamp::now();
        let length = match now.since(at).max(at.since(now)).as_secs() {
            ..60 if at <= now => return "just now".to_owned(),
            seconds @ ..60 => format!("{seconds} s"),
            seconds @ ..7_200 => format!("{} min", seconds / 60),
            seconds @ ..172_800 => format!("{} h", seconds / 3_600),
            seconds => format!("{} days", seconds / 86_400),
        };
        if at > now { format!("in {length}") } else { format!("{length} ago") }
    }

    fn utc(&self) -> String {
        self.written("%Y-%m-%d %H:%M:%S UTC")
    }

    fn written(&self, format: &str) -> String {
        let write = |at| jiff::Timestamp::from(at).strftime(format).to_string();
        self.moment().map(write).unwrap_or_default()
    }
}

impl When for Timestamp {
    fn moment(&self) -> Option<Timestamp> {
        Some(*self)
    }
}

impl When for Option<Timestamp> {
    fn moment(&self) -> Option<Timestamp> {
        // A run that is only known of has no times yet.
        self.filter(|at| at.micros() != 0)
    }
}
