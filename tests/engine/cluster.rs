//! Queries on worker processes.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use weir_executor::{Credentials, Member};

use crate::command::{outcome, run, weir};
use crate::db::Db;

/// A worker process, which ends with this.
pub struct Node {
    process: Child,
    url: String,
}

impl Node {
    pub fn start(flags: &[&str]) -> Self {
        let listen =
            if flags.contains(&"--listen") { &[][..] } else { &["--listen", "127.0.0.1:0"] };
        Self::of(weir(
            &[&["worker", "--until-input-ends", "--threads", "2"], listen, flags].concat(),
        ))
    }

    fn of(mut command: std::process::Command) -> Self {
        let mut process = command.spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .expect("it starts")
            .unwrap();
        Self { process, url }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// What [`Node::start`] admits.
pub fn credentials() -> Credentials {
    Credentials { secret: Some(crate::command::SECRET.to_owned()), authority: None }
}

pub fn members(nodes: &[Node]) -> Vec<Member> {
    nodes
        .iter()
        .enumerate()
        .map(|(at, node)| Member { name: format!("node{at}"), url: node.url.clone() })
        .collect()
}

const SHUFFLED: &str = "SELECT count(*), sum(n), max(s) FROM (SELECT a.j, a.s, count(*) AS n FROM a JOIN [shuffle] b ON a.j = b.k GROUP BY a.j, a.s)";

fn database() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a", "b"] {
        Db::at(folder.path()).run(&format!(
            "CREATE TABLE {name} DISTRIBUTED BY HASH(k) BUCKETS 12 PROPERTIES ('colocate_with' = 'g') AS
             SELECT value AS k, value * 7 % 5000 AS j, 'word ' || (value % 9) AS s FROM range(30000)"
        ));
    }
    folder
}

fn on_workers(folder: &Path, count: usize) -> (Db, Vec<Node>) {
    let nodes: Vec<_> =
        (0..count).map(|_| Node::start(&["--db", folder.to_str().unwrap()])).collect();
    let mut db = Db::at(folder);
    db.connect(&members(&nodes), credentials()).unwrap();
    (db, nodes)
}

