// Creating, changing and deleting destinations.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/machines/catalog/changes.h"
#include "core/machines/catalog/placement.h"
#include "core/routing/topics.h"
#include "core/wire/groups.h"
#include "core/wire/schedule.h"
#include "core/wire/session_store.h"

namespace weir::catalog {
namespace {

using wire::DestinationKind;

constexpr std::size_t kMaxUnbound = 64;
constexpr std::size_t kMaxDeleted = 240;
constexpr wire::ReceiptLimits kReceiptsOfVersion1{std::chrono::minutes(2), 100'000};

/// The options of the destinations that the broker makes for itself.
StreamOptions usual_options(const Catalog& catalog, const std::string& name) {
  StreamOptions usual{name, {name}};
  if (catalog.receipts_may_last) return usual;
  usual.receipt_window = kReceiptsOfVersion1.window;
  usual.receipt_capacity = kReceiptsOfVersion1.capacity;
  return usual;
}

void set_receipts(Destination& destination, Duration window, std::uint32_t capacity) {
  const wire::ReceiptLimits before = destination.receipts();
  if (before.window == window && before.capacity == capacity) return;
  if (!destination.first_receipts) destination.first_receipts = before;
  destination.options.receipt_window = window;
  destination.options.receipt_capacity = capacity;
  ++destination.receipts_revision;
}

/// Gives zero replicas their default, and checks that there are nodes for them.
Result<void> settle_replicas(const Catalog& catalog, Destination& destination) {
  wire::Shape& options = destination.options;
  if (catalog.absent) {
    destination.replication = options.replicas == 0 ? Replication::by_default : Replication::chosen;
  }
  if (options.replicas == 0) options.replicas = std::min(kDefaultReplicas, catalog.hosts(nullptr));
  if (options.replicas > catalog.hosts(nullptr)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("{} replicas need as many active nodes, and the cluster has {}",
                            options.replicas, catalog.hosts(nullptr)));
  }
  if (options.replicas > catalog.hosts(&destination)) {
    for (const auto& [id, node] : catalog.nodes) {
      if (node.can_host(nullptr) && !node.can_host(&destination)) {
        return require_host(node, destination);
      }
    }
  }
  return {};
}

/// Makes the partitions that the destination's options ask for, and that it lacks.
void place_missing(Catalog& catalog, Destination& destination) {
  Placer placer(catalog, [&catalog](NodeId node) {
    return !catalog.absent || !std::ranges::binary_search(*catalog.absent, node);
  });
  for (; destination.partitions.size() < destination.options.partitions; ++catalog.next_group) {
    destination.partitions.push_back(
        {PartitionId(catalog.next_group.value),
         Epoch(1),
         {catalog.next_group, placer.place(destination, destination.options.replicas)}});
  }
}

std::uint64_t hash_of(const wire::DestinationName& name) {
  return hash(name.name, hash(name.namespace_name));
}

bool is_log(const std::string& name) {
  return std::ranges::find(wire::kLogNames, name) != wire::kLogNames.end();
}

Result<void> add(Catalog& catalog, const std::string& namespace_name, Destination destination) {
  const wire::Shape& options = destination.options;
  const bool ours = wire::is_brokers_own(destination.kind);
  if (!ours && (options.name == wire::kSessionStoreName || options.name == wire::kGroupsName)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the name '{}' is kept for {}", options.name,
                            options.name == wire::kSessionStoreName ? "MQTT's sessions"
                                                                    : "Kafka's groups"));
  }
  // A log of version 1 must lead to the catalog that it led to at first.
  const bool by_first_rules = !catalog.receipts_may_last;
  if (!ours && !by_first_rules && options.name == wire::kScheduleName)
    return fail(ErrorCode::invalid_argument, "the name '$schedule' is kept for timers");
  if (!ours && destination.kind != DestinationKind::state && options.bindings.empty()) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the number of bindings of a new {} must be at least 1",
                            to_string(destination.kind)));
  }
  if (is_log(options.name) &&
      (destination.kind != DestinationKind::stream || (by_first_rules && options.partitions != 1) ||
       options.bindings != std::vector{options.name})) {
    return fail(
        ErrorCode::invalid_argument,
        fmt::format("'{}' is a log: a stream that is bound to just its name", options.name));
  }
  const wire::DestinationName name{namespace_name, options.name};
  if (const auto taken = catalog.destinations.find(name); taken != catalog.destinations.end()) {
    return fail(ErrorCode::already_exists,
                fmt::format("the {} '{}' already exists in the namespace '{}'",
                            to_string(taken->second.kind), name.name, name.namespace_name));
  }
  Result<void> valid =
      routing::check_name("namespace", namespace_name)
          .and_then([&] { return check_destination(catalog, destination, nullptr); })
          .and_then([&] { return settle_replicas(catalog, destination); });
  if (!valid) return valid;
  place_missing(catalog, destination);
  if (const auto last = std::find(catalog.deleted.rbegin(), catalog.deleted.rend(), hash_of(name));
      last != catalog.deleted.rend()) {
    destination.deletions = catalog.deletions - (last - catalog.deleted.rbegin());
  }
  destination.first_rules = destination.rules;
  destination.created = destination.rebound = catalog.bindings = catalog.version + 1;
  catalog.destinations.emplace(name, std::move(destination));
  return {};
}

