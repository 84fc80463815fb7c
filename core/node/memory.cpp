#include "core/node/memory.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/units.h"

namespace weir::node {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

/// The budget is shared out in this many parts:
///
///   24  the clients of three protocols      8  all subscribers
///    8  clients' writes on their way to files 4  what waits for the disk
///    4  the tables' cache                   2  reads in progress
///    1  memtables                          10  the links to two peers
///    1  applied entries                     1  filters, and one replica's computations
///    1  unapplied entries
constexpr std::size_t kBudgetParts = 64;
constexpr std::size_t kClientParts = 8;
constexpr std::size_t kCacheParts = 4;

/// A longer backlog of one partition, connection or subscriber would only add delay.
constexpr std::size_t kLongestBacklog = 32 * kMebibyte;

/// Requests in flight get a quarter of the clients' share, and the largest must fit there.
std::size_t least_budget(std::size_t message_bytes) {
  return std::max(kBudgetParts * kMebibyte, 4 * message_bytes * (kBudgetParts / kClientParts));
}

/// Leaves the rest to what the budget does not cover, and to the kernel's page cache.
std::size_t usual_budget(std::uint64_t available) {
  const auto half = std::clamp<std::uint64_t>(available / 2, 256 * kMebibyte, 2048 * kMebibyte);
  return half - half % (kBudgetParts * kMebibyte);
}

/// The caps on what merely waits follow `backlog`, which stops growing at their defaults.
void scale_caps(Caps& caps, std::size_t part, std::size_t backlog) {
  caps.subscriber_bytes = 8 * part;
  caps.filter_bytes = part / 2;
  caps.bytes_being_read = 2 * part;
  caps.disk_backlog_bytes = 4 * backlog;
  caps.unsent_bytes = 2 * backlog;
  caps.small_frame_bytes = 3 * backlog;
  caps.live_backlog_bytes = backlog / 4;
  caps.gathered_bytes = backlog / 2;
  caps.unshared_bytes = backlog / 2;
  caps.bytes_ahead = backlog / 4;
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
  // The default stands even on a machine that is too small for it, since most of it is never taken.
  if (budget.total && total > available) {
    return fail(
        ErrorCode::invalid_argument,
        fmt::format("memory must be at most the {} that the machine and the cgroup allow, not {}",
                    format_size(available - available % kMebibyte), format_size(total)));
  }
  const std::size_t part = total / kBudgetParts;
  const std::size_t backlog = std::min(part, kLongestBacklog);
  // Under a small budget, one client's buffer still takes a message beside the one before.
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
  scale_caps(config.tuning.caps, part, backlog);
  return {};
}

}  // namespace weir::node
