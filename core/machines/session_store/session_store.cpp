#include "core/machines/session_store/session_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"
#include "core/machines/stream/store.h"
#include "core/routing/topics.h"

// Why MQTT sessions survive any front end, and why two connections never share one.
//
// All that a session must keep is in this machine, and changes only by steps in the log. A session
// is attached to at most one connection. Each step names its connection, and `Attach` detaches the
// previous one, so a late step from a connection that was taken over changes nothing.
//
// Each message of a backlog is a row of the table, under a serial that decides its packet id, so
// any front end resends it under the same id. Nothing but its own client, its own expiry or the
// operator takes a message of QoS 1 or 2 out of a backlog.
//
// Front ends are lease owners. When the leader loses one, its sessions are detached after a grace
// period and their wills become due. A will goes to the sessions here, and by the outbox elsewhere.
//
// Why `fetch` finds all that a command needs: the stored filters change only in chores, and so does
// all that time brings about. Any other row that one step makes the next one need is in the
// memtable.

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
          [](const wire::Advance& advance) {
            return require_known(advance.stage != wire::Advance::Stage::sent &&
                                 advance.stage <= wire::Advance::Stage::too_large);
          },
          [](const wire::WillsCarried&) { return require_known(false); },
          [](const wire::Forfeit& forfeit) { return routing::check_topic(forfeit.topic); },
          [](const auto&) { return Result<void>(); }},
      step);
}

/// Leaves out what follows from the rest, and the rows. It is taken at each change, so of a long
/// collection it covers the size and the start.
std::uint64_t hash_of(const Session& session) {
  const Backlog& backlog = session.backlog;
  std::string progress;
  Encoder encoder(progress);
  encoder(session.number, session.expiry_seconds, session.window, session.connection,
          session.lease_owner, session.will_delay_seconds, session.left, backlog.tally,
          backlog.first, backlog.sent, backlog.unused);
  const auto cover = [&encoder](const auto& all) {
    constexpr std::size_t kCovered = 32;
    encoder(std::uint64_t{all.size()});
    auto each = all.begin();
    for (std::size_t left = std::min(all.size(), kCovered); left > 0; --left) encoder(*each++);
  };
  cover(backlog.finished);
  cover(backlog.received);
  cover(backlog.loans);
  cover(backlog.scans);
  cover(backlog.gaps);
  cover(session.held);
  cover(session.deferred);
  const std::uint64_t names = hash(session.client, hash(session.user, session.filters_hash));
  return hash(progress, hash(session.will.view(), names));
}

}  // namespace

bool is_sound(const SessionStore::Saved& saved) {
  const State& state = saved.state;
  for (const auto& [number, group] : state.groups) {
    const auto has_it = [&](SessionNumber member) {
      const auto found = state.sessions.find(member);
      return found != state.sessions.end() && found->second.filters.contains(group.filter);
    };
    if (!routing::check_filter(wire::topic_filter_of(group.filter).value_or("")) ||
        !std::ranges::all_of(group.present, has_it)) {
      return false;
    }
  }
  const auto valid = [](const auto& filter) {
    const std::optional<std::string_view> topics = wire::topic_filter_of(filter.first);
    return !topics || routing::check_filter(*topics).has_value();
  };
  const auto sound = [&](const auto& each) {
    const Session& session = each.second;
    return session.number == each.first && std::ranges::all_of(session.filters, valid) &&
           (!session.attached() || state.front_ends.contains(session.lease_owner));
  };
  return version_1::is_sound(saved.spool, saved.old_state) && !state.shapes.contains("") &&
         std::ranges::all_of(state.sessions, sound);
}

