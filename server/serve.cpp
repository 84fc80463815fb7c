#include "weir/serve.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <limits>
#include <ranges>
#include <set>
#include <utility>

#include "core/base/archive.h"
#include "core/base/units.h"
#include "core/node/node.h"
#include "core/wire/protocol.h"
#include "real/disk.h"
#include "real/loop.h"
#include "real/tls.h"
#include "server/advertised.h"
#include "server/available_memory.h"
#include "server/config_file.h"
#include "server/descriptor_budget.h"
#include "server/monitoring/monitor.h"
#include "server/program_watch.h"
#include "server/security.h"
#include "server/settings.h"

namespace weir::server {
namespace {

/// Logs refused connections at a limited rate, since a refused caller tries again at once and
/// anyone can call. Each cause is logged once in a while, and the number of causes is bounded.
class RefusalLog {
 public:
  RefusalLog(Clock& clock, const Log& log) : clock_(&clock), log_(&log) {}

  void operator()(const Error& why) {
    if (clock_->now() - since_ > kQuietTime) {
      since_ = clock_->now();
      logged_.clear();
    }
    if (logged_.size() < kMaxCauses && logged_.insert(why.message).second) {
      log_->write(LogLevel::warning, "a connection was refused: " + why.message);
    }
  }

 private:
  static constexpr Duration kQuietTime = std::chrono::seconds(30);
  static constexpr std::size_t kMaxCauses = 32;

