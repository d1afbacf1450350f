//! Separate processes that want the same thing at once.

use std::thread;

use portcullis_gate::{Desk, Home};
use portcullis_gate_core::Effect;

use super::*;

const RACERS: usize = 20;

fn racers(sandbox: &Sandbox, hold_wait: &str) -> Vec<Agent> {
    thread::scope(|scope| {
        let start = |_| scope.spawn(|| Agent::start(sandbox, hold_wait));
        let starting: Vec<_> = (0..RACERS).map(start).collect();
        starting.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

/// All send their payments before any reads its answer.
fn race(agents: &mut [Agent], subject: impl Fn(usize) -> String) -> Vec<Value> {
    for (number, agent) in agents.iter_mut().enumerate() {
        agent.start_paying(30, &subject(number));
    }
    agents.iter_mut().map(Agent::answer).collect()
}

fn count(results: &[Value], wanted: &str) -> usize {
    results
        .iter()
        .filter(|result| effect(result) == wanted)
        .count()
}

fn limit(over: &str) -> String {
    let terms = "id = 'day', tool = '*', sum = 'amount', max = 100, per = '24h'";
    format!("{ALLOW_ALL}limit = [{{ {terms}, over = '{over}' }}]")
}

#[test]
fn twenty_waiting_for_one_approval_give_one_execution() {
    let sandbox = under(HOLD_ALL);
    let mut agents = racers(&sandbox, "90s");
    agents
        .iter_mut()
        .for_each(|agent| agent.start_paying(30, "same"));
    let desk = Desk::open(Home::at(sandbox.home()).unwrap()).unwrap();
    wait_until(|| {
        let (tallies, _) = desk.tallies().unwrap();
        let holds = tallies.iter().filter(|it| it.effect == Effect::Hold);
        holds.map(|it| it.count).sum::<u64>() == RACERS as u64
    });
    let [hold] = &desk.pending().unwrap()[..] else {
        panic!("identical calls did not share one hold");
    };
    sandbox.run(&["holds", "approve", &hold.id]).ok();

    let results: Vec<_> = agents.iter_mut().map(Agent::answer).collect();
    drop(agents);
    assert_eq!(
        (count(&results, "allow"), count(&results, "deny")),
        (1, RACERS - 1)
    );
    assert_eq!(payments(&sandbox), 1);
}

#[test]
fn twenty_repeating_an_approved_call_give_one_execution() {
    let sandbox = under(HOLD_ALL);
    // The proxy that opened the hold is gone before it is answered.
    let held = Agent::start(&sandbox, "0s").pay(30, "same");
    sandbox.run(&["holds", "approve", hold_of(&held)]).ok();
    let results = race(&mut racers(&sandbox, "0s"), |_| "same".into());
    assert_eq!(
        (count(&results, "allow"), count(&results, "hold")),
        (1, RACERS - 1)
    );
    assert_eq!(payments(&sandbox), 1);
}

#[test]
fn twenty_racing_on_one_limit_never_exceed_it() {
    let sandbox = under(&limit("deny"));
    let results = race(&mut racers(&sandbox, "0s"), |number| number.to_string());
    assert_eq!(
        (count(&results, "allow"), count(&results, "deny")),
        (3, RACERS - 3)
    );
    assert_eq!(payments(&sandbox), 3);
}

#[test]
fn a_limit_that_holds_is_exceeded_only_by_the_call_that_was_approved() {
    let sandbox = under(&limit("hold"));
    let mut agents = racers(&sandbox, "0s");
    let first = race(&mut agents, |number| number.to_string());
    assert_eq!(
        (count(&first, "allow"), count(&first, "hold")),
        (3, RACERS - 3)
    );

    let chosen = first.iter().position(|it| effect(it) == "hold").unwrap();
    sandbox
        .run(&["holds", "approve", hold_of(&first[chosen])])
        .ok();
    let second = race(&mut agents, |number| number.to_string());
    drop(agents);
    assert_eq!(
        (effect(&second[chosen]), count(&second, "allow")),
        ("allow", 1)
    );
    assert_eq!(payments(&sandbox), 4);
    let limits = sandbox.run(&["limits", "--json"]).ok().json_lines();
    assert_eq!(limits[0]["totals"], json!([{ "for": [], "used": 120 }]));
}

#[test]
fn of_racing_approvals_and_denials_one_wins_and_the_call_follows_it() {
    let sandbox = under(HOLD_ALL);
    let (mut agent, mut approved) = (Agent::start(&sandbox, "0s"), 0);
    for round in 0..4 {
        let held = agent.pay(30, &round.to_string());
        let verbs = ["approve", "deny"].into_iter().cycle().skip(round).take(6);
        let start = |verb| {
            let mut command = sandbox.command(&["holds", verb, hold_of(&held)]);
            (
                verb,
                command
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            )
        };
        let mut winners = Vec::new();
        for (verb, mut operator) in verbs.map(start).collect::<Vec<_>>() {
            match operator.wait().unwrap().code() {
                Some(0) => winners.push(verb),
                code => assert_eq!(code, Some(1)),
            }
        }
        let repeated = agent.pay(30, &round.to_string());
        let outcome = (&winners[..], effect(&repeated));
        assert!(
            matches!(outcome, (["approve"], "allow") | (["deny"], "deny")),
            "{outcome:?}"
        );
        approved += usize::from(winners == ["approve"]);
    }
    drop(agent);
    assert_eq!(payments(&sandbox), approved);
}