/// The lines of EXPLAIN ANALYZE for the exchanges that cross the network.
fn traffic(db: &mut Db, query: &str) -> Vec<String> {
    let shown = db.attempt(&format!("EXPLAIN ANALYZE {query}")).unwrap();
    shown
        .split_once("\nexchanges ")
        .unwrap_or_else(|| panic!("{shown}"))
        .1
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn each_exchange_crosses_the_network_as_it_was_planned() {
    let folder = database();
    let (mut db, _nodes) = on_workers(folder.path(), 3);
    let mut alone = Db::at(folder.path());
    db.run("SET replicated_scan_row_limit = 0");
    let join =
        |hint: &str| format!("SELECT count(*), sum(a.j + b.j) FROM a JOIN {hint} b ON a.k = b.k");
    let gather = "to=Gather from fragment 1: tasks=3, rows=3,";
    for (query, exchanges) in [
        (join(""), vec![gather]),
        (
            join("[bucket]"),
            vec![gather, "to=Routed({'g' true 12}, [k]) from fragment 3: tasks=3, rows=30000,"],
        ),
        (join("[broadcast]"), vec![gather, "to=Broadcast from fragment 3: tasks=3, rows=90000,"]),
        (
            join("[shuffle]"),
            vec![
                gather,
                "to=Hash([k]) from fragment 4: tasks=3, rows=30000,",
                "to=Hash([k]) from fragment 3: tasks=3, rows=30000,",
            ],
        ),
        (
            "SELECT s, j FROM a ORDER BY s, j".to_owned(),
            vec!["to=OrderedGather from fragment 1: tasks=3, rows=30000,"],
        ),
    ] {
        let lines = traffic(&mut db, &query);
        assert!(
            lines.len() == exchanges.len() + 1
                && exchanges
                    .iter()
                    .zip(&lines)
                    .all(|(wanted, line)| line.contains(wanted) && !line.ends_with("=0")),
            "{query}: {lines:#?}"
        );
        assert_eq!(db.run(&query), alone.run(&query));
    }
    db.run("SET enable_intermediate_aggregations = false");
    assert!(traffic(&mut db, &join(""))[0].contains("rows=6,"));
}

#[test]
fn what_the_workers_cannot_run_stays_on_the_coordinator() {
    let folder = database();
    let (mut db, _nodes) = on_workers(folder.path(), 2);
    let query = "SELECT count(*) FROM a JOIN range(10) ON k = value";
    db.shows(query, "It runs on this node alone: the workers do not have the table `range`");
    assert_eq!(db.run(query), "10");
    db.fails("SELECT sum(1 / (k - 77)) FROM a", "Divide by zero");
}

#[test]
fn a_group_stays_colocated_as_workers_leave_and_return() {
    let folder = database();
    let (mut db, mut nodes) = on_workers(folder.path(), 3);
    let query = "SELECT count(*) FROM a JOIN b ON a.k = b.k";
    let placed = db.run("SHOW COLOCATE GROUP");
    let address = nodes.pop().unwrap().url.replace("http://", "");
    assert_eq!(db.run(query), "30000", "the query is tried again on the others");
    assert!(placed.contains("node2: [") && !db.run("SHOW COLOCATE GROUP").contains("node2"));
    assert!(matches!(&traffic(&mut db, query)[..], [gather, _] if gather.contains("tasks=2")));
    nodes.push(Node::start(&["--listen", &address, "--db", folder.path().to_str().unwrap()]));
    while db.run("SHOW COLOCATE GROUP") != placed {
        std::thread::sleep(Duration::from_millis(20));
    }
    nodes.clear();
    db.fails(query, "died during the query");
    db.fails(query, "no worker is alive");
}

#[test]
fn a_worker_that_is_killed_never_shortens_a_result() {
    let folder = database();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[3; 32]);
    let queries = [SHUFFLED, "SELECT k FROM a ORDER BY k"]
        .map(|query| (query, Db::at(folder.path()).run(query)));
    let mut nodes = Vec::new();
    let mut outcomes = [0; 2];
    for round in 0..50 {
        nodes.resize_with(3, || Node::start(&["--db", folder.path().to_str().unwrap()]));
        let mut db = Db::at(folder.path());
        let (query, answer) = &queries[round % 2];
        db.connect(&members(&nodes), credentials()).unwrap();
        let start = std::time::Instant::now();
        assert_eq!(db.run(query), *answer);
        let victim = nodes.swap_remove(random.next_u32() as usize % 3);
        let delay = start.elapsed() * (random.next_u32() % 100) / 100;
        let killer = std::thread::spawn(move || {
            std::thread::sleep(delay);
            drop(victim);
        });
        let outcome = db.attempt(query).map(|rows| rows.replace('\n', " | "));
        killer.join().unwrap();
        assert!(
            outcome.as_ref().map_or_else(
                |error| error.contains("died during the query"),
                |rows| rows == answer
            ),
            "round {round}: {:.300}",
            format!("{outcome:?}")
        );
        outcomes[usize::from(outcome.is_err())] += 1;
    }
    assert!(outcomes[0] >= 25, "an aggregate gives no row before it can be retried: {outcomes:?}");
}

#[test]
fn a_worker_is_safe_by_default() {
    let folder = database();
    let files = tempfile::tempdir().unwrap();
    let (status, _, said) = run(&["worker", "--listen", "0.0.0.0:0"], "");
    assert!(status == Some(1) && said.contains("needs a secret"), "{said}");

    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(files.path().join(name), text).unwrap();
        files.path().join(name).display().to_string()
    };
    let certificate = file("cert", &certified.cert.pem());
    let key = file("key", &certified.signing_key.serialize_pem());
    let secret = file("secret", "sesame\n");
    let flags = [
        "--db",
        folder.path().to_str().unwrap(),
        "--secret-file",
        &secret,
        "--tls-cert",
        &certificate,
        "--tls-key",
        &key,
        "--tls-ca",
        &certificate,
    ];
    let nodes = [Node::start(&flags), Node::start(&flags)];
    let connected = |secret: Option<&str>, authority: Option<String>| {
        let mut db = Db::at(folder.path());
        db.connect(&members(&nodes), Credentials { secret: secret.map(str::to_owned), authority })
            .map(|()| db.run(SHUFFLED))
    };
    assert_eq!(
        connected(Some("sesame"), Some(certified.cert.pem())),
        Ok(Db::at(folder.path()).run(SHUFFLED))
    );
    let refusal = connected(Some("sesam"), Some(certified.cert.pem())).unwrap_err();
    assert!(refusal.contains("secret is missing or wrong"), "{refusal}");
    let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem();
    for (authority, cause) in [(Some(stranger), "certificate"), (None, "needs the certificate")] {
        let refusal = connected(Some("sesame"), authority).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }

    let bare = [Node::start(&[]), Node::start(&[])];
    let mut db = Db::at(folder.path());
    db.connect(&members(&bare), credentials()).unwrap();
    db.fails("SELECT sum(j) FROM a", "started without --db");
}

