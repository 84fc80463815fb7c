#include "weir/serve.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <set>

#include "core/base/archive.h"
#include "core/broker/node.h"
#include "core/wire/protocol.h"
#include "real/address.h"
#include "real/disk.h"
#include "real/huge_pages.h"
#include "real/loop.h"
#include "real/tls.h"
#include "tools/weir/config_file.h"
#include "tools/weir/settings.h"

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

/// A refused caller tries again at once, and anyone can be one, so each cause is logged once in a
/// while and only so many causes are.
class RefusalLog {
 public:
  explicit RefusalLog(Clock& clock) : clock_(&clock) {}

  void operator()(const Error& why) {
    if (clock_->now() - since_ > kQuietTime) {
      since_ = clock_->now();
      logged_.clear();
    }
    if (logged_.size() < kMaxCauses && logged_.insert(why.message).second) {
      log("warning", "a connection was refused: " + why.message);
    }
  }

 private:
  static constexpr Duration kQuietTime = std::chrono::seconds(30);
  static constexpr std::size_t kMaxCauses = 32;

  Clock* clock_;
  MonotonicTime since_;
  std::set<std::string> logged_;
};

/// Decides whom the node admits. Gives its credentials if it uses TLS.
Result<std::optional<real::Credentials>> secure_node(ServerSettings& settings) {
  broker::NodeConfig& node = settings.node;
  const TlsOptions& files = settings.tls;
  const Result<bool> loopback = real::parse_address(node.listen).and_then(real::is_loopback);
  if (!loopback) return fail(loopback.error());
  node.admit_anonymous = *loopback || settings.insecure;
  node.peers_prove_identity = !(files.ca + files.certificate + files.key).empty();
  if (node.peers_prove_identity) return real::Credentials::load_for_node(files, node.id);
  if (node.admit_anonymous) return std::nullopt;
  return fail(ErrorCode::invalid_argument,
              fmt::format("{} is not a loopback address, so it needs TLS: give --tls-cert, "
                          "--tls-key and --tls-ca, or --insecure to listen there unprotected",
                          node.listen));
}

real::TlsPolicy tls_policy(Clock& clock, std::size_t max_handshakes) {
  const wire::Goodbye goodbye{
      {ErrorCode::denied, "this node speaks only TLS; give the cluster's authority with --tls-ca"}};
  std::string answer;
  encode_frame(answer, wire::Frame(goodbye));
  return {.max_handshakes = max_handshakes,
          .answer_to_plain_text = Bytes(std::move(answer)),
          .refused = RefusalLog(clock)};
}

/// Shares out the process's descriptors, so that a crowd of clients cannot leave the disk none.
real::DiskOptions budget_descriptors(broker::Limits& limits, std::size_t& handshakes) {
  constexpr std::size_t kForPeersAndLoop = 32;
  real::DiskOptions disk;
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return disk;
  if (const rlimit raised{files.rlim_max, files.rlim_max};
      ::setrlimit(RLIMIT_NOFILE, &raised) == 0) {
    files = raised;
  }
  disk.max_open_files = std::min<std::size_t>(disk.max_open_files, files.rlim_cur / 4);
  handshakes = std::min<std::size_t>(handshakes, files.rlim_cur / 8);
  const std::size_t spare = files.rlim_cur - disk.max_open_files - handshakes;
  const std::size_t connections = spare - std::min(spare / 2, kForPeersAndLoop);
  if (connections < limits.max_connections) {
    log("warning", fmt::format("the limit of {} open files leaves room for {} connections, not {}",
                               files.rlim_cur, connections, limits.max_connections));
    limits.max_connections = connections;
  }
  return disk;
}

ExitStatus run_node(ServerSettings& settings, const std::optional<real::Credentials>& credentials) {
  // Neither a closed log pipe nor a file size limit should end the node without a word.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  real::Loop loop;
  std::size_t handshakes = credentials ? real::TlsPolicy().max_handshakes : 0;
  const auto disk =
      real::open_disk(loop, settings.data, budget_descriptors(settings.node.limits, handshakes));
  if (!disk) {
    log("error", disk.error().message);
    return ExitStatus::failure;
  }

  const Environment plain = loop.environment();
  std::unique_ptr<Network> tls;
  if (credentials)
    tls = real::make_tls_network(plain, *credentials, tls_policy(plain.clock, handshakes));
  const Environment environment{plain.clock, tls ? *tls : plain.network, plain.random, plain.tasks};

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
    log("info", fmt::format("node {} is ready on {} with its data in {}", settings.node.id, address,
                            settings.data));
  };
  events.failed = [&](const Error& why) {
    const bool removed = why.code == ErrorCode::aborted;
    log(removed ? "info" : "error", fmt::format("node {} with its data in {} stops: {}",
                                                settings.node.id, settings.data, why.message));
    // A supervisor that restarts on failure must let a removed node rest.
    status = removed ? ExitStatus::success : ExitStatus::failure;
    environment.tasks.post(stop);
  };
  node.emplace(environment, **disk, settings.node, trace::Tracer(sink), std::move(events));

  try {
    loop.run();
  } catch (const std::exception& error) {
    // The node's state cannot be trusted, even by its destructor. A crash is always safe.
    log("error", fmt::format("internal error: {}", error.what()));
    std::abort();
  }
  return status;
}

ExitStatus run_server(ServerCommand& command) {
  ServerSettings& settings = command.settings;
  const auto credentials =
      broker::validate(settings.node).and_then([&] { return secure_node(settings); });
  if (!credentials) {
    print_error(credentials.error().message);
    return ExitStatus::usage;
  }
  if (!command.check) return run_node(settings, *credentials);
  print(as_config_file(settings_of(settings)));
  return conclude({});
}

}  // namespace
}  // namespace weir::cli

int weir::serve(int argc, char** argv, Programs programs) {
  real::prefer_huge_pages();
  try {
    auto parsed = cli::parse_server_command(argc, argv);
    auto* command = std::get_if<cli::ServerCommand>(&parsed);
    if (command == nullptr) return static_cast<int>(std::get<cli::ExitStatus>(parsed));
    command->settings.node.programs = std::move(programs);
    return static_cast<int>(cli::run_server(*command));
  } catch (const std::exception& error) {
    cli::print_error(error.what());
    return static_cast<int>(cli::ExitStatus::failure);
  }
}
