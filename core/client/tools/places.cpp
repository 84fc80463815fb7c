#include "core/client/tools/places.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/times.h"

namespace weir::tools {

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
    return parse_count(at == std::string::npos ? "" : text.substr(at + 1), 0,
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
                              std::uint64_t last, const Wanted& wanted,
                              const std::function<void(StoredMessage&)>& visit) {
  const Result<StreamInfo> info = client.stream(stream);
  if (!info) return info.error().code == ErrorCode::not_found ? Result<void>() : fail(info.error());
  for (const PartitionInfo& partition : info->partitions) {
    const Result<OffsetRange> range = client.offsets(stream, partition.index);
    if (!range) return fail(range.error());
    Result<Offset> from = client.offset_at(stream, partition.index, since);
    if (from && *from < range->next && range->next - *from > last)
      from = Offset(range->next.value - last);
    while (from && *from < range->next) {
      if (wanted && !wanted()) return fail(ErrorCode::aborted, "nobody waits for the result");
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

Result<ResetPoint> parse_position(const std::string& text) {
  if (text == "start") return Edge::start;
  if (text == "end") return Edge::end;
  if (const auto offset = parse_count(text, 0, std::numeric_limits<std::uint64_t>::max()))
    return Offset(*offset);
  if (const auto time = parse_time(text)) return *time;
  return fail(
      ErrorCode::invalid_argument,
      fmt::format("'{}' is not start, end, an offset or a time such as 2024-05-01T12:00:00Z",
                  text));
}

Result<Offset> first_offset(Client& client, const std::string& stream, std::uint32_t partition,
                            const ResetPoint& from, OffsetRange range) {
  if (const auto* edge = std::get_if<Edge>(&from)) {
    return *edge == Edge::start ? range.earliest : range.next;
  }
  if (const auto* time = std::get_if<WallTime>(&from)) {
    return client.offset_at(stream, partition, *time);
  }
  const Offset offset = std::get<Offset>(from);
  if (offset < range.earliest) {
    return fail(
        ErrorCode::out_of_range,
        fmt::format(
            "offset {} of {}/{} has been trimmed, or removed by retention; the earliest is {}",
            offset, stream, partition, range.earliest));
  }
  if (offset <= range.next) return offset;
  return fail(ErrorCode::out_of_range,
              fmt::format("offset {} is past the end of {}/{}, whose next offset is {}", offset,
                          stream, partition, range.next));
}

Result<void> trim(const std::string& stream, std::optional<std::uint32_t> only,
                  const ResetPoint& before, Client& client,
                  const std::function<void(std::uint32_t, Offset)>& trimmed) {
  const Result<StreamInfo> info = client.stream(stream);
  if (!info) return fail(info.error());
  const std::size_t count = only ? 1 : info->partitions.size();
  const auto* offset = std::get_if<Offset>(&before);
  if (offset != nullptr && count > 1) {
    return fail(
        ErrorCode::invalid_argument,
        fmt::format("'{}' has {} partitions, each with its own offsets; name one with --partition",
                    stream, count));
  }
  for (std::uint32_t each = 0; each < count; ++each) {
    const std::uint32_t partition = only.value_or(each);
    const Result<Offset> earliest =
        client.offsets(stream, partition)
            .and_then([&](OffsetRange range) {
              return offset != nullptr ? Result<Offset>(*offset)
                                       : first_offset(client, stream, partition, before, range);
            })
            .and_then([&](Offset end) { return client.trim(stream, partition, end); });
    if (!earliest) return fail(earliest.error());
    trimmed(partition, *earliest);
  }
  return {};
}

}  // namespace weir::tools