/// Makes a destination of the broker's own, unless it exists.
Result<void> open(Catalog& catalog, DestinationKind kind, const wire::DestinationName& name) {
  if (find_destination(catalog, kind, name)) return {};
  const StreamOptions usual = usual_options(catalog, name.name);
  return add(
      catalog, name.namespace_name,
      {kind,
       {name.name, {}, 1, 0, usual.receipt_window, usual.receipt_capacity, usual.segment_bytes}});
}

/// The narrowest filter that ends in # and covers them all.
std::string covering(const std::vector<std::string>& filters) {
  std::string_view common = filters.front();
  for (const std::string& filter : filters) {
    common = common.substr(0, std::ranges::mismatch(common, filter).in1 - common.begin());
  }
  return std::string(common.substr(0, common.rfind('/') + 1)) + "#";
}

void remember_unbound(const Destination& before, Destination& after) {
  std::vector<std::string>& unbound = after.unbound;
  unbound.insert(unbound.end(), before.options.bindings.begin(), before.options.bindings.end());
  std::erase_if(unbound, [&after](const std::string& filter) {
    return std::ranges::find(after.options.bindings, filter) != after.options.bindings.end();
  });
  if (unbound.size() > kMaxUnbound) unbound = {covering(unbound)};
}

/// Puts `changed` in the place of `destination`, if it is valid.
Result<void> replace(Catalog& catalog, Destination& destination, Destination changed) {
  const bool rebound = changed.options.bindings != destination.options.bindings;
  if (Result<void> valid = check_destination(catalog, changed, &destination); !valid) return valid;
  if (rebound) remember_unbound(destination, changed);
  if (changed.rules != destination.rules) ++changed.rules.revision;
  const std::uint32_t before = destination.options.partitions;
  const bool grown = changed.options.partitions > before;
  if (grown) {
    changed.growths.push_back({before, catalog.version + 1, changed.rules, changed.receipts()});
    place_missing(catalog, changed);
  }
  if (rebound || grown) changed.rebound = catalog.bindings = catalog.version + 1;
  destination = std::move(changed);
  return {};
}

template <class T>
void take(T& setting, const std::optional<T>& update) {
  if (update) setting = *update;
}

Result<void> add_partitions(Destination& stream, std::uint32_t wanted) {
  const std::uint32_t before = stream.options.partitions;
  if (wanted == before) return {};
  if (wanted < before) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("'{}' has {} partitions, and none can be removed", stream.options.name,
                            before));
  }
  if (is_log(stream.options.name)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("'{}' is a log, which keeps the partitions that it was made with",
                            stream.options.name));
  }
  // Each partition keeps its share, so that this deletes nothing.
  std::uint64_t& bytes = stream.rules.max_bytes;
  if (bytes != 0 && __builtin_mul_overflow((bytes - 1) / before + 1, wanted, &bytes)) bytes = 0;
  stream.options.partitions = stream.rules.partitions = wanted;
  return {};
}

void amend(Destination& stream, const wire::KafkaUpdate& update) {
  for (const auto& [name, value] : update.settings) {
    value.empty() ? void(stream.kafka.erase(name)) : void(stream.kafka[name] = value);
  }
  take(stream.rules.segment_bytes, update.segment_bytes);
  take(stream.rules.segment_age, update.segment_age);
}

void amend(Destination& stream, const StreamUpdate& update) {
  take(stream.options.bindings, update.bindings);
  take(stream.rules.retention, update.retention);
  take(stream.rules.max_bytes, update.max_bytes);
}

