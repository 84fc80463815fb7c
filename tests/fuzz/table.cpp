#include "tests/fuzz/table.h"

#include <optional>
#include <utility>

#include "core/base/assert.h"
#include "core/base/frame.h"
#include "core/storage/table/table.h"
#include "tests/fuzz/specimen.h"

namespace weir::fuzz {
namespace {

constexpr PartitionId kTablePartition{2};

/// A table's only file, which waits to be merged.
struct TableInput {
  /// Whether the checksums of the file's pages are made right.
  bool sealed = false;
  table::Layout layout;
  /// Where the merge, the listing and one look-up go.
  std::string key;
  std::string contents;
  void serialize(auto& archive) { archive(sealed, layout, key, contents); }
};

table::Salt salt_of_file(std::uint64_t number) {
  return table::Files{nullptr, kTablePartition, {}}.salt(number);
}

void seal_pages(std::string& file, table::Salt salt) {
  for (std::size_t at = storage::kPreambleBytes; at + kFrameHeaderBytes <= file.size();) {
    const std::string_view rest = std::string_view(file).substr(at);
    const std::size_t size = frame_size(rest);
    if (size > rest.size()) return;
    const std::string_view body = rest.substr(kFrameHeaderBytes, size - kFrameHeaderBytes);
    store(&file[at + sizeof(std::uint32_t)],
          crc32c(body, static_cast<std::uint32_t>(mix(salt.value, at))));
    WEIR_ASSERT(table::page_intact(rest.substr(0, size), salt, static_cast<std::uint32_t>(at)));
    at += size;
  }
}

}  // namespace

std::vector<std::string> table_seeds() {
  std::vector<std::string> seeds;
  for (const std::uint32_t block_bytes : {1U, 24U, 4096U}) {
    table::FileBuilder builder(0, salt_of_file(0), block_bytes);
    for (const char* key : {"a", "b", "bb", "c", "d", "e"}) {
      builder.add({key, *key == 'c' ? table::Value() : table::Value("value")});
    }
    const table::BuiltFile file = std::move(builder).finish();
    for (const bool sealed : {false, true}) {
      seeds.push_back(encode_string(
          TableInput{sealed, file.layout, sealed ? "bb" : "", std::string(file.contents.view())}));
    }
  }
  return seeds;
}

void try_table(std::string_view input) {
  std::optional<TableInput> given = decode<TableInput>(Bytes(std::string(input)));
  if (!given || given->contents.empty() || given->layout.number > UINT32_MAX) return;
  const table::Layout& layout = given->layout;
  const table::Tier merging{{}, {table::Run{layout}}, std::min(given->key, layout.last)};
  table::State state{true, {16, 64, 64}, layout.number + 1, {}, {merging}};
  if (!state.sound()) return;
  if (given->sealed) seal_pages(given->contents, salt_of_file(layout.number));

  const storage::FileId id = table::id_of(layout.number);
  Bench bench(Files{{storage::file_name(GroupId(1), id), given->contents}});
  storage::Volume volume(bench.process.disk(), {}, [](const Error&) { WEIR_ASSERT(false); });
  storage::FileSet files(volume, GroupId(1),
                         {{id, storage::FilePrefix().extended(given->contents)}});
  table::Memory memory;
  table::Table table(std::move(state), memory, &files, kTablePartition, {});

  std::size_t open = 0;
  const auto failed = [&](const Error& why) {
    WEIR_ASSERT(why.code == ErrorCode::corrupt && files.suspects()->contains(id));
    --open;
  };
  for (const std::string& key : {layout.first, given->key, layout.last}) {
    ++open;
    table.read([&open, key](table::Reader& reader) { open -= reader.find(key).known ? 1 : 0; },
               failed);
    WEIR_ASSERT(bench.world.run_until([&] { return open == 0; }));
  }
  ++open;
  table.list({"", given->key, 100, 4096}, [&](const Result<table::Listing>& page) {
    if (!page) return failed(page.error());
    for (std::size_t row = 1; row < page->rows.size(); ++row) {
      WEIR_ASSERT(page->rows[row - 1].first < page->rows[row].first);
    }
    --open;
  });
  WEIR_ASSERT(bench.world.run_until([&] { return open == 0; }));
  while (table.merging()) {
    table.fetch_merge();
    WEIR_ASSERT(bench.world.run_until([&] { return !table.waits(); }));
    if (table.trouble()) break;
    table.merge();
    table.end_entry();
  }
  WEIR_ASSERT(table.save().sound());
}

}  // namespace weir::fuzz
