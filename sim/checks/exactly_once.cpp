// A publish is stored at most once, an id at most once in each receipt window, and all the receipts
// of one message agree.

#include <algorithm>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

/// No publish is stored twice, however often it is retried and however late.
void check_copies(const Ledger& ledger, Judge& judge) {
  std::map<StreamName, std::map<std::string_view, std::size_t>> copies;
  for (const auto& [name, partition] : ledger.partitions) {
    auto& counts = copies[name.stream];
    for (const StoredMessage& stored : *partition.log) {
      const std::string_view token = token_of(stored.message);
      const auto sources = ledger.possible_sources(name.stream, token);
      const std::size_t count = ++counts[token];
      judge.expect(count <= sources.size(), {sources.empty() ? nullptr : sources.back()},
                   "Offset {} of {} is copy number {} of message {}, more than were published.",
                   stored.offset, name, count, token);
    }
  }
}

class PartitionCheck {
 public:
  PartitionCheck(const Case& run, const PartitionName& name, Judge& judge)
      : run_(run),
        name_(name),
        partition_(run.ledger.partitions.at(name)),
        log_(*partition_.log),
        judge_(judge),
        // Partition time runs no faster than the fastest leader's clock.
        window_(partition_.options->receipt_window * 1'000'000 /
                (1'000'000 + run.evidence.fastest_drift_ppm)) {}

  void run() {
    check_receipts_agree();
    check_windows();
    for (const Operation& operation : run_.evidence.history) {
      if (const auto* look_up = operation.answered_as<call::Receipt>()) {
        if (look_up->partition == name_) check_look_up(operation, *look_up);
      } else if (const auto* publish = operation.answered_as<call::Publish>()) {
        check_conflict(operation, *publish);
      }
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

  void check_windows() {
    for (const StoredMessage& stored : log_) {
      if (!stored.message.id) continue;
      const auto sources = run_.ledger.possible_sources(name_.stream, token_of(stored.message));
      if (sources.empty()) continue;
      const auto receipt = receipts_.find(stored.offset);
      const bool known = receipt != receipts_.end() && !receipt->second->stored.replayed;
      const Operation* source = known ? receipt->second->operation : sources.front();
      Occurrence next{stored.offset, source->invoked.time, source};
      std::vector<Occurrence>& earlier = ids_[*stored.message.id];
      if (!earlier.empty()) {
        const Occurrence& last = earlier.back();
        next.earliest = std::max(next.earliest, last.earliest + window_);
        const Operation* seen = first_to_see(stored.offset);
        judge_.expect(
            seen == nullptr || next.earliest <= seen->completed.time,
            {last.first_try, source, seen == source ? nullptr : seen},
            "Id {} was stored at offsets {} and {} of {} within its receipt window of {}.",
            *stored.message.id, last.offset, stored.offset, name_,
            format_duration(partition_.options->receipt_window));
      }
      earlier.push_back(next);
    }
  }

  void check_look_up(const Operation& operation, const call::Receipt& look_up) {
    const std::vector<Occurrence>& occurrences = ids_[look_up.id];
    if (const std::optional<Stored>& answer = look_up.answer) {
      judge_.expect(std::ranges::count(occurrences, answer->offset, &Occurrence::offset) == 1,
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
      judge_.expect(operation.completed.time >= occurrence.earliest + window_,
                    {occurrence.first_try, &operation},
                    "{} had forgotten id {} within its receipt window.", name_, look_up.id);
    }
  }

  void check_conflict(const Operation& operation, const call::Publish& publish) {
    const Copy* copy = copy_for(publish, name_.stream);
    if (copy == nullptr || copy->partition != name_.index) return;
    const auto* refused = std::get_if<Refused>(&copy->outcome);
    if (refused == nullptr || refused->error.code != ErrorCode::conflict) return;
    const auto differs = [&](const Occurrence& occurrence) {
      return token_of(log_[occurrence.offset.value].message) != token_of(publish.message);
    };
    judge_.expect(
        publish.message.id && std::ranges::any_of(ids_[*publish.message.id], differs), {&operation},
        "A publish was refused as a conflict, but {} has no other data under its id.", name_);
  }

  const Case& run_;
  const PartitionName& name_;
  const PartitionLedger& partition_;
  const Log& log_;
  Judge& judge_;
  /// The shortest true time that a receipt window can take.
  Duration window_;
  std::map<Offset, const Acknowledged*> receipts_;
  std::map<std::string_view, std::vector<Occurrence>> ids_;
};

}  // namespace

void check_exactly_once(const Case& run, Judge& judge) {
  check_copies(run.ledger, judge);
  for (const auto& [name, partition] : run.ledger.partitions)
    PartitionCheck(run, name, judge).run();
}

}  // namespace weir::sim
