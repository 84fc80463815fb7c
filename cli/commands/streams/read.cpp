#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "cli/commands/streams/reading.h"
#include "core/base/ids.h"

namespace weir::cli {
namespace {

using Fetch = Future<Result<std::vector<StoredMessage>>>;

struct Cursor {
  std::uint32_t partition = 0;
  Offset next;
  /// The partition's end when the command began.
  Offset end;
  std::uint64_t stream_id = 0;
};

class Reader {
 public:
  Reader(const Read& command, const Context& context)
      : command_(command),
        context_(context),
        wanted_(command.count.value_or(std::numeric_limits<std::uint64_t>::max())) {}

  Result<void> run() {
    for (bool made_again = false;; made_again = true) {
      Result<std::vector<Cursor>> cursors = open_cursors(made_again);
      if (!cursors) return fail(cursors.error());
      Result<void> outcome = read_all(*cursors);
      if (outcome || !has_successor(*cursors, outcome.error())) return outcome;
      print_warning(fmt::format(
          "the stream '{}' has been deleted and made again; reading the new one from its start",
          command_.stream));
    }
  }

 private:
  Result<void> read_all(std::vector<Cursor>& cursors) {
    for (Cursor& cursor : cursors) {
      while (cursor.next < cursor.end && wanted_ > 0) {
        if (auto shown = show(fetch(cursor, kFetchBytes), cursor); !shown) return shown;
      }
    }
    return command_.follow && wanted_ > 0 ? follow(cursors) : Result<void>();
  }

  /// Whether to go on with a new stream of the same name. A user who named an offset is keeping
  /// count, and gets the error instead.
  bool has_successor(const std::vector<Cursor>& cursors, const Error& error) {
    if (error.code != ErrorCode::not_found || !command_.follow ||
        std::holds_alternative<Offset>(command_.from)) {
      return false;
    }
    const Result<OffsetRange> range = context_.client.offsets(command_.stream, 0);
    return range && range->stream_id != cursors.front().stream_id;
  }

  /// A stream that was created again is read whole, since all of it came after the command began.
  Result<std::vector<Cursor>> open_cursors(bool made_again) {
    const auto partitions = partitions_to_read(command_, context_.client);
    if (!partitions) return fail(partitions.error());
    std::vector<Cursor> cursors;
    for (const std::uint32_t partition : *partitions) {
      const Result<OffsetRange> range = context_.client.offsets(command_.stream, partition);
      if (!range) return fail(range.error());
      const Result<Offset> first =
          made_again ? Offset(0) : first_offset(command_, context_.client, partition, *range);
      if (!first) return fail(first.error());
      cursors.push_back({partition, *first, range->next, range->stream_id});
    }
    return cursors;
  }

  Result<void> follow(std::vector<Cursor>& cursors) {
    const auto grow = [&] {
      for (const std::uint32_t partition :
           added_partitions(command_, context_.client, cursors.size()))
        cursors.push_back({partition, Offset(), Offset(), cursors.front().stream_id});
      return Result<void>();
    };
    return follow_all(
        cursors, wanted_,
        [&](const Cursor& cursor) { return fetch(cursor, kFetchBytes / cursors.size()); },
        [this](Fetch fetched, Cursor& cursor) { return show(std::move(fetched), cursor); }, grow);
  }

  Fetch fetch(const Cursor& cursor, std::size_t max_bytes) {
    return context_.client.fetch({.stream = command_.stream,
                                  .partition = cursor.partition,
                                  .from = cursor.next,
                                  .max_bytes = max_bytes,
                                  .wait = context_.long_poll(),
                                  .stream_id = cursor.stream_id});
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

  /// Goes on from the earliest message if retention has overtaken the cursor. A user who named an
  /// offset is keeping count, and gets the error instead.
  Result<void> skip_removed(Cursor& cursor, const Error& error) {
    if (error.code != ErrorCode::out_of_range || std::holds_alternative<Offset>(command_.from)) {
      return fail(error);
    }
    const Result<OffsetRange> range = context_.client.offsets(command_.stream, cursor.partition);
    if (!range) return fail(range.error());
    // The next fetch tells that the stream has been made again.
    if (range->stream_id != cursor.stream_id) return {};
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

Result<std::vector<std::uint32_t>> partitions_to_read(const Read& command, Client& client) {
  if (command.partition) return std::vector{*command.partition};
  return client.stream(command.stream).map([](const StreamInfo& stream) {
    std::vector<std::uint32_t> partitions;
    for (const PartitionInfo& partition : stream.partitions) partitions.push_back(partition.index);
    return partitions;
  });
}

std::vector<std::uint32_t> added_partitions(const Read& command, Client& client,
                                            std::size_t known) {
  const auto all = partitions_to_read(command, client);
  if (!all || all->size() <= known) return {};
  return {all->begin() + static_cast<std::ptrdiff_t>(known), all->end()};
}

Result<void> run(const Read& command, const Context& context) {
  return command.consumer ? read_as_consumer(command, context) : Reader(command, context).run();
}

}  // namespace weir::cli
