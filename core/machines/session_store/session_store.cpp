#include "core/machines/session_store/session_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"
#include "core/routing/topics.h"

// Why MQTT sessions survive any front end, and why two connections never share one.
//
// All that a session must keep is in this machine, and changes only by steps in the log. A session
// is attached to at most one connection. Each step names its connection, and `Attach` detaches the
// previous one, so a late step from a connection that was taken over changes nothing.
//
// A message is stored once, in the spool, and each backlog item holds a reference to it. An item's
// serial is fixed when it is enqueued and decides its packet id, so any front end resends it under
// the same id. A backlog never skips a message of QoS 1 or 2: a session that cannot take one is
// ended before the entry is done (`settle`).
//
// Front ends are lease owners. When the leader loses one, its sessions are detached after a grace
// period and their wills become due. A will stays here until a front end reports that it has
// reached the other destinations.

namespace weir::session_store {
namespace {

/// A front end whose connection to the leader broke has this long to come back.
constexpr Duration kFrontEndGrace = std::chrono::seconds(2);

Result<void> require_known(bool known) {
  if (known) return {};
  return fail(ErrorCode::protocol, "this node does not know that command");
}

Result<void> check_publication(const wire::Publication& publication, std::size_t max_bytes) {
  return require_known(publication.qos <= wire::Qos::exactly_once).and_then([&] {
    return routing::check_message(publication.message, max_bytes);
  });
}

Result<void> check_session_store_step(const wire::SessionStoreStep& step, std::size_t max_bytes) {
  return std::visit(
      Overloaded{
          [&](const wire::Attach& attach) {
            if (attach.connection == wire::ConnectionId()) return require_known(false);
            if (attach.will.empty()) return Result<void>();
            const auto will = decode<wire::Publication>(attach.will);
            return will ? check_publication(*will, max_bytes) : require_known(false);
          },
          [](const wire::AddFilter& add) {
            if (add.terms.qos > wire::Qos::exactly_once) return require_known(false);
            if (add.filter.starts_with(wire::kQueuePrefix)) return Result<void>();
            return routing::check_filter(wire::topic_filter_of(add.filter).value_or(""));
          },
          [&](const wire::Relay& relay) { return check_publication(relay.publication, max_bytes); },
          [](const auto&) { return Result<void>(); }},
      step);
}

}  // namespace

bool is_sound(const SessionStore::Saved& saved) {
  const auto& segments = saved.log.segments;
  const auto stored = [&segments](const auto& item) {
    const Offset offset = item.second.offset;
    const auto found =
        std::ranges::upper_bound(segments, offset, {}, &stream::MessageLog::Segment::end);
    return found != segments.end() && found->first <= offset;
  };
  const auto valid = [](const auto& filter) {
    const std::optional<std::string_view> topics = wire::topic_filter_of(filter.first);
    return !topics || routing::check_filter(*topics).has_value();
  };
  return std::ranges::all_of(saved.state.sessions, [&](const auto& each) {
    return std::ranges::all_of(each.second.backlog, stored) &&
           std::ranges::all_of(each.second.filters, valid);
  });
}

SessionStore::SessionStore(Saved saved, storage::FileSet& files, trace::Tracer tracer)
    : state_(std::move(saved.state)),
      spool_(std::move(saved.log), files, tracer),
      retained_(std::move(saved.retained)),
      tracer_(tracer) {
  for (auto entry = state_.sessions.begin(); entry != state_.sessions.end(); ++entry) {
    count_in(entry);
  }
  for (const auto& [number, will] : state_.wills) bytes_ += will.size();
}

Result<void> SessionStore::admit(const Bytes& command, std::size_t max_message_bytes) const {
  if (!wire::from_consumer(command)) return stream::check_run(command, max_message_bytes);
  Result<void> valid;
  std::size_t steps = 0;
  const bool decoded =
      wire::for_each_step<wire::SessionStoreStep>(command, [&](const wire::SessionStoreStep& step) {
        if (valid) valid = check_session_store_step(step, max_message_bytes);
        ++steps;
      });
  if (steps > wire::kMaxStepsInACommand) {
    return fail(ErrorCode::too_large,
                fmt::format("a command is over the limit of {} steps", wire::kMaxStepsInACommand));
  }
  return decoded ? valid : require_known(false);
}

bool SessionStore::takes_space(const Bytes& command) const {
  bool relays = false;
  wire::for_each_step<wire::SessionStoreStep>(
      command, [&relays](const wire::SessionStoreStep& step) {
        relays = relays || std::holds_alternative<wire::Relay>(step);
      });
  return relays;
}

Result<std::string> SessionStore::apply(const Bytes& command, WallTime /*stamp*/) {
  std::string results;
  Encoder result(results);
  if (!wire::from_consumer(command)) {
    result(spool_.log().next());
    for (Decoder decoder(command); !decoder.at_end() && !subscriptions_.empty();) {
      wire::SessionStoreRecord record;
      decoder(record.message);
      deliver(record, wire::Qos::exactly_once, /*retain=*/false, SessionNumber());
    }
    settle();
    return results;
  }
  const auto take_step = [&](const auto& step) {
    if constexpr (requires { take(step, result); }) {
      take(step, result);
    } else if (const auto found = connections_.find(step.connection); found != connections_.end()) {
      // A step reaches a session only through the connection that is attached to it.
      WEIR_ASSERT(found->second->second.connection == step.connection);
      take(found->second, step, result);
    } else {
      tracer_.probe(Probe::mqtt_ousted_step_refused);
      result(wire::SessionStoreStatus::ousted);
    }
  };
  wire::for_each_step<wire::SessionStoreStep>(
      command, [&take_step](const wire::SessionStoreStep& step) { std::visit(take_step, step); });
  settle();
  return results;
}

Result<void> SessionStore::apply_internal(const Bytes& /*command*/) {
  return fail(ErrorCode::incompatible, "a partition's log holds an order of a newer build");
}

void SessionStore::advance(PartitionTime now, WallTime wall) {
  state_.now = now;
  version_before_ = state_.version;
  spool_.set_time(now, wall);
  retained_.expire(now);
  for (auto next = state_.front_ends.begin(); next != state_.front_ends.end();) {
    const auto front_end = next++;
    if (!front_end->second.ends || *front_end->second.ends > now) continue;
    std::vector<Entry> orphans;
    for (const auto& [connection, entry] : connections_) {
      if (entry->second.lease_owner == front_end->first) orphans.push_back(entry);
    }
    tracer_.probe(Probe::mqtt_front_end_lost, !orphans.empty());
    for (const Entry entry : orphans) unhook(entry);
    state_.front_ends.erase(front_end);
    for (const Entry entry : orphans) expire(entry);
  }
  while (!due_.empty() && due_.begin()->first <= now) {
    expire(state_.sessions.find(due_.begin()->second));
  }
  settle();
}

std::optional<PartitionTime> SessionStore::next_due() const {
  std::optional<PartitionTime> first;
  if (!due_.empty()) first = due_.begin()->first;
  for (const auto& [lease_owner, front_end] : state_.front_ends) {
    if (front_end.ends && (!first || front_end.ends < first)) first = front_end.ends;
  }
  return first;
}

std::vector<LeaseOwnerId> SessionStore::lease_owners() const {
  std::vector<LeaseOwnerId> present;
  for (const auto& [lease_owner, front_end] : state_.front_ends) {
    if (!front_end.ends) present.push_back(lease_owner);
  }
  return present;
}

void SessionStore::release(LeaseOwnerId lease_owner) {
  const auto found = state_.front_ends.find(lease_owner);
  if (found == state_.front_ends.end() || found->second.ends) return;
  found->second.ends = state_.now + kFrontEndGrace;
}

void SessionStore::on_restored() {
  state_.version = state_.version + partition::kNumbersSkippedAtRestore;
}

Bytes SessionStore::save() const {
  return encode(fields_of<Saved>(spool_.log().state(), state_, retained_.table()));
}

Digest SessionStore::digest() const {
  std::uint64_t running = spool_.log().state().digest.value;
  for (const std::uint64_t part :
       {state_.version.value, items_, bytes_, retained_.bytes(), std::uint64_t{connections_.size()},
        std::uint64_t{due_.size()}}) {
    running = mix(running, part);
  }
  return Digest(running);
}

}  // namespace weir::session_store
