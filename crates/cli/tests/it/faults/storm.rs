//! Entry points under load, while they are killed and their database crashes.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use portcullis_gate::{Answer, Desk, GateError};
use portcullis_gate_core::hold::HoldState;
use portcullis_receipt::event::HoldId;
use test_store::Server;

use super::door::{Door, Entry};
use super::site::{ROOM, Site, pay, wire};
use crate::sandbox::Ran;
use crate::service::rig::{PATIENCE, eventually};

const KILLS: usize = 1000;
/// How many approvals must have been used before a storm ends.
const LEAST_APPROVALS: usize = 10;

#[test]
fn a_home_keeps_its_promises_through_kills() {
    let site = Site::new();
    let entries = [
        Entry::Proxy,
        Entry::Proxy,
        Entry::McpOverHttp,
        Entry::DecisionsApi,
        Entry::Hook,
    ];
    // On PostgreSQL, each new process costs the server several more.
    let kills = KILLS / if test_store::is_postgres() { 20 } else { 1 };
    Storm::rage(&site, &entries.map(|entry| (entry, site.home)), |storm| {
        storm.kill(kills);
    });
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_fleet_keeps_its_promises_through_kills_and_database_crashes() {
    let server = Server::start().unwrap();
    let site = Site::on_postgres(&server.url());
    site.run("fleet add b --out ../b").ok();
    Ran::of(&mut site.command("b", "fleet add c --out ../c")).ok();
    let gates = [site.home, "b", "c"].map(|home| (Entry::DecisionsApi, home));
    Storm::rage(&site, &gates, |storm| {
        for _ in 0..3 {
            storm.kill(12);
            server.crash().unwrap();
            assert!(storm.targets.iter().all(|target| !storm.probe(target)));
            server.resume().unwrap();
            for target in &storm.targets {
                eventually(|| storm.probe(target));
            }
        }
    });
}

struct Storm<'a> {
    targets: Vec<Target<'a>>,
    turn: AtomicUsize,
    /// The wire that the operator will approve next. Each earlier one has had its one approval.
    invoice: AtomicUsize,
    kills: AtomicUsize,
    is_over: AtomicBool,
}

struct Target<'a> {
    door: Door<'a>,
    /// How many calls have run through it, and how many microseconds the last one took.
    passed: AtomicUsize,
    pace: AtomicU64,
}

/// Ends the load, also when the test fails.
struct Calm<'a>(&'a AtomicBool);

impl Drop for Calm<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

impl<'a> Storm<'a> {
    /// Keeps callers and an operator busy while `harm` is done, and then audits the log.
    fn rage(site: &'a Site, gates: &[(Entry, &'a str)], harm: impl FnOnce(&Self)) {
        let target = |&(entry, home): &(Entry, &'a str)| Target {
            door: Door::new(entry, site, home),
            passed: AtomicUsize::default(),
            pace: AtomicU64::default(),
        };
        let storm = &Self {
            targets: gates.iter().map(target).collect(),
            turn: AtomicUsize::default(),
            invoice: AtomicUsize::default(),
            kills: AtomicUsize::default(),
            is_over: AtomicBool::default(),
        };
        thread::scope(|scope| {
            let _calm = Calm(&storm.is_over);
            for target in &storm.targets {
                // A service's callers share its commits.
                let callers = match target.door.entry {
                    Entry::McpOverHttp | Entry::DecisionsApi => 3,
                    Entry::Proxy | Entry::Hook | Entry::Merge => 1,
                };
                for _ in 0..callers {
                    scope.spawn(move || storm.call(target));
                }
            }
            scope.spawn(|| storm.operate(site));
            harm(storm);
            eventually(|| storm.invoice.load(SeqCst) >= LEAST_APPROVALS);
        });

        // Once all are dead, the next process has to recover the store.
        for target in &storm.targets {
            target.door.kill();
        }
        assert!(storm.targets.iter().all(|target| storm.probe(target)));
        let audit = site.audit();
        assert_eq!(audit.fullest_account, ROOM, "no limit was reached");
        eprintln!(
            "{} kills; {} calls released, {} of them on an approval; {} ran",
            storm.kills.load(SeqCst),
            audit.released,
            audit.approvals_used,
            audit.ran.len(),
        );
    }

    /// Kills each target its share of times in the middle of a call, each time at another point.
    fn kill(&self, times: usize) {
        let harass = |target: &Target<'_>| {
            let mut left = times.div_ceil(self.targets.len());
            for attempt in 0.. {
                let (passed, started) = (target.passed.load(SeqCst), Instant::now());
                while target.passed.load(SeqCst) == passed {
                    assert!(started.elapsed() < PATIENCE, "no call passes any more");
                    thread::sleep(Duration::from_millis(1));
                }
                let delay = target.pace.load(SeqCst) * (attempt * 37 % 101) / 100;
                thread::sleep(Duration::from_micros(delay));
                if target.door.kill() {
                    self.kills.fetch_add(1, SeqCst);
                    left -= 1;
                }
                if left == 0 {
                    break;
                }
            }
        };
        thread::scope(|scope| {
            for target in &self.targets {
                scope.spawn(move || harass(target));
            }
        });
    }

    /// Whether a call with room under its limit passes now.
    fn probe(&self, target: &Target<'_>) -> bool {
        let turn = self.turn.fetch_add(1, SeqCst);
        target.door.ask(&pay(turn, usize::MAX - turn)).is_ok()
    }

    /// Callers race for the last room under one account's limit, for the one open approval, and
    /// for the one that has just been used.
    fn call(&self, target: &Target<'_>) {
        while !self.is_over.load(SeqCst) {
            let (turn, invoice) = (self.turn.fetch_add(1, SeqCst), self.invoice.load(SeqCst));
            let call = match turn % 8 {
                0 | 4 => wire(invoice),
                2 => wire(invoice.saturating_sub(1)),
                _ => pay(turn, turn / 24),
            };
            let started = Instant::now();
            if target.door.ask(&call).is_ok() {
                let micros = started.elapsed().as_micros().try_into().unwrap();
                target.pace.store(micros, SeqCst);
                target.passed.fetch_add(1, SeqCst);
            } else {
                thread::sleep(Duration::from_millis(2));
            }
        }
    }

    fn operate(&self, site: &Site) {
        let (desk, mut chosen) = (site.desk(), None);
        while !self.is_over.load(SeqCst) {
            // The database may be down.
            let _ = self.answer_holds(&desk, &mut chosen);
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Approves one hold of the present invoice and, once that is used, goes on to the next.
    fn answer_holds(&self, desk: &Desk, chosen: &mut Option<HoldId>) -> Result<(), GateError> {
        if let Some(id) = chosen
            && desk.hold(id)?.hold.state == HoldState::Used
        {
            self.invoice.fetch_add(1, SeqCst);
            *chosen = None;
        }
        let (due, signer) = (wire(self.invoice.load(SeqCst)), desk.signer(None)?);
        for hold in desk.pending()? {
            let is_due = desk.private(hold.seq)?.unwrap().arguments == due.arguments;
            if !is_due {
                desk.answer(&hold.id, Answer::Deny, None, &signer)?;
            } else if *chosen.get_or_insert(hold.id.clone()) == hold.id {
                desk.answer(&hold.id, Answer::Approve, None, &signer)?;
            }
        }
        Ok(())
    }
}
