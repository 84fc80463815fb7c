// A publish is stored at most once, and so is an id, unless a receipt window has passed. All the
// receipts of one message agree.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

/// No publish is stored twice, however often it is retried and however late.
void check_copies(const Ledger& ledger, Judge& judge) {
  std::map<std::pair<StreamName, Life>, std::unordered_map<std::string_view, std::size_t>> streams;
  for (const PartitionLedger& partition : ledger.partitions) {
    auto& copies = streams[{partition.name.stream, partition.life}];
    for (const auto& [offset, entry] : partition.entries) {
      if (is_dead_letter(*entry.message)) continue;
      const std::string_view token = token_of(*entry.message);
      const std::size_t count = ++copies[token];
      judge.expect(count <= entry.sources.size(),
                   {entry.sources.empty() ? nullptr : entry.sources.back(), entry.witness},
                   "Offset {} of {} is copy number {} of message {}, more than were published.",
                   offset, partition.name, count, token);
    }
  }
}

class PartitionCheck {
 public:
  PartitionCheck(const Evidence& evidence, const PartitionLedger& partition, Judge& judge)
      : evidence_(evidence), name_(partition.name), partition_(partition), judge_(judge) {}

  void run() {
    check_receipts_agree();
    check_windows();
    for (const auto& [operation, look_up] : partition_.answered<call::Receipt>()) {
      check_look_up(*operation, *look_up);
    }
    for (const auto& [operation, why] : partition_.refused) {
      if (why->code == ErrorCode::conflict) check_conflict(*operation);
    }
  }

 private:
  /// One storing of an id.
  struct Occurrence {
    Offset offset;
    /// It cannot have been stored before this.
    Duration earliest;
    const Operation* first_try = nullptr;
  };

  void check_receipts_agree() {
    std::map<Offset, const Operation*> originals;
    for (const Acknowledged& entry : partition_.acknowledged) {
      const Offset offset = entry.stored.offset;
      const Acknowledged& first = *receipts_.try_emplace(offset, &entry).first->second;
      judge_.expect(first.stored.epoch == entry.stored.epoch, {first.operation, entry.operation},
                    "Two receipts for offset {} of {} name different epochs.", offset, name_);
      if (entry.stored.replayed) continue;
      const auto [original, fresh] = originals.try_emplace(offset, entry.operation);
      judge_.expect(fresh, {original->second, entry.operation},
                    "Two publishes were each told that they first stored offset {} of {}.", offset,
                    name_);
    }
  }

  /// The first operation to learn that the partition reaches this offset, if any did.
  [[nodiscard]] const Operation* first_to_see(Offset offset) const {
    for (const Acknowledged& record : partition_.records) {
      if (record.stored.offset >= offset) return record.operation;
    }
    return nullptr;
  }

  /// The shortest true time for which it is remembered, under the windows set up to that moment.
  [[nodiscard]] Duration memory_of(const Occurrence& occurrence, Moment until) const {
    Duration least = kForEver;
    const bool kept =
        partition_.remains != nullptr && occurrence.offset >= partition_.remains->earliest;
    for (const DestinationPlan* plan : partition_.settings(occurrence.first_try->invoked, until)) {
      const StreamOptions& options = plan->options;
      least = std::min(least, evidence_.shortest_memory(options.receipt_window));
      // Without a window, an id lasts as long as its message, and at least a week.
      if (!kept && options.receipt_window == Duration() &&
          (plan->queue || options.retention > Duration() || options.max_bytes > 0))
        least = std::min(least, evidence_.shortest(std::chrono::days(7)));
    }
    return least;
  }

  void check_windows() {
    for (const auto& [offset, entry] : partition_.entries) {
      const std::optional<std::string>& id = entry.message->id;
      if (!id || entry.sources.empty()) continue;
      const Operation* source = entry.author != nullptr ? entry.author : entry.sources.front();
      Occurrence next{offset, source->invoked.time, source};
      std::vector<Occurrence>& earlier = ids_[*id];
      if (!earlier.empty()) {
        const Occurrence& last = earlier.back();
        const Operation* seen = first_to_see(offset);
        const Duration window = memory_of(last, seen != nullptr ? seen->completed : kNever);
        judge_.expect(window != kForEver, {last.first_try, source},
                      "Id {} was stored at offsets {} and {} of {}, which has no receipt window.",
                      *id, last.offset, offset, name_);
        next.earliest = std::max(next.earliest, last.earliest + window);
        judge_.expect(
            seen == nullptr || next.earliest <= seen->completed.time,
            {last.first_try, source, seen == source ? nullptr : seen},
            "Id {} was stored at offsets {} and {} of {} within its receipt window of {}.", *id,
            last.offset, offset, name_, format_duration(window));
      }
      earlier.push_back(next);
    }
  }

  void check_look_up(const Operation& operation, const call::Receipt& look_up) {
    const std::vector<Occurrence>& occurrences = ids_[look_up.id];
    if (const std::optional<Stored>& answer = look_up.answer) {
      judge_.expect(std::ranges::count(occurrences, answer->offset, &Occurrence::offset) == 1 ||
                        (!partition_.entries.contains(answer->offset) && may_be_unseen(look_up.id)),
                    {&operation}, "The receipt of {} names offset {} of {}, which has no such id.",
                    look_up.id, answer->offset, name_);
      const auto known = receipts_.find(answer->offset);
      if (known == receipts_.end()) return;
      judge_.expect(
          known->second->stored.epoch == answer->epoch, {known->second->operation, &operation},
          "Two receipts for offset {} of {} name different epochs.", answer->offset, name_);
      return;
    }
    const Acknowledged* furthest = partition_.furthest_before(operation.invoked);
    for (const Occurrence& occurrence : occurrences) {
      if (furthest == nullptr || occurrence.offset > furthest->stored.offset) continue;
      judge_.expect(operation.completed.time >=
                        occurrence.earliest + memory_of(occurrence, operation.completed),
                    {occurrence.first_try, &operation},
                    "{} had forgotten id {}, though no receipt window had passed.", name_,
                    look_up.id);
    }
  }

  void check_conflict(const Operation& operation) {
    const Message& message = message_of(operation);
    const auto differs = [&](const Occurrence& occurrence) {
      return token_of(message_of(*occurrence.first_try)) != token_of(message);
    };
    judge_.expect(message.id && (std::ranges::any_of(ids_[*message.id], differs) ||
                                 may_be_unseen(*message.id, token_of(message))),
                  {&operation},
                  "A publish was refused as a conflict, but {} has no other data under its id.",
                  name_);
  }

  /// Whether a publish with this id, and without this token, may have been stored and then removed
  /// without anybody learning where.
  [[nodiscard]] bool may_be_unseen(const std::string& id, std::string_view token = {}) const {
    return !partition_.fully_known() &&
           std::ranges::any_of(partition_.unsettled, [&](const Operation* publish) {
             return message_of(*publish).id == id && token_of(message_of(*publish)) != token;
           });
  }

  const Evidence& evidence_;
  const PartitionName& name_;
  const PartitionLedger& partition_;
  Judge& judge_;
  std::map<Offset, const Acknowledged*> receipts_;
  std::map<std::string_view, std::vector<Occurrence>> ids_;
};

}  // namespace

void check_exactly_once(const Case& run, Judge& judge) {
  check_copies(run.ledger, judge);
  for (const PartitionLedger& partition : run.ledger.partitions) {
    PartitionCheck(run.evidence, partition, judge).run();
  }
}

}  // namespace weir::sim
