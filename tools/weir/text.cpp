#include <fmt/core.h>

#include <algorithm>

#include "core/base/ids.h"
#include "tools/weir/format.h"
#include "tools/weir/units.h"

namespace weir::cli {
namespace {

using Row = std::vector<std::string>;

std::string table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text += row[i] + std::string(widths[i] + 2 - row[i].size(), ' ');
    }
    text += row.back() + '\n';
  }
  return text;
}

template <class T>
std::string cell(const T& value) {
  return fmt::format("{}", value);
}

template <class T>
std::string cell(const std::optional<T>& value) {
  return value ? cell(*value) : "-";
}

template <class T>
std::string joined(const std::vector<T>& values, std::string_view separator = ",") {
  std::string text;
  for (const T& value : values) {
    if (&value != values.data()) text += separator;
    text += cell(value);
  }
  return text;
}

std::string handoff_of(const PartitionInfo& partition) {
  if (!partition.handoff) return "-";
  return fmt::format("{} to {}", to_string(partition.handoff->phase),
                     joined(partition.handoff->to));
}

std::string lost_of(const PartitionInfo& partition) {
  return partition.lost.empty() ? "-" : joined(partition.lost);
}

std::string partition_table(const std::vector<PartitionInfo>& partitions) {
  std::vector<Row> rows{{"PARTITION", "EPOCH", "REPLICAS", "HANDOFF"}};
  for (const PartitionInfo& partition : partitions) {
    rows.push_back({cell(partition.index), cell(partition.epoch), joined(partition.replicas),
                    handoff_of(partition)});
  }
  return table(rows);
}

class TextFormat final : public Format {
 public:
  [[nodiscard]] std::string status(const ClusterStatus& status) const override {
    std::string text = fmt::format(
        "cluster {:016x}, {}\ncatalog on {}, leader {}, lost {}, handoff {}\n\n", status.cluster_id,
        status.settled ? "settled" : "not settled", joined(status.catalog.replicas),
        cell(status.catalog_leader), lost_of(status.catalog), handoff_of(status.catalog));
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

  [[nodiscard]] std::string stream(const StreamInfo& stream) const override {
    const StreamOptions& options = stream.options;
    return table({{"stream", options.name},
                  {"bindings", joined(options.bindings, " ")},
                  {"receipt window", format_duration(options.receipt_window)},
                  {"receipt capacity", cell(options.receipt_capacity)},
                  {"segment size", format_size(options.segment_bytes)}}) +
           '\n' + partition_table(stream.partitions);
  }

  [[nodiscard]] std::string streams(const std::vector<StreamInfo>& streams) const override {
    std::vector<Row> rows{{"NAME", "PARTITIONS", "REPLICAS", "BINDINGS"}};
    for (const StreamInfo& stream : streams) {
      rows.push_back({stream.options.name, cell(stream.partitions.size()),
                      cell(stream.options.replicas), joined(stream.options.bindings, " ")});
    }
    return table(rows);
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
    return stored.message.payload.value_or("") + '\n';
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
                  {"receipt window", format_duration(state.options.receipt_window)},
                  {"receipt capacity", cell(state.options.receipt_capacity)}}) +
           '\n' + partition_table(state.partitions);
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

  [[nodiscard]] std::string receipt(const Receipt& receipt) const override {
    return fmt::format("{} at partition {} sequence {} epoch {}{}: {}\n",
                       receipt.applied ? "applied" : "rejected", receipt.partition,
                       receipt.sequence, receipt.epoch, receipt.replayed ? " (replayed)" : "",
                       receipt.result);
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

  [[nodiscard]] std::string verdict(const broker::Verdict& verdict) const override {
    std::string text;
    for (const Error& problem : verdict.problems) text += problem.message + '\n';
    return text + fmt::format("node {}: {} replicas, {} files, {} bytes: {}\n", verdict.node,
                              verdict.replicas, verdict.files, verdict.bytes,
                              verdict.problems.empty() ? "sound" : "damaged");
  }
};

}  // namespace

const Format& text_format() {
  static const TextFormat format;
  return format;
}

std::string_view to_string(HandoffPhase phase) {
  switch (phase) {
    case HandoffPhase::moving:
      return "moving";
    case HandoffPhase::committed:
      return "committed";
    case HandoffPhase::aborted:
      return "aborted";
  }
  return "unknown";
}

std::string_view to_string(NodeState state) {
  switch (state) {
    case NodeState::active:
      return "active";
    case NodeState::joining:
      return "joining";
    case NodeState::draining:
      return "draining";
    case NodeState::leaving:
      return "leaving";
  }
  return "unknown";
}

std::string_view to_string(Right right) {
  switch (right) {
    case Right::publish:
      return "publish";
    case Right::consume:
      return "consume";
    case Right::admin:
      return "admin";
  }
  return "unknown";
}

}  // namespace weir::cli
