// A page of a state's keys is in order and within its range. It has each key there that was written
// before the call, and none that no command can have written.

#include <algorithm>
#include <functional>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

bool is_on_page(const call::ListKeys& listing, const std::string& key) {
  return key.starts_with(listing.range.prefix) && key >= listing.range.from &&
         (!listing.answer.next || key < *listing.answer.next);
}

void check_page(const Case& run, const Operation& operation, const call::ListKeys& listing,
                Judge& judge) {
  const std::vector<std::string>& keys = listing.answer.keys;
  judge.expect(keys.size() <= listing.range.limit &&
                   std::ranges::adjacent_find(keys, std::greater_equal()) == keys.end(),
               {&operation}, "A page of the keys of {} is too long, or out of order.",
               listing.state);
  const auto may_have_written = [&operation](const Attempt& attempt) {
    return attempt.operation->invoked < operation.completed && attempt.refused == nullptr &&
           (attempt.receipt == nullptr || attempt.receipt->applied);
  };
  const auto& registers = run.command_index.by_register;
  for (const std::string& key : keys) {
    const RegisterName target{listing.state, key};
    judge.expect(is_on_page(listing, key), {&operation}, "{} is listed outside its page's range.",
                 target);
    if (key.starts_with(kHandlersKeys)) continue;
    const auto known = registers.find(target);
    judge.expect(known != registers.end() && std::ranges::any_of(known->second, may_have_written),
                 {&operation}, "{} is listed, though no command can have written it.", target);
  }
  const auto had_written = [&operation](const Attempt& attempt) {
    return attempt.receipt != nullptr && attempt.receipt->applied &&
           attempt.operation->completed < operation.invoked;
  };
  for (const auto& [target, attempts] : registers) {
    if (target.state != listing.state || !is_on_page(listing, target.key)) continue;
    const auto write = std::ranges::find_if(attempts, had_written);
    if (write == attempts.end()) continue;
    judge.expect(std::ranges::binary_search(keys, target.key), {write->operation, &operation},
                 "{} had been written, but is not listed.", target);
  }
}

}  // namespace

void check_listings(const Case& run, Judge& judge) {
  for (const Operation& operation : run.evidence.history) {
    if (const auto* listing = operation.answered_as<call::ListKeys>()) {
      check_page(run, operation, *listing, judge);
    }
  }
}

}  // namespace weir::sim