  Clock* clock_;
  const Log* log_;
  MonotonicTime since_;
  std::set<std::string> logged_;
};

/// Checks what Kafka's clients need of the settings.
Result<void> check_kafka(const ServerSettings& settings) {
  const kafka::Config& kafka = settings.front_ends.kafka;
  const node::NodeConfig& node = settings.node;
  if (kafka.listen.empty()) {
    if (kafka.advertise.empty()) return {};
    return fail(ErrorCode::invalid_argument, "--kafka-advertise needs --kafka");
  }
  if (std::cmp_greater(node.id.value, std::numeric_limits<std::int32_t>::max())) {
    return fail(ErrorCode::invalid_argument, "with --kafka, a node's number must be below 2^31");
  }
  return {};
}

real::TlsPolicy tls_policy(Clock& clock, std::size_t max_handshakes, const Log& log) {
  const wire::Goodbye goodbye{
      {ErrorCode::denied, "this node speaks only TLS; give the cluster's authority with --tls-ca"}};
  std::string answer;
  encode_frame(answer, wire::Frame(goodbye));
  return {.max_handshakes = max_handshakes,
          .answer_to_plain_text = Bytes(std::move(answer)),
          .refused = RefusalLog(clock, log)};
}

std::string describe_memory(const ServerSettings& settings) {
  const node::Tuning& tuning = settings.node.tuning;
  return fmt::format(
      "the memory budget is {}: {} for each protocol's clients, {} for the tables' cache, {} for "
      "memtables and {} for applied entries",
      format_size(settings.memory.total.value()),
      format_size(settings.node.limits.max_total_buffered_bytes),
      format_size(tuning.table_cache_bytes), format_size(tuning.unflushed_bytes),
      format_size(tuning.trailing_log_bytes));
}

ExitStatus run_node(ServerSettings& settings, Certificates& certificates) {
  // Neither a closed log pipe nor a file size limit should end the node without a word.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  Log log(settings.log, settings.node.id);
  const auto give_up = [&log](const Error& why) {
    log.write(LogLevel::error, why.message);
    return ExitStatus::failure;
  };
  log.write(LogLevel::info, describe_memory(settings));
  choose_advertised_addresses(settings);
  const ProgramWatch programs(settings.node.programs, log);
  real::Loop loop;
  const Environment plain = loop.environment();
  loop.on_hangup([&] { reload_certificates(certificates, settings, log); });
  const bool monitored = !settings.metrics.empty() || !settings.front_ends.http.listen.empty();
  std::size_t handshakes = certificates.front_ends ? real::TlsPolicy().max_handshakes : 0;
  settings.front_ends.for_each_enabled([&](auto& config) { config.limits = settings.node.limits; });
  settings.front_ends.kafka.caps = settings.node.tuning.caps;
  settings.front_ends.kafka.measures_lag = monitored;
  const real::DiskOptions disk_options = budget_descriptors(settings, handshakes, log);
  const DescriptorWatch watch(plain.clock, log);

  DiskReadings disk_readings;
  auto disk = real::open_disk(loop, settings.data, disk_options);
  if (!disk) return give_up(disk.error());
  if (monitored) *disk = meter(std::move(*disk), plain.clock, disk_readings);

  const auto tls_with = [&](const std::optional<real::Credentials>& credentials) {
    return credentials ? real::make_tls_network(plain, *credentials,
                                                tls_policy(plain.clock, handshakes, log))
                       : nullptr;
  };
  const std::unique_ptr<Network> tls = tls_with(certificates.cluster);
  const Environment environment{plain.clock, tls ? *tls : plain.network, plain.random, plain.tasks};
  const std::unique_ptr<Network> public_tls = tls_with(certificates.front_ends);
  FrontEndNetwork front_network(public_tls ? *public_tls : plain.network, environment.network);
  const Environment front_environment{plain.clock, front_network, plain.random, plain.tasks};
  for (mqtt::Endpoint& endpoint : settings.front_ends.mqtt.listen) {
    if (is_plain(endpoint)) endpoint.network = &plain.network;
  }

  std::optional<node::Node> node;
  std::vector<std::unique_ptr<frontends::FrontEnd>> front_ends;
  std::optional<Monitor> monitor;
  settings.front_ends.http.time_zone = time_zone;
  settings.front_ends.http.monitor = [&](const http::Request& request,
                                         const http::Exchange& exchange) {
    monitor.value().serve(request, exchange);
  };
  ExitStatus status = ExitStatus::success;
  const auto end = [&] {
    plain.tasks.post([&] {
      monitor.reset();
      front_ends.clear();
      node.reset();
      loop.stop();
    });
  };
  loop.on_termination([&](int signal) {
    log.write(LogLevel::info, signal == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
    // The front ends stop first, while the node can still finish what their clients have begun.
    const Callback stop_node = after_calls(front_ends.size() + 1, [&] {
      if (node) node->stop(end);
    });
    for (const auto& front_end : front_ends) front_end->stop(stop_node);
    stop_node();
  });
  node::Node::Events events;
  events.ready = [&](const std::string& address) {
    log.write(LogLevel::info, fmt::format("node {} is ready on {} with its data in {}",
                                          settings.node.id, address, settings.data));
  };
  events.failed = [&](const Error& why) {
    const bool removed = why.code == ErrorCode::aborted;
    log.write(removed ? LogLevel::info : LogLevel::error,
              fmt::format("node {} with its data in {} stops: {}", settings.node.id, settings.data,
                          why.message));
    // A removed node exits with success, so that a supervisor does not restart it.
    status = removed ? ExitStatus::success : ExitStatus::failure;
    end();
  };
  node.emplace(environment, **disk, settings.node, trace::Tracer(log), std::move(events));
  if (monitored) monitor.emplace(plain, *node, settings.node, disk_readings, programs, loop);
  if (!settings.metrics.empty()) {
    const Result<std::string> bound = monitor->listen(settings.metrics, settings.metrics_sites);
    if (!bound) return give_up(bound.error());
    log.write(LogLevel::info, fmt::format("metrics and health are at http://{}/", *bound));
  }
  Result<std::string> address;
  settings.front_ends.for_each_enabled([&](const auto& config) {
    if (!address) return;
    front_ends.push_back(make_server(front_environment, *node, config, trace::Tracer(log)));
    if (monitor) monitor->watch(*front_ends.back());
    address = front_ends.back()->listen();
    if (!address) return;
    for (const auto each : std::views::split(*address, ',')) {
      log.write(LogLevel::info, fmt::format("{} is spoken on {}", config.kName,
                                            std::string_view(each.begin(), each.end())));
    }
  });
  if (!address) return give_up(address.error());

  try {
    loop.run();
  } catch (const std::exception& error) {
    // The node's state cannot be trusted, even by its destructor. A crash is always safe.
    log.write(LogLevel::error, fmt::format("internal error: {}", error.what()));
    std::abort();
  }
  return status;
}

// NOLINTBEGIN(concurrency-mt-unsafe): mallopt takes the allocator's lock.
void configure_allocator() {
  // With an arena each, the disk's threads would each keep the most that their reads had ever
  // taken.
  ::mallopt(M_ARENA_MAX, 2);
  // By default the buffers of each large read go back to the kernel, and the next faults them in.
  ::mallopt(M_MMAP_THRESHOLD, 8 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
}
// NOLINTEND(concurrency-mt-unsafe)

ExitStatus run_server(ServerCommand& command) {
  configure_allocator();
  ServerSettings& settings = command.settings;
  auto certificates = node::share_memory(settings.memory, available_memory(), settings.node)
                          .and_then([&] { return node::validate(settings.node); })
                          .and_then([&] { return check_kafka(settings); })
                          .and_then([&] { return secure_node(settings); });
  if (!certificates) {
    print_error(certificates.error().message);
    // A supervisor should restart a node whose resolver is down, but not one that is set up
    // wrongly.
    return certificates.error().code == ErrorCode::unavailable ? ExitStatus::failure
                                                               : ExitStatus::usage;
  }
  if (!command.check) return run_node(settings, *certificates);
  print(as_config_file(settings_of(settings)));
  return conclude({});
}

}  // namespace
}  // namespace weir::server

int weir::serve(int argc, char** argv, Programs programs) {
  using namespace server;
  try {
    auto parsed = parse_server_command(argc, argv);
    auto* command = std::get_if<ServerCommand>(&parsed);
    if (command == nullptr) return static_cast<int>(std::get<ExitStatus>(parsed));
    command->settings.node.programs = std::move(programs);
    return static_cast<int>(run_server(*command));
  } catch (const std::exception& error) {
    print_error(error.what());
    return static_cast<int>(ExitStatus::failure);
  }
}
