#include "core/client/tools/redrive.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/client/tracking/responses.h"
#include "core/routing/topics.h"

namespace weir::tools {
namespace {

class Redriver {
 public:
  Redriver(std::string queue, std::string source, Client& client, const Warn& warn)
      : client_(client), warn_(warn), queue_(std::move(queue)), source_(std::move(source)) {}

  /// Takes each letter, and acknowledges it once it is back. Other queues' letters are held until
  /// the end, so that each is met once.
  Result<std::uint64_t> from_queue() {
    constexpr std::uint32_t kMostHeld = 10'000;
    const Result<QueueCounts> counts = client_.queue_counts(source_);
    if (!counts) return fail(counts.error());
    Result<Worker> worker = client_.worker({source_, kMostHeld});
    if (!worker) return fail(worker.error());
    std::vector<Delivery> others;
    Result<void> done;
    // A letter that dies again meanwhile is left for the next redrive.
    for (std::uint64_t left = counts->ready; done && left > 0;) {
      auto taken =
          worker->take(static_cast<std::uint32_t>(std::min<std::uint64_t>(left, 256))).get();
      if (!taken) done = fail(taken.error());
      if (!taken || taken->empty()) break;
      left -= std::min<std::uint64_t>(left, taken->size());
      const auto foreign =
          std::ranges::stable_partition(*taken, std::bind_front(&Redriver::is_own, this));
      others.insert(others.end(), foreign.begin(), foreign.end());
      taken->erase(foreign.begin(), foreign.end());
      done = send_back({taken->begin(), taken->end()});
      if (!done) others.insert(others.end(), taken->begin(), taken->end());
      if (done) done = settle(*taken, [&](const Delivery& each) { return worker->ack(each); });
    }
    if (others.size() >= kMostHeld)
      warn_(fmt::format("'{}' has too many other messages to look past them all", source_));
    // If this fails, closing the worker ends the deliveries.
    static_cast<void>(
        settle(others, [&](const Delivery& each) { return worker->give_back(each); }));
    return done.map([this] { return count_; });
  }

  /// A consumer of the stream remembers how far earlier redrives have come.
  Result<std::uint64_t> from_stream(const StreamInfo& stream) {
    for (const PartitionInfo& partition : stream.partitions) {
      const Result<OffsetRange> range = client_.offsets(source_, partition.index);
      if (!range) return fail(range.error());
      Result<Tracker> tracker = client_.tracker({.stream = source_,
                                                 .consumer = "redrive-" + queue_,
                                                 .partition = partition.index,
                                                 .min_index = range->earliest,
                                                 .max_index_exclusive = range->next,
                                                 .single_tracker = true});
      if (!tracker) return fail(tracker.error());
      for (bool finished = false; !finished;) {
        Result<TrackedBatch> batch = tracker->fetch(std::chrono::seconds(1)).get();
        if (!batch) return fail(batch.error());
        if (batch->claim.positions.empty())
          return fail(ErrorCode::conflict, "another redrive of this queue is under way");
        std::erase_if(batch->messages, [this](const StoredMessage& each) { return !is_own(each); });
        const Result<void> done = send_back(std::move(batch->messages)).and_then([&] {
          return tracker->store(batch->claim.epoch, batch->next).get();
        });
        if (!done) return fail(done.error());
        finished = batch->finished;
      }
    }
    return count_;
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  [[nodiscard]] bool is_own(const StoredMessage& letter) const {
    return letter.message.topic == "$dead/" + queue_;
  }

  static Result<void> settle(const std::vector<Delivery>& letters, const auto& verdict) {
    std::vector<Future<Result<void>>> pending;
    pending.reserve(letters.size());
    for (const Delivery& each : letters) pending.push_back(verdict(each));
    Result<void> all;
    for (Future<Result<void>>& each : pending) {
      if (Result<void> one = each.get(); all) all = std::move(one);
    }
    return all;
  }

  /// Each gets an id of its own, so that a redrive that was cut short is safe to repeat.
  Result<void> send_back(std::vector<StoredMessage> letters) {
    std::vector<Future<Result<Acknowledgement>>> pending;
    for (StoredMessage& letter : letters) {
      Message& message = letter.message;
      message.topic = header_of(message, "weir-topic").value_or(message.topic);
      std::erase_if(message.headers, [](const Header& header) {
        return header.name == "weir-topic" || header.name == "weir-deliveries";
      });
      std::string id = fmt::format("weir-redrive-{:x}-{}", hash(place_of(source_, letter)),
                                   letter.timestamp.time_since_epoch().count());
      pending.push_back(client_.publish_to(queue_, std::move(id), std::move(message)));
    }
    for (Future<Result<Acknowledgement>>& each : pending) {
      const Result<Acknowledgement> sent = each.get();
      if (const std::optional<Error> why = tracking::failure_in(sent)) return fail(*why);
      if (sent->copies.empty()) {
        return fail(ErrorCode::not_found,
                    fmt::format("'{}' is no longer bound to a dead letter's topic", queue_));
      }
      count_ += std::get<Stored>(sent->copies.front().outcome).replayed ? 0 : 1;
    }
    return {};
  }

  Client& client_;
  const Warn& warn_;
  std::string queue_;
  std::string source_;
  std::uint64_t count_ = 0;
};

/// The streams and queues that store the queue's dead letters.
Result<std::vector<std::string>> keepers_of(const std::string& queue, Client& client) {
  std::vector<std::string> names;
  const auto add = [&](const auto& destinations) {
    for (const auto& each : destinations) {
      const auto keeps = [&](const std::string& filter) {
        return routing::covers(filter, "$dead/" + queue);
      };
      if (each.options.name != queue && std::ranges::any_of(each.options.bindings, keeps))
        names.push_back(each.options.name);
    }
  };
  return client.streams().map(add).and_then([&] { return client.queues().map(add); }).map([&] {
    return names;
  });
}

}  // namespace

Result<std::uint64_t> redrive(const std::string& name, std::optional<std::string> from,
                              Client& client, const Warn& warn) {
  if (const Result<QueueInfo> queue = client.queue(name); !queue) return fail(queue.error());
  if (!from) {
    const Result<std::vector<std::string>> keepers = keepers_of(name, client);
    if (!keepers) return fail(keepers.error());
    if (keepers->empty()) return client.redrive(name);
    if (keepers->size() > 1) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("both '{}' and '{}' store its dead letters; choose with --from",
                              keepers->at(0), keepers->at(1)));
    }
    from = keepers->front();
  }
  if (const std::uint64_t parked = client.queue_counts(name).value_or(QueueCounts()).parked) {
    warn(fmt::format("{} more are parked, on their way to '{}'; repeat this once they are there",
                     parked, *from));
  }
  Redriver redriver(name, *from, client, warn);
  const Result<StreamInfo> stream = client.stream(*from);
  if (!stream && stream.error().code != ErrorCode::not_found) return fail(stream.error());
  Result<std::uint64_t> count = stream ? redriver.from_stream(*stream) : redriver.from_queue();
  if (count || redriver.count() == 0) return count;
  return fail(ErrorCode::unknown_outcome,
              fmt::format("at least {} have been brought back, and then: {}", redriver.count(),
                          count.error().message));
}

}  // namespace weir::tools
