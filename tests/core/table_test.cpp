// A partition's table against `std::map`, on a simulated drive.

#include "core/storage/table/table.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <set>

#include "tests/core/lone_shell.h"

namespace weir::test {
namespace {

using TableRows = std::map<std::string, std::string>;
using StoredValue = std::optional<std::string>;

/// Each call that changes the table is one entry.
class LoneTable : public LoneFiles {
 public:
  LoneTable(table::Sizes sizes, std::size_t cache_bytes) : table_(open_table({.sizes = sizes})) {
    memory.cache.capacity = cache_bytes;
    table_->start();
  }

  table::Table* operator->() const { return table_.get(); }

  void change(const std::string& key, const StoredValue& value) {
    value ? table_->put(key, *value) : table_->erase(key);
    table_->end_entry();
  }
  Result<void> merge() {
    table_->fetch_merge();
    await([this] { return !table_->waits(); });
    if (table_->trouble()) return fail(*table_->trouble());
    table_->merge();
    table_->end_entry();
    return {};
  }
  void reload() {
    sync();
    table::State saved = decode<table::State>(encode(table_->save())).value();
    EXPECT_TRUE(saved.sound());
    table_.reset();
    EXPECT_EQ(memory.unflushed + memory.cache.bytes() + memory.stages, 0U);
    table_ = open_table(std::move(saved));
  }

  Result<StoredValue> find(const std::string& key) {
    std::optional<Result<StoredValue>> answer;
    table_->read(
        [&](table::Reader& reader) {
          table::Lookup found = reader.find(key);
          if (!reader.waits()) answer.emplace(std::move(found.value));
        },
        [&](const Error& why) { answer.emplace(fail(why)); });
    await([&] { return answer.has_value(); });
    return answer.value();
  }
  /// All pages of the range.
  Result<TableRows> list(table::Range range) {
    for (TableRows rows;;) {
      std::optional<Result<table::Listing>> answer;
      table_->list(range, [&](Result<table::Listing> page) { answer = std::move(page); });
      await([&] { return answer.has_value(); });
      const Result<table::Listing>& page = answer.value();
      if (!page) return fail(page.error());
      EXPECT_LE(page->rows.size(), range.rows);
      for (const auto& [key, value] : page->rows) {
        EXPECT_TRUE(rows.empty() || rows.rbegin()->first < key) << key;
        rows[key] = value;
      }
      if (!page->next) return rows;
      if (*page->next <= range.from) return fail(ErrorCode::aborted, "the listing stands still");
      range.from = *page->next;
    }
  }
  /// The contents of its files, by name.
  TableRows contents() {
    sync();
    TableRows all;
    for (const auto& [file, prefix] : files->manifest()) {
      all[files->name(file)] = host.drive().cached(files->name(file));
    }
    return all;
  }

 private:
  std::unique_ptr<table::Table> table_;
};

StoredValue value_in(const TableRows& rows, const std::string& key) {
  return rows.contains(key) ? StoredValue(rows.at(key)) : std::nullopt;
}

class TableModel : public testing::TestWithParam<std::uint64_t> {
 protected:
  std::uint32_t below(std::uint32_t limit) {
    return static_cast<std::uint32_t>(hash(std::to_string(++draws_), GetParam()) % limit);
  }
  /// Keys may be empty, start with one another, and hold the lowest and the highest byte.
  std::string any_key(std::uint32_t longest = 4) {
    constexpr std::array kLetters{'\0', 'a', 'b', '\xff'};
    std::string key(std::min(longest, below(2 * longest)), '\0');
    for (char& letter : key) letter = kLetters.at(below(4));
    return key;
  }
  /// Now and then one is larger than a file.
  std::string any_value() {
    std::string value = std::to_string(draws_);
    value.resize(below(50) == 0 ? 700 : below(20), '.');
    return value;
  }
  table::Sizes any_sizes() {
    const std::uint32_t block = 1 + below(100);
    const std::uint32_t file = block + below(400);
    return {block, file, 1 + below(600)};
  }

