//! The version of every tracked path, as of the last scan.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::paths::{join, split};
use crate::version::{Gap, Kind, Version};

/// Files over this are copied last, so that source code has the first claim on time and space.
const SMALL_FILE_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub version: Version,
    /// The file was read so soon after a write that its status alone does not prove it unchanged.
    pub is_racy: bool,
    /// The file has other names, through which it can change without an event under this one.
    pub is_linked: bool,
}

type NodesByName = BTreeMap<Box<[u8]>, Node>;

#[derive(Default)]
pub struct Index {
    /// By directory.
    nodes: HashMap<Box<[u8]>, NodesByName>,
    pub count: usize,
    /// The size of the files that have a copy.
    pub copied_bytes: u64,
    /// Paths whose row in the store is out of date.
    pub unsaved: BTreeSet<Vec<u8>>,
    /// Files that wait for their copy, each with whether it is large.
    pub uncopied: BTreeSet<(bool, Vec<u8>)>,
    pub linked: BTreeSet<Vec<u8>>,
    pub opaque: BTreeSet<Vec<u8>>,
    /// A version has left the index, so the store may hold a copy that nothing needs.
    pub has_dropped_copies: bool,
}

impl From<Version> for Node {
    fn from(version: Version) -> Self {
        Self { version, is_racy: false, is_linked: false }
    }
}

impl Index {
    pub fn get(&self, path: &[u8]) -> Option<Node> {
        let (directory, name) = split(path);
        self.nodes.get(directory)?.get(name).copied()
    }

    pub fn version(&self, path: &[u8]) -> Option<Version> {
        self.get(path).map(|node| node.version)
    }

    /// Whether the entries of `path` are tracked.
    pub fn is_directory(&self, path: &[u8]) -> bool {
        path.is_empty() || self.version(path).is_some_and(|version| version.is_directory())
    }

    pub fn children(&self, directory: &[u8]) -> impl Iterator<Item = (&[u8], &Node)> {
        self.nodes.get(directory).into_iter().flatten().map(|(name, node)| (&**name, node))
    }

    /// Takes in a node that the store already has.
    pub fn load(&mut self, path: &[u8], node: Node) {
        let (directory, name) = split(path);
        match self.nodes.get_mut(directory) {
            Some(children) => drop(children.insert(name.into(), node)),
            None => drop(self.nodes.insert(directory.into(), [(name.into(), node)].into())),
        }
        self.count += 1;
        self.copied_bytes += copied_bytes(&node.version);
        if node.version.is_leaf() && node.version.gap == Some(Gap::Unfinished) {
            self.uncopied.insert(copy_order(path, &node.version));
        }
        self.linked.extend(node.is_linked.then(|| path.to_vec()));
        self.opaque.extend((node.version.kind == Kind::Opaque).then(|| path.to_vec()));
    }

    /// Leaves what is below `path` alone.
    pub fn set(&mut self, path: &[u8], node: Option<Node>) {
        let (old, (directory, name)) = (self.get(path), split(path));
        if old == node {
            return;
        }
        if let (Some(Node { version, .. }), Some(children)) = (old, self.nodes.get_mut(directory)) {
            children.remove(name);
            if children.is_empty() {
                self.nodes.remove(directory);
            }
            self.count -= 1;
            self.copied_bytes -= copied_bytes(&version);
            self.uncopied.remove(&copy_order(path, &version));
            self.linked.remove(path);
            self.opaque.remove(path);
            let new_digest = node.and_then(|node| node.version.digest);
            self.has_dropped_copies |= version.digest.is_some() && version.digest != new_digest;
        }
        node.into_iter().for_each(|node| self.load(path, node));
        self.unsaved.insert(path.to_vec());
    }

    /// Queues the files again that found no room, as far as `room` goes.
    pub fn retry_copies(&mut self, mut room: u64) {
        for (directory, children) in &self.nodes {
            for (name, Node { version, .. }) in children {
                if version.gap == Some(Gap::StoreFull) && version.size < room {
                    room -= version.size;
                    self.uncopied.insert(copy_order(&join(directory, name), version));
                }
            }
        }
    }
}

fn copied_bytes(version: &Version) -> u64 {
    if version.gap.is_none() { version.size } else { 0 }
}

fn copy_order(path: &[u8], version: &Version) -> (bool, Vec<u8>) {
    (version.size > SMALL_FILE_BYTES, path.to_vec())
}
