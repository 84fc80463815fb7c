#include "sim/run/explain.h"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include "reports/recording.h"

namespace weir::sim {
namespace {

void put_names(const Stage& stage, std::string& text) {
  constexpr std::string_view kKey = "partition=";
  for (std::size_t at = text.find(kKey); at != std::string::npos; at = text.find(kKey, at + 1)) {
    PartitionId partition;
    const char* end =
        std::from_chars(text.data() + at + kKey.size(), text.data() + text.size(), partition.value)
            .ptr;
    const std::map<PartitionId, std::string>& names = stage.journal.evidence.partition_names;
    const auto found = names.find(partition);
    if (found == names.end() && partition != kCatalogPartition) continue;
    text.replace(at, static_cast<std::size_t>(end - text.data()) - at,
                 partition == kCatalogPartition ? "the catalog" : found->second);
  }
}

/// In a client's call, which has a number, `partition=` is an index within its stream.
bool is_call(const std::string& line) { return line.find(" #") != std::string::npos; }

}  // namespace

void name_partitions_in(const Stage& stage, Failure& failure) {
  put_names(stage, failure.message);
  for (std::string& line : failure.proof) {
    if (!is_call(line)) put_names(stage, line);
  }
}

void add_logged_lines(const Stage& stage, Failure& failure) {
  constexpr std::size_t kShown = 5;
  std::optional<Duration> last;
  for (const std::string& line : failure.proof) last = std::max(last, reports::time_of_proof(line));
  std::set<std::string_view> seen;
  for (const LogLine& line : stage.journal.complaints() | std::views::reverse) {
    if (line.time > last.value_or(Duration::max()) || !seen.insert(line.text).second) continue;
    failure.logged.insert(failure.logged.begin(), describe(line));
    if (failure.logged.size() == kShown) break;
  }
}

}  // namespace weir::sim
