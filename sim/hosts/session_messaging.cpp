// The calls for queues and subscriptions, and those that change streams and queues.

#include <fmt/format.h>

#include <utility>

#include "sim/hosts/session.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

QueueOptions queue_options(const StreamOptions& log, const QueueRules& rules) {
  return {.name = log.name,
          .bindings = log.bindings,
          .ack_timeout = rules.ack_timeout,
          .max_deliveries = rules.max_deliveries,
          .max_messages = rules.max_messages,
          .when_full = rules.when_full,
          .replicas = log.replicas,
          .receipt_window = log.receipt_window,
          .receipt_capacity = log.receipt_capacity,
          .segment_bytes = log.segment_bytes};
}

bool failed_as(const auto& result, ErrorCode code) {
  return !result && result.error().code == code;
}

}  // namespace

Result<Handle> Session::open_worker(const StreamName& queue, std::uint32_t prefetch) {
  const Handle handle(journal_.evidence.history.size() + 1);
  const auto keep = [&](Worker&& worker) { handles_.workers.emplace(handle, std::move(worker)); };
  return record(call::OpenWorker{queue, prefetch},
                [&] { return client_.worker({queue.name, prefetch}).map(keep); })
      .map([&] { return handle; });
}

Result<std::vector<Delivery>> Session::take(Handle worker, std::uint32_t count, Duration wait) {
  const StreamName& queue = journal_.evidence.opening<call::OpenWorker>(worker).queue;
  return record(call::Take{queue, worker, count, wait},
                [&] { return handles_.workers.at(worker).take(count, wait).get(); });
}

Session::PendingReply Session::reply(Handle worker, Reply reply, const Delivery& delivery,
                                     Duration delay) {
  const StreamName& queue = journal_.evidence.opening<call::OpenWorker>(worker).queue;
  Operation& operation =
      journal_.invoke(task_, call::Settle{queue, worker, reply, delivery, delay});
  Worker& open = handles_.workers.at(worker);
  if (reply == Reply::ack) return {&operation, open.ack(delivery)};
  if (reply == Reply::give_back) return {&operation, open.give_back(delivery)};
  return {&operation, reply == Reply::nack ? open.nack(delivery, delay) : open.extend(delivery)};
}

Result<void> Session::finish(PendingReply& pending) {
  return complete<call::Settle>(*pending.operation, pending.result.get());
}

void Session::close_worker(Handle worker, bool politely) {
  record(call::CloseWorker{worker}, [&] {
    Result<void> closed = politely ? handles_.workers.at(worker).close() : Result<void>();
    handles_.workers.erase(worker);
    return closed;
  });
}

Result<std::vector<Delivery>> Session::peek(const StreamName& queue, std::uint32_t count) {
  return record(call::Peek{queue, count}, [&] { return client_.peek(queue.name, count); });
}

Result<std::uint64_t> Session::purge(const StreamName& queue) {
  return record(call::Purge{queue}, [&] { return client_.purge(queue.name); });
}

Result<QueueCounts> Session::count(const StreamName& queue) {
  return record(call::Count{queue}, [&] { return client_.queue_counts(queue.name); });
}

Result<Handle> Session::subscribe(const SubscribeOptions& options) {
  const Handle handle(journal_.evidence.history.size() + 1);
  const auto keep = [&](Subscription&& made) {
    return Spread{handles_.subscriptions.emplace(handle, std::move(made)).first->second.behind()};
  };
  return record(call::Subscribe{namespace_, options},
                [&] { return client_.subscribe(options).map(keep); })
      .map([&](const Spread&) { return handle; });
}

Result<std::vector<Message>> Session::receive(Handle subscription, Duration wait) {
  return record(call::Receive{subscription, wait},
                [&] { return handles_.subscriptions.at(subscription).receive(wait).get(); });
}

void Session::unsubscribe(Handle subscription) {
  record(call::Unsubscribe{subscription}, [&] {
    handles_.subscriptions.erase(subscription);
    return Result<void>();
  });
}

