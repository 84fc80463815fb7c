// A user's own program, on Linux.

#include <gmock/gmock.h>

#include <array>
#include <stdexcept>

#include "tests/process/scratch.h"
#include "weir/process.h"

namespace weir::test {
namespace {

using testing::HasSubstr;

/// The exit status, and what it has logged.
std::pair<int, std::string> ending_of(const std::function<void(const ProcessContext&)>& start) {
  const Scratch scratch;
  const std::string data = scratch.path();
  const std::array arguments{"own", "--data", data.c_str(), "--peers", "127.0.0.1:1"};
  testing::internal::CaptureStderr();
  const int status =
      run_process(arguments.size(), arguments.data(), "own", [&](const ProcessContext& context) {
        start(context);
        return nullptr;
      });
  return {status, testing::internal::GetCapturedStderr()};
}

TEST(OwnProcess, EndsAsAFailureWhenATaskThrows) {
  const auto start = [](const ProcessContext& context) {
    context.environment.tasks.start([] { throw std::runtime_error("out of paper"); });
  };
  EXPECT_THAT(ending_of(start), testing::Pair(1, HasSubstr("own-0: error: out of paper")));
}

TEST(OwnProcess, EndsAsAFailureWhenItBlocksItsLoop) {
  const auto start = [](const ProcessContext& context) {
    static_cast<void>(await<void>(context.environment, [](const Completion<void>&) {}));
  };
  EXPECT_THAT(ending_of(start), testing::Pair(1, HasSubstr("blocked its event loop")));
}

}  // namespace
}  // namespace weir::test
