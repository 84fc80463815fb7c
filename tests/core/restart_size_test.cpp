// What reading a directory costs, as its files grow many.

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "core/storage/volume.h"
#include "sim/world/world.h"

namespace weir::storage {
namespace {

/// The most copies of its callback that exist while `read_files` reads this many files.
long copies_while_reading(std::size_t count) {
  sim::World world;
  Volume volume(world.add_host("n1").spawn().disk(), {},
                [](const Error& why) { ADD_FAILURE() << why.message; });
  std::vector<FileInfo> files;
  std::size_t written = 0;
  while (files.size() < count) {
    files.push_back({std::to_string(files.size()), 1});
    volume.write(files.back().name, 0, Bytes("x"), [&written] { ++written; });
  }
  EXPECT_TRUE(world.run_until([&] { return written == count; }));

  const auto read = std::make_shared<std::size_t>();
  volume.read_files(files, [read](const std::vector<Bytes>& all) { *read = all.size(); });
  long most = 0;
  EXPECT_TRUE(world.run_until([&] {
    most = std::max(most, read.use_count() - 1);
    return *read == count;
  }));
  return most;
}

// Recovery's callback holds the list of all files.
TEST(RestartSize, ReadingManyFilesKeepsOneCopyOfTheCallback) {
  EXPECT_EQ(copies_while_reading(200), 1);
}

}  // namespace
}  // namespace weir::storage