Result<std::vector<PartitionInfo>> Session::create(const DestinationPlan& destination) {
  const StreamOptions& options = destination.options;
  return record(call::Create{{namespace_, options.name}}, [&] {
    if (destination.queue) {
      Result<QueueInfo> made = client_.create_queue(queue_options(options, *destination.queue));
      if (failed_as(made, ErrorCode::already_exists)) made = client_.queue(options.name);
      return made.map([](const QueueInfo& info) { return info.partitions; });
    }
    Result<StreamInfo> made = client_.create_stream(options);
    if (failed_as(made, ErrorCode::already_exists)) made = client_.stream(options.name);
    return made.map([](const StreamInfo& info) { return info.partitions; });
  });
}

Result<void> Session::erase(const DestinationPlan& destination) {
  const std::string& name = destination.options.name;
  return record(call::Delete{{namespace_, name}}, [&] {
    Result<void> done =
        destination.queue ? client_.delete_queue(name) : client_.delete_stream(name);
    return failed_as(done, ErrorCode::not_found) ? Result<void>() : done;
  });
}

Result<Spread> Session::bind(const std::string& destination, const std::string& filter) {
  return record(call::Alter{{namespace_, destination}, "bind " + filter},
                [&] { return client_.bind(destination, filter); });
}

Result<std::optional<Spread>> Session::unbind(const std::string& destination,
                                              const std::string& filter) {
  const Result<Spread> spread = record(call::Alter{{namespace_, destination}, "unbind " + filter},
                                       [&] { return client_.unbind(destination, filter); });
  if (failed_as(spread, ErrorCode::not_found)) return std::nullopt;
  return spread.map([](const Spread& known) { return std::optional(known); });
}

Result<Spread> Session::set_bindings(const DestinationPlan& wanted) {
  const StreamOptions& options = wanted.options;
  const std::string change = fmt::format("bindings {}", fmt::join(options.bindings, " "));
  return record(call::Alter{{namespace_, options.name}, change}, [&] {
    return wanted.queue ? client_.update_queue(options.name, {.bindings = options.bindings})
                        : client_.update_stream(options.name, {.bindings = options.bindings});
  });
}

Result<Spread> Session::set_receipts(const DestinationPlan& wanted) {
  const StreamOptions& options = wanted.options;
  const Duration window = options.receipt_window;
  const std::uint32_t capacity = options.receipt_capacity;
  const std::string change =
      fmt::format("receipt_window={} receipt_capacity={}", format_duration(window), capacity);
  return record(call::Alter{{namespace_, options.name}, change}, [&] {
    return wanted.queue
               ? client_.update_queue(options.name,
                                      {.receipt_window = window, .receipt_capacity = capacity})
               : client_.update_stream(options.name,
                                       {.receipt_window = window, .receipt_capacity = capacity});
  });
}

Result<Spread> Session::set_limits(const DestinationPlan& wanted) {
  const StreamOptions& options = wanted.options;
  if (const std::optional<QueueRules>& rules = wanted.queue) {
    const std::string change = fmt::format(
        "ack_timeout={} max_deliveries={} max_messages={} {}", format_duration(rules->ack_timeout),
        rules->max_deliveries, rules->max_messages, name(rules->when_full));
    return record(call::Alter{{namespace_, options.name}, change}, [&] {
      return client_.update_queue(options.name, {.ack_timeout = rules->ack_timeout,
                                                 .max_deliveries = rules->max_deliveries,
                                                 .max_messages = rules->max_messages,
                                                 .when_full = rules->when_full});
    });
  }
  const std::string change = fmt::format("retention={} max_bytes={}",
                                         format_duration(options.retention), options.max_bytes);
  return record(call::Alter{{namespace_, options.name}, change}, [&] {
    return client_.update_stream(options.name,
                                 {.retention = options.retention, .max_bytes = options.max_bytes});
  });
}

}  // namespace weir::sim
