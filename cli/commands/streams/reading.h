#pragma once

// What `read` and `read --consumer` share.

#include <chrono>
#include <cstddef>
#include <thread>
#include <utility>
#include <vector>

#include "cli/commands.h"
#include "core/client/tools/places.h"

namespace weir::cli {

/// Shared among the partitions that are followed at once.
inline constexpr std::size_t kFetchBytes = std::size_t{4} << 20U;

Result<std::vector<std::uint32_t>> partitions_to_read(const Read& command, Client& client);
/// Those beyond the first `known`. None if the cluster cannot say just now.
std::vector<std::uint32_t> added_partitions(const Read& command, Client& client, std::size_t known);
/// Where `--from` is in this partition.
inline Result<Offset> first_offset(const Read& command, Client& client, std::uint32_t partition,
                                   OffsetRange range) {
  return tools::first_offset(client, command.stream, partition, command.from, range);
}
Result<void> read_as_consumer(const Read& command, const Context& context);

/// Keeps a fetch in flight for each source, and shows each as it ends, until none is `wanted`.
/// Every second or so, `grow` may add the sources of partitions that the stream has been given.
template <class Source>
Result<void> follow_all(std::vector<Source>& sources, const std::uint64_t& wanted, auto fetch,
                        auto show, auto grow) {
  // A client cannot wait for the first of several futures, so `--follow` polls them in turn.
  constexpr Duration kPollInterval = std::chrono::milliseconds(5);
  std::vector<decltype(fetch(sources.front()))> fetches;
  auto grown = std::chrono::steady_clock::now();
  while (wanted > 0) {
    if (const auto now = std::chrono::steady_clock::now(); now - grown >= std::chrono::seconds(1)) {
      grown = now;
      if (Result<void> added = grow(); !added) return added;
    }
    while (fetches.size() < sources.size()) fetches.push_back(fetch(sources[fetches.size()]));
    bool idle = true;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (sources.size() > 1 && !fetches[i].ready()) continue;
      idle = false;
      if (auto shown = show(std::move(fetches[i]), sources[i]); !shown || wanted == 0) return shown;
      fetches[i] = fetch(sources[i]);
    }
    if (idle) std::this_thread::sleep_for(kPollInterval);
  }
  return {};
}

}  // namespace weir::cli
