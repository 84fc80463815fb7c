#pragma once

// The words of plans and summaries. Each enumeration lists its names in the order of its values.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weir/faults.h"
#include "weir/queue.h"

namespace weir::sim {

template <class... Words>
constexpr auto words(Words... each) {
  return std::array{std::string_view(each)...};
}

constexpr auto names_of(FaultKind /*kind*/) {
  return words("crash", "power-cut", "pause", "client-crash", "client-pause", "partition", "delay",
               "reset", "half-open", "fragment", "slow-reader", "torn-write", "lost-rename",
               "sync-error", "clock-drift", "clock-jump", "handoff", "handoff-abort",
               "leader-transfer", "membership", "wipe", "bit-rot", "misdirected-write", "disk-full",
               "slow-disk", "straggler", "rebind", "service-delay", "service-failure", "lost-reply",
               "clean-stop", "flood", "truncated-file", "deleted-file", "unreadable-sector",
               "spoiled-write", "rollback", "changed-memory", "new-address");
}
/// Whether it changes synced bytes in the `files` of a node.
constexpr bool hits_files(FaultKind kind) {
  return kind == FaultKind::bit_rot || kind == FaultKind::misdirected_write ||
         (kind >= FaultKind::truncated_file && kind <= FaultKind::unreadable_sector);
}
/// Whether it takes from a disk what was synced.
constexpr bool loses_data(FaultKind kind) {
  return hits_files(kind) || kind == FaultKind::wipe || kind == FaultKind::rollback ||
         kind == FaultKind::spoiled_write;
}
constexpr bool hits_network(FaultKind kind) {
  return (kind >= FaultKind::partition && kind <= FaultKind::slow_reader) ||
         kind == FaultKind::straggler;
}
constexpr bool hits_clock(FaultKind kind) {
  return kind == FaultKind::clock_drift || kind == FaultKind::clock_jump;
}
/// Whether a deployment's own process can be its victim.
constexpr bool can_hit_process(FaultKind kind) {
  using enum FaultKind;
  return kind <= pause || hits_network(kind) || (kind >= torn_write && kind <= clock_jump) ||
         kind == disk_full || kind == slow_disk || loses_data(kind);
}
/// Likewise a client's host, which has no disk.
constexpr bool can_hit_client(FaultKind kind) {
  return kind <= FaultKind::client_pause || hits_network(kind) || hits_clock(kind);
}
/// Whether an operator does it to the `stream` that it names.
constexpr bool changes_destination(FaultKind kind) {
  return kind == FaultKind::handoff || kind == FaultKind::handoff_abort ||
         kind == FaultKind::rebind;
}
constexpr bool hits_service(FaultKind kind) {
  return kind >= FaultKind::service_delay && kind <= FaultKind::lost_reply;
}

/// What an operator does to a node.
enum class Change : std::uint8_t {
  join,  ///< Starts a spare node, which adds itself.
  add,   ///< Calls `add_node`, and then starts the node if it is a spare.
  drain,
  remove,
};
constexpr auto names_of(Change /*change*/) { return words("join", "add", "drain", "remove"); }

/// What an operator does to a stream or a queue.
enum class Edit : std::uint8_t {
  bind,
  unbind,
  set_bindings,
  set_limits,    ///< A stream's retention, or a queue's rules.
  recreate,      ///< Deletes it, and creates it again as it was at first.
  set_receipts,  ///< Its receipt window and capacity.
};
constexpr auto names_of(Edit /*edit*/) {
  return words("bind", "unbind", "set-bindings", "set-limits", "recreate", "set-receipts");
}

constexpr auto names_of(WhenFull /*policy*/) { return words("refuse", "drop-oldest"); }

/// The files that damage goes to.
enum class FileClass : std::uint8_t {
  segment,
  index,
  log,
  checkpoint,
  catalog,
  identity,
  key,
  table
};
constexpr auto names_of(FileClass /*files*/) {
  return words("segment", "index", "log", "checkpoint", "catalog", "identity", "key", "table");
}

/// A step that a fault can wait for.
enum class Aim : std::uint8_t {
  none,
  acknowledgement,
  handling,      ///< A handler has been called.
  handled,       ///< It has returned.
  outside_call,  ///< A fake has done what it was asked, and has not replied yet.
  mark,          ///< The condition of a `sometimes` holds.
  sync,
  wide_sync,  ///< A sync of the log whose batch spans sectors, and so can be torn.
  log_roll,
  file_replace,
  recovery,
  replica_removal,
  vote,
  election,
  checkpoint,
  image_fetch,
  image_install,
  handoff_begun,
  freeze,
  promotion,
  handoff_decided,
  thaw,
  activation,
};
constexpr auto names_of(Aim /*aim*/) {
  return words("none", "acknowledgement", "handling", "handled", "outside-call", "mark", "sync",
               "wide-sync", "log-roll", "file-replace", "recovery", "replica-removal", "vote",
               "election", "checkpoint", "image-fetch", "image-install", "handoff-begun", "freeze",
               "promotion", "handoff-decided", "thaw", "activation");
}
constexpr bool is_handlers_step(Aim aim) { return aim >= Aim::handling && aim <= Aim::mark; }

/// How a partition separates its nodes from the rest.
enum class Shape : std::uint8_t {
  whole,
  outbound,  ///< They hear the rest, and are not heard.
  inbound,   ///< They are heard, and hear nothing.
  bridge,    ///< One of the rest still reaches both sides.
  flapping,
};
constexpr auto names_of(Shape /*shape*/) {
  return words("whole", "outbound", "inbound", "bridge", "flapping");
}

/// How the minority stays broken while the rest must make progress.
enum class Breakage : std::uint8_t {
  off,
  paused,
  cut_off,   ///< From every other host.
  stranded,  ///< From the other nodes, while clients still reach it.
  full,      ///< Its disk is below its reserve.
};
constexpr auto names_of(Breakage /*how*/) {
  return words("off", "paused", "cut-off", "stranded", "full");
}

enum class Workload : std::uint8_t {
  produce,
  repeat,
  read,
  look_up,
  execute,
  execute_again,
  query,
  work,
  inspect,
  subscribe,
  track,
  emit,
  request,
  oversee,
  instance,
  custom,
  device,
  kafka_produce,
  kafka_consume,
  http,
  own_client,
  own_worker,
  own_device,
};
constexpr auto names_of(Workload /*workload*/) {
  return words("produce", "repeat", "read", "look-up", "execute", "execute-again", "query", "work",
               "inspect", "subscribe", "track", "emit", "request", "oversee", "instance", "custom",
               "device", "kafka-produce", "kafka-consume", "http", "own-client", "own-worker",
               "own-device");
}
/// Whether it runs a part of a deployment.
constexpr bool is_deployed(Workload workload) {
  return workload == Workload::instance || workload == Workload::custom ||
         workload >= Workload::own_client;
}

/// The log that a consumer tracks.
enum class Feed : std::uint8_t { event, command, query };
constexpr auto names_of(Feed /*feed*/) { return words("event", "command", "query"); }

/// What a handler does with the plan's first state.
enum class StateUse : std::uint8_t {
  none,
  execute,
  execute_async,  ///< It does not wait for the receipt.
  query,
};
constexpr auto names_of(StateUse /*access*/) {
  return words("none", "execute", "execute-async", "query");
}

enum class Check : std::uint8_t {
  durability,
  ordering,
  exactly_once,
  fencing,
  handoff,
  convergence,
  linearizability,
  liveness,
  routing,
  queue,
  subscription,
  retention,
  isolation,
  tracking,
  position,
  first_result,
  read_your_writes,
  invariant,
  bounded,
  mqtt,
  kafka,
  backup,
  access,
  timers,
  http,
};
constexpr auto names_of(Check /*check*/) {
  return words("durability", "ordering", "exactly-once", "fencing", "handoff", "convergence",
               "linearizability", "liveness", "routing", "queue", "subscription", "retention",
               "isolation", "tracking", "position", "first-result", "read-your-writes", "invariant",
               "bounded", "mqtt", "kafka", "backup", "access", "timers", "http");
}

template <class Enum>
constexpr std::string_view name(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace weir::sim
