//! The one enforcement point of Portcullis. A [`Gate`] gathers facts, judges a call, commits the
//! receipt and only then issues a [`Permit`]. Every other way out is a hold or a deny.
//!
//! ```
//! use portcullis_gate::{Decision, Gate, GateOptions, Home, PolicyFile, Proposal};
//! use portcullis_gate_core::Call;
//! use portcullis_receipt::event::Status;
//! use serde_json::json;
//!
//! let folder = tempfile::tempdir()?;
//! let policy = PolicyFile::fixed("example", None, r#"
//!     version = 1
//!     rule = [{ id = "small", effect = "allow", tool = "pay", args.amount.max = 500 }]
//! "#);
//! let gate = Gate::open(Home::at(folder.path())?, policy, GateOptions::new("example"))?;
//!
//! let pay = |amount| gate.decide(Proposal::new(Call::tool("pay", json!({ "amount": amount }))));
//! assert!(matches!(pay(501), Decision::Deny(_)));
//! if let Decision::Allow(permit) = pay(20) {
//!     let released = permit.release();
//!     println!("paying {}", released.call.arguments["amount"]);
//!     gate.finish(released.ticket, Status::Ok);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod approvals;
mod committer;
mod decision;
mod desk;
mod disk;
mod error;
mod evidence;
mod gate;
mod home;

mod ledger;
mod links;
mod parked;
mod pins;
mod policy;
mod presented;
mod private;
mod readers;
mod session;
mod site;
mod trial;
mod waiting;
mod wording;

pub use decision::{
    Cause, Cited, Continuation, Decision, Denial, Held, Notice, Permit, Proposal, Released, Ticket,
};
pub use desk::{Answer, Desk, GateStatus, Gauge, History, HistoryFilter, Signer, replay};
pub use error::GateError;
pub use evidence::{Archival, Selection, Timeline};
pub use gate::{DEFAULT_HOLD_LIFETIME, DEFAULT_RETENTION, Gate, GateOptions};
pub use home::{Backup, Home};
pub use ledger::{Clock, system_clock};
pub use policy::{PolicyError, PolicyFile, PolicyWatch, SHIPPED, Snapshot};
pub use portcullis_judge::Definition;
pub use presented::{Presented, identify};
pub use private::Private;
pub use session::{MAX_CALL_VALUES, MAX_SESSION_VALUES, Speaker};
pub use site::Site;
pub use trial::MAX_OPEN_HOLDS;
pub use wording::DID_NOT_RUN;
