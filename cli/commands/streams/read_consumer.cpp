// `read --consumer`: a tracker in each partition, whose handler prints.

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <ranges>
#include <span>

#include "cli/commands/streams/reading.h"
#include "cli/output/outlet.h"
#include "core/base/ids.h"

namespace weir::cli {
namespace {

class ConsumerReader {
 public:
  ConsumerReader(const Read& command, const Context& context)
      : command_(command),
        context_(context),
        wanted_(command.count.value_or(std::numeric_limits<std::uint64_t>::max())) {}

  Result<void> run() {
    Result<void> outcome = join_all().and_then([this] { return read_all(); });
    // Closes the trackers, so that the next command finds their claims free. If this fails, the end
    // of the connection frees them.
    for (Place& place : places_) {
      if (!outcome || !place.tracker.close()) break;
    }
    return outcome;
  }

 private:
  using Fetched = Future<Result<TrackedBatch>>;

  struct Place {
    std::uint32_t partition = 0;
    Tracker tracker;
    bool claimed = false;
    bool finished = false;
    /// The lowest position that the current batch's claim has.
    Offset stored{};
  };

  Result<void> join_all() {
    const auto partitions = partitions_to_read(command_, context_.client);
    if (!partitions) return fail(partitions.error());
    const Result<StreamInfo> stream = context_.client.stream(command_.stream);
    if (!stream) return fail(stream.error());
    // Partition 0 is joined last. So if it knows the consumer and an added partition does not, that
    // one is younger than the consumer, and all of its messages are due.
    const bool known = partitions->back() >= stream->first_partitions && has_position(0);
    std::vector<TrackerOptions> all;
    for (const std::uint32_t partition : *partitions | std::views::reverse) {
      const Result<OffsetRange> range = context_.client.offsets(command_.stream, partition);
      if (!range) return fail(range.error());
      const Result<Offset> first = known && partition >= stream->first_partitions
                                       ? range->earliest
                                       : first_offset(command_, context_.client, partition, *range);
      // A stored position makes `--from` moot, so a script may go on naming a removed offset.
      if (!first && !has_position(partition)) return fail(first.error());
      all.push_back(options_for(partition, first.value_or(range->earliest), partitions->size()));
      if (!command_.follow) all.back().max_index_exclusive = range->next;
    }
    for (const TrackerOptions& options : all) {
      if (Result<void> joined = join(options); !joined) return joined;
    }
    std::ranges::reverse(places_);
    return {};
  }

  [[nodiscard]] TrackerOptions options_for(std::uint32_t partition, Offset first,
                                           std::size_t partitions) const {
    return {.stream = command_.stream,
            .consumer = command_.consumer.value(),
            .partition = partition,
            .min_index = first,
            .max_fetch_size =
                static_cast<std::uint32_t>(std::clamp<std::uint64_t>(wanted_, 1, kMostInABatch)),
            .max_fetch_bytes = kFetchBytes / partitions};
  }

  Result<void> join(const TrackerOptions& options) {
    return context_.client.tracker(options).map(
        [&](Tracker tracker) { places_.push_back({options.partition, std::move(tracker)}); });
  }

  Result<void> join_added() {
    for (const std::uint32_t partition :
         added_partitions(command_, context_.client, places_.size())) {
      if (Result<void> joined = join(options_for(partition, Offset(), partition + 1)); !joined)
        return joined;
    }
    return {};
  }

  [[nodiscard]] bool has_position(std::uint32_t partition) const {
    const auto all = context_.client.consumers(command_.stream);
    return all && std::ranges::any_of(*all, [&](const ConsumerInfo& info) {
             return info.name == command_.consumer && info.partition == partition;
           });
  }

  Result<void> read_all() {
    if (command_.follow) {
      return follow_all(
          places_, wanted_,
          [this](Place& place) { return place.tracker.fetch(context_.long_poll()); },
          [this](Fetched fetched, Place& place) { return show(std::move(fetched), place); },
          [this] { return join_added(); });
    }
    for (Place& place : places_) {
      while (!place.finished && wanted_ > 0) {
        if (auto shown = show(place.tracker.fetch(context_.timeout), place); !shown) return shown;
        if (place.claimed) continue;
        return fail(ErrorCode::unavailable,
                    fmt::format("other trackers of '{}' have kept every segment of {}/{}",
                                *command_.consumer, command_.stream, place.partition));
      }
    }
    return {};
  }

  Result<void> show(Fetched fetched, Place& place) {
    const Result<TrackedBatch> batch = fetched.get();
    if (!batch) return fail(batch.error());
    place.claimed = !batch->claim.positions.empty();
    place.finished = batch->finished;
    if (batch->missed > 0) {
      print_warning(fmt::format("missed {} messages of {}/{}, which retention has removed",
                                batch->missed, command_.stream, place.partition));
    }
    if (!place.claimed) return {};
    place.stored = std::ranges::min(batch->claim.positions);
    return print_batch(*batch, place);
  }

  /// Prints the batch, and stores the position after the messages that reached the reader, even if
  /// the rest do not.
  Result<void> print_batch(const TrackedBatch& batch, Place& place) {
    const std::span<const StoredMessage> all = batch.messages;
    const std::size_t count = std::min<std::uint64_t>(all.size(), wanted_);
    const std::size_t at_once = outlet_.is_pipe() ? 1 : count;
    std::size_t shown = 0;
    const auto store_progress = [&] {
      return store(place, batch.claim.epoch, shown < all.size() ? all[shown].offset : batch.next);
    };
    auto last_stored = std::chrono::steady_clock::now();
    // Once the claim has ended, the rest of the batch is another tracker's.
    for (bool claimed = true; shown < count; shown += at_once, wanted_ -= at_once) {
      if (!claimed) return {};
      std::string text;
      for (const StoredMessage& message : all.subspan(shown, at_once))
        text += context_.format.message(message);
      outlet_.begin(std::move(text));
      for (Result<bool> arrived = false; !*arrived;) {
        arrived = outlet_.arrives_within(kStoreInterval);
        if (claimed &&
            (!arrived || std::chrono::steady_clock::now() - last_stored >= kStoreInterval)) {
          const Result<bool> held = store_progress();
          if (!held) return fail(held.error());
          claimed = *held;
          last_stored = std::chrono::steady_clock::now();
        }
        if (!arrived) return fail(arrived.error());
      }
    }
    return store_progress().map([](bool) {});
  }

  /// False if the claim has ended.
  Result<bool> store(Place& place, ClaimEpoch claim, Offset position) {
    if (position <= place.stored) return true;
    place.stored = position;
    const Result<void> stored = place.tracker.store(claim, position).get();
    if (stored) return true;
    if (stored.error().code != ErrorCode::superseded) return fail(stored.error());
    print_warning(stored.error().message + ", so the last messages may be delivered again");
    place.finished = false;
    return false;
  }

  static constexpr std::uint64_t kMostInABatch = 10'000;
  /// How often the position is stored within a batch, while the reader is slow.
  static constexpr Duration kStoreInterval = std::chrono::seconds(1);

  const Read& command_;
  const Context& context_;
  std::uint64_t wanted_;
  std::vector<Place> places_;
  Outlet outlet_;
};

}  // namespace

Result<void> read_as_consumer(const Read& command, const Context& context) {
  return ConsumerReader(command, context).run();
}

}  // namespace weir::cli
