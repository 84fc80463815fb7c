#include "core/node/disk/verify.h"

#include "cli/commands.h"
#include "real/disk.h"

namespace weir::cli {

Result<void> run(const Verify& command) {
  real::Loop loop;
  const auto disk = real::open_disk(loop, command.directory, {.read_only = true});
  if (!disk) return fail(disk.error());
  node::Verdict verdict;
  const std::shared_ptr<void> checking = node::verify(**disk, [&](node::Verdict found) {
    verdict = std::move(found);
    loop.stop();
  });
  loop.run();
  print((command.json ? json_format() : text_format()).verdict(verdict));
  if (verdict.problems.empty()) return {};
  return fail(
      ErrorCode::corrupt,
      command.directory + " is not sound: " + verdict.problems.front().message +
          (verdict.mendable ? "; `weir salvage` mends a file that no other replica can repair"
                            : ""));
}

}  // namespace weir::cli