SessionStore::SessionStore(Saved saved, storage::FileSet& files, table::Table& table,
                           trace::Tracer tracer)
    : state_(std::move(saved.state)),
      files_(files),
      table_(table),
      tracer_(tracer),
      outbox_(state_.outbox, table) {
  if (!table.started()) {
    old_ = std::make_unique<version_1::Store>(std::move(saved.spool), std::move(saved.old_state),
                                              std::move(saved.old_retained), files);
    return;
  }
  spool_.emplace(std::move(saved.spool), files, tracer);
  for (auto& [number, group] : state_.groups) {
    groups_[group.filter] = number;
    subscriptions_.set(group.filter, number, {});
    filter_bytes_ += filter_bytes(group.filter);
    review(group);
  }
  for (auto& [number, session] : state_.sessions) {
    index(session);
    review(session);
  }
  touched_.clear();
}

PartitionTime SessionStore::kept_since() const {
  if (old_) return old_->log().kept_since();
  return state_.counts.backlog > 0 ? state_.busy_since : PartitionTime::max();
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

void SessionStore::fetch(const Bytes& command) {
  if (!wire::from_consumer(command)) {
    for (Decoder decoder(command); !decoder.at_end() && !state_.shapes.empty();) {
      wire::Publication publication;
      decoder(publication.message);
      fetch_publication(publication);
    }
    return;
  }
  const auto session_of = [this](const auto& step) {
    const auto found = connections_.find(step.connection);
    return found == connections_.end() ? nullptr : found->second;
  };
  const auto look_up =
      Overloaded{[&](const wire::Attach& step) {
                   fetch_session(step.client, step.user);
                   fetch_will(step.will);
                 },
                 [&](const wire::Expel& step) { fetch_session(step.client, step.user); },
                 [&](const wire::Detach& step) {
                   if (const Session* session = session_of(step)) fetch_will(session->will);
                 },
                 [&](const wire::Relay& step) { fetch_publication(step.publication); },
                 [&](const wire::AddFilter& step) {
                   table_.reader().find(key_of(Part::retained, step.filter));
                 },
                 [&](const wire::DropRetained& step) {
                   table_.reader().find(key_of(Part::retained, step.topic));
                 },
                 [&](const wire::Advance& step) {
                   if (const Session* session = session_of(step)) {
                     fetch_item(session->backlog.key_of(session->number, step.serial));
                   }
                 },
                 [](const auto&) {}};
  wire::for_each_step<wire::SessionStoreStep>(
      command, [&look_up](const wire::SessionStoreStep& step) { std::visit(look_up, step); });
}

Result<std::string> SessionStore::apply(const Bytes& command, WallTime /*stamp*/) {
  if (old_) return old_->apply(command);
  std::string results;
  Encoder result(results);
  if (!wire::from_consumer(command)) {
    result(state_.published);
    for (Decoder decoder(command); !decoder.at_end(); ++state_.published) {
      wire::SessionStoreRecord record{{}, wire::Qos::exactly_once};
      decoder(record.message);
      deliver(record, /*retain=*/false, SessionNumber());
    }
    settle();
    return results;
  }
  const auto take_step = [&](const auto& step) {
    if constexpr (requires { take(step, result); }) {
      take(step, result);
    } else if (const auto found = connections_.find(step.connection);
               found != connections_.end() && !just_attached_.contains(step.connection)) {
      // A step reaches a session only through the connection that is attached to it.
      WEIR_ASSERT(found->second->connection == step.connection);
      take(*found->second, step, result);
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

Result<void> SessionStore::apply_internal(const Bytes& command) {
  const std::optional<stream::StoreCommand> decoded = decode<stream::StoreCommand>(command);
  const auto* rules = decoded ? std::get_if<wire::Rules>(&*decoded) : nullptr;
  if (rules == nullptr || old_) {
    return fail(ErrorCode::incompatible, "a partition's log holds a command of a newer build");
  }
  if (rules->revision <= state_.rules.revision) return {};
  state_.rules = *rules;
  due_.clear();
  for (const auto& [number, session] : state_.sessions) {
    if (!session.attached()) index_away(session);
  }
  return {};
}

void SessionStore::advance(PartitionTime now, WallTime wall) {
  time_before_ = std::exchange(state_.now, now);
  wall_ = wall;
  version_before_ = state_.version;
  if (old_) old_->advance(now, wall);
}

void SessionStore::settle() {
  WEIR_ASSERT(!table_.waits());
  just_attached_.clear();
  copies_ = 0;
  std::set<SessionNumber> lenders;
  for (const SessionNumber number : touched_) {
    if (state_.groups.contains(number)) lenders.insert(number);
    if (const auto found = state_.sessions.find(number); found != state_.sessions.end()) {
      for_each_group(found->second, [&lenders](SessionNumber group) { lenders.insert(group); });
    }
  }
  for (const SessionNumber number : lenders) lend(number);
  for (const SessionNumber number : std::exchange(touched_, {})) {
    if (const auto session = state_.sessions.find(number); session != state_.sessions.end()) {
      review(session->second);
    } else if (const auto group = state_.groups.find(number); group != state_.groups.end()) {
      review(group->second);
    }
  }
  if (state_.wills.size() > 2 * state_.outbox.waiting.size()) {
    std::erase_if(state_.wills,
                  [this](const auto& each) { return each.second.record <= outbox_.shipped(); });
  }
}

void SessionStore::review(Session& session) {
  // Far enough ahead of the client that it never waits.
  constexpr std::uint64_t kScanAhead = 1024;
  sum_ -= std::exchange(session.hashed, hash_of(session));
  sum_ += session.hashed;
  const Backlog& backlog = session.backlog;
  const bool scans = session.attached() && !backlog.scans.empty() &&
                     backlog.span() - backlog.finished.size() < kScanAhead;
  scans ? void(scanning_.insert(session.number)) : void(scanning_.erase(session.number));
  session.owes_loans ? void(owing_.insert(session.number)) : void(owing_.erase(session.number));
}

void SessionStore::review(Group& group) {
  sum_ -= std::exchange(group.hashed, hash(encode_string(group)));
  sum_ += group.hashed;
}

void SessionStore::notice(PartitionTime& next, const std::function<std::string()>& text) {
  if (state_.now < next) return;
  next = state_.now + std::chrono::seconds(1);
  tracer_.notice(trace::Level::warning, text());
}

std::optional<wire::SessionCounts> SessionStore::sessions() const {
  wire::SessionCounts counts = state_.counts;
  counts.connected = connections_.size();
  return counts;
}

std::vector<LeaseOwnerId> SessionStore::lease_owners() const {
  std::vector<LeaseOwnerId> present;
  for (const auto& [lease_owner, front_end] : state_.front_ends) {
    if (!front_end.ends) present.push_back(lease_owner);
  }
  return present;
}

void SessionStore::release(LeaseOwnerId lease_owner) {
  if (old_) return old_->release(lease_owner);
  const auto found = state_.front_ends.find(lease_owner);
  if (found == state_.front_ends.end() || found->second.ends) return;
  found->second.ends = state_.now + kFrontEndGrace;
}

void SessionStore::on_restored() {
  if (old_) return old_->on_restored();
  state_.version = state_.version + partition::kNumbersSkippedAtRestore;
  outbox_.skip_numbers(partition::kNumbersSkippedAtRestore);
  // The partition's rules may be newer than the restored catalog's, and must yield to those.
  state_.rules.revision = 0;
}

Bytes SessionStore::save() const {
  if (old_)
    return encode(fields_of<Saved>(old_->log().state(), old_->state(), old_->retained(), state_));
  return encode(fields_of<Saved>(spool_->state(), version_1::Store::State(),
                                 version_1::Retained::Table(), state_));
}

Digest SessionStore::digest() const {
  if (old_) return old_->digest();
  std::uint64_t running = sum_;
  for (const std::uint64_t part :
       {state_.version.value, state_.rules.revision, state_.counts.backlog, state_.counts.sessions,
        std::uint64_t{state_.expiring.size()}, std::uint64_t{state_.remains.size()},
        state_.postponed.first, state_.postponed.served.value}) {
    running = mix(running, part);
  }
  return Digest(running);
}

}  // namespace weir::session_store
