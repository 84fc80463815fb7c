#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <thread>

#include "core/base/ids.h"
#include "tools/weir/commands.h"

namespace weir::cli {
namespace {

using Fetch = Future<Result<std::vector<StoredMessage>>>;

/// Shared among the partitions that are followed at once.
constexpr std::size_t kFetchBytes = std::size_t{4} << 20U;
/// A client cannot wait for the first of several futures, so a follower looks at them in turn.
constexpr Duration kPollInterval = std::chrono::milliseconds(5);

struct Cursor {
  std::uint32_t partition = 0;
  Offset next;
  /// The partition's end when the command began.
  Offset end;
};

class Reader {
 public:
  Reader(const Read& command, const Context& context)
      : command_(command),
        context_(context),
        wanted_(command.count.value_or(std::numeric_limits<std::uint64_t>::max())) {}

  Result<void> run() {
    Result<std::vector<Cursor>> cursors = open_cursors();
    if (!cursors) return fail(cursors.error());
    for (Cursor& cursor : *cursors) {
      while (cursor.next < cursor.end && wanted_ > 0) {
        if (auto shown = show(fetch(cursor, kFetchBytes), cursor); !shown) return shown;
      }
    }
    return command_.follow && wanted_ > 0 ? follow(*cursors) : Result<void>();
  }

 private:
  Result<std::vector<Cursor>> open_cursors() {
    std::vector<std::uint32_t> partitions;
    if (command_.partition) {
      partitions.push_back(*command_.partition);
    } else {
      const Result<StreamInfo> stream = context_.client.stream(command_.stream);
      if (!stream) return fail(stream.error());
      for (const PartitionInfo& partition : stream->partitions) {
        partitions.push_back(partition.index);
      }
    }
    std::vector<Cursor> cursors;
    for (const std::uint32_t partition : partitions) {
      const Result<OffsetRange> range = context_.client.offsets(command_.stream, partition);
      if (!range) return fail(range.error());
      const Result<Offset> first = first_offset(partition, *range);
      if (!first) return fail(first.error());
      cursors.push_back({partition, *first, range->next});
    }
    return cursors;
  }

  Result<Offset> first_offset(std::uint32_t partition, OffsetRange range) {
    if (const auto* edge = std::get_if<Read::Edge>(&command_.from)) {
      return *edge == Read::Edge::start ? range.earliest : range.next;
    }
    if (const auto* time = std::get_if<WallTime>(&command_.from)) {
      return context_.client.offset_at(command_.stream, partition, *time);
    }
    const Offset offset = std::get<Offset>(command_.from);
    if (offset < range.earliest) {
      return fail(
          ErrorCode::out_of_range,
          fmt::format("offset {} of {}/{} has been removed by retention; the earliest is {}",
                      offset, command_.stream, partition, range.earliest));
    }
    if (offset <= range.next) return offset;
    return fail(ErrorCode::out_of_range,
                fmt::format("offset {} is past the end of {}/{}, whose next offset is {}", offset,
                            command_.stream, partition, range.next));
  }

  Result<void> follow(std::vector<Cursor>& cursors) {
    const std::size_t share = kFetchBytes / cursors.size();
    std::vector<Fetch> fetches;
    for (const Cursor& cursor : cursors) fetches.push_back(fetch(cursor, share));
    while (true) {
      bool idle = true;
      for (std::size_t i = 0; i < cursors.size(); ++i) {
        if (cursors.size() > 1 && !fetches[i].ready()) continue;
        idle = false;
        if (auto shown = show(std::move(fetches[i]), cursors[i]); !shown) return shown;
        if (wanted_ == 0) return {};
        fetches[i] = fetch(cursors[i], share);
      }
      if (idle) std::this_thread::sleep_for(kPollInterval);
    }
  }

  Fetch fetch(const Cursor& cursor, std::size_t max_bytes) {
    return context_.client.fetch({.stream = command_.stream,
                                  .partition = cursor.partition,
                                  .from = cursor.next,
                                  .max_bytes = max_bytes,
                                  .wait = context_.long_poll()});
  }

  Result<void> show(Fetch fetched, Cursor& cursor) {
    const Result<std::vector<StoredMessage>> messages = fetched.get();
    if (!messages) return skip_removed(cursor, messages.error());
    for (const StoredMessage& message : *messages) {
      if (wanted_ == 0 || (!command_.follow && cursor.next >= cursor.end)) break;
      print(context_.format.message(message));
      cursor.next = message.offset + 1;
      --wanted_;
    }
    return flush_output();
  }

  /// Goes on from the earliest message if retention has overtaken the cursor. Whoever names an
  /// offset is keeping count, and gets the error instead.
  Result<void> skip_removed(Cursor& cursor, const Error& error) {
    if (error.code != ErrorCode::out_of_range || std::holds_alternative<Offset>(command_.from)) {
      return fail(error);
    }
    const Result<OffsetRange> range = context_.client.offsets(command_.stream, cursor.partition);
    if (!range) return fail(range.error());
    if (range->earliest <= cursor.next) return fail(error);
    const Offset next = command_.follow ? range->earliest : std::min(range->earliest, cursor.end);
    print_warning(fmt::format("missed {} messages of {}/{}, which retention removed meanwhile",
                              next - cursor.next, command_.stream, cursor.partition));
    cursor.next = next;
    return {};
  }

  const Read& command_;
  const Context& context_;
  std::uint64_t wanted_;
};

}  // namespace

Result<void> run(const Read& command, const Context& context) {
  return Reader(command, context).run();
}

}  // namespace weir::cli
