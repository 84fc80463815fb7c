#include "core/machines/session_store/version_1/store.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/routing/topics.h"

namespace weir::session_store::version_1 {

bool is_sound(const stream::MessageLog::State& log, const Store::State& state) {
  const auto& segments = log.segments;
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
  return std::ranges::all_of(state.sessions, [&](const auto& each) {
    return std::ranges::all_of(each.second.backlog, stored) &&
           std::ranges::all_of(each.second.filters, valid);
  });
}

Store::Store(stream::MessageLog::State log, State state, Retained::Table retained,
             storage::FileSet& files)
    : state_(std::move(state)),
      spool_(std::move(log), files, trace::Tracer()),
      retained_(std::move(retained)) {
  for (auto entry = state_.sessions.begin(); entry != state_.sessions.end(); ++entry) {
    count_in(entry);
  }
  for (const auto& [number, will] : state_.wills) bytes_ += will.size();
}

std::string Store::apply(const Bytes& command) {
  std::string results;
  Encoder result(results);
  if (!wire::from_consumer(command)) {
    result(spool_.log().next());
    for (Decoder decoder(command); !decoder.at_end() && !subscriptions_.empty();) {
      Record record;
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
      result(wire::SessionStoreStatus::ousted);
    }
  };
  wire::for_each_step<wire::SessionStoreStep>(
      command, [&take_step](const wire::SessionStoreStep& step) { std::visit(take_step, step); });
  settle();
  return results;
}

void Store::advance(PartitionTime now, WallTime wall) {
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
    for (const Entry entry : orphans) unhook(entry);
    state_.front_ends.erase(front_end);
    for (const Entry entry : orphans) expire(entry);
  }
  while (!due_.empty() && due_.begin()->first <= now) {
    expire(state_.sessions.find(due_.begin()->second));
  }
  settle();
}

void Store::release(LeaseOwnerId lease_owner) {
  const auto found = state_.front_ends.find(lease_owner);
  if (found == state_.front_ends.end() || found->second.ends) return;
  found->second.ends = state_.now + std::chrono::seconds(2);
}

void Store::on_restored() { state_.version = state_.version + partition::kNumbersSkippedAtRestore; }

Digest Store::digest() const {
  std::uint64_t running = spool_.log().state().digest.value;
  for (const std::uint64_t part :
       {state_.version.value, items_, bytes_, retained_.bytes(), std::uint64_t{connections_.size()},
        std::uint64_t{due_.size()}}) {
    running = mix(running, part);
  }
  return Digest(running);
}

}  // namespace weir::session_store::version_1
