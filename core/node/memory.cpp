#include "core/node/memory.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/units.h"

namespace weir::node {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

/// The budget is shared out in this many parts: eight for the clients of each of three protocols,
/// four for the tables' cache, and one each for memtables, applied entries, unapplied entries and a
/// subscriber.
constexpr std::size_t kBudgetParts = 32;
constexpr std::size_t kClientParts = 8;
constexpr std::size_t kCacheParts = 4;

/// A longer backlog of one partition, connection or subscriber would only add delay.
constexpr std::size_t kLongestBacklog = 32 * kMebibyte;

/// Requests in flight get a quarter of the clients' share, and the largest must fit there.
std::size_t least_budget(std::size_t message_bytes) {
  return std::max(kBudgetParts * kMebibyte, 4 * message_bytes * (kBudgetParts / kClientParts));
}

/// Leaves most of the memory to what the budget does not cover, and to the kernel's page cache.
std::size_t usual_budget(std::uint64_t available) {
  const auto quarter = std::clamp<std::uint64_t>(available / 4, 128 * kMebibyte, 1024 * kMebibyte);
  return quarter - quarter % (kBudgetParts * kMebibyte);
}

}  // namespace

Result<void> share_memory(MemoryBudget& budget, std::uint64_t available, NodeConfig& config) {
  // `validate` refuses a larger limit, with a better reason.
  const std::size_t message_bytes = std::min(config.limits.max_message_bytes, kMaxMessageLimit);
  const std::size_t least = least_budget(message_bytes);
  const std::size_t total = budget.total.value_or(std::max(usual_budget(available), least));
  if (total < least) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("with a max-message-bytes of {}, memory must be at least {}, not {}",
                            format_size(message_bytes), format_size(least), format_size(total)));
  }
  const std::size_t part = total / kBudgetParts;
  const std::size_t backlog = std::min(part, kLongestBacklog);
  // One client's buffer takes a message while it still holds the one before.
  const std::size_t one_client = std::min(std::max(part, 2 * message_bytes), kLongestBacklog);
  budget = {total, budget.max_buffered_bytes.value_or(one_client),
            budget.max_total_buffered_bytes.value_or(kClientParts * part),
            budget.max_subscription_bytes.value_or(one_client)};

  config.limits.max_buffered_bytes = *budget.max_buffered_bytes;
  config.limits.max_total_buffered_bytes = *budget.max_total_buffered_bytes;
  config.limits.max_subscription_bytes = *budget.max_subscription_bytes;
  config.tuning.table_cache_bytes = kCacheParts * part;
  config.tuning.unflushed_bytes = part;
  config.tuning.trailing_log_bytes = part;
  config.tuning.max_unapplied_bytes = backlog;
  return {};
}

}  // namespace weir::node
