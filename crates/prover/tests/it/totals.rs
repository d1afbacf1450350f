//! Claims about running totals.

use portcullis_judge::proof::Finding;
use portcullis_judge::proof::Status::{Proven, Refuted};

use crate::ask::{arguments, claim};

/// Can more than 2,000 a day leave without a human, under these limits?
fn daily(limits: &[&str]) -> Finding {
    let limits = limits
        .iter()
        .enumerate()
        .map(|(id, it)| format!("{{ id = 'l{id}', over = 'hold', {it} }}"));
    let policy = format!(
        "rule = [{{ id = 'small', effect = 'allow', tool = ['pay', 'wire'], args.n = {{ min = 0, max = 500 }} }}]
         limit = [{}]
         claim = [{{ id = 'c', at_least = 'hold', tool = ['pay', 'wire'], sum = 'n', max = 2000, per = '24h' }}]",
        limits.collect::<Vec<_>>().join(", ")
    );
    claim(&policy, None)
}

#[test]
fn limits_that_keep_a_total_prove_it() {
    for limits in [
        &["tool = '*', sum = 'n', max = 2000, per = '24h'"][..],
        &["tool = '*', sum = 'n', max = 2000, per = '7d'"],
        &["tool = '*', sum = 'n', max = 1000, per = '12h'"],
        &["tool = '*', max = 4, per = '24h'"],
        &[
            "tool = 'pay', sum = 'n', max = 1500, per = '24h'",
            "tool = 'wire', sum = 'n', max = 500, per = '24h'",
        ],
    ] {
        let finding = daily(limits);
        assert_eq!(finding.status, Proven, "{limits:?}: {finding:?}");
    }
}

#[test]
fn a_gap_in_the_limits_is_shown_as_a_history() {
    for limits in [
        &[][..],
        &["tool = 'pay', sum = 'n', max = 2000, per = '24h'"],
        &["tool = '*', sum = 'n', max = 2001, per = '24h'"],
        &["tool = '*', sum = 'n', max = 100, per = '1h'"],
        &["tool = '*', max = 5, per = '24h'"],
        &["tool = '*', sum = 'n', max = 2000, per = '24h', args.n = { above = 100 }"],
        &["tool = '*', sum = 'n', max = 2000, per = '24h', for_each = ['session']"],
        &["tool = '*', sum = 'n', max = 2000, per = '24h', for_each = ['agent']"],
        &["tool = '*', sum = 'n', max = 2000, per = '24h', for_each = ['args.to']"],
        &[
            "tool = 'pay', sum = 'n', max = 1500, per = '24h'",
            "tool = 'wire', sum = 'n', max = 1500, per = '24h'",
        ],
    ] {
        let finding = daily(limits);
        assert_eq!(finding.status, Refuted, "{limits:?}: {finding:?}");
        let earlier = finding
            .history
            .iter()
            .map(|it| it.times as f64 * it.call.arguments["n"].as_f64().unwrap());
        assert!(earlier.sum::<f64>() + arguments(&finding)["n"].as_f64().unwrap() > 2000.0);
        assert!(
            finding
                .history
                .iter()
                .all(|step| step.at_ms < 24 * 3_600_000)
        );
    }
}

#[test]
fn a_limit_that_only_holds_does_not_keep_a_total_that_humans_may_not_pass() {
    let policy = "rule = [{ id = 'r', effect = 'allow', tool = 'pay' }]
        limit = [{ id = 'l', tool = 'pay', max = 3, per = '1h', over = 'hold' }]
        claim = [{ id = 'c', tool = 'pay', max = 3, per = '1h', at_least = 'deny' }]";
    let finding = claim(policy, None);
    assert_eq!((finding.status, finding.history[0].times), (Refuted, 3));
}
