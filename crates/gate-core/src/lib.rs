//! The pure core of the Portcullis gate.
