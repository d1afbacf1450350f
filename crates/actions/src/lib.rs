//! What a call would do: the reads, writes, fetches, runs and queries that its paths, shell lines,
//! patches and SQL imply.
//!
//! Nothing here touches the disk. What has to be known of it is asked of [`Surroundings`], whose
//! answers can be recorded and given again. What is not understood becomes an action that has only
//! the field [`UNKNOWN`], so that every test on it is unknown.
//!
//! ```
//! use portcullis_actions::{Recorded, implied};
//! use portcullis_gate_core::paths::Folders;
//! use portcullis_gate_core::{ActionKind, Call, Policy};
//! use serde_json::json;
//!
//! let policy = Policy::parse("version = 1\ntools.Bash.shell = ['command']")?;
//! let call = Call::tool("Bash", json!({ "command": "cd /app && cat .env" }));
//! let actions = implied(&call, &policy.declarations, &Folders::default(), &Recorded::default());
//!
//! let read = actions.iter().find(|action| action.kind == ActionKind::Read);
//! assert_eq!(read.map(|read| &read.arguments["path"]), Some(&json!("/app/.env")));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod credential;
mod effects;
mod glob;
mod patch;
mod path;
mod program;
mod shell;
mod sql;
mod surroundings;
mod tool;

use portcullis_gate_core::declaration::Declarations;
use portcullis_gate_core::paths::Folders;
use portcullis_gate_core::{Action, Call};

pub use crate::credential::has_credential;
use crate::effects::Effects;
pub use crate::surroundings::{
    Answer, Filter, Question, Recorded, Recorder, Repository, Surroundings, Walk,
};

/// The field that marks an action as not understood. Its value says why, and quotes no argument.
pub const UNKNOWN: &str = "unknown";

/// The actions of a call, each once. There are none if its tool is not declared.
pub fn implied(
    call: &Call,
    declarations: &Declarations,
    folders: &Folders,
    surroundings: &dyn Surroundings,
) -> Vec<Action> {
    let tool = call.tool.as_ref();
    let Some(declaration) = tool.and_then(|tool| declarations.tools.get(tool)) else {
        return Vec::new();
    };
    let mut effects = Effects::new(declarations, folders.home.as_deref(), surroundings);
    tool::apply(
        &mut effects,
        declaration,
        &call.arguments,
        folders.base.as_deref(),
    );
    effects.into_actions()
}

/// Why an action is not understood, if it is not. Such an action must never be allowed.
pub fn not_understood(action: &Action) -> Option<&str> {
    action.arguments.get(UNKNOWN)?.as_str()
}