#[test]
#[cfg(target_os = "linux")]
fn a_worker_on_loopback_admits_only_its_own_user() {
    use std::os::unix::fs::PermissionsExt;

    let owner = tempfile::tempdir().unwrap();
    let other = tempfile::tempdir().unwrap();
    let as_user = |home: &Path, args: &[&str]| {
        let mut command = weir(args);
        command.env_remove("WEIR_SECRET").env("XDG_CONFIG_HOME", home);
        command
    };
    let node = Node::of(as_user(
        owner.path(),
        &["worker", "--until-input-ends", "--listen", "127.0.0.1:0"],
    ));
    let ask = |home: &Path| {
        outcome(as_user(home, &["sql", "--workers", &node.url, "-c", "SELECT 1"]), "")
    };
    assert_eq!(ask(owner.path()).0, Some(0));
    assert!(ask(other.path()).2.contains("the secret is missing or wrong"));

    let secret = owner.path().join("weir/secret");
    assert_eq!(secret.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::set_permissions(&secret, PermissionsExt::from_mode(0o644)).unwrap();
    assert!(ask(owner.path()).2.contains("other users have access to it"));
}

#[test]
fn workers_read_a_partitioned_folder_whose_files_get_new_links() {
    let data = tempfile::tempdir().unwrap();
    let root = data.path().to_str().unwrap();
    let mut db = Db::over(data.path());
    db.run(&format!(
        "COPY (SELECT value AS x, nullif(value % 3, 0) AS p FROM range(9)) TO '{root}/t/' STORED AS PARQUET PARTITIONED BY (p)"
    ));
    let nodes = [Node::start(&["--data", root]), Node::start(&["--data", root])];
    db.connect(&members(&nodes), credentials()).unwrap();
    db.run("SET single_stream_row_limit = 0; SET replicated_scan_row_limit = -1");
    let query = "SELECT p, sum(x) FROM t GROUP BY p ORDER BY p";
    assert!(!traffic(&mut db, query).is_empty());
    let file = data.path().join("t/p=1").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::hard_link(file, data.path().join(".link")).unwrap();
    assert_eq!(db.run(query), "1 12 | 2 15 | NULL 9");
}

#[test]
fn one_flag_starts_workers_that_end_with_the_command() {
    let mut child =
        weir(&["sql", "--nodes", "2", "--format", "csv", "--no-header"]).spawn().unwrap();
    let script = "CREATE TABLE t DISTRIBUTED BY HASH(value) AS SELECT * FROM range(100); SELECT sum(value) FROM t; EXPLAIN ANALYZE SELECT sum(value) FROM t;\n";
    child.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "4950");
    assert!(lines.any(|line| line.contains("tasks=2")));
    child.kill().unwrap();
    // The workers share its standard error, which ends only when they have.
    assert_eq!(child.wait_with_output().unwrap().stderr, b"");
}

#[test]
fn plans_for_large_clusters_need_no_workers() {
    let folder = database();
    let mut db = Db::at(folder.path());
    let query = "SELECT count(*) FROM a JOIN b ON a.j = b.j AND b.k < 300";
    let answer = db.run(SHUFFLED);
    db.shows(query, "(BROADCAST)");
    for nodes in [100, 1000] {
        db.run(&format!("SET planned_nodes = {nodes}"));
        db.shows(query, "(PARTITIONED)");
        assert_eq!(db.run(SHUFFLED), answer);
    }
}
