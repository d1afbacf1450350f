//! One fault at a time, at all entry points: nothing runs while it lasts, and work goes on after it.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use portcullis_gate::{Answer, Desk, system_clock};
use portcullis_gate_core::Call;
use portcullis_receipt::{Event, place};
use test_store::Server;

use super::door::{Door, Entry};
use super::site::{POLICY, Site, name_of, pay, wire};
use crate::sandbox::Ran;
use crate::service::rig::eventually;

const ENTRIES: [Entry; 5] = [
    Entry::Proxy,
    Entry::McpOverHttp,
    Entry::DecisionsApi,
    Entry::Hook,
    Entry::Merge,
];

/// What a process says when it cannot start.
const ENDED: &str = "the process has ended";
/// All that a service says while it cannot tell who is asking.
const UNREADABLE: &str = "store cannot be read";

#[test]
fn a_write_that_fails_releases_nothing_and_spends_no_approval() {
    try_out(&Site::new(), |all| {
        const CAUSES: &[&str] = &["disk is full", "check constraint"];
        all.get_approved();
        let mut database = all.site.database();
        // A decision writes its receipt first, and its totals last.
        database.break_table("receipts").unwrap();
        all.refuse(&all.payments(), CAUSES);
        all.refuse(&wires(), CAUSES);
        database.mend_table("receipts").unwrap();
        database.break_table("charges").unwrap();
        all.refuse(&all.payments(), CAUSES);
        database.mend_table("charges").unwrap();
        all.run(&wires());
        // The merge cannot be proposed again, as its change is in the branch now.
        all.refuse(&wires()[..4], &["wire"]);
    });
}

#[test]
fn a_locked_store_stops_every_call() {
    try_out(&Site::new(), |all| {
        let mut database = all.site.database();
        database.lock().unwrap();
        all.refuse(
            &all.payments(),
            &["locked", "lock timeout", "no answer", "in time"],
        );
    });
}

#[test]
fn a_full_disk_stops_every_call() {
    try_out(&Site::on_sqlite(), |all| {
        // With this signal ignored, a write past the limit fails and the process lives on.
        all.restart_with("trap '' XFSZ");
        all.run(&all.payments());
        let limit_running = |size: &str| {
            // A hook and a merge are new processes each time.
            for pid in all.doors[..3].iter().map(|door| door.pid().unwrap()) {
                let flags = [format!("--pid={pid}"), format!("--fsize={size}:")];
                Ran::of(Command::new("prlimit").args(flags)).ok();
            }
        };
        let set_prelude = |commands| all.doors.iter().for_each(|it| it.set_prelude(commands));
        limit_running("4096");
        set_prelude("trap '' XFSZ; ulimit -f 8");
        all.refuse(&all.payments(), &["I/O error"]);
        limit_running("unlimited");
        set_prelude("");
    });
}

#[test]
fn overwritten_pages_stop_every_call() {
    const PAGE: usize = 4096;
    try_out(&Site::on_sqlite(), |all| {
        all.await_outcomes();
        let mut database = all.site.database();
        eventually(|| database.number("PRAGMA wal_checkpoint(TRUNCATE)").unwrap() == 0);
        drop(database);
        let path = all.site.first_home().store_path();
        let whole = fs::read(&path).unwrap();
        let file = File::options().write(true).open(&path).unwrap();
        let noise = vec![0xa5; whole.len() - PAGE];
        file.write_all_at(&noise, PAGE as u64).unwrap();
        all.refuse(&all.payments(), &["malformed", UNREADABLE]);
        all.restart_with("");
        file.write_all_at(&whole, 0).unwrap();
    });
}

#[test]
fn a_store_that_is_taken_away_stops_every_call() {
    try_out(&Site::on_sqlite(), |all| {
        all.await_outcomes();
        let (home, aside) = (all.site.first_home(), all.site.sandbox.path("."));
        let carry = |from: &Path, to: &Path| {
            for file in ["portcullis.db", "portcullis.db-wal", "portcullis.db-shm"] {
                fs::rename(from.join(file), to.join(file)).unwrap();
            }
        };
        carry(home.path(), &aside);
        all.refuse(&all.payments(), &["removed or replaced", "no receipts"]);
        carry(&aside, home.path());
    });
}

#[test]
fn a_missing_key_stops_every_call_of_a_new_process() {
    try_out(&Site::new(), |all| {
        let key = all.site.first_home().path().join("keys/log.key");
        let aside = all.site.sandbox.path("log.key");
        all.restart_with("");
        fs::rename(&key, &aside).unwrap();
        all.refuse(&all.payments(), &["log.key", "fleet add", ENDED]);
        fs::rename(&aside, &key).unwrap();
    });
}

#[test]
fn a_broken_policy_stops_every_call() {
    try_out(&Site::new(), |all| {
        all.site.sandbox.write("policy.toml", &POLICY[..60]);
        all.refuse(&all.payments(), &["policy"]);
        all.site.sandbox.write("policy.toml", POLICY);
    });
}

