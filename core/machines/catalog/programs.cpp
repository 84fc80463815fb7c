// Which programs states run, and which nodes can host them.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/machines/catalog/changes.h"

namespace weir::catalog {
namespace {

constexpr std::size_t kMaxRevisions = 256;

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
