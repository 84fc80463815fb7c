#include "cli/commands/applications/places.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "server/terminal/units.h"

namespace weir::cli {

Result<Placed> message_at(Client& client, const std::string& stream, std::uint32_t partition,
                          Offset offset) {
  auto fetched = client.fetch({stream, partition, offset, /*max_bytes=*/1}).get();
  if (!fetched) return fail(fetched.error());
  if (!fetched->empty()) return Placed{stream, std::move(fetched->front())};
  return fail(
      ErrorCode::out_of_range,
      "there is no message at " + place_of(stream, {{.partition = partition}, offset}) + " yet");
}

Result<std::optional<Placed>> message_at(Client& client, const std::string& place) {
  const auto number_after = [](const std::string& text, std::size_t at) {
    return server::parse_count(at == std::string::npos ? "" : text.substr(at + 1), 0,
                               std::numeric_limits<std::uint64_t>::max());
  };
  const std::size_t colon = place.rfind(':');
  const Result<std::uint64_t> offset = number_after(place, colon);
  if (!offset) return std::nullopt;
  const Result<std::vector<StreamInfo>> streams = client.streams();
  if (!streams) return fail(streams.error());
  // A stream's own name may end in what looks like a partition.
  const std::string whole = place.substr(0, colon);
  std::vector<std::pair<std::string, std::uint64_t>> readings{{whole, 0}};
  if (const Result<std::uint64_t> partition = number_after(whole, whole.rfind('/')))
    readings.emplace_back(whole.substr(0, whole.rfind('/')), *partition);
  for (const char* prefix : {"", "$"}) {
    for (const auto& [name, partition] : readings) {
      for (const StreamInfo& stream : *streams) {
        if (stream.options.name != prefix + name || partition >= stream.partitions.size()) continue;
        return message_at(client, stream.options.name, static_cast<std::uint32_t>(partition),
                          Offset(*offset));
      }
    }
  }
  return std::nullopt;
}

Result<void> for_each_message(Client& client, const std::string& stream, WallTime since,
                              const std::function<void(StoredMessage&)>& visit) {
  const Result<StreamInfo> info = client.stream(stream);
  if (!info) return info.error().code == ErrorCode::not_found ? Result<void>() : fail(info.error());
  for (const PartitionInfo& partition : info->partitions) {
    const Result<OffsetRange> range = client.offsets(stream, partition.index);
    if (!range) return fail(range.error());
    Result<Offset> from = client.offset_at(stream, partition.index, since);
    while (from && *from < range->next) {
      auto fetched = client.fetch({stream, partition.index, *from}).get();
      if (fetched) {
        *from = *from + fetched->size();
        std::ranges::for_each(*fetched, visit);
      } else if (fetched.error().code == ErrorCode::out_of_range) {
        from = client.offsets(stream, partition.index).map(&OffsetRange::earliest);
      } else {
        return fail(fetched.error());
      }
    }
    if (!from) return fail(from.error());
  }
  return {};
}

}  // namespace weir::cli
