#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <iterator>

#include "cli/output/cells.h"
#include "cli/output/format.h"
#include "core/base/ids.h"
#include "core/base/times.h"
#include "core/wire/tracking.h"
#include "server/terminal/console.h"

namespace weir::cli {

namespace {

std::string handoff_of(const PartitionInfo& partition) {
  if (!partition.handoff) return "-";
  return fmt::format("{} to {}", to_string(partition.handoff->phase),
                     joined(partition.handoff->to));
}

std::string lost_of(const PartitionInfo& partition) {
  return partition.lost.empty() ? "-" : joined(partition.lost);
}

std::vector<Row> partition_rows(const std::vector<PartitionInfo>& partitions) {
  std::vector<Row> rows{{"PARTITION", "EPOCH", "REPLICAS", "HANDOFF"}};
  for (const PartitionInfo& partition : partitions) {
    rows.push_back({cell(partition.index), cell(partition.epoch), joined(partition.replicas),
                    handoff_of(partition)});
  }
  return rows;
}

std::string bindings_of(const std::vector<std::string>& bindings) {
  return bindings.empty() ? "-" : joined(bindings, " ");
}

std::string count_of(const QueueReport& queue, std::uint64_t QueueCounts::* count) {
  return queue.counts ? cell((*queue.counts).*count) : "-";
}

std::string claims_of(const ConsumerInfo& consumer) {
  std::vector<std::string> claims;
  for (const Claim& claim : consumer.claims) {
    claims.push_back(claim.first == claim.end
                         ? "standby"
                         : fmt::format("{}-{}@{}", claim.first, claim.end - 1, claim.epoch));
  }
  return claims.empty() ? "-" : joined(claims, " ");
}

/// Without a log's `$`, which a shell would take for a variable's.
std::string place_cell(std::string_view place) {
  const bool of_log = std::ranges::any_of(wire::kLogNames, [place](std::string_view log) {
    return place.substr(0, place.find_first_of("/:")) == log;
  });
  return escaped(place.substr(of_log ? 1 : 0));
}

/// Its type, if it has one, and its payload.
std::string summary_of(const Message& message) {
  const std::optional<std::string_view> type = header_of(message, kTypeHeader);
  return server::without_controls(type ? fmt::format("{} {}", *type, readable_payload(message))
                                       : readable_payload(message));
}

std::string owner_cell(const MqttSession& session) {
  return session.name.user.empty() ? "-" : escaped(session.name.user);
}

std::string away_cell(const MqttSession& session) {
  return session.node ? "-" : roughly(session.away_for);
}

std::string expiry_cell(const MqttSession& session) {
  if (session.expires_in) return roughly(*session.expires_in);
  return session.node ? "-" : "never";
}

/// The widths are fixed, since a listing is printed before its longest cells are known.
std::string session_line(const auto&... cells) {
  return fmt::format("{:23}  {:12}  {:4}  {:5}  {:7}  {:7}  {:7}  {}\n", cell(cells)...);
}

std::string text_of(const backup::Summary& summary) {
  return fmt::format("{} partitions, {} bytes, of the cluster {:016x}", summary.partitions,
                     summary.bytes, summary.cluster.value);
}

class TextFormat final : public Format {
 public:
  [[nodiscard]] std::string status(const ClusterStatus& status) const override {
    std::string text = fmt::format(
        "cluster {:016x}, {}\ncatalog on {}, leader {}, lost {}, handoff {}\n\n", status.cluster_id,
        status.settled ? "settled" : "not settled", joined(status.catalog.replicas),
        cell(status.catalog_leader), lost_of(status.catalog), handoff_of(status.catalog));
    for (const std::string& problem : status.problems) text += "problem: " + problem + '\n';
    for (const std::string& warning : status.warnings) text += "warning: " + warning + '\n';
    if (!status.problems.empty() || !status.warnings.empty()) text += '\n';
    std::vector<Row> nodes{{"NODE", "ADDRESS", "ZONE", "REPLICAS", "STATE", "HEALTH"}};
    for (const NodeStatus& node : status.nodes) {
      nodes.push_back({cell(node.id), node.address, node.zone.empty() ? "-" : node.zone,
                       cell(node.replicas), std::string(to_string(node.state)),
                       node.reachable ? "up" : "unreachable"});
    }
    text += table(nodes);
    if (status.partitions.empty()) return text;

    std::vector<Row> rows{
        {"NAME", "PARTITION", "EPOCH", "LEADER", "REPLICAS", "LAG", "LOST", "HANDOFF"}};
    for (const PartitionStatus& partition : status.partitions) {
      std::vector<NodeId> replicas;
      std::vector<std::optional<std::uint64_t>> lags;
      for (const ReplicaStatus& replica : partition.replicas) {
        replicas.push_back(replica.node);
        lags.push_back(replica.lag);
      }
      rows.push_back({partition.stream, cell(partition.info.index), cell(partition.info.epoch),
                      cell(partition.leader), joined(replicas), joined(lags),
                      lost_of(partition.info), handoff_of(partition.info)});
    }
    return text + '\n' + table(rows);
  }

