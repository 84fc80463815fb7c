#include "cli/commands.h"
#include "core/client/tools/places.h"

namespace weir::cli {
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
    print(context.format.stream(tools::with_ranges(stream, context.client, print_warning)));
  });
}

Result<void> run(const UpdateStream& command, const Context& context) {
  return report_change(command.name, context.client.update_stream(command.name, command.update),
                       context);
}

Result<void> run(const TrimStream& command, const Context& context) {
  return tools::trim(command.name, command.partition, command.before, context.client,
                     [&](std::uint32_t partition, Offset earliest) {
                       print(context.format.trimmed(command.name, partition, earliest));
                     });
}

Result<void> run(const DeleteStream& command, const Context& context) {
  return context.client.delete_stream(command.name).map([&] {
    print(context.format.deleted(command.name));
  });
}

}  // namespace weir::cli
