#include "core/frontends/kafka/group_lags.h"

#include <algorithm>
#include <optional>
#include <set>

namespace weir::kafka {
namespace {

using Ends = std::map<std::pair<std::string, std::int32_t>, std::optional<wire::Bounds>>;

GroupLags::Lags lags_of(const wire::AllPositions& groups, const Ends& ends) {
  GroupLags::Lags lags;
  std::set<GroupLags::Lags::key_type> unknown;
  for (const auto& [group, positions] : groups) {
    for (const wire::GroupPosition& position : positions) {
      const std::optional<wire::Bounds>& bounds = ends.at({position.stream, position.partition});
      if (!bounds) {
        unknown.emplace(group, position.stream);
        continue;
      }
      const Offset reached(std::max<std::int64_t>(position.offset, 0));
      lags[{group, position.stream}] +=
          bounds->next - std::clamp(reached, bounds->earliest, bounds->next);
    }
  }
  for (const auto& each : unknown) lags.erase(each);
  return lags;
}

}  // namespace

void GroupLags::measure(Callback measured) {
  if (std::exchange(measuring_, true)) return;
  operations_.long_poll<wire::AllPositions>(
      {wire::DestinationKind::groups, std::string(wire::kGroupsName)},
      {Route{}, encode(wire::GroupQuery(wire::GetAllPositions{}))}, Duration(), patience_,
      [this, measured = std::move(measured)](Result<wire::AllPositions> positions) {
        compare(std::move(positions).value_or(wire::AllPositions()), measured);
      });
}

void GroupLags::compare(wire::AllPositions positions, const Callback& measured) {
  const auto ends = std::make_shared<Ends>();
  for (auto& [group, of_group] : positions) {
    std::erase_if(of_group, [this](const wire::GroupPosition& position) {
      const auto* stream = cluster_.find(wire::DestinationKind::stream, position.stream);
      return stream == nullptr || stream->created != position.created;
    });
    for (const wire::GroupPosition& position : of_group)
      ends->try_emplace({position.stream, position.partition});
  }
  const Callback answered = after_calls(
      ends->size() + 1,
      [this, ends, measured, all = std::make_shared<wire::AllPositions>(std::move(positions))] {
        lags_ = lags_of(*all, *ends);
        measuring_ = false;
        measured();
      });
  for (auto& [place, end] : *ends) {
    operations_.long_poll<wire::Bounds>(
        {wire::DestinationKind::stream, place.first, static_cast<std::uint32_t>(place.second)},
        client::stream_query(wire::GetBounds{/*roughly=*/true}), Duration(), patience_,
        [answered, &known = end](const Result<wire::Bounds>& bounds) {
          if (bounds) known = *bounds;
          answered();
        });
  }
  answered();
}

}  // namespace weir::kafka