 private:
  std::uint64_t draws_ = 0;
};

TEST_P(TableModel, AnswersAsAMapAndItsFilesFollowFromItsEntriesAlone) {
  const table::Sizes sizes = any_sizes();
  LoneTable uncached(sizes, 0);
  LoneTable cached(sizes, GetParam() % 2 == 0 ? 2000 : 1 << 20);
  const std::array tables{&uncached, &cached};
  TableRows model;
  int reloads_in_merges = 0;
  for (int step = 0; step < 2000; ++step) {
    SCOPED_TRACE(step);
    const std::uint32_t kind = below(100);
    const std::string key = any_key();
    if (kind < 45) {
      // Spells of erasing make the table shrink as well as grow.
      const bool erases = below(100) < (step / 500 % 2 == 1 ? 80U : 15U);
      const StoredValue value = erases ? StoredValue() : any_value();
      value ? void(model[key] = *value) : void(model.erase(key));
      for (LoneTable* table : tables) table->change(key, value);
    } else if (kind < 70) {
      for (LoneTable* table : tables) ASSERT_TRUE(table->merge());
    } else if (kind < 72) {
      for (LoneTable* table : tables) (*table)->flush();
    } else if (kind < 73) {
      const table::Sizes other = any_sizes();
      for (LoneTable* table : tables) (*table)->resize(other);
    } else if (kind < 78) {
      LoneTable& table = *tables.at(below(2));
      reloads_in_merges += table->merging() ? 1 : 0;
      table.reload();
    } else if (kind < 81) {
      const table::Range range{any_key(1), below(2) == 0 ? key : "", 1 + below(40), 1 + below(900)};
      TableRows wanted(model.lower_bound(range.from), model.end());
      std::erase_if(wanted, [&](const auto& row) { return !row.first.starts_with(range.prefix); });
      for (LoneTable* table : tables) ASSERT_EQ(table->list(range).value(), wanted);
    } else {
      for (LoneTable* table : tables) ASSERT_EQ(table->find(key).value(), value_in(model, key));
    }
    ASSERT_EQ(uncached->digest(), cached->digest());
  }
  EXPECT_GT(reloads_in_merges, 0);
  EXPECT_EQ(uncached.memory.cache.bytes(), 0U);
  EXPECT_LE(cached.memory.cache.bytes(), cached.memory.cache.capacity);
  EXPECT_LT(cached.memory.pages_read, uncached.memory.pages_read);
  EXPECT_EQ(uncached.list({"", "", 1000, 1 << 20}).value(), model);
  EXPECT_FALSE(uncached.contents().empty());
  EXPECT_TRUE(uncached.contents() == cached.contents());
}

INSTANTIATE_TEST_SUITE_P(Seeds, TableModel, testing::Range<std::uint64_t>(1, 13));

TEST(Table, MergesFreeTheSpaceOfErasedRows) {
  LoneTable table(kTinySizes, 0);
  for (int key = 0; key < 100; ++key) table.change(std::to_string(key), "v");
  while (table->merging()) ASSERT_TRUE(table.merge());
  const std::uint64_t full = table.files->bytes_held();
  for (int round = 0; round < 20; ++round) {
    for (int key = 0; key < 100; ++key) table.change(std::to_string(key), std::nullopt);
    while (table->merging()) ASSERT_TRUE(table.merge());
  }
  EXPECT_LT(table.files->bytes_held(), full / 2);
  EXPECT_TRUE(table.list({"", "", 1000, 1 << 20}).value().empty());
}

/// Two runs of one file each, which wait to be merged. The newer run replaces or erases each row.
class DamagedTable : public testing::Test {
 protected:
  DamagedTable() {
    for (const bool newer : {false, true}) {
      for (int number = 0; number < 12; ++number) {
        const std::string key = *keys.insert(std::to_string(number)).first;
        const bool erases = newer && number % 3 == 0;
        const StoredValue value = erases ? StoredValue() : newer ? "the newer value" : "older";
        value ? void(model[key] = *value) : void(model.erase(key));
        table.change(key, value);
      }
      table->flush();
    }
    intact = table.contents().at(name);
  }

  void write_byte(std::size_t at, char byte) {
    ASSERT_TRUE(table.host.drive().corrupt(name, at, {&byte, 1}));
  }

  LoneTable table{{48, 4096, 4096}, 0};
  const std::string name = table.files->name(table::id_of(1));
  std::set<std::string> keys;
  TableRows model;
  std::string intact;
};

TEST_F(DamagedTable, AnyChangedByteOfAPageGivesAnErrorAndNeverAWrongAnswer) {
  for (std::size_t at = storage::kPreambleBytes; at < intact.size(); ++at) {
    SCOPED_TRACE(at);
    write_byte(at, static_cast<char>(intact[at] ^ (1 << (at % 8))));
    int errors = 0;
    for (const std::string& key : keys) {
      const Result<StoredValue> found = table.find(key);
      errors += found ? 0 : 1;
      ASSERT_TRUE(found ? *found == value_in(model, key)
                        : found.error().code == ErrorCode::corrupt);
    }
    EXPECT_GT(errors, 0);
    const Result<TableRows> listed = table.list({"", "", 5, 1000});
    ASSERT_TRUE(listed ? *listed == model : listed.error().code == ErrorCode::corrupt);
    EXPECT_EQ(std::exchange(*table.files->suspects(), {}).count(table::id_of(1)), 1U);
    write_byte(at, intact[at]);
  }
}

TEST_F(DamagedTable, AMergeWaitsForTheRepair) {
  const std::size_t at = storage::kPreambleBytes + kFrameHeaderBytes;
  const Digest before = table->digest();
  ASSERT_TRUE(table->merging());
  write_byte(at, static_cast<char>(~intact[at]));
  const Result<void> merged = table.merge();
  ASSERT_FALSE(merged);
  EXPECT_EQ(merged.error().code, ErrorCode::corrupt);
  EXPECT_EQ(table->digest(), before);
  EXPECT_EQ(table.memory.stages, 0U);

  write_byte(at, intact[at]);
  table->retry();
  ASSERT_TRUE(table.merge());
  EXPECT_FALSE(table->merging());
  EXPECT_EQ(table.list({"", "", 5, 1000}).value(), model);
}

}  // namespace
}  // namespace weir::test
