//! What is left after days and months have passed.

use std::time::Duration;

use fleetward_backends::sql::{Sql, schema};
use fleetward_backends::{Backends, Location};
use fleetward_core::Config;
use fleetward_core::budget::{Account, Agenda, Span};
use fleetward_proto::{
    Admitted, BudgetUnit, Decision, Escalation, Event, EventKind, Identity, Json, Lineage, Measure,
    Position, QueryRequest, Restriction, Scope, Timestamp, Usage, Verdict,
};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::site::{Site, ledger_key};

on_both! {
    an_event_expires_and_is_still_known,
    a_quiet_tree_is_forgotten_unless_an_order_binds_it,
    a_forgotten_run_can_still_be_erased,
    a_replay_ends_at_its_escalation_and_can_always_be_erased,
    spend_and_the_counters_of_forgotten_runs_expire,
    beliefs_expire_unless_set_aside_and_go_with_their_end_user,
}

on_cluster! { postgres:
    days_are_dropped_whole_by_a_user_with_rights_to_rows_only,
    the_readers_role_sees_commented_views_and_no_table,
    a_user_who_may_not_create_roles_can_run_a_plane,
}

fn in_days(days: u64) -> Timestamp {
    Timestamp::now() + Duration::from_hours(24 * days)
}

fn event(run: &str, parent: Option<&str>, at: Timestamp) -> Event {
    let above = |run: &str| Identity { agent: "a".into(), run: run.into(), ..Identity::default() };
    Event {
        id: "e1".into(),
        kind: EventKind::Message.into(),
        agent: "a".into(),
        run: run.into(),
        lineage: Some(Lineage { ancestors: parent.map(above).into_iter().collect() }),
        result: Some(Json::string("hello")),
        at: Some(at),
        ..Event::default()
    }
}

/// As the recorder does. Returns how many were new.
async fn record(sql: &Sql, events: &[Event]) -> usize {
    let admitted = |event: &Event| Admitted { event: Some(event.clone()), ..Admitted::default() };
    let placed = events
        .iter()
        .zip(0..)
        .map(|(it, offset)| (Position { partition: 0, offset }, admitted(it)));
    let mut session = sql.transaction().await.unwrap();
    let new = session.insert_events(placed.collect()).await.unwrap();
    session
        .count_into_runs(&new.iter().flat_map(|it| &it.event).collect::<Vec<_>>())
        .await
        .unwrap();
    session.commit().await.unwrap();
    new.len()
}

fn act() -> Decision {
    let (id, verdict) = (uuid::Uuid::new_v4().to_string(), Verdict::Administer.into());
    Decision { id, verdict, decided_at: Some(Timestamp::now()), ..Decision::default() }
}

async fn sweep(sql: &Sql, day: u64) {
    sql.expire(&Config::default().retention, in_days(day), act()).await.unwrap();
}

async fn ask(sql: &Sql, query: &str) -> String {
    let request = QueryRequest { sql: query.into(), timeout_ms: 60_000, ..QueryRequest::default() };
    sql.query(request).await.unwrap().unwrap().rows.into_iter().map(|row| row.text).collect()
}

async fn an_event_expires_and_is_still_known(site: Site) {
    let sql = &site.open().await.sql;
    let many = |at| {
        Vec::from_iter((0..1200).map(|id| Event { id: id.to_string(), ..event("r", None, at) }))
    };
    record(sql, &many(in_days(0))).await;
    assert_eq!(record(sql, &many(in_days(1))).await, 0);
    sweep(sql, 6).await;
    assert_eq!(ask(sql, "SELECT count(*) FROM events").await, "[1200]");
    sweep(sql, 8).await;
    assert_eq!(ask(sql, "SELECT count(*) FROM events").await, "[0]");
    assert_eq!(record(sql, &many(in_days(8))).await, 0);
    sweep(sql, 31).await;
    assert_eq!(record(sql, &many(in_days(31))).await, 1200);
}

