#pragma once

// One member of a group, whose messages, disk and clock the test controls.

#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "core/consensus/group.h"

namespace weir::consensus {

inline constexpr NodeId kSelf{1};
inline constexpr NodeId kSecond{2};
inline constexpr NodeId kThird{3};
inline constexpr Duration kTick = std::chrono::milliseconds(100);

inline LogPosition at(std::uint64_t index, std::uint64_t term) {
  return {LogIndex(index), Term(term)};
}

inline std::vector<Entry> entries(std::size_t count, std::uint64_t term) {
  return std::vector<Entry>(count, Entry{Term(term), Bytes("entry")});
}

class Member : public Group::Host, public Clock {
 public:
  struct Sent {
    NodeId to;
    Message message;
  };

  explicit Member(LogPosition base = at(1, 1), std::uint64_t term = 1,
                  std::vector<NodeId> members = {kSelf, kSecond, kThird})
      : log(base),
        group({GroupId(7), kSelf, std::move(members), kTick, 5 * kTick, 1 << 20, 1}, *this, {},
              *this, log, {Term(term), NodeId()}) {}

  template <class Body>
  void receive(NodeId from, std::uint64_t term, Body body) {
    group.receive(from, {Term(term), std::move(body)});
  }
  void sync() { group.synced(storage::Ticket(stored.size())); }
  void tick(int count = 1) {
    for (int i = 0; i < count; ++i) {
      time += kTick;
      group.tick();
    }
  }
  /// Wins the next term.
  void lead() {
    const std::uint64_t next = group.hard_state().term.value + 1;
    group.campaign();
    receive(kSecond, next, Vote{true, true});
    sync();
    receive(kSecond, next, Vote{true, false});
    ASSERT_TRUE(group.is_leader());
    sent.clear();
  }
  /// Takes the messages of one kind that were sent to a node.
  template <class Body>
  std::vector<std::pair<Term, Body>> take(NodeId to) {
    std::vector<std::pair<Term, Body>> found;
    for (const Sent& each : std::exchange(sent, {})) {
      const auto* body = std::get_if<Body>(&each.message.body);
      if (each.to == to && body != nullptr) found.emplace_back(each.message.term, *body);
    }
    return found;
  }

  void send(NodeId to, Message&& message) override { sent.push_back({to, std::move(message)}); }
  storage::Ticket store(storage::Change change) override {
    stored.push_back(std::move(change));
    return storage::Ticket(stored.size());
  }
  [[nodiscard]] std::optional<Contact> contact(NodeId member) const override {
    return contacts.contains(member) ? std::optional(contacts.at(member)) : std::nullopt;
  }
  MonotonicTime now() override { return time; }
  WallTime wall() override { return {}; }
  TimerId after(Duration /*delay*/, Callback /*fire*/) override { return TimerId(++timers); }
  void cancel(TimerId /*timer*/) override {}

  MonotonicTime time;
  std::uint64_t timers = 0;
  std::map<NodeId, Contact> contacts;
  std::vector<Sent> sent;
  std::vector<storage::Change> stored;
  Log log;
  Group group;
};

}  // namespace weir::consensus
