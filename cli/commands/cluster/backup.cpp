#include "core/node/backup/backup.h"

#include <memory>

#include "cli/commands.h"
#include "core/client/session.h"
#include "core/node/backup/restore.h"
#include "real/disk.h"
#include "real/tls.h"

namespace weir::cli {
namespace {

/// Runs the loop until the job that `begin` starts has given its result.
template <class T>
Result<T> run_to_end(real::Loop& loop, const auto& begin) {
  std::optional<Result<T>> outcome;
  const std::shared_ptr<void> job = begin([&](Result<T> result) {
    outcome = std::move(result);
    loop.stop();
  });
  loop.run();
  return std::move(outcome).value();
}

}  // namespace

Result<void> run(const Backup& command, const Context& context) {
  const ClientOptions& client = context.options;
  if (Result<void> valid = client::validate(client); !valid) return valid;
  real::Loop loop;
  const Environment plain = loop.environment();
  std::unique_ptr<Network> tls;
  if (client.tls) {
    Result<real::Credentials> credentials = real::Credentials::load(*client.tls);
    if (!credentials) return fail(credentials.error());
    tls = real::make_tls_network(plain, std::move(*credentials));
  }
  const auto disk = real::open_disk(loop, command.directory);
  if (!disk) return fail(disk.error());
  const auto begin = [&](Completion<backup::Summary> done) {
    return backup::take_backup({plain.clock, tls ? *tls : plain.network, plain.random, plain.tasks},
                               **disk, {client.servers, client::login_of(client), client.timeout},
                               std::move(done));
  };
  return run_to_end<backup::Summary>(loop, begin).map([&](const backup::Summary& summary) {
    print(context.format.backed_up(summary));
  });
}

Result<void> run(const Restore& command) {
  real::Loop loop;
  std::vector<std::unique_ptr<Disk>> disks;
  backup::RestoreOptions options{.sources = {},
                                 .node = command.node,
                                 .allow_empty = command.allow_empty,
                                 .allow_stale = command.allow_stale};
  for (const std::string& source : command.sources) {
    auto disk =
        real::open_disk(loop, source, {.threads = 1, .max_open_files = 8, .read_only = true});
    if (!disk) return fail(disk.error());
    options.sources.push_back({source, disks.emplace_back(std::move(*disk)).get()});
  }
  if (command.data) {
    auto disk = real::open_disk(loop, *command.data);
    if (!disk) return fail(disk.error());
    options.target = disks.emplace_back(std::move(*disk)).get();
  }
  const auto begin = [&](Completion<backup::Restoration> done) {
    return backup::restore(loop.environment(), options, std::move(done));
  };
  return run_to_end<backup::Restoration>(loop, begin).map([&](const backup::Restoration& result) {
    print(
        (command.json ? json_format() : text_format()).restored(result, command.data.has_value()));
  });
}

}  // namespace weir::cli
