//! Gates on one PostgreSQL server, against as many clients that commit bare rows to it.

use std::time::Duration;

use anyhow::Result;
use portcullis_gate::{Desk, Gate, Home};
use postgres::{Client, NoTls};
use test_store::Server;

use super::commit::LIMIT;
use crate::Bench;
use crate::payment::{self, POLICY, pay};
use crate::report::Bound::AtLeast;
use crate::timing::{crowd, median};

const ROUNDS: usize = 5;
const CALLS: u32 = 12_800;

pub fn run(bench: &mut Bench) -> Result<()> {
    let (server, scratch) = (Server::start()?, bench.scratch()?);
    let folders = ["a", "b", "c"].map(|name| scratch.path().join(name));
    let [first, others @ ..] = &folders;
    test_store::configure(&first.join("home"), &server.url())?;
    let desk = Desk::open(Home::at(first.join("home"))?)?;
    for (folder, name) in others.iter().zip(["b", "c"]) {
        std::fs::create_dir(folder)?;
        desk.add_gate(name, &folder.join("home"))?;
    }
    let open = |policy: &str| {
        folders
            .iter()
            .map(|folder| payment::gate(folder, policy))
            .collect::<Result<Vec<_>>>()
    };
    Client::connect(&server.url(), NoTls)?.batch_execute("CREATE TABLE rows (bytes bytea)")?;

    let gates = open(POLICY)?;
    for (gates, callers) in [
        (gates.iter().take(1), 1),
        (gates.iter().take(1), 64),
        (gates.iter().take(3), 64),
    ] {
        let gates: Vec<_> = gates.collect();
        let rounds =
            (0..ROUNDS).map(|_| Ok((decide(&gates, callers)?, commit_bare(&server, callers)?)));
        let (ours, bare) = rounds.collect::<Result<_>>()?;
        let (ours, bare) = (median(ours), median(bare));
        let report = &mut bench.report;
        report.rate(
            &format!(
                "decisions a second: gates {}, callers {callers}",
                gates.len()
            ),
            ours,
        );
        report.rate("bare rows a second, from as many clients", bare);
        if callers > 1 {
            report.ratio("of the bare rate", bare, ours, AtLeast(0.5));
        }
    }
    let limited = open(&format!("{POLICY}{LIMIT}"))?;
    let each = decide(&Vec::from_iter(&limited), 64)?;
    bench.report.rate(
        "decisions a second: gates 3, callers 64, all on one limit",
        each,
    );
    Ok(())
}

fn calls_each(callers: u32) -> u32 {
    (CALLS / callers).min(1000)
}

fn decide(gates: &[&Gate], callers: u32) -> Result<Duration> {
    let definition = &payment::definition()?;
    let callers = gates.iter().cycle().take(callers as usize);
    let callers: Vec<_> = callers
        .map(|gate| move || pay(gate, definition).map(drop))
        .collect();
    crowd(calls_each(callers.len().try_into()?), callers)
}

/// Each client has its own connection, and commits one prepared 400-byte row at a time.
fn commit_bare(server: &Server, clients: u32) -> Result<Duration> {
    let client = |_| {
        let mut client = Client::connect(&server.url(), NoTls)?;
        let insert = client.prepare("INSERT INTO rows VALUES ($1)")?;
        Ok(move || Ok(client.execute(&insert, &[&&[7_u8; 400][..]]).map(drop)?))
    };
    crowd(
        calls_each(clients),
        (0..clients).map(client).collect::<Result<_>>()?,
    )
}
