#include "tests/chaos/workload.h"

#include <fmt/core.h>

#include <atomic>
#include <sstream>
#include <thread>

#include "sim/checks/streams/ledger.h"
#include "sim/workloads/registers.h"
#include "tests/chaos/cluster.h"
#include "tests/chaos/recorder.h"
#include "weir/connect.h"

namespace weir::chaos {
namespace {

using namespace std::chrono_literals;
namespace call = sim::call;

constexpr std::uint32_t kPartitions = 2;
constexpr std::uint32_t kRegisters = 4;
constexpr std::uint32_t kPrefetch = 16;

/// Tries until it succeeds, which a healed cluster owes it.
auto insist(std::string_view work, const auto& attempt) {
  auto result = attempt();
  if (test::eventually([&] { return result || (result = attempt()); })) return result;
  throw std::runtime_error(
      fmt::format("the healed cluster could not {}: {}", work, result.error().message));
}

/// An earlier try may have done the work.
Result<void> or_already(ErrorCode done, const auto& result) {
  if (result || result.error().code == done) return {};
  return fail(result.error());
}

class Workload {
 public:
  Workload(sim::Evidence& evidence, const std::string& suffix)
      : evidence_(evidence),
        recorder_(evidence.history),
        stream_{"default", "log" + suffix},
        queue_{"default", "jobs" + suffix},
        state_("registers" + suffix) {}

  void create() {
    const StreamOptions stream{.name = stream_.name,
                               .bindings = {stream_.name + "/#"},
                               .partitions = kPartitions,
                               .segment_bytes = 256 << 10};
    const QueueOptions queue{.name = queue_.name,
                             .bindings = {stream_.name + "/job"},
                             .ack_timeout = 2s,
                             .segment_bytes = 64 << 10};
    const StateOptions state{
        .name = state_, .program = scenarios::kRegisters, .version = 1, .partitions = kPartitions};
    const auto make = [](const auto& attempt) {
      insist("create a destination",
             [&] { return or_already(ErrorCode::already_exists, attempt()); });
    };
    const sim::Moment asked = recorder_.now();
    make([&] { return patient_.create_stream(stream); });
    make([&] { return patient_.create_queue(queue); });
    make([&] { return patient_.create_state(state); });
    // A node that is just starting may not have been waited for. Each is asked until it knows.
    for (const std::string& server : Cluster::servers()) {
      Client witness = connect({.servers = {server}});
      insist("spread its catalog", [&] { return witness.state(state_); });
    }
    const auto note = [&](const sim::StreamName& name, const sim::DestinationPlan& plan) {
      evidence_.destinations[name].eras.push_back({plan, sim::Life(1), asked, recorder_.now()});
    };
    note(stream_, {.options = stream});
    note(queue_, {.options = {.name = queue.name, .bindings = queue.bindings},
                  .queue = sim::QueueRules{queue.ack_timeout}});
    evidence_.states[state_] = state;
  }

  void run(sim::Rng rng, const Callback& faults) {
    std::vector<std::jthread> threads;
    for (Client* client : {&hasty_, &patient_}) {
      const char* host = client == &hasty_ ? "c1" : "c2";
      const auto start = [&](const char* name, auto step, Duration rest) {
        Task task{*client, fmt::format("{}/{}", host, name), rng.stream(name, threads.size())};
        threads.emplace_back(
            [this, step, rest, task = std::move(task)](const std::stop_token& stop) mutable {
              while (!stop.stop_requested()) {
                (this->*step)(task);
                std::this_thread::sleep_for(task.rng.between({}, rest));
              }
              close_worker(task);
            });
      };
      start("produce", &Workload::produce, 60ms);
      start("read", &Workload::read, 100ms);
      start("work", &Workload::work, 100ms);
      start("execute", &Workload::execute, 60ms);
      start("query", &Workload::query, 60ms);
      if (client == &patient_) start("operator", &Workload::hand_off, 1500ms);
    }
    faults();
    for (std::jthread& thread : threads) thread.request_stop();
  }

