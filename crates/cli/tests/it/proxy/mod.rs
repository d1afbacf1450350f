//! `portcullis proxy`, between a test that plays the client and the same test playing the server.

mod bad_input;
mod definitions;
mod holds;
mod lifetime;
mod provenance;
mod relaying;
mod rig;
mod server_requests;
