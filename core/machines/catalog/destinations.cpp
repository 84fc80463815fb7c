#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/machines/catalog/changes.h"
#include "core/machines/catalog/placement.h"
#include "core/routing/topics.h"

namespace weir::catalog {
namespace {

constexpr std::uint32_t kDefaultReplicas = 3;
constexpr std::uint64_t kMaxPartitions = 1024;
constexpr std::size_t kMaxRevisions = 256;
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

Result<void> check_options(const std::string& namespace_name, const StreamOptions& options) {
  for (const Result<void>& check :
       {routing::check_name("namespace", namespace_name), routing::check_name("name", options.name),
        check_range("the number of partitions", options.partitions, 1, kMaxPartitions),
        check_range("the receipt capacity", options.receipt_capacity, 1, kMaxReceiptCapacity),
        check_range("the segment size in bytes", options.segment_bytes, kMinSegmentBytes,
                    kMaxSegmentBytes)}) {
    if (!check) return check;
  }
  if (options.receipt_window < kMinReceiptWindow || options.receipt_window > kMaxReceiptWindow) {
    return fail(ErrorCode::invalid_argument, "the receipt window must be from 100 ms to a year");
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
  for (const auto& [name, destination] : catalog.destinations) count(destination.options);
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

Result<void> add(Catalog& catalog, const std::string& namespace_name, Destination destination) {
  StreamOptions& options = destination.options;
  if (Result<void> valid = check_options(namespace_name, options); !valid) return valid;
  const wire::DestinationName name{namespace_name, options.name};
  if (const auto taken = catalog.destinations.find(name); taken != catalog.destinations.end()) {
    return fail(ErrorCode::already_exists,
                fmt::format("the {} '{}' already exists in the namespace '{}'",
                            to_string(taken->second.kind()), name.name, name.namespace_name));
  }
  if (Result<void> room = check_room(catalog, options); !room) return room;

  const auto hosts = [&catalog](const Destination* of) {
    return static_cast<std::uint32_t>(std::ranges::count_if(
        catalog.nodes, [of](const auto& node) { return node.second.can_host(of); }));
  };
  if (options.replicas == 0) options.replicas = std::min(kDefaultReplicas, hosts(nullptr));
  if (options.replicas > hosts(nullptr)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("{} replicas need as many active nodes, and the cluster has {}",
                            options.replicas, hosts(nullptr)));
  }
  if (options.replicas > hosts(&destination)) {
    for (const auto& [id, node] : catalog.nodes) {
      if (node.can_host(nullptr) && !node.can_host(&destination)) {
        return require_host(node, destination);
      }
    }
  }
  Placer placer(catalog, [](NodeId) { return true; });
  for (std::uint32_t i = 0; i < options.partitions; ++i, ++catalog.next_group) {
    destination.partitions.push_back(
        {PartitionId(catalog.next_group.value),
         Epoch(1),
         {catalog.next_group, placer.place(destination, options.replicas)}});
  }
  destination.created = catalog.bindings = catalog.version + 1;
  catalog.destinations.emplace(name, std::move(destination));
  return {};
}

Result<void> require_program(const Node& node, const Fingerprint& program) {
  if (node.runs(program)) return {};
  std::string held;
  for (const Fingerprint& other : node.profile.programs) {
    if (other.name == program.name) held += (held.empty() ? "" : " and ") + to_string(other);
  }
  return fail(ErrorCode::incompatible,
              fmt::format("node {} does not run {}; it has {}", node.profile.member.node,
                          to_string(program), held.empty() ? "no program of that name" : held));
}

Result<void> require_succession(const Node& node, const Fingerprint& earlier,
                                const Fingerprint& later) {
  const Result<void> both =
      require_program(node, later).and_then([&] { return require_program(node, earlier); });
  if (!both) return fail(both.error());
  const auto place = [&programs = node.profile.programs](const Fingerprint& program) {
    return static_cast<std::uint32_t>(std::ranges::find(programs, program) - programs.begin());
  };
  if (earlier.scope == later.scope &&
      std::ranges::count(node.profile.successions, std::pair(place(earlier), place(later))) > 0) {
    return {};
  }
  return fail(ErrorCode::incompatible,
              fmt::format("{} cannot take over from {}; it needs the same scope, and a migration",
                          to_string(later), to_string(earlier)));
}

/// Of the programs with this name, and this version unless it is zero: the newest of those that
/// `wanted` active nodes run, else the one that most do.
Result<Fingerprint> find_program(const Catalog& catalog, const std::string& name,
                                 std::uint32_t version, std::size_t wanted) {
  std::optional<Fingerprint> best;
  std::pair<std::size_t, std::uint32_t> best_rank;
  for (const auto& [id, node] : catalog.nodes) {
    for (const Fingerprint& program : node.profile.programs) {
      if (program.name != name || (version != 0 && program.version != version)) continue;
      const auto hosts = std::ranges::count_if(catalog.nodes, [&program](const auto& other) {
        return other.second.can_host(nullptr) && other.second.runs(program);
      });
      const std::pair rank(std::min(static_cast<std::size_t>(hosts), wanted), program.version);
      if (best && rank <= best_rank) continue;
      best = program;
      best_rank = rank;
    }
  }
  if (best) return *best;
  return fail(ErrorCode::not_found,
              version == 0
                  ? fmt::format("no node has the program '{}'", name)
                  : fmt::format("no node has version {} of the program '{}'", version, name));
}

Result<Destination*> find_destination(Catalog& catalog, wire::DestinationKind kind,
                                      const wire::DestinationName& name) {
  const auto found = catalog.destinations.find(name);
  if (found != catalog.destinations.end() && found->second.kind() == kind) return &found->second;
  return fail(routing::no_such_destination(kind, name.namespace_name, name.name));
}

Result<Fingerprint> next_version(const Catalog& catalog, const Destination& state,
                                 std::uint32_t version) {
  const wire::ProgramBinding& binding = state.programs.back();
  if (version <= binding.current.version) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the state '{}' runs version {}, and only moves to later ones",
                            state.options.name, binding.current.version));
  }
  if (binding.previous) {
    return fail(ErrorCode::conflict,
                fmt::format("clients of version {} still work; retire that version first",
                            binding.previous->version));
  }
  Result<Fingerprint> next = find_program(catalog, binding.current.name, version, wire::kMaxNodes);
  if (!next) return next;
  for (const auto& [group, assignment] : assignments(catalog)) {
    if (assignment.destination != &state) continue;
    for (const Member& member : assignment.placement->members) {
      const Result<void> able =
          require_succession(catalog.nodes.at(member.node), binding.current, *next);
      if (!able) return fail(able.error());
    }
  }
  return next;
}

}  // namespace