  [[nodiscard]] std::string stream(const StreamReport& stream) const override {
    std::vector<Row> rows = partition_rows(stream.info.partitions);
    rows[0].insert(rows[0].end(), {"EARLIEST", "NEXT"});
    for (std::size_t i = 0; i < stream.info.partitions.size(); ++i) {
      const bool known = i < stream.ranges.size();
      rows[i + 1].push_back(known ? cell(stream.ranges[i].earliest) : "-");
      rows[i + 1].push_back(known ? cell(stream.ranges[i].next) : "-");
    }
    const StreamOptions& options = stream.info.options;
    return table({{"stream", options.name},
                  {"bindings", bindings_of(options.bindings)},
                  {"retention", limit_cell(options.retention, format_duration)},
                  {"max bytes", limit_cell(options.max_bytes, format_size)},
                  {"receipt window", limit_cell(options.receipt_window, format_duration)},
                  {"receipt capacity", limit_cell(options.receipt_capacity)},
                  {"segment size", format_size(options.segment_bytes)}}) +
           '\n' + table(rows);
  }

  [[nodiscard]] std::string streams(const std::vector<StreamInfo>& streams) const override {
    std::vector<Row> rows{{"NAME", "PARTITIONS", "REPLICAS", "BINDINGS"}};
    for (const StreamInfo& stream : streams) {
      rows.push_back({stream.options.name, cell(stream.partitions.size()),
                      cell(stream.options.replicas), bindings_of(stream.options.bindings)});
    }
    return table(rows);
  }

  [[nodiscard]] std::string queue(const QueueReport& queue) const override {
    const QueueOptions& options = queue.info.options;
    const std::string settings =
        table({{"queue", options.name},
               {"bindings", bindings_of(options.bindings)},
               {"ack timeout", format_duration(options.ack_timeout)},
               {"max deliveries", limit_cell(options.max_deliveries)},
               {"max messages", limit_cell(options.max_messages)},
               {"ordered", options.ordered ? "by key" : "no"},
               {"when full", cell(to_string(options.when_full))},
               {"receipt window", limit_cell(options.receipt_window, format_duration)},
               {"receipt capacity", limit_cell(options.receipt_capacity)}});
    std::vector<Row> counts(2);
    for (const auto& [name, count] : kQueueCounts) {
      std::ranges::transform(name, std::back_inserter(counts[0].emplace_back()), ::toupper);
      counts[1].push_back(count_of(queue, count));
    }
    return settings + '\n' + table(counts) + '\n' + table(partition_rows(queue.info.partitions));
  }

  [[nodiscard]] std::string queues(const std::vector<QueueReport>& queues) const override {
    std::vector<Row> rows{{"NAME", "READY", "LEASED", "DELAYED", "PARKED", "REPLICAS", "BINDINGS"}};
    for (const QueueReport& queue : queues) {
      const QueueOptions& options = queue.info.options;
      rows.push_back({options.name, count_of(queue, &QueueCounts::ready),
                      count_of(queue, &QueueCounts::leased), count_of(queue, &QueueCounts::delayed),
                      count_of(queue, &QueueCounts::parked), cell(options.replicas),
                      bindings_of(options.bindings)});
    }
    return table(rows);
  }

  [[nodiscard]] std::string updated(const std::string& name,
                                    const Spread& /*spread*/) const override {
    return fmt::format("updated {}\n", name);
  }

  [[nodiscard]] std::string consumer(const ConsumerReport& consumer) const override {
    std::vector<Row> rows{{"PARTITION", "GENERATION", "POSITION", "LAG", "CLAIMS"}};
    for (const ConsumerInfo& each : consumer.partitions) {
      rows.push_back({cell(each.partition), cell(each.generation),
                      cell(std::ranges::min(each.positions)), cell(each.lag), claims_of(each)});
    }
    return table(rows);
  }

