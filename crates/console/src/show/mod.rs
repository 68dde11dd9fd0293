//! How values look on a page. Templates call these as methods.

mod amounts;
mod badges;
mod beliefs;
mod charts;
mod judges;
mod links;
mod text;
mod timeline;
mod times;

pub use self::amounts::{Amount, error_rate};
pub use self::badges::{Badge, Badged};
pub use self::beliefs::Believed;
pub use self::charts::{Charts, CostLine, Range, sparkline};
pub use self::judges::Opinion;
pub use self::links::{Link, address, agent_link, belief_link, kill_link, run_link};
pub use self::text::{Content, Inert, Text};
pub use self::timeline::{Line, Note, lines};
pub use self::times::When;
