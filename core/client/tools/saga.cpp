#include "core/client/tools/saga.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/client/tools/places.h"
#include "core/wire/tracking.h"
#include "weir/context.h"

namespace weir::tools {
namespace {

/// An effect's timestamp comes from another clock than its cause's.
constexpr Duration kClockAllowance = std::chrono::minutes(10);

Result<Placed> find_message(Client& client, const std::string& id) {
  Result<std::optional<Placed>> placed = message_at(client, id);
  if (!placed) return fail(placed.error());
  if (*placed) return std::move(**placed);
  for (const Log log : {Log::command, Log::event}) {
    const std::string name(stream_of(log));
    const Result<StreamInfo> stream = client.stream(name);
    if (!stream) return fail(stream.error());
    for (const PartitionInfo& partition : stream->partitions) {
      const Result<std::optional<Stored>> stored = client.receipt(name, partition.index, id);
      if (!stored) return fail(stored.error());
      if (*stored) return message_at(client, name, partition.index, (*stored)->offset);
    }
  }
  return fail(ErrorCode::not_found,
              fmt::format("'{}' is neither a place such as event:17, nor the id of a command or an "
                          "event",
                          id));
}

/// Each message after its cause. One whose cause is missing follows the first.
std::vector<SagaStep> in_order(Placed first, std::vector<Placed> rest) {
  std::ranges::stable_sort(rest, {}, [](const Placed& each) { return each.stored.timestamp; });
  std::set<std::string, std::less<>> known;
  for (const Placed& each : rest) known.insert(each.id());
  std::map<std::string, std::vector<SagaStep>> effects;
  for (Placed& each : rest) {
    const auto cause = known.find(header_of(each.stored.message, kCauseHeader).value_or(""));
    effects[cause != known.end() ? *cause : first.id()].push_back(
        {each.id(), 0, std::move(each.stored)});
  }
  std::vector<SagaStep> steps;
  for (std::vector<SagaStep> open{{first.id(), 0, std::move(first.stored)}}; !open.empty();) {
    const SagaStep& step = steps.emplace_back(std::move(open.back()));
    open.pop_back();
    std::vector<SagaStep> next = std::exchange(effects[step.id], {});
    for (; !next.empty(); next.pop_back())
      open.emplace_back(std::move(next.back())).depth = step.depth + 1;
  }
  return steps;
}

}  // namespace

Result<std::vector<SagaStep>> trace_saga(const std::string& id,
                                         const std::vector<std::string>& further, Client& client,
                                         const Warn& warn, std::size_t most, const Wanted& wanted) {
  Result<Placed> first = find_message(client, id);
  if (!first) return fail(first.error());
  std::set<std::string> streams(wire::kLogNames.begin(), wire::kLogNames.end());
  streams.insert(first->stream);
  for (const std::string& name : further) {
    if (const Result<StreamInfo> stream = client.stream(name); !stream) return fail(stream.error());
    streams.insert(name);
  }
  const std::string root(header_of(first->stored.message, kRootHeader).value_or(first->id()));
  WallTime since;
  if (Result<std::optional<Placed>> found = message_at(client, root); found && *found) {
    first = std::move(**found);
    since = first->stored.timestamp - kClockAllowance;
  } else {
    warn(fmt::format("the first cause, {}, cannot be read", root));
  }
  std::vector<Placed> rest;
  bool cut = false;
  for (const std::string& stream : streams) {
    const Result<void> read =
        for_each_message(client, stream, since, kAllMessages, wanted, [&](StoredMessage& stored) {
          if (header_of(stored.message, kRootHeader) != root ||
              place_of(stream, stored) == first->id())
            return;
          cut = rest.size() + 1 >= most;
          if (!cut) rest.push_back({stream, std::move(stored)});
        });
    if (!read) return fail(read.error());
  }
  if (cut) warn("the saga has more steps than are shown");
  return in_order(std::move(*first), std::move(rest));
}

}  // namespace weir::tools