Result<void> require_host(const Node& node, const Destination& destination) {
  if (node.state != NodeState::active) {
    return fail(
        ErrorCode::invalid_argument,
        fmt::format("node {} {}", node.profile.member.node,
                    node.state == NodeState::joining ? "has not joined yet" : "is draining"));
  }
  if (destination.programs.empty()) return {};
  const wire::ProgramBinding& binding = destination.programs.back();
  return require_program(node, binding.current).and_then([&] {
    return binding.previous ? require_program(node, *binding.previous) : Result<void>();
  });
}

Result<void> change(Catalog& catalog, const wire::CreateStream& command) {
  return check_range("the number of bindings", command.options.bindings.size(), 1, kMaxBindings)
      .and_then([&] { return add(catalog, command.namespace_name, {command.options, {}, {}}); });
}

Result<void> change(Catalog& catalog, const wire::CreateState& command) {
  const StateOptions& state = command.options;
  const Result<Fingerprint> program =
      find_program(catalog, state.program, state.version,
                   state.replicas == 0 ? kDefaultReplicas : state.replicas);
  if (!program) return fail(program.error());
  const StreamOptions options{state.name,           {},
                              state.partitions,     state.replicas,
                              state.receipt_window, state.receipt_capacity};
  return add(catalog, command.namespace_name, {options, {}, {}, {{0, *program, std::nullopt}}});
}

Result<void> change(Catalog& catalog, const wire::DeleteDestination& command) {
  const wire::DestinationName name{command.namespace_name, command.name};
  return find_destination(catalog, command.kind, name).map([&](Destination*) {
    catalog.destinations.erase(name);
    catalog.bindings = catalog.version + 1;
  });
}

Result<void> change(Catalog& catalog, const wire::UpgradeState& command) {
  const Result<Destination*> state = find_destination(catalog, wire::DestinationKind::state,
                                                      {command.namespace_name, command.name});
  if (!state) return fail(state.error());
  std::vector<wire::ProgramBinding>& programs = (*state)->programs;
  const Fingerprint current = programs.back().current;
  if (!command.version) {
    if (programs.back().previous) programs.push_back({programs.size(), current, std::nullopt});
    return {};
  }
  if (*command.version == current.version) return {};
  if (programs.size() >= kMaxRevisions) {
    return fail(ErrorCode::too_large,
                fmt::format("a state can be upgraded at most {} times", kMaxRevisions / 2));
  }
  return next_version(catalog, **state, *command.version).map([&](const Fingerprint& next) {
    programs.push_back({programs.size(), next, current});
  });
}

}  // namespace weir::catalog
