// Shared subscriptions. A group has a backlog of its own, and lends a message to a connected member
// only while that member has room for it. The message's row stays the group's until the member has
// finished it, so lending and giving back read nothing.

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/session_store/session_store.h"

namespace weir::session_store {

void SessionStore::for_each_group(const Session& session,
                                  const std::function<void(SessionNumber)>& visit) {
  if (groups_.empty()) return;
  for (auto each = session.filters.lower_bound(std::string(wire::kSharePrefix));
       each != session.filters.end() && each->first.starts_with(wire::kSharePrefix); ++each) {
    // A salvage may bring back a session that had left its group.
    if (const auto group = groups_.find(each->first); group != groups_.end()) visit(group->second);
  }
}

void SessionStore::join(const Session& session, const std::string& filter) {
  const auto [place, added] = groups_.try_emplace(filter);
  if (added) {
    place->second = ++state_.version;
    state_.groups[place->second] = {filter};
    subscriptions_.set(filter, place->second, {});
    filter_bytes_ += filter_bytes(filter);
    note_newcomer(place->second, filter);
  }
  touch(place->second);
  Group& group = state_.groups.at(place->second);
  ++group.members;
  if (session.attached()) group.present.insert(session.number);
}

void SessionStore::leave(const Session& session, const std::string& filter) {
  const auto place = groups_.find(filter);
  if (place == groups_.end()) return;
  const SessionNumber number = place->second;
  touch(number);
  Group& group = state_.groups.at(number);
  group.present.erase(session.number);
  if (--group.members > 0) return;
  // The returned messages follow the fresh ones, as loans.
  Backlog rest{.tally = {group.next, group.waiting()}, .first = group.fresh};
  for (const wire::Serial serial : group.returned) {
    rest.loans[std::exchange(rest.tally.next, rest.tally.next + 1)] = {number, serial, {}};
  }
  if (!rest.empty()) state_.remains.push_back({number, std::move(rest)});
  subscriptions_.remove(filter, number);
  filter_bytes_ -= filter_bytes(filter);
  sum_ -= group.hashed;
  state_.groups.erase(number);
  groups_.erase(place);
}

void SessionStore::lend(SessionNumber number) {
  Group& group = state_.groups.at(number);
  for (std::size_t passed = 0; group.waiting() > 0 && passed < group.present.size();) {
    const auto next = group.present.upper_bound(group.last);
    group.last = *(next != group.present.end() ? next : group.present.begin());
    touch(number);
    Session& member = state_.sessions.at(group.last);
    const Backlog& backlog = member.backlog;
    if (backlog.tally.size >= member.window || !backlog.scans.empty() ||
        backlog.span() >= wire::kSerialWindow) {
      ++passed;
      continue;
    }
    passed = 0;
    const wire::Serial serial = group.returned.empty()
                                    ? std::exchange(group.fresh, group.fresh + 1)
                                    : group.returned.extract(group.returned.begin()).value();
    add_loan(member, {number, serial, member.filters.at(group.filter)});
  }
}

void SessionStore::add_loan(Session& member, Loan loan) {
  Tally& tally = member.backlog.tally;
  member.backlog.loans[std::exchange(tally.next, tally.next + 1)] = std::move(loan);
  ++tally.size;
  touch(member.number);
  notify(member, wire::SessionStoreNotice::Kind::messages);
}

bool SessionStore::pass_loan_on(Session& session, wire::Serial serial) {
  const auto found = session.backlog.loans.find(serial);
  if (found == session.backlog.loans.end()) return false;
  Loan loan = found->second;
  const auto group = state_.groups.find(loan.group);
  if (group == state_.groups.end()) return false;
  loan.too_large_for.insert(session.number);
  for (const SessionNumber number : group->second.present) {
    if (loan.too_large_for.contains(number)) continue;
    Session& member = state_.sessions.at(number);
    loan.terms = member.filters.at(group->second.filter);
    session.backlog.finish(serial);
    add_loan(member, std::move(loan));
    return true;
  }
  return false;
}

void SessionStore::give_back(Backlog& backlog, wire::Serial serial) {
  const Loan loan = backlog.loans.at(serial);
  backlog.finish(serial);
  if (const auto group = state_.groups.find(loan.group); group != state_.groups.end()) {
    tracer_.probe(Probe::mqtt_shared_message_returned);
    touch(loan.group);
    group->second.returned.insert(loan.serial);
    return;
  }
  state_.remains.push_back({loan.group, {.tally = {loan.serial + 1, 1}, .first = loan.serial}});
}

void SessionStore::recall_loans(Session& session) {
  for_each_group(session, [&](SessionNumber group) {
    touch(group);
    state_.groups.at(group).present.erase(session.number);
  });
  Backlog& backlog = session.backlog;
  std::vector<wire::Serial> returned;
  for (const auto& [serial, loan] : backlog.loans) {
    // If the group has ended, the session keeps what it was given.
    if (serial >= backlog.sent && state_.groups.contains(loan.group)) returned.push_back(serial);
  }
  for (const wire::Serial serial : returned) give_back(backlog, serial);
  session.owes_loans = !backlog.loans.empty();
}

bool SessionStore::may_repeat(const Loan& loan) {
  const auto item = find_row<Item>(table_.reader(), item_key(loan.group, loan.serial));
  return item && state_.groups.contains(loan.group) &&
         std::min(item->qos, loan.terms.qos) == wire::Qos::at_least_once;
}

void SessionStore::settle_loans(Session& session) {
  touch(session.number);
  std::vector<wire::Serial> returned;
  for (const auto& [serial, loan] : session.backlog.loans) {
    if (may_repeat(loan)) returned.push_back(serial);
  }
  for (const wire::Serial serial : returned) give_back(session.backlog, serial);
  session.owes_loans = false;
  index_away(session);
}

}  // namespace weir::session_store