  [[nodiscard]] std::string consumers(const std::vector<ConsumerReport>& consumers) const override {
    std::vector<Row> rows{{"STREAM", "NAME", "APPLICATION", "TRACKERS", "LAG"}};
    for (const ConsumerReport& consumer : consumers) {
      std::size_t trackers = 0;
      for (const ConsumerInfo& each : consumer.partitions) trackers += each.claims.size();
      const std::string& application = consumer.partitions.front().application;
      rows.push_back({consumer.stream, consumer.name, application.empty() ? "-" : application,
                      cell(trackers), cell(consumer.lag())});
    }
    return table(rows);
  }

  [[nodiscard]] std::string trimmed(const std::string& name, std::uint32_t partition,
                                    Offset earliest) const override {
    return fmt::format("{}/{} now begins at offset {}\n", name, partition, earliest.value);
  }

  [[nodiscard]] std::string purged(const std::string& name, std::uint64_t count) const override {
    return fmt::format("purged {} {} from {}\n", count, count == 1 ? "message" : "messages", name);
  }

  [[nodiscard]] std::string deleted(const std::string& name) const override {
    return fmt::format("deleted {}\n", name);
  }

  [[nodiscard]] std::string acknowledged(const Acknowledgement& acknowledgement,
                                         std::optional<std::uint64_t> /*line*/) const override {
    std::vector<std::string> places;
    for (const Copy& copy : acknowledgement.copies) {
      const auto& stored = std::get<Stored>(copy.outcome);
      places.push_back(fmt::format("{}/{} offset {} epoch {}{}", copy.destination, copy.partition,
                                   stored.offset, stored.epoch,
                                   stored.replayed ? " (replayed)" : ""));
    }
    return places.empty() ? "no destination\n" : joined(places, ", ") + '\n';
  }

  [[nodiscard]] std::string message(const StoredMessage& stored) const override {
    return live_message(stored.message);
  }

  [[nodiscard]] std::string delivery(const Delivery& delivery) const override {
    return live_message(delivery.message);
  }

  [[nodiscard]] std::string parked(const Delivery& letter) const override {
    return "parked: " + delivery(letter);
  }

  [[nodiscard]] std::string redriven(const std::string& name, std::uint64_t count) const override {
    return fmt::format("brought {} dead letter{} back to {}\n", count, count == 1 ? "" : "s", name);
  }

  [[nodiscard]] std::string timers(const std::vector<PendingTimer>& timers,
                                   bool first) const override {
    // The widths are fixed, since a page is printed before the longest cells are known.
    const auto line = [](const auto&... cells) {
      return fmt::format("{:24}  {:27}  {:32}  {:16}  {}\n", cells...);
    };
    std::string text = first ? line("ID", "DUE", "RECURS", "TOPIC", "MESSAGE") : "";
    for (const PendingTimer& timer : timers) {
      text += line(escaped(timer.id), format_time(timer.due),
                   timer.cron.empty() ? "-" : escaped(timer.cron + " " + timer.zone),
                   escaped(timer.message.topic), summary_of(timer.message));
    }
    return text;
  }

  [[nodiscard]] std::string timer_changed(const std::string& id, std::string_view outcome,
                                          std::optional<WallTime> due) const override {
    return fmt::format("{} {}{}\n", outcome, escaped(id), due ? " for " + format_time(*due) : "");
  }

  [[nodiscard]] std::string reply(const std::string& json) const override {
    return json.empty() ? "done\n" : server::without_controls(json) + '\n';
  }

  [[nodiscard]] std::string failures(const std::vector<FailureReport>& reports) const override {
    std::vector<Row> rows{
        {"ID", "TIME", "CONSUMER", "HANDLER", "MESSAGE", "TYPE", "RETRIED", "REASON"}};
    for (const FailureReport& report : reports) {
      const HandlerFailure& failure = report.failure;
      rows.push_back({place_cell(report.id), format_time(report.time), escaped(failure.consumer),
                      escaped(failure.handler), place_cell(report.subject()),
                      failure.payload_type.empty() ? "-" : escaped(failure.payload_type),
                      report.retried ? "yes" : "no", escaped(failure.reason)});
    }
    return table(rows);
  }

  [[nodiscard]] std::string retried(const std::string& failure, const std::string& retry,
                                    bool replayed) const override {
    return fmt::format("{} {} as {}\n", place_cell(failure),
                       replayed ? "was retried earlier," : "is being retried", place_cell(retry));
  }

