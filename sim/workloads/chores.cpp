#include "sim/workloads/chores.h"

#include <algorithm>
#include <utility>

#include "sim/http/tasks.h"
#include "sim/kafka/tasks.h"
#include "sim/mqtt/tasks.h"
#include "sim/workloads/commands.h"
#include "sim/workloads/registers.h"
#include "sim/workloads/tracking.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// A topic that clients may publish to, and that the destination is bound to now.
std::optional<std::string> topic_for(const Stage& stage, const StreamName& destination) {
  for (std::string filter : stage.era(destination).settings->options.bindings) {
    if (filter.starts_with('$')) continue;
    std::ranges::replace(filter, '+', 'x');
    std::ranges::replace(filter, '#', 'x');
    return filter;
  }
  return std::nullopt;
}

bool store_in(Stage& stage, Session& session, const PartitionName& partition) {
  const std::optional<std::string> topic = topic_for(stage, partition.stream);
  if (!topic) return true;
  auto pending = session.publish(
      {.topic = *topic, .payload = unique_payload(stage), .partition = partition.index});
  session.finish(pending);
  const Copy* copy = copy_for(std::get<call::Publish>(pending.operation->call), partition.stream);
  if (copy == nullptr) return false;
  const auto* refused = std::get_if<Refused>(&copy->outcome);
  return std::holds_alternative<Stored>(copy->outcome) ||
         (refused != nullptr && says_queue_is_full(refused->error));
}

bool write_to(Stage& stage, Session& session, const RegisterName& target) {
  auto pending = session.execute(
      {.target = target, .token = Token(++stage.tokens), .version = newest_version(stage, target)});
  return std::holds_alternative<Receipt>(session.finish(pending));
}

std::vector<Token> read_trail(Stage& stage, Session& session, const RegisterName& target) {
  const std::string text =
      *persist(session, [&] { return session.trail(target, newest_version(stage, target)); });
  std::vector<Token> trail;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t blank = rest.find(' ');
    const std::optional<Token> token = parse_token(rest.substr(0, blank));
    if (!token || blank == std::string_view::npos) {
      throw Failure{"durability", describe(target) + " ends with a trail that is garbled.", {text}};
    }
    trail.push_back(*token);
    rest.remove_prefix(blank + 1);
  }
  return trail;
}

template <class Item>
std::vector<Item> every_nth(const std::vector<Item>& items, std::size_t first, std::size_t step) {
  std::vector<Item> chosen;
  for (std::size_t at = first; at < items.size(); at += step) chosen.push_back(items[at]);
  return chosen;
}

/// By now these ids have been through all the run's merges, handoffs and restarts.
void ask_for_old_receipts(Stage& stage, Session& session) {
  const auto sample_of = [](const std::vector<const Operation*>& operations) {
    constexpr std::size_t kSample = 12;
    return every_nth(operations, 0, operations.size() / kSample + 1);
  };
  const std::vector<PartitionName> partitions = stage.partitions(session.namespace_name());
  for (const Operation* operation : sample_of(stage.identified[session.namespace_name()])) {
    const auto& publish = std::get<call::Publish>(operation->call);
    for (const Copy& copy : publish.answer.copies) {
      const PartitionName partition{{publish.namespace_name, copy.destination}, copy.partition};
      if (std::ranges::count(partitions, partition) == 0) continue;
      persist(session, [&] { return session.receipt(partition, publish.message.id.value()); });
    }
  }
  if (session.namespace_name() != kStateNamespace) return;
  for (const Operation* operation : sample_of(stage.identified_commands)) {
    const Instruction& command = std::get<call::Execute>(operation->call).instruction;
    persist(session, [&] { return session.command_receipt(command.target, command.id.value()); });
  }
}

}  // namespace

Remains read_all(Session& session, const PartitionName& partition) {
  const OffsetRange range = *persist(session, [&] { return session.offsets(partition); });
  Remains remains{range.earliest};
  while (remains.next() < range.next) {
    auto messages = session.fetch(partition, remains.next(), std::size_t{16} << 10U, kRetryPause);
    if (messages) {
      std::ranges::move(*messages, std::back_inserter(remains.messages));
    } else if (const std::optional<Offset> earliest = earliest_named_by(messages.error());
               earliest > remains.next()) {
      remains = {*earliest};
    } else {
      session.sleep(kRetryPause);
    }
  }
  return remains;
}

