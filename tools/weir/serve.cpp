#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <exception>

#include "core/broker/node.h"
#include "real/address.h"
#include "real/disk.h"
#include "real/loop.h"
#include "tools/weir/commands.h"

namespace weir::cli {
namespace {

class Log final : public trace::Sink {
 public:
  void record(const trace::Event& event) override {
    if (const auto* notice = std::get_if<trace::Notice>(&event)) {
      log(trace::to_string(notice->level), notice->text);
    }
  }
  [[nodiscard]] bool wants_detail() const override { return false; }
};

Result<void> check_exposure(const Serve& command) {
  if (command.insecure) return {};
  const Result<bool> loopback =
      real::parse_address(command.node.listen).and_then(real::is_loopback);
  if (!loopback) return fail(loopback.error());
  if (*loopback) return {};
  return fail(ErrorCode::invalid_argument,
              fmt::format("{} is not a loopback address, and connections are neither encrypted nor "
                          "authenticated; pass --insecure to listen there all the same",
                          command.node.listen));
}

/// Shares out the process's descriptors, so that a crowd of clients cannot leave the disk none.
real::DiskOptions budget_descriptors(broker::Limits& limits) {
  constexpr std::size_t kForPeersAndLoop = 32;
  real::DiskOptions disk;
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return disk;
  if (const rlimit raised{files.rlim_max, files.rlim_max};
      ::setrlimit(RLIMIT_NOFILE, &raised) == 0) {
    files = raised;
  }
  disk.max_open_files = std::min<std::size_t>(disk.max_open_files, files.rlim_cur / 4);
  const std::size_t spare = files.rlim_cur - disk.max_open_files;
  const std::size_t connections = spare - std::min(spare / 2, kForPeersAndLoop);
  if (connections < limits.max_connections) {
    log("warning", fmt::format("the limit of {} open files leaves room for {} connections, not {}",
                               files.rlim_cur, connections, limits.max_connections));
    limits.max_connections = connections;
  }
  return disk;
}

}  // namespace

ExitStatus serve(Serve command) {
  const Result<void> valid =
      broker::validate(command.node).and_then([&] { return check_exposure(command); });
  if (!valid) {
    print_error(valid.error().message);
    return ExitStatus::usage;
  }
  // Neither a closed log pipe nor a file size limit should end the node without a word.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  real::Loop loop;
  const auto disk = real::open_disk(loop, command.data, budget_descriptors(command.node.limits));
  if (!disk) {
    log("error", disk.error().message);
    return ExitStatus::failure;
  }

  Log sink;
  ExitStatus status = ExitStatus::success;
  std::optional<broker::Node> node;
  const auto stop = [&] {
    node.reset();
    loop.stop();
  };
  loop.on_termination([&](int signal) {
    log("info", signal == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
    stop();
  });
  broker::Node::Events events;
  events.ready = [&](const std::string& address) {
    log("info", fmt::format("node {} is ready on {} with its data in {}", command.node.id, address,
                            command.data));
  };
  events.failed = [&](const Error& why) {
    log("error", fmt::format("node {} with its data in {} stops: {}", command.node.id, command.data,
                             why.message));
    status = ExitStatus::failure;
    loop.environment().tasks.post(stop);
  };
  node.emplace(loop.environment(), **disk, command.node, trace::Tracer(sink), std::move(events));

  try {
    loop.run();
  } catch (const std::exception& error) {
    // The node's state cannot be trusted, even by its destructor. A crash is always safe.
    log("error", fmt::format("internal error: {}", error.what()));
    std::abort();
  }
  return status;
}

}  // namespace weir::cli