  [[nodiscard]] std::string saga(const std::vector<SagaStep>& steps) const override {
    constexpr std::size_t kDeepestIndent = 20;
    std::vector<Row> rows{{"TIME", "ID", "MESSAGE"}};
    for (const auto& [id, depth, stored] : steps) {
      rows.push_back(
          {format_time(stored.timestamp), place_cell(id),
           std::string(2 * std::min(depth, kDeepestIndent), ' ') + summary_of(stored.message)});
    }
    return table(rows);
  }

  [[nodiscard]] std::string live_message(const Message& message) const override {
    return message.payload.value_or("") + '\n';
  }

  [[nodiscard]] std::string placement(const std::string& stream,
                                      const PartitionInfo& partition) const override {
    return fmt::format("{}/{} is on {} {} at epoch {}\n", stream, partition.index,
                       partition.replicas.size() == 1 ? "node" : "nodes",
                       joined(partition.replicas), partition.epoch);
  }

  [[nodiscard]] std::string state(const StateInfo& state) const override {
    return table({{"state", state.options.name},
                  {"program", to_string(state.fingerprint)},
                  {"previous", state.previous ? to_string(*state.previous) : "-"},
                  {"receipt window", limit_cell(state.options.receipt_window, format_duration)},
                  {"receipt capacity", limit_cell(state.options.receipt_capacity)}}) +
           '\n' + table(partition_rows(state.partitions));
  }

  [[nodiscard]] std::string states(const std::vector<StateInfo>& states) const override {
    std::vector<Row> rows{{"NAME", "PARTITIONS", "REPLICAS", "PROGRAM", "VERSION"}};
    for (const StateInfo& state : states) {
      rows.push_back({state.options.name, cell(state.partitions.size()),
                      cell(state.options.replicas), state.fingerprint.name,
                      cell(state.fingerprint.version)});
    }
    return table(rows);
  }

  [[nodiscard]] std::string key(const std::string& bytes) const override {
    return escaped(bytes) + '\n';
  }

  [[nodiscard]] std::string receipt(const Receipt& receipt) const override {
    return fmt::format("{} at partition {} sequence {} epoch {}{}: {}\n",
                       receipt.applied ? "applied" : "rejected", receipt.partition,
                       receipt.sequence, receipt.epoch, receipt.replayed ? " (replayed)" : "",
                       receipt.result);
  }

  [[nodiscard]] std::string mqtt_sessions(const std::vector<MqttSession>& sessions,
                                          bool first) const override {
    std::string text;
    if (first) {
      text = session_line("CLIENT", "USER", "NODE", "AWAY", "EXPIRES", "BACKLOG", "DROPPED",
                          "SUBSCRIPTIONS");
    }
    for (const MqttSession& each : sessions) {
      text += session_line(escaped(each.name.client), owner_cell(each), each.node, away_cell(each),
                           expiry_cell(each), each.backlog, each.dropped, each.subscription_count);
    }
    return text;
  }

  [[nodiscard]] std::string cursor(const std::string& from) const override {
    return fmt::format("\ngo on with --from {}\n", from);
  }

  [[nodiscard]] std::string mqtt_session(const MqttSession& session) const override {
    std::string text = table({{"client", escaped(session.name.client)},
                              {"user", owner_cell(session)},
                              {"node", cell(session.node)},
                              {"away", away_cell(session)},
                              {"expires", expiry_cell(session)},
                              {"backlog", cell(session.backlog)},
                              {"dropped", cell(session.dropped)},
                              {"will", escaped(session.will_topic.value_or("-"))}});
    if (session.subscriptions.empty()) return text;
    std::vector<Row> rows{{"FILTER", "QOS", "OPTIONS"}};
    for (const MqttSubscription& each : session.subscriptions) {
      std::vector<std::string> options;
      if (each.no_local) options.emplace_back("no-local");
      if (each.retain_as_published) options.emplace_back("retain-as-published");
      if (each.identifier) options.push_back(fmt::format("identifier={}", *each.identifier));
      rows.push_back(
          {escaped(each.filter), cell(each.qos), options.empty() ? "-" : joined(options)});
    }
    return text + '\n' + table(rows);
  }

  [[nodiscard]] std::string mqtt_session_changed(const MqttSessionName& name,
                                                 std::string_view outcome) const override {
    return fmt::format("{}{} is {}\n", escaped(name.client),
                       name.user.empty() ? "" : " of " + escaped(name.user), outcome);
  }

  [[nodiscard]] std::string retained(const RetainedMessage& kept) const override {
    return fmt::format("{}\t{}\n", escaped(kept.message.topic),
                       escaped(kept.message.payload.value_or("")));
  }

