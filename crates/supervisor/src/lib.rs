//! Owns process trees, pipes, terminals and deadlines.