void amend(Destination& queue, const QueueUpdate& update) {
  take(queue.options.bindings, update.bindings);
  take(queue.rules.ack_timeout, update.ack_timeout);
  take(queue.rules.max_deliveries, update.max_deliveries);
  take(queue.rules.max_messages, update.max_messages);
  take(queue.rules.when_full, update.when_full);
}

void amend(Destination& /*state*/, const StateUpdate& /*update*/) {}

}  // namespace

bool let_receipts_last(Catalog& catalog) {
  if (std::exchange(catalog.receipts_may_last, true)) return false;
  bool changed = false;
  for (auto& [name, destination] : catalog.destinations) {
    const auto [window, capacity, revision] = destination.receipts();
    // A capacity that someone chose needs its window, or it would fill up for good.
    if (capacity != kReceiptsOfVersion1.capacity) continue;
    set_receipts(destination, window == kReceiptsOfVersion1.window ? Duration() : window, 0);
    changed = true;
  }
  return changed;
}

void grow_defaults(Catalog& catalog) {
  if (!catalog.absent) return;
  for (auto& [name, destination] : catalog.destinations) {
    // The broker's own partition has no option for its number of replicas.
    if (wire::is_brokers_own(destination.kind)) destination.replication = Replication::by_default;
    const std::uint32_t wanted = std::min(kDefaultReplicas, catalog.hosts(&destination));
    if (destination.replication != Replication::by_default ||
        destination.options.replicas >= wanted) {
      continue;
    }
    destination.options.replicas = wanted;
    catalog.rebalancing = true;
  }
}

Result<Destination*> find_destination(Catalog& catalog, std::optional<DestinationKind> kind,
                                      const wire::DestinationName& name) {
  const auto found = catalog.destinations.find(name);
  if (found != catalog.destinations.end() && (!kind || found->second.kind == kind)) {
    return &found->second;
  }
  return fail(routing::no_such_destination(kind, name.namespace_name, name.name));
}

Result<void> change(Catalog& catalog, const wire::CreateStream& command) {
  const StreamOptions& stream = command.options;
  Destination made{DestinationKind::stream,
                   {stream.name, stream.bindings, stream.partitions, stream.replicas,
                    stream.receipt_window, stream.receipt_capacity, stream.segment_bytes},
                   {.retention = stream.retention, .max_bytes = stream.max_bytes}};
  amend(made, command.kafka);
  return add(catalog, command.namespace_name, std::move(made));
}

Result<void> change(Catalog& catalog, const wire::OpenLogs& command) {
  Catalog changed = catalog;
  for (const std::string_view log : wire::kLogNames) {
    const std::string name(log);
    if (changed.destinations.contains({command.namespace_name, name})) continue;
    wire::CreateStream create{command.namespace_name, usual_options(catalog, name)};
    if (name == "$query" || name == "$result") create.options.retention = command.brief_retention;
    if (Result<void> made = change(changed, create); !made) return made;
  }
  catalog = std::move(changed);
  return {};
}

Result<void> change(Catalog& catalog, const wire::OpenSessionStore& command) {
  const std::string name(wire::kSessionStoreName);
  if (find_destination(catalog, DestinationKind::session_store, {command.namespace_name, name}))
    return {};
  const StreamOptions usual = usual_options(catalog, name);
  return add(catalog, command.namespace_name,
             {DestinationKind::session_store,
              {name, {}, 1, 0, usual.receipt_window, usual.receipt_capacity, command.segment_bytes},
              {.max_bytes = command.max_bytes, .max_messages = command.max_backlog_messages}});
}

Result<void> change(Catalog& catalog, const wire::UpdateSessionStore& command) {
  Catalog changed = catalog;
  const wire::OpenSessionStore open{.namespace_name = command.namespace_name,
                                    .segment_bytes = StreamOptions().segment_bytes};
  if (Result<void> made = change(changed, open); !made) return made;
  Destination& store =
      changed.destinations.at({command.namespace_name, std::string(wire::kSessionStoreName)});
  // Rules of revision 0 limit nothing. A store of version 0.1 holds that version's caps there.
  if (store.rules.revision == 0) store.rules = {};
  take(store.rules.max_messages, command.max_backlog);
  take(store.rules.retention, command.session_expiry);
  ++store.rules.revision;
  return check_destination(changed, store, &store).map([&] { catalog = std::move(changed); });
}

Result<void> change(Catalog& catalog, const wire::OpenGroups& command) {
  return open(catalog, DestinationKind::groups,
              {command.namespace_name, std::string(wire::kGroupsName)});
}

