// The log's files vouch for one another. A file's header says where the previous file ends, and the
// previous file then gets a closing batch. So the loss of a file, or of its start or its end, shows
// in a neighbour, and only the end of the last file has to be judged by its sectors.

#include "core/storage/log_chain.h"

#include <fmt/core.h>

#include <ranges>
#include <utility>

#include "core/base/assert.h"

namespace weir::storage {
namespace {

using Scans = std::map<LogFileNumber, ScannedLogFile>;
using Tail = ScannedLogFile::Tail;

Error bad_batch(LogFileNumber number, const ScannedLogFile& file, std::uint64_t file_size) {
  return damaged(log_name(number),
                 file_size < std::max(file.extent, file.end + 1)
                     ? fmt::format("it is cut short at byte {}", file_size)
                     : fmt::format("the batch at byte {} fails its checksum", file.end));
}

Bytes overlaid(const Bytes& contents, const RepeatedBatch& batch) {
  if (batch.offset > contents.size()) return contents;
  return Bytes(
      std::string(contents.view()).replace(batch.offset, batch.whole.size(), batch.whole.view()));
}

/// Scans the files from the newest back to the oldest that is still needed.
Result<Scans> scan_live_files(std::map<LogFileNumber, Bytes>& files, Salt salt, LogChain& chain) {
  Scans scans;
  std::optional<LogFileNumber> first_live;
  for (auto& [number, contents] : std::views::reverse(files)) {
    if (first_live && number < *first_live) {
      chain.state.dead_files.push_front(number);
      continue;
    }
    const auto next = scans.find(number + 1);
    if (next != scans.end() && next->second.header && next->second.header->repeated) {
      contents = overlaid(contents, *next->second.header->repeated);
    }
    Result<ScannedLogFile> file = scan_log_file(contents, salt, number);
    if (!file) return fail(file.error());
    if (scans.empty() && file->batches.empty() && file->tail != Tail::damaged) {
      chain.unfinished.push_back(number);
      continue;
    }
    if (!first_live && file->header) first_live = file->header->first_live;
    scans[number] = std::move(*file);
  }
  return scans;
}

void take_batches(LogFileNumber number, const std::vector<ScannedLogFile::Batch>& batches,
                  std::uint64_t end, LogChain& chain) {
  for (const ScannedLogFile::Batch& batch : batches) {
    if (batch.offset == 0 || batch.offset >= end || batch.body.empty()) continue;
    chain.batches.push_back({number, batch.offset, batch.body, chain.damage.size()});
  }
}

void take_state(const Scans& scans, LogState& state) {
  WEIR_ASSERT(!scans.empty());
  const auto& [number, last] = *scans.rbegin();
  WEIR_ASSERT(!last.header || !last.batches.empty());
  state.last_file = number;
  state.last_end = last.end;
  state.birth = last.birth;
  state.first_live = scans.begin()->first;
  for (const auto& [each, file] : std::views::reverse(scans)) {
    if (!file.header) continue;
    state.first_live = file.header->first_live;
    state.runs = file.header->runs;
    state.checkpoints = file.header->checkpoints;
    state.witnessed = file.header->witnessed;
    break;
  }
  if (!state.runs.empty()) state.runs.back() = {state.runs.back().run, number, last.end};
  // The last batch may exist only in the page cache, perhaps marked clean by a sync that failed.
  // A header is known to be durable if the file before has been closed, and needless without one.
  const auto previous = scans.find(number - 1);
  if (last.batches.size() > 1 ||
      (last.header && previous != scans.end() && !previous->second.closed())) {
    state.repeated = RepeatedBatch{last.batches.back().offset, last.batches.back().whole};
  }
}

}  // namespace

Result<LogChain> read_chain(std::map<LogFileNumber, Bytes> files, Salt salt,
                            std::optional<LogFileNumber> closed_from) {
  LogChain chain;
  const Result<Scans> scans = scan_live_files(files, salt, chain);
  if (!scans) return fail(scans.error());
  if (scans->empty()) {
    // The first file may never have been finished, but any other had one before it.
    if (!chain.unfinished.empty() && chain.unfinished.back() != LogFileNumber(1)) {
      chain.damage.push_back(damaged(log_name(chain.unfinished.back()), "it has lost its start"));
    }
    return chain;
  }
  take_state(*scans, chain.state);
  LogFileNumber expected = closed_from.value_or(chain.state.first_live);
  for (const auto& [number, file] : *scans) {
    if (number != std::exchange(expected, number + 1)) {
      chain.damage.push_back(damaged(log_name(number - 1), "it is missing"));
    }
    const auto next = scans->find(number + 1);
    const bool bounded = next != scans->end() && next->second.header;
    const std::uint64_t size = files.at(number).size();
    const std::uint64_t end = bounded ? next->second.header->previous_end : size;
    take_batches(number, file.batches, end, chain);
    if (bounded ? file.end >= end : file.closed() || file.tail != Tail::damaged) continue;
    chain.damage.push_back(bad_batch(number, file, size));
    take_batches(number, file.beyond, end, chain);
  }
  const auto& [number, last] = *scans->rbegin();
  if (closed_from) {
    if (!last.closed()) chain.damage.push_back(damaged(log_name(number), "it has lost its end"));
  } else if (last.closed()) {
    chain.damage.push_back(damaged(log_name(number + 1), "it is missing, or has lost its start"));
  } else if (chain.damage.empty() && files.at(number).size() < last.extent) {
    chain.harmless.push_back(damaged(log_name(number), "it is cut short, behind its last record"));
  }
  chain.torn = last.tail == Tail::torn;
  return chain;
}

}  // namespace weir::storage
