//! Origins that go to one worker, and perhaps start together.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Entry, order::Rank};
use crate::model::Headcount;
use crate::util::json;

/// A namespace, and a value of the group label.
pub(crate) type GroupId = (String, String);

#[derive(Debug)]
pub(crate) struct Member {
    pub group: GroupId,
    /// How many must start together. The largest of a group's counts.
    pub size: usize,
    pub stage: Stage,
    /// It has not ended, and has started in this attempt or an earlier one.
    pub has_run: bool,
    /// Of its open attempt, or of the one that it ended in.
    pub worker: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Waiting,
    /// Its copy has all that it needs, and waits only for the others.
    Ready,
    Started,
    Succeeded,
    Failed,
}

/// What its group allows a waiting member.
pub(super) enum Terms {
    Only(String),
    /// Any worker with room for these too, each given with its queue. If one that an ended member
    /// has `used` is among them, then that one.
    Together {
        others: Vec<(Rank, u64)>,
        used: Option<String>,
    },
    TooFew(Headcount),
}

type Entries = HashMap<String, Entry>;

#[derive(Debug, Default)]
pub(super) struct Groups {
    by_id: HashMap<GroupId, Group>,
    by_member: HashMap<String, GroupId>,
}

#[derive(Debug, Default)]
pub(super) struct Group {
    /// By their origin's UID.
    members: BTreeMap<String, Member>,
    /// A fingerprint of what the members were last woken for.
    announced: u64,
}

impl Groups {
    pub(super) fn id_of(&self, origin_uid: &str) -> Option<&GroupId> {
        self.by_member.get(origin_uid)
    }

    pub(super) fn get(&self, id: &GroupId) -> Option<&Group> {
        self.by_id.get(id)
    }

    pub(super) fn of(&self, origin_uid: &str) -> Option<&Group> {
        self.get(self.id_of(origin_uid)?)
    }

    /// Gives the group that the origin has left, if it has left one.
    pub(super) fn set(&mut self, origin_uid: &str, member: Option<Member>) -> Option<GroupId> {
        let old = self.by_member.remove(origin_uid);
        let left = old.filter(|old| member.as_ref().is_none_or(|member| member.group != *old));
        if let Some(id) = &left
            && let Some(group) = self.by_id.get_mut(id)
            && group.members.remove(origin_uid).is_some()
            && group.members.is_empty()
        {
            self.by_id.remove(id);
        }
        if let Some(member) = member {
            self.by_member.insert(origin_uid.into(), member.group.clone());
            self.by_id
                .entry(member.group.clone())
                .or_default()
                .members
                .insert(origin_uid.into(), member);
        }
        left
    }

    /// The members to wake, if anything has changed that bears on where or when they start.
    pub(super) fn news(&mut self, id: &GroupId, entries: &Entries) -> Option<Vec<String>> {
        let group = self.by_id.get_mut(id)?;
        let size = group.size();
        let headcounts = (size > 1).then(|| {
            let counts = [group.waiting(entries).count(), group.count(Stage::Ready, "")];
            (
                counts.map(|count| (count + group.succeeded()).min(size)),
                group.count(Stage::Started, "") > 0,
            )
        });
        let facts = json::fingerprint(&(group.home("", entries), group.used(), size, headcounts));
        let is_concerned = |(uid, member): &(&String, &Member)| {
            matches!(member.stage, Stage::Waiting | Stage::Ready) || entries.contains_key(*uid)
        };
        (std::mem::replace(&mut group.announced, facts) != facts).then(|| {
            group.members.iter().filter(is_concerned).map(|(uid, _)| uid.clone()).collect()
        })
    }
}

impl Group {
    pub(super) fn terms(&self, origin_uid: &str, entries: &Entries) -> Terms {
        if let Some(home) = self.home(origin_uid, entries) {
            return Terms::Only(home.into());
        }
        let others = self.waiting(entries).filter(|(rank, _)| rank.origin_uid != origin_uid);
        if let Some(headcount) = self.shortfall(others.clone().count()) {
            return Terms::TooFew(headcount);
        }
        // Those that run somewhere now move as one, whatever the size.
        let is_placed = |rank: &Rank| {
            self.members.get(&rank.origin_uid).is_some_and(|it| it.open_on().is_some())
        };
        let placed = others.clone().filter(|(rank, _)| is_placed(rank)).count();
        let needed = self.size().saturating_sub(self.succeeded() + 1).max(placed);
        let mut others: Vec<_> = others.filter(|_| needed > 0).collect();
        others.sort_by_key(|(rank, _)| (!is_placed(rank), *rank));
        let others = others.into_iter().take(needed).map(|(rank, queue)| (rank.clone(), queue));
        Terms::Together { others: others.collect(), used: self.used().map(Into::into) }
    }

    /// Who is missing before the origin's copy may be released. A group that runs is joined at once.
    pub(super) fn awaited_by(&self, origin_uid: &str) -> Option<Headcount> {
        let has_started = self.count(Stage::Started, origin_uid) > 0;
        self.shortfall(self.count(Stage::Ready, origin_uid)).filter(|_| !has_started)
    }

    /// The worker that the others are on, or are going to. Those that look for another one do not
    /// hold back each other, but no newcomer goes ahead of them.
    pub(super) fn home<'a>(&'a self, origin_uid: &str, entries: &'a Entries) -> Option<&'a str> {
        let others = || self.members.iter().filter(|(uid, _)| *uid != origin_uid);
        let granted = others().find_map(|(uid, _)| match entries.get(uid)? {
            Entry::Granted(choice) => Some(&*choice.worker),
            Entry::Waiting(_) => None,
        });
        let placed = || others().filter_map(|(uid, member)| Some((uid, member.open_on()?)));
        let is_newcomer = self.members.get(origin_uid).is_some_and(|own| own.open_on().is_none());
        let staying = || placed().find(|(uid, _)| !entries.contains_key(*uid));
        granted.or_else(|| Some(staying().or_else(|| placed().find(|_| is_newcomer))?.1))
    }

    fn used(&self) -> Option<&str> {
        self.members
            .values()
            .filter(|it| it.open_on().is_none())
            .find_map(|it| it.worker.as_deref())
    }

    fn shortfall(&self, others: usize) -> Option<Headcount> {
        let (size, ready) = (self.size(), 1 + others + self.succeeded());
        let group = self.members.values().next().filter(|_| ready < size)?.group.1.clone();
        Some(Headcount { group, size, ready })
    }

    pub(super) fn size(&self) -> usize {
        self.members.values().map(|member| member.size).fold(1, usize::max)
    }

    /// They count while one that has started with them is left. After that, the next are a new run.
    fn succeeded(&self) -> usize {
        let goes_on = self.members.values().any(|member| member.has_run);
        if goes_on { self.count(Stage::Succeeded, "") % self.size() } else { 0 }
    }

    fn count(&self, stage: Stage, except: &str) -> usize {
        self.members.iter().filter(|(uid, it)| *uid != except && it.stage == stage).count()
    }

    fn waiting<'a>(&self, entries: &'a Entries) -> impl Iterator<Item = (&'a Rank, u64)> + Clone {
        self.members.keys().filter_map(|uid| match entries.get(uid)? {
            Entry::Waiting(job) => Some((&job.rank, job.queue)),
            Entry::Granted(_) => None,
        })
    }
}

impl Member {
    fn open_on(&self) -> Option<&str> {
        self.worker.as_deref().filter(|_| !matches!(self.stage, Stage::Succeeded | Stage::Failed))
    }
}
