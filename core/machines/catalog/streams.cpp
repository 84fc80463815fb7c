#include "core/machines/catalog/streams.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/routing/topics.h"

namespace weir::catalog {
namespace {

constexpr std::uint32_t kDefaultReplicas = 3;
constexpr std::uint64_t kMaxPartitions = 1024;
constexpr std::uint64_t kMaxBindings = 1024;
constexpr std::uint64_t kMaxReceiptCapacity = 1'000'000;
constexpr std::uint64_t kMinSegmentBytes = 256;
constexpr std::uint64_t kMaxSegmentBytes = std::uint64_t{1} << 30U;
constexpr std::chrono::milliseconds kMinReceiptWindow(100);
constexpr std::chrono::milliseconds kMaxReceiptWindow = std::chrono::hours(24 * 365);
/// Over the whole cluster. They bound the catalog, which travels in one message.
constexpr std::size_t kMaxClusterPartitions = 16'384;
constexpr std::size_t kMaxClusterBindingBytes = std::size_t{16} << 20U;

Result<void> check_range(std::string_view what, std::uint64_t value, std::uint64_t least,
                         std::uint64_t most) {
  if (value >= least && value <= most) return {};
  return fail(ErrorCode::invalid_argument,
              fmt::format("{} must be from {} to {}, not {}", what, least, most, value));
}

Result<void> check_options(const wire::CreateStream& command, std::size_t nodes) {
  const StreamOptions& options = command.options;
  for (const Result<void>& check :
       {routing::check_name("namespace", command.namespace_name),
        routing::check_name("stream's name", options.name),
        check_range("the number of bindings", options.bindings.size(), 1, kMaxBindings),
        check_range("the number of partitions", options.partitions, 1, kMaxPartitions),
        check_range("the receipt capacity", options.receipt_capacity, 1, kMaxReceiptCapacity),
        check_range("the segment size in bytes", options.segment_bytes, kMinSegmentBytes,
                    kMaxSegmentBytes)}) {
    if (!check) return check;
  }
  if (options.receipt_window < kMinReceiptWindow || options.receipt_window > kMaxReceiptWindow) {
    return fail(ErrorCode::invalid_argument, "the receipt window must be from 100 ms to a year");
  }
  if (options.replicas > nodes) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("{} replicas need as many nodes, and the cluster has {}",
                            options.replicas, nodes));
  }
  for (const std::string& filter : options.bindings) {
    if (Result<void> valid = routing::check_filter(filter); !valid) return valid;
  }
  return {};
}

Result<void> check_room(const Catalog& catalog, const StreamOptions& added) {
  std::size_t partitions = 0;
  std::size_t binding_bytes = 0;
  const auto count = [&](const StreamOptions& options) {
    partitions += options.partitions;
    for (const std::string& filter : options.bindings) binding_bytes += filter.size() + 8;
  };
  count(added);
  for (const auto& [name, stream] : catalog.streams) count(stream.options);
  if (partitions > kMaxClusterPartitions) {
    return fail(ErrorCode::too_large, fmt::format("the cluster would be over its limit of {} "
                                                  "partitions",
                                                  kMaxClusterPartitions));
  }
  if (binding_bytes > kMaxClusterBindingBytes) {
    return fail(ErrorCode::too_large, fmt::format("the cluster's bindings would be over their "
                                                  "limit of {} bytes",
                                                  kMaxClusterBindingBytes));
  }
  return {};
}

/// Counts each node's replicas and intended leaderships.
class Load {
 public:
  explicit Load(const Catalog& catalog) : nodes_(catalog.nodes) {
    for (const auto& [name, stream] : catalog.streams) {
      for (const Partition& partition : stream.partitions) add(partition.owner.members);
    }
  }

  std::vector<Member> place(std::size_t replicas) {
    std::vector<Member> members = nodes_;
    const auto by = [](std::map<NodeId, std::size_t>& counts) {
      return [&counts](Member each) { return std::pair(counts[each.node], each.node); };
    };
    std::ranges::sort(members, {}, by(replicas_));
    members.resize(replicas);
    std::ranges::sort(members, {}, by(leaders_));
    add(members);
    return members;
  }

 private:
  void add(const std::vector<Member>& members) {
    ++leaders_[members.front().node];
    for (const Member& member : members) ++replicas_[member.node];
  }

  std::vector<Member> nodes_;
  std::map<NodeId, std::size_t> replicas_;
  std::map<NodeId, std::size_t> leaders_;
};

}  // namespace

Result<void> create_stream(Catalog& catalog, const wire::CreateStream& command) {
  if (Result<void> valid = check_options(command, catalog.nodes.size()); !valid) return valid;
  const wire::StreamName name{command.namespace_name, command.options.name};
  if (catalog.streams.contains(name)) {
    return fail(ErrorCode::already_exists,
                fmt::format("the stream '{}' already exists in the namespace '{}'", name.name,
                            name.namespace_name));
  }
  if (Result<void> room = check_room(catalog, command.options); !room) return room;

  Stream stream{command.options, catalog.version + 1, {}};
  if (stream.options.replicas == 0) {
    stream.options.replicas =
        std::min(kDefaultReplicas, static_cast<std::uint32_t>(catalog.nodes.size()));
  }
  Load load(catalog);
  for (std::uint32_t i = 0; i < stream.options.partitions; ++i, ++catalog.next_group) {
    stream.partitions.push_back({PartitionId(catalog.next_group.value),
                                 Epoch(1),
                                 {catalog.next_group, load.place(stream.options.replicas)}});
  }
  catalog.bindings = stream.created;
  catalog.streams.emplace(name, std::move(stream));
  return {};
}

}  // namespace weir::catalog
