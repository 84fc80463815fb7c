#include "core/routing/outcomes.h"

#include <fmt/core.h>

#include <tuple>
#include <utility>

#include "core/wire/stream.h"

namespace weir::routing {
namespace {

/// The outcome of a run's first message, and how many messages share it.
std::pair<Outcome, std::uint64_t> outcome_in(const std::variant<std::string, Error>& result,
                                             Epoch epoch, bool replayed) {
  constexpr std::uint64_t kAll = std::numeric_limits<std::uint64_t>::max();
  if (const auto* rejection = std::get_if<Error>(&result)) return {Refused{*rejection}, kAll};
  const std::optional<wire::Taken> taken = wire::Taken::in(std::get<std::string>(result));
  if (!taken) return {Unknown{{ErrorCode::protocol, "the receipt holds no offset"}}, kAll};
  return {Stored{taken->first, epoch, replayed}, taken->count};
}

}  // namespace

Outcomes::Outcomes(const WriteOutcome& outcome, std::string_view destination)
    : destination_(destination) {
  if (const auto* refused = std::get_if<Refused>(&outcome)) {
    outcome_ = *refused;
  } else if (const auto* unknown = std::get_if<Unknown>(&outcome)) {
    outcome_ = *unknown;
  } else {
    const auto& [receipt, replayed, time] = std::get<wire::Written>(outcome);
    std::tie(outcome_, count_) = outcome_in(receipt.result, receipt.epoch, replayed);
    repeats_ = receipt.repeats;
  }
}

Outcome Outcomes::next() {
  const std::uint32_t position = position_++;
  if (!repeats_.empty() && repeats_.front().position == position) {
    const wire::Repeat& repeat = std::exchange(repeats_, repeats_.subspan(1)).front();
    return outcome_in(repeat.result, repeat.epoch, /*replayed=*/true).first;
  }
  if (count_-- == 0) {
    outcome_ = Refused{{ErrorCode::overloaded,
                        fmt::format("the queue '{}' is full (max-messages)", destination_)}};
  }
  Outcome own = outcome_;
  if (auto* stored = std::get_if<Stored>(&outcome_)) ++stored->offset;
  return own;
}

}  // namespace weir::routing
