#include <fmt/core.h>

#include "cli/commands/streams/reading.h"

namespace weir::cli {
namespace {

/// Settings come from any node, but offsets need a leader and the right to consume. So a failure is
/// only a warning, and the later partitions are not waited for.
std::vector<OffsetRange> ranges_of(const StreamInfo& stream, Client& client) {
  std::vector<OffsetRange> ranges;
  for (const PartitionInfo& partition : stream.partitions) {
    const Result<OffsetRange> range = client.offsets(stream.options.name, partition.index);
    if (!range) {
      print_warning(fmt::format("the offsets from partition {} on are unknown: {}", partition.index,
                                range.error().message));
      break;
    }
    ranges.push_back(*range);
  }
  return ranges;
}

}  // namespace

Result<void> run(const CreateStream& command, const Context& context) {
  return context.client.create_stream(command.options).map([&](const StreamInfo& stream) {
    print(context.format.stream({stream, std::vector<OffsetRange>(stream.partitions.size())}));
  });
}

Result<void> run(const ListStreams& /*command*/, const Context& context) {
  return context.client.streams().map(
      [&](const std::vector<StreamInfo>& streams) { print(context.format.streams(streams)); });
}

Result<void> run(const DescribeStream& command, const Context& context) {
  return context.client.stream(command.name).map([&](const StreamInfo& stream) {
    print(context.format.stream({stream, ranges_of(stream, context.client)}));
  });
}

Result<void> run(const UpdateStream& command, const Context& context) {
  return report_change(command.name, context.client.update_stream(command.name, command.update),
                       context);
}

Result<void> run(const TrimStream& command, const Context& context) {
  const Read place{.stream = command.name, .partition = command.partition, .from = command.before};
  const auto partitions = partitions_to_read(place, context.client);
  if (!partitions) return fail(partitions.error());
  const auto* offset = std::get_if<Offset>(&command.before);
  if (offset != nullptr && partitions->size() > 1) {
    return fail(
        ErrorCode::invalid_argument,
        fmt::format("'{}' has {} partitions, each with its own offsets; name one with --partition",
                    command.name, partitions->size()));
  }
  for (const std::uint32_t partition : *partitions) {
    const Result<Offset> earliest =
        context.client.offsets(command.name, partition)
            .and_then([&](OffsetRange range) {
              return offset != nullptr ? Result<Offset>(*offset)
                                       : first_offset(place, context.client, partition, range);
            })
            .and_then([&](Offset before) {
              return context.client.trim(command.name, partition, before);
            });
    if (!earliest) return fail(earliest.error());
    print(context.format.trimmed(command.name, partition, *earliest));
  }
  return {};
}

Result<void> run(const DeleteStream& command, const Context& context) {
  return context.client.delete_stream(command.name).map([&] {
    print(context.format.deleted(command.name));
  });
}

}  // namespace weir::cli
