// A stream removes only its oldest messages, only once a limit allows it, and in the end all that
// its limits ask for.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

class RetentionCheck {
 public:
  RetentionCheck(const Evidence& evidence, const PartitionLedger& partition, Judge& judge)
      : evidence_(evidence), partition_(partition), judge_(judge) {}

  void run() {
    const auto reads = partition_.answered<call::Offsets>();
    for (const auto& [operation, offsets] : reads) {
      check_removal(operation, operation->completed, offsets->answer);
      for (const auto& [earlier, before] : reads) {
        if (earlier->completed > operation->invoked) continue;
        judge_.expect(before->answer.earliest <= offsets->answer.earliest, {earlier, operation},
                      "Messages that had been removed from {} came back.", partition_.name);
      }
    }
    for (const Operation* operation : partition_.operations) check_refusal(*operation);
    const Remains* remains = partition_.remains;
    if (remains == nullptr) return;
    check_removal(nullptr, kNever, {remains->earliest, remains->next()});
    if (remains->at_rest != nullptr) check_at_rest(*remains);
  }

 private:
  [[nodiscard]] static std::uint64_t share_of(const StreamOptions& options) {
    return options.max_bytes / options.partitions;
  }

  /// The latest publish that began before the message just below this offset was stored.
  [[nodiscard]] const Operation* last_begun_below(Offset offset) const {
    const Operation* last = nullptr;
    for (const auto& [at, entry] : partition_.entries) {
      if (at >= offset) break;
      if (entry.sources.empty()) continue;
      const Operation* source = entry.author != nullptr ? entry.author : entry.sources.front();
      if (last == nullptr || source->invoked > last->invoked) last = source;
    }
    return last;
  }

  /// More than these messages can take in their segments.
  [[nodiscard]] std::uint64_t most_bytes(OffsetRange range) const {
    std::uint64_t bytes = 0;
    std::uint64_t unseen = range.next - range.earliest;
    std::size_t largest = 0;
    for (const auto& [offset, entry] : partition_.entries) {
      largest = std::max(largest, most_bytes_of(*entry.message));
      if (offset < range.earliest || offset >= range.next) continue;
      bytes += most_bytes_of(*entry.message);
      --unseen;
    }
    for (const Operation* publish : partition_.unsettled) {
      largest = std::max(largest, most_bytes_of(message_of(*publish)));
    }
    return bytes + unseen * largest;
  }

  /// By `when`, the partition held no more than `range`.
  void check_removal(const Operation* witness, Moment when, OffsetRange range) {
    judge_.expect(range.earliest <= range.next, {witness}, "{} begins after its end.",
                  partition_.name);
    if (range.earliest == Offset(0)) return;
    const Operation* newest = last_begun_below(range.earliest);
    const Moment stored = newest != nullptr ? newest->invoked : Moment{};
    const auto allows = [&](const DestinationPlan* plan) {
      const StreamOptions& options = plan->options;
      const bool old = options.retention > Duration{} &&
                       when.time - stored.time >= evidence_.shortest(options.retention);
      return old || (options.max_bytes > 0 &&
                     (range.next == kNoEnd || most_bytes(range) >= share_of(options)));
    };
    judge_.expect(std::ranges::any_of(partition_.settings(stored, when), allows), {newest, witness},
                  "{} removed offset {}, though neither its age nor the size allowed that.",
                  partition_.name, range.earliest - 1);
  }

  /// A fetch from below the earliest offset names it.
  void check_refusal(const Operation& operation) {
    const auto* fetch = std::get_if<call::Fetch>(&operation.call);
    if (fetch == nullptr || !operation.error) return;
    const std::optional<Offset> earliest = earliest_named_by(*operation.error);
    if (!earliest) return;
    judge_.expect(
        fetch->from < *earliest && *earliest <= partition_.most_removed(operation.completed),
        {&operation}, "A fetch from {} was refused for an earliest offset that it never had.",
        partition_.name);
    check_removal(&operation, operation.completed, {*earliest, partition_.end});
  }

  void check_at_rest(const Remains& remains) {
    const OffsetRange left = std::get<call::Offsets>(remains.at_rest->call).answer;
    const StreamOptions& options = partition_.timeline->eras.back().settings->options;
    if (options.retention > Duration{}) {
      judge_.expect(left.earliest == left.next, {remains.at_rest},
                    "{} still holds messages that are well past their age.", partition_.name);
    }
    if (options.max_bytes == 0) return;
    // The oldest segment may stay. It was closed by the batch that took it to its size.
    std::uint64_t segment = 0;
    for (const DestinationPlan* plan : partition_.settings({}, kNever)) {
      const std::uint64_t limit = plan->options.max_bytes;
      segment =
          std::max(segment, std::min(options.segment_bytes, limit > 0 ? limit / 8 : kNoEnd.value));
    }
    std::uint64_t oldest = 0;
    std::uint64_t newer = 0;
    WallTime batch;
    for (const StoredMessage& stored : remains.messages) {
      if (stored.offset < left.earliest) continue;
      if (oldest < segment) batch = stored.timestamp;
      (stored.timestamp == batch ? oldest : newer) += stored.message.payload.value_or("").size();
    }
    judge_.expect(newer <= share_of(options), {remains.at_rest},
                  "{} still holds {} bytes beyond its oldest segment; its share is {}.",
                  partition_.name, newer, share_of(options));
  }

  const Evidence& evidence_;
  const PartitionLedger& partition_;
  Judge& judge_;
};

}  // namespace

void check_retention(const Case& run, Judge& judge) {
  for (const PartitionLedger& partition : run.ledger.partitions) {
    if (!partition.is_queue()) RetentionCheck(run.evidence, partition, judge).run();
  }
}

}  // namespace weir::sim
