#include "core/storage/table/mend.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace weir::table {
namespace {

/// The body of the page that starts at `at`, if that is whole and sound.
std::optional<Bytes> sound_page_at(const Bytes& contents, Salt salt, std::size_t at) {
  if (at + kFrameHeaderBytes >= contents.size()) return std::nullopt;
  const std::size_t size = frame_size(contents.view().substr(at));
  if (size == kFrameHeaderBytes || size > contents.size() - at ||
      !page_intact(contents.view().substr(at, size), salt, static_cast<std::uint32_t>(at))) {
    return std::nullopt;
  }
  return contents.slice(at + kFrameHeaderBytes, size - kFrameHeaderBytes);
}

/// The keys of a block's rows. None unless the rows are well formed, in order and the file's own.
std::vector<std::string_view> keys_in_block(const Bytes& block, const Layout& layout) {
  std::vector<std::string_view> keys;
  const bool decoded = for_each_row(block, [&keys](const Row& row) {
    keys.push_back(row.key);
    return true;
  });
  const bool sound = decoded && !keys.empty() && keys.front() >= layout.first &&
                     keys.back() <= layout.last &&
                     std::ranges::adjacent_find(keys, std::greater_equal()) == keys.end();
  if (!sound) keys.clear();
  return keys;
}

}  // namespace

Remnant read_remnant(const Layout& layout, Salt salt, const Bytes& contents) {
  const std::optional<Bytes> index = sound_page_at(contents, salt, layout.index_at);
  const std::vector<std::uint32_t> ends =
      index ? block_ends(index->view()) : std::vector<std::uint32_t>();
  const Bytes blocks = contents.slice(0, std::min<std::size_t>(contents.size(), layout.index_at));
  Remnant remnant;
  std::optional<std::string> last_kept;
  std::size_t kept_to = storage::kPreambleBytes;
  for (std::size_t at = kept_to; at < blocks.size();) {
    const std::optional<Bytes> block = sound_page_at(blocks, salt, at);
    const std::vector<std::string_view> keys =
        block ? keys_in_block(*block, layout) : std::vector<std::string_view>();
    if (keys.empty() || (last_kept && keys.front() <= *last_kept)) {
      // Without the index, the next block may start at any byte.
      const auto next = std::ranges::find_if(ends, [at](std::size_t end) { return end > at; });
      at = next != ends.end() ? *next : at + 1;
      continue;
    }
    if (at != kept_to) {
      remnant.lost.push_back({last_kept.value_or(layout.first), std::string(keys.front())});
    }
    remnant.blocks.push_back(*block);
    last_kept = keys.back();
    kept_to = at += kFrameHeaderBytes + block->size();
  }
  if (kept_to != layout.index_at) {
    remnant.lost.push_back({last_kept.value_or(layout.first), layout.last});
  }
  return remnant;
}

std::optional<BuiltFile> rebuild(const Remnant& remnant, std::uint64_t number, Salt salt,
                                 std::string_view from) {
  FileBuilder file(number, salt, std::numeric_limits<std::uint32_t>::max());
  for (const Bytes& block : remnant.blocks) {
    for_each_row(block, [&](const Row& row) {
      if (row.key >= from) file.add(row);
      return true;
    });
    file.end_block();
  }
  if (file.empty()) return std::nullopt;
  return std::move(file).finish();
}

std::optional<FileUse> use_of(const State& state, std::uint64_t number) {
  for (const Tier& tier : state.tiers) {
    const auto made = std::ranges::find(tier.run, number, &Layout::number);
    if (made != tier.run.end()) return FileUse{*made, {}};
    for (const Run& input : tier.inputs) {
      const auto merged = std::ranges::find(input, number, &Layout::number);
      if (merged != input.end()) return FileUse{*merged, tier.cursor};
    }
  }
  return std::nullopt;
}

void replace_file(State& state, std::uint64_t number, const std::optional<Layout>& successor) {
  const auto replace_in = [&](Run& run) {
    const auto file = std::ranges::find(run, number, &Layout::number);
    if (file == run.end()) return;
    if (successor) {
      *file = *successor;
    } else {
      run.erase(file);
    }
  };
  for (Tier& tier : state.tiers) {
    replace_in(tier.run);
    std::ranges::for_each(tier.inputs, replace_in);
  }
  // A merge with no input left ends at its next step.
  std::erase_if(state.tiers, [](const Tier& tier) { return tier.run.empty() && !tier.merging(); });
  state.digest = Digest(mix(state.digest.value, number));
}

}  // namespace weir::table
