#include "server/monitoring/monitor.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <limits>
#include <tuple>

#include "core/node/broker.h"

namespace weir::server {
namespace {

/// At most this many queues get series of their own.
constexpr std::size_t kMaxQueuesShown = 250;
/// Likewise for the namespaces' session stores.
constexpr std::size_t kMaxSessionStoresShown = 250;

/// Whether the caller may see the names in a namespace.
using Sight = std::function<bool(std::string_view namespace_name)>;

/// Prometheus's text format, version 0.0.4.
class Exposition {
 public:
  /// The samples that follow are of this metric.
  void begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    fmt::format_to(std::back_inserter(text_), "# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  }
  /// `tail` follows the metric's name: a suffix, or labels in braces.
  void sample(std::string_view tail, auto value) {
    fmt::format_to(std::back_inserter(text_), "{}{} {}\n", name_, tail, value);
  }

  void counter(std::string_view name, auto value, std::string_view help) {
    begin(name, "counter", help);
    sample("", value);
  }
  void gauge(std::string_view name, std::uint64_t value, std::string_view help) {
    begin(name, "gauge", help);
    sample("", value);
  }

  std::string take() { return std::move(text_); }

 private:
  std::string_view name_;
  std::string text_;
};

std::string label_value(std::string_view text) {
  std::string escaped = "\"";
  for (const char letter : text) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped + '"';
}

double in_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

void expose_traffic(Exposition& out, const node::Readings& read) {
  const node::Traffic& traffic = read.traffic;
  out.counter("weir_published_messages_total", read.published,
              "Messages stored by the streams and queues that this node leads.");
  out.counter("weir_writes_total", traffic.writes,
              "Batches and commands acknowledged, without replays.");
  out.counter("weir_written_bytes_total", traffic.written_bytes, "The size of those writes.");
  out.counter("weir_requests_total", traffic.requests, "Requests of clients.");
  out.counter("weir_request_bytes_total", traffic.request_bytes, "The size of those requests.");
  out.counter("weir_response_bytes_total", traffic.response_bytes, "The size of their responses.");
  out.counter("weir_redirects_total", traffic.redirects,
              "Requests for a partition that another node leads, or that is moving.");
  out.begin("weir_refusals_total", "counter", "Requests answered with an error.");
  // These counters are exposed from the start, so that the first refusal of each kind shows as an
  // increase.
  std::map<ErrorCode, std::uint64_t> refusals = traffic.refusals;
  for (const ErrorCode code : {ErrorCode::overloaded, ErrorCode::unavailable, ErrorCode::denied}) {
    refusals.try_emplace(code);
  }
  for (const auto& [code, count] : refusals) {
    out.sample(fmt::format("{{code={}}}", label_value(to_string(code))), count);
  }
}

void expose_clients(Exposition& out, const node::Readings& read, const node::Limits& limits) {
  out.gauge("weir_connections", read.clients, "Connections of clients.");
  out.gauge("weir_max_connections", limits.max_connections, "The limit of those.");
  out.begin("weir_dropped_connections_total", "counter", "Connections given up at a limit.");
  out.sample(R"({limit="connections"})", read.traffic.turned_away);
  out.sample(R"({limit="memory"})", read.traffic.shed);
  out.counter("weir_refused_peers_total", read.traffic.refused_peers,
              "Connections of nodes that have not been admitted, or have been removed.");
  out.gauge("weir_buffered_bytes", read.footprint.client_bytes,
            "Requests, partial frames and unsent replies of all clients.");
  out.gauge("weir_max_buffered_bytes", limits.max_total_buffered_bytes, "The limit of those.");
  out.gauge("weir_subscriptions", read.footprint.subscriptions, "Subscriptions on this node.");
  out.gauge("weir_subscription_bytes", read.footprint.subscription_bytes,
            "Messages that wait for their subscribers.");
}

void expose_replicas(Exposition& out, const node::Readings& read) {
  out.gauge("weir_replicas", read.replicas, "Replicas on this node, the catalog's included.");
  out.gauge("weir_leaders", read.leaders, "Those that lead.");
  out.gauge("weir_outbox_bytes", read.outbox_bytes,
            "What they have yet to copy to other partitions.");
  out.gauge("weir_lagging_replicas", read.behind,
            "Replicas that lack a leader or are catching up.");
  out.gauge("weir_damaged_replicas", read.damaged, "Those with a file that awaits repair.");
  out.gauge("weir_lost_replicas", read.lost, "Those that it cannot use, and that await a copy.");
  out.gauge("weir_underreplicated_partitions", read.underreplicated,
            "Partitions of the cluster with a replica that is down or missing.");
  out.gauge(
      "weir_partitions_due_to_grow", read.due_to_grow,
      "Partitions with fewer replicas than the cluster has room for, while all nodes are up.");
  out.gauge("weir_follower_lag_entries", read.lag,
            "The most log entries that a follower of this node lacks.");
  out.counter("weir_elections_won_total", read.elections_won, "Terms that this node has led.");
  out.counter("weir_sideloaded_bytes_total", read.bytes_sideloaded,
              "Bytes of messages that went straight to their segments, and not to the log.");
  out.counter("weir_sideloaded_withdrawn_bytes_total", read.bytes_withdrawn,
              "Sideloaded bytes that had to be logged after all.");
  out.gauge("weir_catalog_leader", read.leads_catalog ? 1 : 0, "1 if this node leads the catalog.");
  out.gauge("weir_handoffs", read.handoffs, "Handoffs under way in the cluster.");
  out.begin("weir_peer_protocol_version", "gauge", "Of the link to another node; 0 if it is down.");
  for (const auto& [node, version] : read.links) {
    out.sample(fmt::format(R"({{peer="{}"}})", node), version);
  }
}

void expose_queues(Exposition& out, std::vector<node::QueueReading> queues, const Sight& sees) {
  const auto depth = [](const node::QueueReading& queue) {
    return queue.counts.ready + queue.counts.leased + queue.counts.delayed + queue.counts.parked;
  };
  std::uint64_t total = 0;
  for (const node::QueueReading& queue : queues) total += depth(queue);
  out.gauge("weir_queued_messages", total, "Messages in all the queues that this node leads.");
  std::erase_if(queues, [&sees](const auto& queue) { return !sees(queue.namespace_name); });
  std::ranges::sort(queues, [&depth](const auto& a, const auto& b) {
    return std::forward_as_tuple(depth(b), a.namespace_name, a.name) <
           std::forward_as_tuple(depth(a), b.namespace_name, b.name);
  });
  queues.resize(std::min(queues.size(), kMaxQueuesShown));
  out.begin("weir_queue_messages", "gauge", "Messages in the deepest of those queues.");
  for (const auto& [namespace_name, name, counts] : queues) {
    for (const auto& [state, count] : {std::pair{"ready", counts.ready},
                                       {"leased", counts.leased},
                                       {"delayed", counts.delayed},
                                       {"parked", counts.parked}}) {
      out.sample(fmt::format(R"({{namespace={},queue={},state="{}"}})", label_value(namespace_name),
                             label_value(name), state),
                 count);
    }
  }
}

void expose_applications(Exposition& out, const node::Readings& read, const Sight& sees) {
  constexpr std::size_t kMaxConsumersShown = 1000;
  std::map<std::string, std::uint64_t> sums;
  for (const auto& [namespace_name, stream, lag] : read.consumers) {
    if (!sees(namespace_name)) continue;
    sums[fmt::format("{{namespace={},stream={},consumer={}}}", label_value(namespace_name),
                     label_value(stream), label_value(lag.consumer))] += lag.messages;
  }
  std::vector<std::pair<std::string, std::uint64_t>> lags(sums.begin(), sums.end());
  std::ranges::stable_sort(lags, std::greater(), [](const auto& each) { return each.second; });
  lags.resize(std::min(lags.size(), kMaxConsumersShown));
  out.begin("weir_consumer_lag_messages", "gauge",
            "What the slowest consumers have yet to pass, in the partitions that this node leads.");
  for (const auto& [labels, lag] : lags) out.sample(labels, lag);

  const auto sample_each = [&](const auto& value_of) {
    for (const auto& [name, reading] : read.namespaces) {
      if (const std::optional<std::uint64_t> value = value_of(reading); value && sees(name))
        out.sample(fmt::format("{{namespace={}}}", label_value(name)), *value);
    }
  };
  const auto of_timers = [](std::uint64_t partition::TimerCounts::* count) {
    return [count](const node::NamespaceReading& reading) {
      return reading.timers ? std::optional(*reading.timers.*count) : std::nullopt;
    };
  };
  out.begin("weir_handler_failures_total", "counter",
            "Failures that a namespace's $error has ever stored.");
  sample_each([](const node::NamespaceReading& reading) { return reading.handler_failures; });
  out.begin("weir_timers", "gauge", "A namespace's pending timers.");
  sample_each(of_timers(&partition::TimerCounts::pending));
  out.begin("weir_timers_undelivered", "gauge", "Fired, and not yet stored by every destination.");
  sample_each(of_timers(&partition::TimerCounts::undelivered));
  out.begin("weir_timers_fired_total", "counter", "How often its timers have ever fired.");
  sample_each(of_timers(&partition::TimerCounts::fired));
}

void expose_programs(Exposition& out, const ProgramWatch& programs) {
  out.begin("weir_program_overruns_total", "counter",
            "Calls of a program that overran the time limit.");
  for (const ProgramWatch::Watched& each : programs.watched()) {
    out.sample(fmt::format(R"({{program={},version="{}"}})", label_value(each.program.name),
                           each.program.version),
               each.overruns.load());
  }
}

using FrontEndList = std::vector<const frontends::FrontEnd*>;

void expose_front_ends(Exposition& out, const FrontEndList& front_ends, const Sight& sees) {
  for (const frontends::FrontEnd* front_end : front_ends) {
    std::string_view begun;
    for (const auto& [name, help, value, labels] : front_end->readings()) {
      if (name != begun) out.begin(name, name.ends_with("_total") ? "counter" : "gauge", help);
      begun = name;
      std::string all;
      bool seen = true;
      for (const auto& [label, text] : labels) {
        all += fmt::format("{}{}={}", all.empty() ? '{' : ',', label, label_value(text));
        seen = seen && (label != "namespace" || sees(text));
      }
      if (seen) out.sample(all.empty() ? all : all + '}', value);
    }
  }
}

void expose_session_stores(Exposition& out, std::vector<node::SessionStoreReading> stores,
                           const Sight& sees) {
  using Counts = wire::SessionCounts;
  Counts all;
  for (const node::SessionStoreReading& store : stores) {
    all.sessions += store.counts.sessions;
    all.backlog += store.counts.backlog;
  }
  out.gauge("weir_mqtt_all_sessions", all.sessions,
            "Sessions in all the session stores that this node leads.");
  out.gauge("weir_mqtt_all_backlog_messages", all.backlog, "Messages in their backlogs.");

  std::erase_if(stores, [&sees](const auto& store) { return !sees(store.namespace_name); });
  std::ranges::sort(stores, [](const auto& a, const auto& b) {
    return std::tie(b.counts.sessions, a.namespace_name) <
           std::tie(a.counts.sessions, b.namespace_name);
  });
  stores.resize(std::min(stores.size(), kMaxSessionStoresShown));
  const auto sample_each = [&](std::uint64_t Counts::* count, std::string_view labels = "") {
    for (const auto& [namespace_name, counts] : stores) {
      out.sample(fmt::format("{{namespace={}{}}}", label_value(namespace_name), labels),
                 counts.*count);
    }
  };
  out.begin("weir_mqtt_sessions", "gauge", "A namespace's sessions.");
  sample_each(&Counts::sessions);
  out.begin("weir_mqtt_connected_sessions", "gauge", "Those whose clients are connected.");
  sample_each(&Counts::connected);
  out.begin("weir_mqtt_backlog_messages", "gauge",
            "Messages in the backlogs of sessions and of shared subscriptions.");
  sample_each(&Counts::backlog);
  out.begin("weir_mqtt_retained_messages", "gauge", "Topics with a retained message.");
  sample_each(&Counts::retained);
  out.begin("weir_mqtt_dropped_messages_total", "counter",
            "Messages that a session store has ever dropped.");
  sample_each(&Counts::dropped_at_limit, R"(,reason="limit")");
  sample_each(&Counts::dropped_qos0, R"(,reason="qos0")");
  sample_each(&Counts::dropped_expired, R"(,reason="expired")");
  sample_each(&Counts::dropped_with_session, R"(,reason="session_ended")");
  out.begin("weir_mqtt_expired_sessions_total", "counter",
            "Sessions that the namespace's session expiry has ever ended.");
  sample_each(&Counts::sessions_expired);
}

void expose_disk(Exposition& out, const node::Readings& read, const DiskReadings& disk) {
  out.begin("weir_log_sync_seconds", "histogram", "Writing and syncing one batch of the log.");
  std::uint64_t count = 0;
  for (std::size_t bucket = 0; bucket < DiskReadings::kSyncBounds.size(); ++bucket) {
    const double bound = in_seconds(Duration(DiskReadings::kSyncBounds.at(bucket)));
    out.sample(fmt::format(R"(_bucket{{le="{}"}})", bound), count += disk.syncs.at(bucket));
  }
  out.sample(R"(_bucket{le="+Inf"})", count += disk.syncs.back());
  out.sample("_sum", in_seconds(disk.sync_time));
  out.sample("_count", count);
  out.counter("weir_disk_written_bytes_total", disk.written_bytes, "Written to all files.");
  out.gauge("weir_stored_bytes", read.footprint.file_bytes,
            "The replicas' segments, indexes and tables.");
  if (disk.free_bytes) out.gauge("weir_disk_free_bytes", *disk.free_bytes, "On the data's disk.");
  out.gauge("weir_disk_full", read.disk_full ? 1 : 0, "1 while that is below the reserve.");
}

void expose_tables(Exposition& out, const node::TableReading& tables, const node::Tuning& tuning) {
  out.gauge("weir_table_cache_bytes", tables.cache_bytes, "Pages of tables that are in memory.");
  out.gauge("weir_max_table_cache_bytes", tuning.table_cache_bytes, "The limit of those.");
  out.gauge("weir_table_unflushed_bytes", tables.unflushed_bytes, "Rows in memtables.");
  out.counter("weir_table_read_pages_total", tables.pages_read,
              "Pages that look-ups have read from the disk.");
  out.counter("weir_table_flushed_bytes_total", tables.bytes_flushed,
              "Written to tables' files from memtables.");
  out.counter("weir_table_merged_bytes_total", tables.bytes_merged,
              "Written to tables' files by merges.");
}

/// Uses the metric names of Prometheus's own libraries. Leaves out what cannot be read.
void expose_process(Exposition& out) {
  if (rusage usage{}; ::getrusage(RUSAGE_SELF, &usage) == 0) {
    const Duration used = std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                          Duration(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
    out.counter("process_cpu_seconds_total", in_seconds(used), "User and system time.");
  }
  if (std::uint64_t size = 0, resident = 0; std::ifstream("/proc/self/statm") >> size >> resident) {
    out.gauge("process_resident_memory_bytes", resident * ::sysconf(_SC_PAGESIZE),
              "Resident memory.");
  }
  std::error_code error;
  std::uint64_t open = 0;
  for (std::filesystem::directory_iterator each("/proc/self/fd", error), end; !error && each != end;
       each.increment(error)) {
    ++open;
  }
  if (!error) out.gauge("process_open_fds", open, "Open file descriptors.");
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    out.gauge("process_max_fds", files.rlim_cur, "The limit of those.");
  }
}

std::string metrics_of(const node::Node& node, const node::NodeConfig& config,
                       const DiskReadings& disk, const ProgramWatch& programs,
                       const real::Loop& loop, const FrontEndList& front_ends, const Sight& sees) {
  node::Readings read = node.readings();
  Exposition out;
  out.begin("weir_node_info", "gauge", "Always 1.");
  out.sample(fmt::format(R"({{node="{}",version="{}"}})", config.id, WEIR_VERSION), 1);
  out.gauge("weir_ready", node.readiness() ? 1 : 0, "1 if /health/ready succeeds.");
  expose_traffic(out, read);
  expose_clients(out, read, config.limits);
  expose_replicas(out, read);
  expose_queues(out, std::move(read.queues), sees);
  expose_applications(out, read, sees);
  expose_programs(out, programs);
  expose_front_ends(out, front_ends, sees);
  expose_session_stores(out, std::move(read.session_stores), sees);
  expose_disk(out, read, disk);
  expose_tables(out, read.tables, config.tuning);
  out.begin("weir_longest_turn_seconds", "gauge",
            "Processor time of the longest turn of the loop.");
  out.sample("", in_seconds(loop.longest_turn()));
  expose_process(out);
  return out.take();
}

}  // namespace

Monitor::Monitor(Environment environment, node::Node& node, const node::NodeConfig& config,
                 const DiskReadings& disk, const ProgramWatch& programs, const real::Loop& loop)
    : node_(node),
      config_(config),
      disk_(disk),
      programs_(programs),
      loop_(loop),
      gateway_(environment, node, /*admit_anonymous=*/true),
      // A page of metrics may be large, and is never shed.
      service_(environment,
               {.limits = {.max_connections = kMaxConnections,
                           .spare_connections = 0,
                           .max_total_buffered_bytes = std::numeric_limits<std::size_t>::max()},
                .brief = true},
               *this) {}

Result<std::string> Monitor::listen(const std::string& address, http::OriginPolicy sites) {
  sites_ = std::move(sites);
  return service_.listen(address);
}

std::optional<http::Refusal> Monitor::screen(const http::Request& request) {
  if (request.method != "GET" && request.method != "HEAD")
    return http::Refusal{405, "only GET and HEAD are served"};
  return http::judge_origin(request, sites_);
}

http::Response Monitor::explain(const http::Refusal& refusal, const http::Request* /*request*/) {
  return {.status = refusal.status,
          .body = refusal.why + '\n',
          .fields = refusal.status == 401 ? "WWW-Authenticate: Basic realm=\"weir\"\r\n"
                                          : "Allow: GET, HEAD\r\n"};
}

bool Monitor::has_users() const { return gateway_.has_users(); }

void Monitor::serve(http::Request request, const http::Exchange& exchange) {
  const auto login = http::login_of(request);
  if (!login) return exchange.respond(explain(login.error(), &request));
  if (!*login || !has_users()) return exchange.respond(page(request.path(), nullptr));
  const auto log_in = [this, path = std::string(request.path()), user = (*login)->user,
                       exchange](const std::string& secret) {
    if (!has_users()) return exchange.respond(page(path, nullptr));
    const Result<const User*> known =
        node_.broker()->access().identify({.login = node::UserLogin{user, secret}});
    exchange.respond(known ? page(path, *known) : explain({401, known.error().message}, nullptr));
  };
  gateway_.stretch((*login)->user, (*login)->password, exchange.wanted(), log_in);
}

http::Response Monitor::page(std::string_view path, const User* user) const {
  const Sight sees = [this, user](std::string_view namespace_name) {
    return !has_users() || (user != nullptr && node::sees_names(*user, namespace_name));
  };
  if (path == "/metrics") {
    return {200, metrics_of(node_, config_, disk_, programs_, loop_, front_ends_, sees),
            "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (path == "/health") return {200, "alive\n"};
  if (path != "/health/ready") return {404, "there are /metrics, /health and /health/ready\n"};
  const Result<void> ready = node_.readiness();
  if (ready) return {200, "ready\n"};
  // The reason may name a destination.
  if (sees(wire::kAllNamespaces)) return {503, ready.error().message + '\n'};
  return {503, "not ready; a user with a right in all namespaces is told why\n"};
}

}  // namespace weir::server
