// Which of a table's runs are merged, and how fast.
//
// Runs are merged once those above the oldest of them add up to a few times its size. So a row is
// written once each time that the table has grown fourfold, and a look-up asks about two filters
// for each such level. The oldest run is merged already when the others match its size, which
// keeps replaced rows to about half of the table.

#include <algorithm>
#include <memory>
#include <utility>

#include "core/base/assert.h"
#include "core/storage/table/table.h"

namespace weir::table {
namespace {

/// A merge passes this many bytes for each that is flushed above it.
constexpr std::uint64_t kMergePace = 4;
/// A step that keeps few rows ends after passing this many files' worth.
constexpr std::uint64_t kMostPassedFiles = 4;

std::uint64_t size_of(const Run& run) {
  std::uint64_t bytes = 0;
  for (const Layout& file : run) bytes += file.index_at;
  return bytes;
}

}  // namespace

bool Table::merging() const { return std::ranges::any_of(state_.tiers, &Tier::merging); }

void Table::plan_merge() {
  std::vector<Tier>& tiers = state_.tiers;
  std::size_t first = tiers.size();
  std::uint64_t above = 0;
  for (std::size_t place = tiers.size(); place > 0 && !tiers[place - 1].merging(); --place) {
    const std::uint64_t bytes = size_of(tiers[place - 1].run);
    if (above > 0 && (place == 1 ? above >= bytes : 2 * above >= 5 * bytes)) first = place - 1;
    above += bytes;
  }
  if (first < tiers.size()) begin_merge(first);
}

void Table::reclaim() {
  if (state_.freed < sizes().memtable_bytes || merging()) return;
  std::uint64_t bytes = 0;
  for (const Tier& tier : state_.tiers) bytes += size_of(tier.run);
  if (2 * state_.freed < bytes) return;
  flush();
  if (merging()) return;
  state_.freed = 0;
  if (has_files()) begin_merge(0);
}

void Table::begin_merge(std::size_t first_tier) {
  std::vector<Tier>& tiers = state_.tiers;
  Tier merged;
  for (std::size_t place = first_tier; place < tiers.size(); ++place) {
    merged.inputs.push_back(std::move(tiers[place].run));
  }
  tiers.resize(first_tier);
  tiers.push_back(std::move(merged));
}

std::vector<std::uint64_t> Table::arrears() const {
  std::vector<std::uint64_t> behind(tiers());
  std::uint64_t above = 0;
  for (std::size_t place = tiers(); place-- > 0;) {
    const Tier& tier = state_.tiers[place];
    std::uint64_t left = 0;
    for (const Run& input : tier.inputs) left += size_of(input);
    behind[place] = std::min(left, kMergePace * above - std::min(kMergePace * above, tier.passed));
    above += size_of(tier.run) + left;
  }
  return behind;
}

std::uint64_t Table::steps_owed() const {
  if (!merging()) return 0;
  std::uint64_t steps = 0;
  for (const std::uint64_t bytes : arrears()) {
    steps += (bytes + sizes().file_bytes - 1) / sizes().file_bytes;
  }
  return steps;
}

std::optional<std::size_t> Table::next_to_merge() const {
  const std::vector<std::uint64_t> behind = arrears();
  std::optional<std::size_t> newest;
  for (std::size_t place = tiers(); place-- > 0;) {
    if (behind[place] > 0) return place;
    if (!newest && state_.tiers[place].merging()) newest = place;
  }
  return newest;
}

void Table::fetch_merge() {
  const std::optional<std::size_t> place = next_to_merge();
  if (!place || !begin_stage()) return;
  const Tier& tier = state_.tiers[*place];
  std::vector<ScanInput> inputs;
  for (auto input = tier.inputs.rbegin(); input != tier.inputs.rend(); ++input) {
    inputs.push_back({*input, tier.cursor});
  }
  struct Output {
    FileBuilder file;
    std::uint64_t passed = 0;
  };
  const auto output = std::make_shared<Output>(Output{next_file()});
  // The table does not change until the step is applied, and the scan ends with the table.
  scan(
      files_, {}, std::move(inputs),
      [this, output, oldest = *place == 0](const Row& row) {
        const std::uint64_t limit = sizes().file_bytes;
        if (output->passed >= kMostPassedFiles * limit ||
            (!output->file.empty() && output->file.bytes() >= limit)) {
          return false;
        }
        output->passed += row.bytes() + 1;
        if (worth_keeping(row, oldest)) output->file.add(row);
        return true;
      },
      lifetime_.guard([this, output](Result<std::optional<std::string>> cursor) {
        end_stage(cursor.map([&output](std::optional<std::string>& next) {
          Step step{std::nullopt, output->passed, std::move(next)};
          if (!output->file.empty()) step.file = std::move(output->file).finish();
          return step;
        }));
      }));
}

void Table::merge() {
  const std::optional<std::size_t> place = next_to_merge();
  if (!place) return;
  Step step = std::move(std::get<Step>(staged_));
  Tier& tier = state_.tiers[*place];
  // A step passes at least one row.
  WEIR_ASSERT(!step.cursor || *step.cursor > tier.cursor);
  tracer_.probe(Probe::table_merged);
  if (step.file) {
    memory_.bytes_merged += step.file->contents.size();
    add_file(tier.run, std::move(*step.file));
  }
  for (Run& input : tier.inputs) {
    std::erase_if(input, [&](const Layout& file) {
      if (step.cursor && file.last >= *step.cursor) return false;
      files_.set->drop(id_of(file.number));
      cached_.erase(file.number);
      return true;
    });
  }
  tier.passed += step.passed;
  tier.cursor = step.cursor.value_or("");
  if (step.cursor) return;
  tier = {std::move(tier.run)};
  if (tier.run.empty())
    state_.tiers.erase(state_.tiers.begin() + static_cast<std::ptrdiff_t>(*place));
  plan_merge();
}

}  // namespace weir::table
