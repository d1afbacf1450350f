//! The closed table of MCP methods. Whatever is not in it is refused.

use portcullis_gate_core::TOOLS_CALL;

/// One end of a session.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Side {
    /// The agent's end.
    Client,
    /// The tools' end.
    Server,
}

impl Side {
    /// The opposite end.
    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }

    /// The word for this end in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
        }
    }
}

/// What the proxy does with a method.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Class {
    /// A request that needs a permit.
    Evaluated,
    /// A request about a task: relayed if a permitted request started the task, else evaluated.
    TaskFollowUp,
    /// A subscription: relayed if it asks only when lists change, else evaluated.
    Subscription,
    /// A request that only describes or steers the session.
    Relayed,
    /// A notification, which is relayed.
    Notification,
}

pub const LIST_TOOLS: &str = "tools/list";
pub const LIST_TASKS: &str = "tasks/list";
pub const INITIALIZE: &str = "initialize";
pub const INITIALIZED: &str = "notifications/initialized";
pub const DISCOVER: &str = "server/discover";
pub const LISTEN: &str = "subscriptions/listen";
pub const LISTENING: &str = "notifications/subscriptions/acknowledged";
pub const CANCELLED: &str = "notifications/cancelled";
pub const PROGRESS: &str = "notifications/progress";
pub const LOG: &str = "notifications/message";
pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

const CLIENT: &[Side] = &[Side::Client];
const SERVER: &[Side] = &[Side::Server];
const BOTH: &[Side] = &[Side::Client, Side::Server];

/// Each method, who may send it, and its class.
#[rustfmt::skip]
const TABLE: &[(&str, &[Side], Class)] = &[
    (TOOLS_CALL,                             CLIENT, Class::Evaluated),
    ("resources/read",                       CLIENT, Class::Evaluated),
    ("resources/subscribe",                  CLIENT, Class::Evaluated),
    ("resources/directory/read",             CLIENT, Class::Evaluated),
    ("prompts/get",                          CLIENT, Class::Evaluated),
    ("completion/complete",                  CLIENT, Class::Evaluated),
    ("skills/list",                          CLIENT, Class::Evaluated),
    ("skills/get",                           CLIENT, Class::Evaluated),
    ("sampling/createMessage",               SERVER, Class::Evaluated),
    ("elicitation/create",                   SERVER, Class::Evaluated),
    ("roots/list",                           SERVER, Class::Evaluated),
    (LIST_TASKS,                             BOTH,   Class::Evaluated),
    ("tasks/get",                            BOTH,   Class::TaskFollowUp),
    ("tasks/result",                         BOTH,   Class::TaskFollowUp),
    ("tasks/cancel",                         BOTH,   Class::TaskFollowUp),
    ("tasks/update",                         CLIENT, Class::TaskFollowUp),
    (LISTEN,                                 CLIENT, Class::Subscription),
    (INITIALIZE,                             CLIENT, Class::Relayed),
    (DISCOVER,                               CLIENT, Class::Relayed),
    (LIST_TOOLS,                             CLIENT, Class::Relayed),
    ("prompts/list",                         CLIENT, Class::Relayed),
    ("resources/list",                       CLIENT, Class::Relayed),
    ("resources/templates/list",             CLIENT, Class::Relayed),
    ("resources/unsubscribe",                CLIENT, Class::Relayed),
    ("logging/setLevel",                     CLIENT, Class::Relayed),
    ("ping",                                 BOTH,   Class::Relayed),
    (CANCELLED,                              BOTH,   Class::Notification),
    (PROGRESS,                               BOTH,   Class::Notification),
    ("notifications/tasks/status",           BOTH,   Class::Notification),
    (INITIALIZED,                            CLIENT, Class::Notification),
    (ROOTS_CHANGED,                          CLIENT, Class::Notification),
    (TOOLS_CHANGED,                          SERVER, Class::Notification),
    (LISTENING,                              SERVER, Class::Notification),
    (LOG,                                    SERVER, Class::Notification),
    ("notifications/prompts/list_changed",   SERVER, Class::Notification),
    ("notifications/resources/list_changed", SERVER, Class::Notification),
    ("notifications/resources/updated",      SERVER, Class::Notification),
    ("notifications/elicitation/complete",   SERVER, Class::Notification),
    ("notifications/tasks",                  SERVER, Class::Notification),
];

/// The table's own spelling of a method and its class, if this side may send it.
pub fn look_up(from: Side, method: &str) -> Option<(&'static str, Class)> {
    TABLE
        .iter()
        .find(|(name, senders, _)| *name == method && senders.contains(&from))
        .map(|(name, _, class)| (*name, *class))
}
