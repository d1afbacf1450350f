use portcullis_gate_core::{Effect, PathFacts, Policy};

const PAYMENTS: &str = r#"version = 1

[[rule]]
id = "small-payments"
effect = "allow"
priority = 10
tool = "send_money"
args.recipient = { one_of = ["GB29"] }
args.amount = { min = 0.01, max = 500 }

[[rule]]
id = "other-payments"
effect = "hold"
tool = "send_money"

[[limit]]
id = "daily-spend"
tool = "send_money"
sum = "amount"
max = 2_000
per = "24h"
over = "hold"

[[claim]]
id = "large-needs-a-human"
tool = "send_money"
args.amount = { above = 500 }
at_least = "hold"

[[test]]
call = { tool = "send_money", arguments = { recipient = "GB29", amount = 9.5 } }
expect = "allow"
"#;

#[test]
fn every_kind_of_entry_loads_however_the_file_was_saved() {
    for text in [
        PAYMENTS.to_owned(),
        PAYMENTS.replace('\n', "\r\n"),
        format!("\u{feff}{PAYMENTS}\n\n"),
    ] {
        let policy = Policy::parse(&text).unwrap();
        let ruling = policy.decide(&policy.cases[0].call, PathFacts::NONE);
        assert_eq!(ruling.effect, Effect::Allow);
        assert_eq!(ruling.rule().unwrap().line, 3);
        assert_eq!(policy.limits[0].total.max, 2000.into());
        assert_eq!(policy.limits[0].total.per, 86_400_000);
        assert_eq!(policy.claims[0].line, 24);
    }
}
