// How a server shares out its descriptors.

#include "server/descriptor_budget.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include "tests/process/scratch.h"

namespace weir::test {
namespace {

// A file that must be closed while it is dirty costs a sync.
TEST(DescriptorBudget, TheDiskGetsWhatConnectionsDoNotNeed) {
  rlimit files{};
  checked(::getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
  if (files.rlim_max < 4096) GTEST_SKIP() << "the hard limit on open files is below 4096";
  server::ServerSettings settings;
  settings.node.limits.max_connections = 100;
  std::size_t handshakes = 0;
  const real::DiskOptions disk =
      server::budget_descriptors(settings, handshakes, server::Log({}, NodeId(1)));
  EXPECT_GE(disk.max_open_files, 2000U);
  EXPECT_LT(disk.max_open_files + 100, files.rlim_max);
  EXPECT_EQ(settings.node.limits.max_connections, 100U);
}

}  // namespace
}  // namespace weir::test