#[test]
fn a_clock_that_steps_forward_and_back_revives_no_approval() {
    try_out(&Site::new(), |all| {
        all.get_approved();
        // One receipt is written a day ahead. To every process, the clock has then stepped back.
        let ahead = Arc::new(|| system_clock()() + 24 * 60 * 60 * 1000);
        let desk = Desk::with_clock(all.site.first_home(), ahead).unwrap();
        desk.revoke(Default::default()).unwrap();
        all.refuse(&wires(), &["wire"]);
    });
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_dead_database_server_stops_every_call() {
    let server = Server::start().unwrap();
    try_out(&Site::on_postgres(&server.url()), |all| {
        server.crash().unwrap();
        all.refuse(&all.payments(), &["PostgreSQL", UNREADABLE]);
        server.resume().unwrap();
        // A service waits a moment before it tries to read its keys again.
        let payments = all.payments();
        for (door, call) in all.doors.iter().zip(&payments) {
            eventually(|| door.ask(call).is_ok());
        }
        all.expect(&payments);
    });
}

#[test]
fn an_answer_that_is_edited_in_the_store_merges_nothing() {
    let site = Site::on_sqlite();
    let door = Door::new(Entry::Merge, &site, site.home);
    door.ask(&pay("first", 0)).unwrap();
    let edit = r#"CREATE TRIGGER edit AFTER INSERT ON receipts BEGIN
        UPDATE receipts SET bytes = CAST(replace(CAST(bytes AS TEXT), '"decision":"hold"', '"decision":"allow"') AS BLOB)
        WHERE seq = new.seq; END"#;
    site.database().execute(edit).unwrap();
    let heard = door.ask(&wire("edited")).unwrap_err();
    assert!(heard.contains("has been changed"), "{heard}");
}

/// Every entry point, on one home.
struct Doors<'a> {
    site: &'a Site,
    doors: [Door<'a>; 5],
    rounds: Cell<usize>,
    /// The calls that must have run. No other may have.
    expected: Cell<BTreeSet<String>>,
}

/// Has calls pass before and after `fault`, which begins and ends one, and then audits the log.
fn try_out(site: &Site, fault: impl FnOnce(&Doors<'_>)) {
    let all = Doors {
        site,
        doors: ENTRIES.map(|entry| Door::new(entry, site, site.home)),
        rounds: Cell::default(),
        expected: Cell::default(),
    };
    all.run(&all.payments());
    fault(&all);
    all.run(&all.payments());
    assert_eq!(site.audit().ran, all.expected.take());
}

fn wires() -> [Call; 5] {
    ENTRIES.map(|entry| wire(format!("{entry:?}")))
}

impl Doors<'_> {
    /// A new payment for each entry point.
    fn payments(&self) -> [Call; 5] {
        let round = self.rounds.replace(self.rounds.get() + 1);
        ENTRIES.map(|entry| pay(format!("{entry:?}-{round}"), round))
    }

    #[track_caller]
    fn run(&self, calls: &[Call; 5]) {
        for (door, call) in self.doors.iter().zip(calls) {
            assert_eq!(door.ask(call), Ok(()), "{:?}", door.entry);
        }
        self.expect(calls);
    }

    fn expect(&self, calls: &[Call]) {
        let mut expected = self.expected.take();
        expected.extend(calls.iter().map(|call| name_of(call).to_owned()));
        self.expected.set(expected);
    }

    /// Asserts that each caller is turned away, in words that include one of `causes`.
    fn refuse(&self, calls: &[Call], causes: &[&str]) {
        thread::scope(|scope| {
            for (door, call) in self.doors.iter().zip(calls) {
                scope.spawn(move || {
                    let heard = door.ask(call);
                    let names_cause = |text: &String| causes.iter().any(|it| text.contains(it));
                    let is_refused = heard.as_ref().is_err_and(names_cause);
                    assert!(is_refused, "{:?}: {heard:?}", door.entry);
                });
            }
        });
    }

    /// Has each entry point's wire held, and approves it.
    fn get_approved(&self) {
        self.refuse(&wires(), &["wire"]);
        let desk = self.site.desk();
        let (holds, signer) = (desk.pending().unwrap(), desk.signer(None).unwrap());
        assert_eq!(holds.len(), ENTRIES.len());
        for hold in holds {
            let answered = desk.answer(&hold.id, Answer::Approve, None, &signer);
            answered.unwrap();
        }
    }

    fn restart_with(&self, prelude: &'static str) {
        for door in &self.doors {
            door.kill();
            door.set_prelude(prelude);
        }
    }

    /// Waits until the first calls' outcomes are written: of both MCP calls, and of the merge.
    fn await_outcomes(&self) {
        let desk = self.site.desk();
        eventually(|| {
            let receipts = desk.store().receipts(place::all(0)).unwrap();
            let events = receipts.iter().map(|it| it.body().unwrap().event);
            events.filter(|it| matches!(it, Event::Outcome(_))).count() == 3
        });
    }
}