async fn a_quiet_tree_is_forgotten_unless_an_order_binds_it(site: Site) {
    let (sql, now) = (&site.open().await.sql, Timestamp::now());
    let roots = ["done", "killed", "live"].map(|root| event(root, None, now));
    record(sql, &roots).await;
    let children = [("done", now), ("killed", now), ("live", in_days(20))];
    record(sql, &children.map(|(root, at)| event(&format!("{root}.1"), Some(root), at))).await;
    let (measure, scope) = (Measure::Kill.into(), Some(Scope::run("killed")));
    let kill = Restriction { id: "k".into(), measure, scope, ..Restriction::default() };
    let mut control = sql.control().await.unwrap();
    control.put_restrictions(&[kill]).await.unwrap();
    control.commit().await.unwrap();

    let runs = "SELECT run FROM runs ORDER BY run";
    sweep(sql, 31).await;
    assert_eq!(ask(sql, runs).await, r#"["killed"]["killed.1"]["live"]["live.1"]"#);
    sweep(sql, 1000).await;
    assert_eq!(ask(sql, runs).await, r#"["killed"]["killed.1"]"#);
    assert_eq!(sql.read().await.unwrap().restrictions_in_force(now).await.unwrap().len(), 1);
}

async fn a_forgotten_run_can_still_be_erased(site: Site) {
    let (sql, now) = (&site.open().await.sql, Timestamp::now());
    let root = Event { end_user: "ann".into(), ..event("r", None, now) };
    record(sql, &[root, event("r.1", Some("r"), now)]).await;
    let (agent, run, reason) = ("a".into(), "r.1".into(), "it names Ann".into());
    let denial = Decision { agent, run, reason, verdict: Verdict::Deny.into(), ..act() };
    let mut session = sql.transaction().await.unwrap();
    session.insert_verdicts(sql.keys(), &[(0, denial)]).await.unwrap();
    session.commit().await.unwrap();

    sweep(sql, 100).await;
    assert_eq!(ask(sql, "SELECT count(*) FROM runs").await, "[0]");
    assert_eq!(sql.erase("ann", &act).await.unwrap().decisions, 1);
    assert_eq!(
        ask(sql, "SELECT reason FROM decisions WHERE verdict = 'deny'").await,
        r#"["[removed]"]"#
    );
}

async fn a_replay_ends_at_its_escalation_and_can_always_be_erased(site: Site) {
    let sql = &site.open().await.sql;
    let said = |id: &str, day| Event {
        id: id.into(),
        end_user: "ann".into(),
        ..event("r", None, in_days(day))
    };
    record(sql, &[said("before", 0), said("after", 2)]).await;
    // It has no finding that names an event, and no decision that outlasts its run.
    let escalation = Escalation {
        id: "esc".into(),
        agent: "a".into(),
        run: "r".into(),
        opened_at: Some(in_days(1)),
        resolved_at: Some(in_days(1)),
        ..Escalation::default()
    };
    let mut control = sql.control().await.unwrap();
    control.put_escalations(std::slice::from_ref(&escalation)).await.unwrap();
    control.commit().await.unwrap();
    let replay = async || {
        let events = sql.read().await.unwrap().replay_of(&escalation).await.unwrap();
        Vec::from_iter(
            events.into_iter().flat_map(|it| it.event).map(|it| (it.id, it.result.is_some())),
        )
    };

    assert_eq!(replay().await, [("before".to_owned(), true)]);
    sweep(sql, 100).await;
    assert_eq!(ask(sql, "SELECT count(*) FROM runs").await, "[0]");
    assert_eq!(replay().await, [("before".to_owned(), true)]);
    sql.erase("ann", &act).await.unwrap();
    assert_eq!(replay().await, [("before".to_owned(), false)]);
}

async fn spend_and_the_counters_of_forgotten_runs_expire(site: Site) {
    let sql = &site.open().await.sql;
    let yaml = "retention: { escalations: 1d, decisions: 1d }
budgets: { tasks: { tokens: 9, per: run } }";
    let (config, now) = (Config::parse("test", yaml).unwrap(), Timestamp::now());
    let usage = Some(Usage { input_tokens: 5, ..Default::default() });
    let answer =
        |run, at| Event { kind: EventKind::ModelResponse.into(), usage, ..event(run, None, at) };
    let answers = [answer("done", now), answer("live", in_days(500))];
    record(sql, &answers).await;
    let mut session = sql.transaction().await.unwrap();
    session.count_into_spend(&answers.each_ref()).await.unwrap();
    let agenda = Agenda::settling(answers.iter());
    let mut books = session.open_books(&config, &agenda, now).await.unwrap();
    answers.iter().for_each(|answer| books.settle(answer));
    session.put_books(books, now).await.unwrap();
    session.commit().await.unwrap();

    sql.expire(&config.retention, in_days(500), act()).await.unwrap();
    assert_eq!(ask(sql, "SELECT tokens FROM spend").await, "[5]");
    let span = Span { start: 0, end: i64::MAX };
    let unit = BudgetUnit::Tokens;
    let like = Account { budget: "tasks".into(), unit, span, holder: String::new() };
    let left = sql.read().await.unwrap().counters(&like, None, 0).await.unwrap();
    assert_eq!(
        Vec::from_iter(left.iter().map(|(it, count)| (&*it.holder, count.spent))),
        [("live", 5)]
    );
}

async fn connect(site: &Site) -> PgConnection {
    PgConnection::connect(&site.services().postgres_url).await.unwrap()
}

async fn names(db: &mut PgConnection, query: &'static str) -> Vec<String> {
    sqlx::query_scalar(query).fetch_all(db).await.unwrap()
}

async fn days_are_dropped_whole_by_a_user_with_rights_to_rows_only(site: Site) {
    let (mut cluster, db) = (site.services().clone(), &mut connect(&site).await);
    let user = &site.services().prefix;
    db.execute(AssertSqlSafe(format!("CREATE ROLE {user} LOGIN"))).await.unwrap();
    schema::migrate(&cluster.postgres_url, &Default::default(), Some(user)).await.unwrap();
    cluster.postgres_url += &format!("&user={user}");
    let sql = &Backends::open(&Location::Cluster(cluster), &ledger_key()).await.unwrap().sql;
    record(sql, &[event("today", None, in_days(0)), event("later", None, in_days(8))]).await;
    let homes = "SELECT tableoid::regclass::text FROM event_records ORDER BY at";
    let before = names(db, homes).await;
    assert_eq!(before[1], "event_records_other");

    sweep(sql, 8).await;
    let after = names(db, homes).await;
    assert!(after.len() == 1 && !before.contains(&after[0]), "{after:?}");
    assert!(!names(db, "SELECT tablename::text FROM pg_tables").await.contains(&before[0]));
}

async fn the_readers_role_sees_commented_views_and_no_table(site: Site) {
    site.open().await;
    let db = &mut connect(&site).await;
    let amiss = "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v')
                     AND (has_table_privilege('fleetward_reader', oid, 'SELECT') <> (relkind = 'v')
                         OR has_table_privilege('fleetward_reader', oid, 'INSERT, UPDATE, DELETE'))
                 UNION SELECT relname || '.' || attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
                 WHERE relnamespace = 'public'::regnamespace AND relkind = 'v' AND col_description(c.oid, attnum) IS NULL";
    assert_eq!(names(db, amiss).await, [""; 0]);
    db.execute("SET ROLE fleetward_reader; SELECT * FROM events WHERE at > ago('1h')")
        .await
        .unwrap();
    assert!(db.execute("SELECT drop_event_days('infinity')").await.is_err());
}

async fn a_user_who_may_not_create_roles_can_run_a_plane(site: Site) {
    let mut cluster = site.services().clone();
    let name = &cluster.prefix;
    let own = format!("CREATE ROLE {name} LOGIN; ALTER DATABASE {name} OWNER TO {name}");
    let db = &mut connect(&site).await;
    db.execute(AssertSqlSafe(own)).await.unwrap();
    cluster.postgres_url += &format!("&user={name}");
    let sql = &Backends::open(&Location::Cluster(cluster), &ledger_key()).await.unwrap().sql;
    record(sql, &[event("r", None, in_days(0))]).await;
    sweep(sql, 1).await;
    assert_eq!(ask(sql, "SELECT run FROM events").await, r#"["r"]"#);

    // Other tests have made the role, which is the whole server's. So this asks for one that is missing.
    let source = names(db, "SELECT pg_get_functiondef('admit_readers'::regproc)").await.remove(0);
    let user = &site.services().prefix;
    let renamed = source.replace("fleetward_reader", &format!("{user}_reader"));
    let admit = format!("SET ROLE {user}; {renamed}; SELECT admit_readers('{{runs}}')");
    db.execute(AssertSqlSafe(admit)).await.unwrap();
}

async fn beliefs_expire_unless_set_aside_and_go_with_their_end_user(site: Site) {
    use fleetward_core::memory::{Mover, topic_of};
    use fleetward_proto::BeliefState::{Contradicted, Quarantined};
    use fleetward_proto::{Authority, Claim, Origin, Reliance, Trust};

    let (sql, config, now) = (&site.open().await.sql, Config::default(), Timestamp::now());
    let settings = &config.policy.memory;
    let origin = Origin { source: "crm".into(), trust: Trust::Trusted.into(), ..Origin::default() };
    let operator = Mover { authority: Authority::Operator, by: "op", reason: "forged", at: now };
    let (mut ids, mut session) = (Vec::new(), sql.transaction().await.unwrap());
    let cases =
        [("", None), ("", Some(Contradicted)), ("", Some(Quarantined)), ("ann", Some(Quarantined))];
    for (number, (end_user, order)) in cases.into_iter().enumerate() {
        let said = Event { end_user: end_user.into(), ..event(&number.to_string(), None, now) };
        let claim = Claim { subject: number.to_string(), ..Claim::default() };
        let key = topic_of(&said, &claim);
        let mut topics = session.lock_topics([key.clone()].into(), settings, now).await.unwrap();
        let topic = topics.entry(key).or_default();
        let id = topic.hear(&said, &claim, &origin);
        order.into_iter().for_each(|state| topic.order(&id, &[state], operator).unwrap());
        topic.age(settings, in_days(100));
        session.put_topics(&topics, settings).await.unwrap();
        let used = Reliance { belief: id.clone(), at: Some(now), ..Reliance::default() };
        session.put_reliance(&[used]).await.unwrap();
        ids.push(id);
    }
    session.commit().await.unwrap();
    // For each belief, whether it, its moves and its uses are kept.
    let kept = async || {
        let (mut session, mut kept) = (sql.read().await.unwrap(), Vec::new());
        for id in &ids {
            kept.push([
                !session.beliefs_by_id(std::slice::from_ref(id)).await.unwrap().is_empty(),
                !session.belief_moves(id, 0).await.unwrap().is_empty(),
                !session.reliance(id, 0).await.unwrap().is_empty(),
            ]);
        }
        kept
    };

    sweep(sql, 100).await;
    assert_eq!(kept().await, [[false; 3], [true, true, false], [true; 3], [true; 3]]);
    sql.erase("ann", &act).await.unwrap();
    sweep(sql, 100).await;
    assert_eq!(kept().await, [[false; 3], [true, true, false], [true; 3], [false; 3]]);
}