  void audit() {
    // A request that was given up may still be on its way. One that is answered after it, from the
    // same client, shuts it out, so what is read below is final.
    for (const auto& [client, name] :
         {std::pair(&hasty_, "c1/closing"), {&patient_, "c2/closing"}}) {
      Task closing{*client, name, sim::Rng(0)};
      write_everywhere(closing);
    }
    Task task{patient_, "c2/audit", sim::Rng(0)};
    for (std::uint32_t index = 0; index < kPartitions; ++index) read_log(task, {stream_, index});
    drain(task);
    for (std::uint32_t key = 0; key < kRegisters; ++key) read_trail(task, register_at(key));
    // Only the nodes know when an election or a lost connection has ended a delivery early. So the
    // checks are told that this may have happened to any.
    for (const sim::Operation& operation : evidence_.history) {
      if (!std::holds_alternative<call::Take>(operation.call)) continue;
      evidence_.closings[std::string(operation.host())].push_back(operation.invoked.time);
    }
  }

  void erase() {
    const auto drop = [](const auto& attempt) {
      insist("delete a destination", [&] { return or_already(ErrorCode::not_found, attempt()); });
    };
    drop([&] { return patient_.delete_stream(stream_.name); });
    drop([&] { return patient_.delete_queue(queue_.name); });
    drop([&] { return patient_.delete_state(state_); });
  }

 private:
  /// What one thread remembers from step to step.
  struct Task {
    Client& client;
    std::string name;
    sim::Rng rng;
    /// What it has sent with an id, and may send again.
    std::vector<Message> messages{};
    std::vector<sim::Instruction> commands{};
    std::array<Offset, kPartitions> positions{};
    std::optional<Worker> worker{};
    sim::Handle handle{};
  };

  [[nodiscard]] sim::RegisterName register_at(std::uint64_t key) const {
    return {state_, fmt::format("k{}", key)};
  }

  [[nodiscard]] static StateRequest request_for(const sim::RegisterName& target, std::string body,
                                                std::optional<std::string> id = {}) {
    return {target.state, std::move(body), target.key, std::move(id),
            scenarios::register_fingerprint(scenarios::kRegisters, 1)};
  }