Result<void> change(Catalog& catalog, const wire::OpenSchedule& command) {
  return open(catalog, DestinationKind::schedule,
              {command.namespace_name, std::string(wire::kScheduleName)});
}

Result<void> change(Catalog& catalog, const wire::CreateQueue& command) {
  const QueueOptions& queue = command.options;
  return add(catalog, command.namespace_name,
             {DestinationKind::queue,
              {queue.name, queue.bindings, queue.partitions, queue.replicas, queue.receipt_window,
               queue.receipt_capacity, queue.segment_bytes},
              {.ack_timeout = queue.ack_timeout,
               .max_deliveries = queue.max_deliveries,
               .max_messages = queue.max_messages,
               .when_full = queue.when_full,
               .ordered = queue.ordered}});
}

Result<void> change(Catalog& catalog, const wire::CreateState& command) {
  const StateOptions& state = command.options;
  const Result<Fingerprint> program =
      find_program(catalog, state.program, state.version,
                   state.replicas == 0 ? kDefaultReplicas : state.replicas);
  if (!program) return fail(program.error());
  return add(catalog, command.namespace_name,
             {DestinationKind::state,
              {state.name,
               {},
               state.partitions,
               state.replicas,
               state.receipt_window,
               state.receipt_capacity,
               StreamOptions().segment_bytes},
              {},
              {{0, *program, std::nullopt}}});
}

Result<void> change(Catalog& catalog, const wire::UpdateDestination& command) {
  const Result<Destination*> found =
      find_destination(catalog, static_cast<DestinationKind>(command.update.index()),
                       {command.namespace_name, command.name});
  if (!found) return fail(found.error());
  Destination changed = **found;
  if (const auto* update = std::get_if<StreamUpdate>(&command.update)) {
    Result<void> added =
        add_partitions(changed, update->partitions.value_or(changed.options.partitions));
    if (!added) return added;
    amend(changed, command.kafka);
  }
  const std::optional<std::uint32_t> replicas = std::visit(
      [&changed](const auto& update) {
        amend(changed, update);
        set_receipts(changed, update.receipt_window.value_or(changed.options.receipt_window),
                     update.receipt_capacity.value_or(changed.options.receipt_capacity));
        return update.replicas;
      },
      command.update);
  if (replicas) {
    changed.options.replicas = *replicas;
    for (Partition& partition : changed.partitions) partition.pinned = false;
    if (Result<void> hosted = settle_replicas(catalog, changed); !hosted) return hosted;
  }
  return replace(catalog, **found, std::move(changed)).map([&] {
    catalog.rebalancing = catalog.rebalancing || replicas;
  });
}

Result<void> change(Catalog& catalog, const wire::Rebind& command) {
  const Result<Destination*> found =
      find_destination(catalog, std::nullopt, {command.namespace_name, command.name});
  if (!found) return fail(found.error());
  if ((*found)->kind == DestinationKind::state || (*found)->kind == DestinationKind::groups ||
      (*found)->kind == DestinationKind::schedule) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("'{}' is a {}; only streams and queues have bindings", command.name,
                            to_string((*found)->kind)));
  }
  if (Result<void> valid = routing::check_filter(command.filter); !valid) return valid;
  Destination changed = **found;
  std::vector<std::string>& bindings = changed.options.bindings;
  if (command.bound) {
    if (std::ranges::find(bindings, command.filter) == bindings.end()) {
      bindings.push_back(command.filter);
    }
  } else if (std::erase(bindings, command.filter) == 0) {
    return fail(ErrorCode::not_found,
                fmt::format("'{}' is not bound to the filter '{}'", command.name, command.filter));
  }
  return replace(catalog, **found, std::move(changed));
}

Result<void> change(Catalog& catalog, const wire::DeleteDestination& command) {
  if (wire::is_brokers_own(command.kind)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the {} cannot be deleted", to_string(command.kind)));
  }
  const wire::DestinationName name{command.namespace_name, command.name};
  return find_destination(catalog, command.kind, name).map([&](Destination*) {
    catalog.destinations.erase(name);
    // Replicas apply a log of version 1 again from different checkpoints, so it must not count.
    if (catalog.receipts_may_last) {
      ++catalog.deletions;
      if (catalog.deleted.size() == kMaxDeleted) catalog.deleted.erase(catalog.deleted.begin());
      catalog.deleted.push_back(hash_of(name));
    }
    catalog.bindings = catalog.version + 1;
  });
}

}  // namespace weir::catalog