void start_creation(Stage& stage, const StatePlan& state) {
  const auto create = [&stage, &state](Session& session) {
    StateOptions options = state.options;
    options.version = 1;
    const auto is_known = [&](const auto& program) {
      return program->fingerprint().name == options.program;
    };
    if (std::ranges::none_of(scenarios::register_programs(), is_known)) {
      throw Failure{"plan", "The simulator has no program '" + options.program + "'."};
    }
    StateInfo info = *persist(session, [&] { return session.create_state(options); });
    stage.states[options.name] = {&state, std::move(info)};
  };
  stage.administrator(kStateNamespace).start("create-" + state.options.name, create);
}

void start_upgrade(Stage& stage, LiveState& state) {
  const StatePlan& plan = *state.plan;
  if (plan.upgrade_at == 0s) return;
  const auto upgrade = [&stage, &state, &plan](Session& session) {
    session.sleep(stage.until(plan.upgrade_at));
    persist(session, [&] { return session.upgrade_state(plan.options.name); });
    state.upgraded = true;
    if (plan.retire_after == 0s) return;
    session.sleep(plan.retire_after);
    persist(session, [&] { return session.retire_previous_version(plan.options.name); });
    state.retired = true;
  };
  stage.administrator(kStateNamespace).start("upgrade-" + plan.options.name, upgrade);
}

void start_closing_publishes(Stage& stage, std::size_t client) {
  stage.clients[client].start("closing", [&stage, client](Session& session) {
    const auto share_of = [&](const auto& targets) {
      constexpr std::size_t kMostWrites = 300;
      const std::size_t clients = stage.clients.size();
      const std::size_t step = std::min(clients, clients * targets.size() / kMostWrites + 1);
      return every_nth(targets, client % step, step);
    };
    for (const PartitionName& partition : share_of(stage.partitions(session.namespace_name()))) {
      persist(session, [&] { return store_in(stage, session, partition); });
    }
    for (const StreamName& queue : stage.queues(session.namespace_name())) {
      persist(session, [&] { return store_in(stage, session, {queue}); });
    }
    for (const RegisterName& target : share_of(registers_of(stage, session.namespace_name()))) {
      persist(session, [&] { return write_to(stage, session, target); });
    }
  });
}

void start_audit(Stage& stage, Application& client) {
  start_tracking_audit(stage, client);
  start_fleet_audit(stage, client);
  start_topic_audit(stage, client);
  start_web_audit(stage, client);
  client.start("audit-receipts",
               [&stage](Session& session) { ask_for_old_receipts(stage, session); });
  for (const PartitionName& partition : stage.partitions(client.namespace_name())) {
    const std::string task = fmt::format("audit-{}-{}", partition.stream.name, partition.index);
    client.start(task, [&stage, partition](Session& session) {
      Remains remains = read_all(session, partition);
      stage.journal.evidence.logs[partition] = std::move(remains);
    });
  }
  for (const RegisterName& target : registers_of(stage, client.namespace_name())) {
    client.start("audit-" + describe(target), [&stage, target](Session& session) {
      persist(session,
              [&] { return session.read(target, newest_version(stage, target), /*keyed=*/true); });
      std::vector<Token> trail = read_trail(stage, session, target);
      stage.journal.evidence.trails[target] = std::move(trail);
    });
  }
}

void start_retention_watch(Stage& stage, Application& client) {
  for (const PartitionName& partition : stage.partitions(client.namespace_name())) {
    const StreamOptions& options = stage.era(partition.stream).settings->options;
    if (options.retention == 0s && options.max_bytes == 0) continue;
    const std::string task = fmt::format("retention-{}-{}", partition.stream.name, partition.index);
    client.start(task, [&stage, partition, due = options.retention * 9 / 8 + 2s](Session& session) {
      session.sleep(due);
      persist(session, [&] { return session.offsets(partition); });
      stage.journal.evidence.logs.at(partition).at_rest = &session.latest();
    });
  }
}

}  // namespace weir::sim
