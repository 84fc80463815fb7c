#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "cli/commands.h"
#include "cli/commands/applications/places.h"
#include "core/wire/tracking.h"

namespace weir::cli {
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

std::string dot_text(std::string_view text) {
  constexpr std::size_t kMaxLabelBytes = 80;
  while (text.size() > kMaxLabelBytes ||
         (text.size() > kMaxLabelBytes - 4 && !detail::is_json_text(text))) {
    text = text.substr(0, std::min(text.size() - 1, kMaxLabelBytes));
  }
  std::string quoted;
  for (const char c : server::without_controls(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c == '&' ? std::string("&amp;") : std::string(1, c);
  }
  return quoted;
}

std::string dot_of(const std::vector<SagaStep>& steps) {
  std::string text = "digraph saga {\n  node [shape=box, fontname=\"sans-serif\"];\n";
  std::vector<std::size_t> causes;
  for (std::size_t place = 0; place < steps.size(); ++place) {
    const auto& [id, depth, stored] = steps[place];
    const std::string_view type =
        header_of(stored.message, kTypeHeader).value_or(stored.message.topic);
    text += fmt::format("  m{} [label=\"{}\\n{}\\n{}\"{}];\n", place, dot_text(type), dot_text(id),
                        dot_text(readable_payload(stored.message)),
                        type == HandlerFailure::type.name ? ", color=red" : "");
    causes.resize(depth);
    if (depth > 0) text += fmt::format("  m{} -> m{};\n", causes.back(), place);
    causes.push_back(place);
  }
  return text + "}\n";
}

}  // namespace

Result<void> run(const TraceSaga& command, const Context& context) {
  Result<Placed> first = find_message(context.client, command.id);
  if (!first) return fail(first.error());
  std::set<std::string> streams(wire::kLogNames.begin(), wire::kLogNames.end());
  streams.insert(first->stream);
  for (const std::string& name : command.streams) {
    if (const Result<StreamInfo> stream = context.client.stream(name); !stream)
      return fail(stream.error());
    streams.insert(name);
  }
  const std::string root(header_of(first->stored.message, kRootHeader).value_or(first->id()));
  WallTime since;
  if (Result<std::optional<Placed>> found = message_at(context.client, root); found && *found) {
    first = std::move(**found);
    since = first->stored.timestamp - kClockAllowance;
  } else {
    print_warning(fmt::format("the first cause, {}, cannot be read", root));
  }
  std::vector<Placed> rest;
  for (const std::string& stream : streams) {
    const Result<void> read =
        for_each_message(context.client, stream, since, [&](StoredMessage& stored) {
          if (header_of(stored.message, kRootHeader) == root &&
              place_of(stream, stored) != first->id())
            rest.push_back({stream, std::move(stored)});
        });
    if (!read) return read;
  }
  const std::vector<SagaStep> steps = in_order(std::move(*first), std::move(rest));
  print(command.dot ? dot_of(steps) : context.format.saga(steps));
  return {};
}

}  // namespace weir::cli
