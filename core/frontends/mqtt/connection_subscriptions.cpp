// What a connection does with SUBSCRIBE and UNSUBSCRIBE.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/frontends/mqtt/connection.h"
#include "core/routing/topics.h"

namespace weir::mqtt {
namespace {

/// For a client that gives no receive maximum.
constexpr std::uint16_t kUsualPrefetch = 16;
constexpr std::uint16_t kMaxJobPrefetch = 1024;

/// The queue that a `$queue/NAME` filter names; empty for any other filter.
std::string queue_of(std::string_view filter) {
  return std::string(filter.starts_with(wire::kQueuePrefix)
                         ? filter.substr(wire::kQueuePrefix.size())
                         : std::string_view());
}

}  // namespace

Reason Connection::check_subscription(std::string_view filter) const {
  if (filter.starts_with(wire::kQueuePrefix)) {
    if (!server_context_.gateway.serves()) return Reason::unspecified_error;
    const Result<void> readable = server_context_.gateway.check_reading(
        rights_, wire::DestinationKind::queue, queue_of(filter));
    if (readable) return Reason::success;
    return readable.error().code == ErrorCode::denied ? Reason::not_authorized
                                                      : Reason::topic_filter_invalid;
  }
  const std::string_view topics = wire::topic_filter_of(filter).value_or("");
  if (!routing::check_filter(topics)) return Reason::topic_filter_invalid;
  return rights_.may_consume(topics) ? Reason::success : Reason::not_authorized;
}

void Connection::handle(Subscribe& subscribe) {
  ++open_subscribes_;
  for (const Subscribe::Entry& entry : subscribe.entries) {
    Pending& pending = expect(Type::suback, subscribe.id, entry.filter.size());
    pending.continues = &entry != &subscribe.entries.back();
    pending.reason = check_subscription(entry.filter);
    pending.text = entry.filter;
    if (!is_failure(pending.reason)) add_filter(pending, entry);
  }
}

void Connection::add_filter(Pending& pending, const Subscribe::Entry& entry) {
  pending.terms = entry.terms;
  // Two brokers would otherwise pass a message to and fro.
  if (bridge_) pending.terms.no_local = pending.terms.retain_as_published = true;
  // A job that is not acknowledged goes to another worker, which QoS 2 would rule out.
  if (!queue_of(entry.filter).empty())
    pending.terms.qos = std::min(entry.terms.qos, Qos::at_least_once);
  pending.reason = static_cast<Reason>(pending.terms.qos);
  step_for(pending, wire::AddFilter{id_, std::string(entry.filter), pending.terms, entry.retained},
           wire::SessionStoreStatus::full, Reason::quota_exceeded);
  const std::optional<std::string_view> topics = wire::topic_filter_of(entry.filter);
  const auto on_bound = [this, &pending](const Result<void>& bound) {
    if (!bound) give_up(bound.error());
    settle(pending);
  };
  if (!topics) return;
  if (namespace_context_->bind(*topics, on_bound)) ++pending.awaited;
  pending.feed = namespace_context_->live().feed_for(pending.text);
  if (LivePath::await(*pending.feed, [this, &pending] { settle(pending); })) ++pending.awaited;
}

void Connection::handle(Unsubscribe& unsubscribe) {
  for (const std::string_view& filter : unsubscribe.filters) {
    Pending& pending = expect(Type::unsuback, unsubscribe.id, filter.size());
    pending.continues = &filter != &unsubscribe.filters.back();
    pending.text = filter;
    unfollow(pending.text);
    step_for(pending, wire::RemoveFilter{id_, std::string(filter)},
             wire::SessionStoreStatus::nothing, Reason::no_subscription_existed);
  }
}

void Connection::answer_filter(const Pending& pending) {
  if (pending.answer == Type::unsuback) {
    // The worker stays until the client has acknowledged the jobs that it holds.
    if (const auto left = queues_.extract(queue_of(pending.text))) left.mapped()->retire();
    // Again, since its SUBSCRIBE may have been answered meanwhile.
    unfollow(pending.text);
  } else if (!is_failure(pending.reason)) {
    follow(pending.text, pending.terms);
  } else {
    server_context_.refusals.note(
        "a subscription", client_,
        {pending.reason,
         fmt::format("its filter is {:?}", pending.text.substr(0, wire::kMaxNameBytes))});
  }
  codes_.push_back(static_cast<char>(pending.reason));
  if (pending.continues) return;
  if (pending.answer == Type::suback) --open_subscribes_;
  if (!write_codes(channel_.output(), *dialect_, pending.answer, pending.id,
                   std::exchange(codes_, {}))) {
    close({Reason::packet_too_large, "the client takes no packet as large as its answer"});
  }
}

void Connection::follow(const std::string& filter, const wire::Terms& terms) {
  if (filter.starts_with(wire::kQueuePrefix)) return work(queue_of(filter), terms);
  LivePath& live = namespace_context_->live();
  followed_[filter] = live.feed_for(filter);
  live.set(filter, id_, terms);
}

void Connection::unfollow(const std::string& filter) {
  if (const auto feed = followed_.extract(filter)) namespace_context_->live().remove(filter, id_);
}

void Connection::work(const std::string& queue, const wire::Terms& terms) {
  std::shared_ptr<Jobs>& jobs = queues_[queue];
  if (!jobs) {
    jobs = std::make_shared<Jobs>(
        server_context_.environment, namespace_context_->agent().consumers,
        WorkerOptions{queue, std::min(receive_maximum_.value_or(kUsualPrefetch), kMaxJobPrefetch)},
        [this] { answer_ready(); });
  }
  jobs->terms = terms;
}

}  // namespace weir::mqtt