  Message next_message(Task& task) {
    if (!task.messages.empty() && task.rng.percent(5)) return task.rng.pick(task.messages);
    const std::uint64_t token = ++tokens_;
    // A few are large, so that the nodes' logs roll.
    const std::uint64_t size = task.rng.below(task.rng.percent(3) ? 100'000 : 200);
    Message message{stream_.name + (task.rng.percent(15) ? "/job" : "/event"),
                    fmt::format("m{}:{}", token, std::string(size, 'x'))};
    message.key = fmt::format("k{}", task.rng.below(8));
    if (task.rng.percent(20)) {
      message.id = fmt::format("id{}", token);
      task.messages.push_back(message);
    }
    return message;
  }

  void produce(Task& task) {
    std::vector<std::pair<sim::Operation*, Future<Result<Acknowledgement>>>> in_flight;
    for (std::uint64_t left = 1 + task.rng.below(8); left > 0; --left) {
      const Message message = next_message(task);
      sim::Operation& operation = recorder_.invoke(task.name, call::Publish{"default", message});
      in_flight.emplace_back(&operation, task.client.publish(message));
    }
    for (auto& [operation, result] : in_flight) {
      (void)recorder_.complete<call::Publish>(*operation, result.get());
    }
  }

  Result<OffsetRange> offsets(Task& task, const sim::PartitionName& partition) {
    return recorder_.record(task.name, call::Offsets{partition},
                            [&] { return task.client.offsets(stream_.name, partition.index); });
  }

  Result<std::vector<StoredMessage>> fetch(Task& task, const sim::PartitionName& partition,
                                           Offset from) {
    return recorder_.record(task.name, call::Fetch{partition, from}, [&] {
      return task.client.fetch({stream_.name, partition.index, from, 128 << 10}).get();
    });
  }

  void read(Task& task) {
    const sim::PartitionName partition{stream_,
                                       static_cast<std::uint32_t>(task.rng.below(kPartitions))};
    Offset& position = task.positions.at(partition.index);
    if (task.rng.percent(25)) return (void)offsets(task, partition);
    if (const auto messages = fetch(task, partition, position))
      position = position + messages->size();
  }

  void work(Task& task) {
    if (!task.worker) {
      sim::Operation& opening = recorder_.invoke(task.name, call::OpenWorker{queue_, kPrefetch});
      task.handle = sim::Handle(opening.number);
      const auto keep = [&](Worker&& worker) { task.worker = std::move(worker); };
      (void)recorder_.complete<call::OpenWorker>(
          opening, task.client.worker({queue_.name, kPrefetch}).map(keep));
      return;
    }
    const auto taken =
        recorder_.record(task.name, call::Take{queue_, task.handle, kPrefetch, 100ms},
                         [&] { return task.worker->take(kPrefetch, 100ms).get(); });
    std::vector<std::pair<sim::Operation*, Future<Result<void>>>> in_flight;
    for (const Delivery& delivery : taken.value_or(std::vector<Delivery>())) {
      if (task.rng.percent(3)) continue;  // It is left to time out.
      const sim::Reply reply = task.rng.percent(10) ? sim::Reply::nack : sim::Reply::ack;
      sim::Operation& operation =
          recorder_.invoke(task.name, call::Settle{queue_, task.handle, reply, delivery});
      in_flight.emplace_back(&operation, reply == sim::Reply::ack ? task.worker->ack(delivery)
                                                                  : task.worker->nack(delivery));
    }
    for (auto& [operation, result] : in_flight) {
      (void)recorder_.complete<call::Settle>(*operation, result.get());
    }
  }

  void close_worker(Task& task) {
    if (!task.worker) return;
    (void)recorder_.record(task.name, call::CloseWorker{task.handle},
                           [&] { return task.worker->close(); });
    task.worker.reset();
  }

  sim::Instruction next_command(Task& task) {
    if (!task.commands.empty() && task.rng.percent(10)) return task.rng.pick(task.commands);
    const std::uint64_t key = task.rng.below(kRegisters);
    sim::Instruction command{.target = register_at(key), .token = sim::Token(++tokens_)};
    const sim::Token rumour(rumours_.at(key).exchange(command.token.value));
    if (task.rng.percent(30)) {
      command.verb = sim::Verb::compare_and_set;
      command.expected = rumour;
    }
    if (task.rng.percent(40)) {
      command.id = fmt::format("id{}", command.token);
      task.commands.push_back(command);
    }
    return command;
  }

  const sim::Operation& perform(Task& task, const sim::Instruction& command) {
    sim::Operation& operation = recorder_.invoke(task.name, call::Execute{command});
    const StateRequest request = request_for(command.target, spell(command), command.id);
    (void)recorder_.complete<call::Execute>(operation,
                                            Result<Execution>(task.client.execute(request).get()));
    return operation;
  }

  void execute(Task& task) { perform(task, next_command(task)); }

  void query(Task& task) {
    const sim::RegisterName target = register_at(task.rng.below(kRegisters));
    (void)recorder_.record(task.name, call::Query{target, 1}, [&] {
      return task.client.query(request_for(target, "read " + target.key)).get();
    });
  }

  void hand_off(Task& task) {
    const std::array<sim::PartitionName, 5> all{{{stream_, 0},
                                                 {stream_, 1},
                                                 {queue_, 0},
                                                 {{"default", state_}, 0},
                                                 {{"default", state_}, 1}}};
    const sim::PartitionName& partition = task.rng.pick(all);
    std::vector<NodeId> to;
    while (to.size() < 3) {
      const NodeId node(1 + task.rng.below(kNodes));
      if (std::ranges::find(to, node) == to.end()) to.push_back(node);
    }
    const std::string& name = partition.stream.name;
    const auto ticket = recorder_.record(task.name, call::BeginHandoff{partition, to}, [&] {
      return task.client.begin_handoff(name, partition.index, to);
    });
    if (!ticket) return;
    if (task.rng.percent(15)) {
      (void)recorder_.record(task.name, call::AbortHandoff{partition},
                             [&] { return task.client.abort_handoff(name, partition.index); });
    }
    (void)recorder_.record(task.name, call::AwaitHandoff{partition, ticket->id, to},
                           [&] { return task.client.await_handoff(*ticket).get(); });
  }

  void write_everywhere(Task& task) {
    const auto require = [](const sim::Operation& operation) -> Result<void> {
      if (operation.status() == sim::Status::ok) return {};
      return fail(ErrorCode::unavailable, describe(operation));
    };
    for (std::uint32_t index = 0; index < kPartitions; ++index) {
      insist("store a message", [&] {
        const Message message{.topic = stream_.name + "/job",
                              .payload = fmt::format("m{}", ++tokens_),
                              .partition = index};
        sim::Operation& operation = recorder_.invoke(task.name, call::Publish{"default", message});
        (void)recorder_.complete<call::Publish>(operation, task.client.publish(message).get());
        return require(operation);
      });
    }
    for (std::uint32_t key = 0; key < kRegisters; ++key) {
      insist("apply a command", [&] {
        return require(perform(task, {.target = register_at(key), .token = sim::Token(++tokens_)}));
      });
    }
  }

  void read_log(Task& task, const sim::PartitionName& partition) {
    const OffsetRange range = *insist("tell a range", [&] { return offsets(task, partition); });
    sim::Remains& remains = evidence_.logs[partition] = {range.earliest};
    while (remains.next() < range.next) {
      const auto messages =
          insist("serve a fetch", [&] { return fetch(task, partition, remains.next()); });
      if (messages->empty()) throw std::runtime_error("a fetch below the end gave nothing");
      remains.messages.insert(remains.messages.end(), messages->begin(), messages->end());
    }
  }

  void drain(Task& task) {
    insist("empty its queue", [&]() -> Result<void> {
      work(task);
      sim::Operation& look = recorder_.invoke(task.name, call::Count{queue_});
      const auto counts =
          recorder_.complete<call::Count>(look, task.client.queue_counts(queue_.name));
      if (!counts) return fail(counts.error());
      evidence_.drained[queue_] = &look;
      if (counts->ready + counts->leased + counts->delayed == 0) return {};
      return fail(ErrorCode::unavailable, describe(look));
    });
    close_worker(task);
  }

  void read_trail(Task& task, const sim::RegisterName& target) {
    std::istringstream words(*insist("answer a query", [&] {
      return recorder_.record(task.name, call::Trail{target}, [&] {
        return task.client.query(request_for(target, "trail " + target.key)).get();
      });
    }));
    std::vector<sim::Token>& trail = evidence_.trails[target];
    for (std::string word; words >> word;) trail.push_back(sim::parse_token(word).value());
  }

  sim::Evidence& evidence_;
  Recorder recorder_;
  sim::StreamName stream_;
  sim::StreamName queue_;
  std::string state_;
  std::atomic<std::uint64_t> tokens_ = 0;
  /// The last token that any task has sent to each register.
  std::array<std::atomic<std::uint64_t>, kRegisters> rumours_{};
  /// The first gives up during most faults, and so leaves outcomes unknown.
  Client hasty_ = connect({.servers = Cluster::servers(), .timeout = 700ms});
  Client patient_ = connect({.servers = Cluster::servers(), .timeout = 10s});
};

}  // namespace

void gather_evidence(sim::Evidence& evidence, const std::string& suffix, sim::Rng rng,
                     const Callback& faults) {
  Workload workload(evidence, suffix);
  workload.create();
  workload.run(rng, faults);
  workload.audit();
  workload.erase();
}

}  // namespace weir::chaos