  [[nodiscard]] std::string retained_deleted(const std::string& topic) const override {
    return deleted(escaped(topic));
  }

  [[nodiscard]] std::string mqtt_store(const MqttLimits& limits,
                                       const MqttCounts& counts) const override {
    std::vector<Row> rows{{"max backlog", limit_cell(limits.max_backlog)},
                          {"session expiry", limit_cell(limits.session_expiry, format_duration)}};
    for (const auto& [name, count] : kMqttCounts) {
      rows.push_back({std::string(name), cell(counts.*count)});
      std::ranges::replace(rows.back().front(), '_', ' ');
    }
    return table(rows);
  }

  [[nodiscard]] std::string node_changed(NodeId node, std::string_view outcome) const override {
    return fmt::format("node {} is {}\n", node, outcome);
  }

  [[nodiscard]] std::string users(const std::vector<UserInfo>& users) const override {
    std::vector<Row> rows{{"NAME", "HOME", "PASSWORD", "RIGHTS"}};
    for (const UserInfo& info : users) {
      std::vector<std::string> grants;
      for (const Grant& grant : info.user.grants) {
        grants.push_back(
            fmt::format("{}:{}:{}", to_string(grant.right), grant.namespace_name, grant.filter));
      }
      rows.push_back({info.user.name, info.user.home, info.has_password ? "yes" : "no",
                      grants.empty() ? "-" : joined(grants, " ")});
    }
    return table(rows);
  }

  [[nodiscard]] std::string generated_password(const User& /*user*/,
                                               const std::string& password) const override {
    return password + '\n';
  }

  [[nodiscard]] std::string throughput(const traffic::Shape& shape,
                                       const traffic::Sample& sample) const override {
    using Milliseconds = std::chrono::duration<double, std::milli>;
    return fmt::format(
        "{} messages of {} bytes, {} x {} in flight: {:.0f} a second, {:.1f} MiB/s, p50 {:.2f} ms, "
        "p99 {:.2f} ms\n",
        shape.messages, shape.size, shape.clients, shape.in_flight, sample.per_second,
        sample.per_second * static_cast<double>(shape.size) / (1 << 20),
        Milliseconds(sample.p50).count(), Milliseconds(sample.p99).count());
  }

  [[nodiscard]] std::string salvaged(const node::Salvage& salvage) const override {
    std::string text;
    for (const std::string& damage : salvage.damage) text += damage + '\n';
    for (const std::string& name : salvage.kept)
      text += name + " goes on with what could be read\n";
    for (const std::string& name : salvage.emptied) text += name + " starts empty\n";
    for (const std::string& name : salvage.rebuilt) text += name + " is left to the other nodes\n";
    return text + fmt::format("node {}: {}\n", salvage.node,
                              salvage.damage.empty() ? "nothing to salvage" : "salvaged");
  }

  [[nodiscard]] std::string verdict(const node::Verdict& verdict) const override {
    std::string text;
    for (const Error& problem : verdict.problems) text += problem.message + '\n';
    // The damage has kept it from reading further.
    if (verdict.node == NodeId()) return text + "damaged\n";
    return text + fmt::format("node {}: {} replicas, {} files, {} bytes: {}\n", verdict.node,
                              verdict.replicas, verdict.files, verdict.bytes,
                              verdict.problems.empty() ? "sound" : "damaged");
  }

  [[nodiscard]] std::string backed_up(const backup::Summary& summary) const override {
    return fmt::format("backed up {}\n", text_of(summary));
  }

  [[nodiscard]] std::string restored(const backup::Restoration& restoration,
                                     bool written) const override {
    std::string text =
        fmt::format("{} {}\n", written ? "restored" : "can restore", text_of(restoration.summary));
    if (restoration.taken)
      text += "the backup was begun at " + format_time(*restoration.taken) + '\n';
    for (const std::string& partition : restoration.empty) text += partition + " starts empty\n";
    for (const std::string& partition : restoration.stale)
      text += partition + " may lack acknowledged writes\n";
    return text;
  }
};

}  // namespace

std::string readable_payload(const Message& message) {
  const std::string payload = message.payload.value_or("");
  const bool text = detail::is_json_text(payload) && payload.find('\0') == std::string::npos;
  return text ? payload : fmt::format("({} bytes)", payload.size());
}

const Format& text_format() {
  static const TextFormat format;
  return format;
}

}  // namespace weir::cli
