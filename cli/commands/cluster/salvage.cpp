#include "core/node/disk/salvage.h"

#include "cli/commands.h"
#include "real/disk.h"

namespace weir::cli {

Result<void> run(const Salvage& command) {
  real::Loop loop;
  // Checks read-only first, since opening for writing would create a missing directory.
  if (const auto there = real::open_disk(loop, command.directory, {.read_only = true}); !there) {
    return fail(there.error());
  }
  const auto disk = real::open_disk(loop, command.directory, {});
  if (!disk) return fail(disk.error());
  Result<node::Salvage> outcome;
  const std::shared_ptr<void> working = node::salvage(loop.environment(), **disk,
                                                      [&](Result<node::Salvage> result) {
                                                        outcome = std::move(result);
                                                        loop.stop();
                                                      },
                                                      {command.no_other_copy});
  loop.run();
  if (!outcome) {
    return fail(outcome.error().code, command.directory + " cannot be salvaged: " +
                                          outcome.error().message + "; restore from a backup");
  }
  print((command.json ? json_format() : text_format()).salvaged(*outcome));
  return {};
}

}  // namespace weir::cli
